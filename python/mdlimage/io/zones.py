"""Zones from a label image, from polygons, or from a file of either."""

import os
from typing import Any

import numpy as np

from mdlimage._checks import as_array
from mdlimage.images.coordinates import Coordinates
from mdlimage.images.grid import Grid
from mdlimage.images.lazy import is_dask
from mdlimage.images.source import is_data_array, open_source
from mdlimage.images.stored import StoredImage
from mdlimage.images.zones import Zones
from mdlimage.io.images.file import Choices
from mdlimage.io.images.scene import Scene, open_on_grid
from mdlimage.io.images.vectors import PolygonImage, are_polygons, is_vector_file


def read_zones(within: Any, grid: Grid, coordinates: Coordinates | None = None) -> Zones:
    """Put zones on an image's grid. A DataArray must agree with the image's `coordinates`.

    Polygons are numbered in their order, and a later one covers an earlier one.
    """
    if isinstance(within, Zones):
        return within
    is_path = isinstance(within, str | os.PathLike)
    if are_polygons(within) or (is_path and is_vector_file(os.fspath(within))):
        try:
            polygons = PolygonImage(within, grid)
        except ValueError as error:
            raise ValueError(f"within: {error}") from None
        numbers = np.arange(1, len(polygons.names) + 1)
        return Zones(Scene.of_file(polygons), grid.shape, numbers, polygons.names, polygons.facts.files)
    if is_path:
        within = open_on_grid(within, grid, Choices(palette="values"))
    elif is_data_array(within):
        within = coordinates.aligned(within) if coordinates else within
        source = open_source(within, name="within", volume=grid.is_volume)
        is_single = source.channel_axis is not None and source.band_count == 1
        within = source.array.squeeze(source.channel_axis) if is_single else source.array
    elif not (is_dask(within) or isinstance(within, np.ndarray | StoredImage)):
        within = as_array("within", within, "biuf", "labels or polygons")
    if within.dtype.kind not in "biuf":
        raise TypeError(f"within must hold labels or polygons, got dtype {within.dtype}")
    is_stored = isinstance(within, StoredImage)
    if within.shape != grid.shape + (1,) * is_stored:
        raise ValueError(f"within must have the image's shape {grid.shape} and one band, got shape {within.shape}")
    return Zones.of_labels(within, grid.shape, within.files if is_stored else ())
