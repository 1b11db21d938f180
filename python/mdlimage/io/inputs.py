"""What the public calls on images do with paths and polygons."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from mdlimage._checks import as_array
from mdlimage._types import Labels
from mdlimage.images.source import Origin, Source, computed, is_data_array, open_source
from mdlimage.io.images.file import Choices
from mdlimage.io.images.scene import open_image, open_on_grid
from mdlimage.io.images.vectors import are_polygons


def open_input(
    image: Any, mask: Any = None, channel_axis: int | str | None = None, *, volume: bool = False, spacing: Any = None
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
    return replace(source, mask=np.nan_to_num(_first_band(mask, source.origin)) != 0) if is_drawn else source


def read_zones(within: Any, origin: Origin) -> Labels:
    """A label image, polygons or a file of either, as zones from 1 on an image's grid, with 0 outside.

    Polygons are numbered in their order, and a later one covers an earlier one. NaN and nodata are outside.
    """
    if _is_path(within) or are_polygons(within):
        zones = _first_band(within, origin)
    else:
        if is_data_array(within):
            within = origin.coordinates.aligned(within) if origin.coordinates else within
            source = open_source(within, name="within", volume=origin.grid.is_volume)
            within = source.array if source.channel_axis is None else source.array.squeeze(source.channel_axis)
        zones = as_array("within", np.ma.filled(computed(within), 0), "biuf", "labels")
    if zones.shape != origin.grid.shape:
        raise ValueError(f"within must have the image's shape {origin.grid.shape}, got {zones.shape}")
    if zones.dtype.kind == "f":
        zones = np.nan_to_num(zones)
        if (fractions := zones[zones != np.rint(zones)]).size:
            raise ValueError(f"within must hold whole numbers, got {fractions[0]:g}")
    if zones.min() < 0 or zones.max() >= np.iinfo(np.int32).max:
        zones = np.where(zones == 0, 0, np.unique(zones, return_inverse=True)[1].reshape(zones.shape) + 1)
    return np.ascontiguousarray(zones, np.int32)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _first_band(source: Any, origin: Origin) -> Any:
    return open_on_grid(source, origin.grid, Choices(palette="values"))[:][..., 0]
