"""What the public calls on images do with paths and polygons."""

import os
from dataclasses import replace
from typing import Any

from mdlimage.images.source import Source, open_source
from mdlimage.io.images.file import Choices
from mdlimage.io.images.scene import open_image, open_on_grid
from mdlimage.io.images.vectors import are_polygons
from mdlimage.io.zones import read_zones


def open_input(
    image: Any,
    mask: Any = None,
    channel_axis: int | str | None = None,
    *,
    volume: bool = False,
    spacing: Any = None,
    within: Any = None,
) -> Source:
    """`open_source`, for an image that may be a path or a list of them, and a mask that may be a path or polygons."""
    paths = image if isinstance(image, list | tuple) else [image]
    is_drawn = _is_path(mask) or are_polygons(mask)
    if paths and all(map(_is_path, paths)):
        if isinstance(channel_axis, str):
            raise TypeError(f"channel_axis must be an integer for a file, got {channel_axis!r}")
        image = open_image(*paths, mask=mask if is_drawn else None, channel_axis=channel_axis, volume=volume)
        mask, is_drawn = None if is_drawn else mask, False
    source = open_source(image, None if is_drawn else mask, channel_axis, volume=volume, spacing=spacing)
    if is_drawn:
        cover = open_on_grid(mask, source.origin.grid, Choices(palette="values"))
        source = replace(_depending_on(source, cover.files), mask=cover.is_marked(slice(None)))
    if within is not None:
        zones = read_zones(within, source.origin.grid, source.origin.coordinates)
        source = replace(_depending_on(source, zones.files), zones=zones)
    return source


def _depending_on(source: Source, files: tuple[str, ...]) -> Source:
    return replace(source, origin=replace(source.origin, files=source.origin.files + files))


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)
