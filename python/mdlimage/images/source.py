"""The kinds of image that users bring (NumPy, Dask, xarray, files) behind one face."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdlimage._checks import as_array
from mdlimage.images.data_arrays import Coordinates, unpack_data_array
from mdlimage.images.grid import Grid
from mdlimage.images.pixels import Pixels, check_image, check_mask_form, check_sides, check_size
from mdlimage.images.stored import StoredImage


@dataclass(frozen=True)
class Origin:
    """What a result remembers of its image, besides statistics."""

    grid: Grid
    channel_axis: int | None
    band_names: tuple[str, ...] | None = None
    coordinates: Coordinates | None = None


@dataclass(frozen=True)
class Source:
    """An image and its mask, checked as far as that is possible without reading a pixel."""

    array: Any  # NumPy, Dask or a StoredImage
    mask: Any
    channel_axis: int | None  # of `array`; a StoredImage has one even for a single band
    origin: Origin

    @property
    def shape(self) -> tuple[int, int]:
        return self.origin.grid.shape

    @property
    def band_count(self) -> int:
        return 1 if self.channel_axis is None else int(self.array.shape[self.channel_axis])

    def pixels(self) -> Pixels:
        """Read the whole image."""
        check_size("image", self.array.shape, self.channel_axis)
        return check_image(np.asanyarray(computed(self.array)), self.mask, self.channel_axis)

    def window(self, rows: slice, columns: slice) -> Any:
        """Part of `array`: a view, a Dask array, or pixels read from a file."""
        if self.channel_axis is None or isinstance(self.array, StoredImage):
            return self.array[rows, columns]
        index = [rows, columns]
        index.insert(self.channel_axis % 3, slice(None))
        return self.array[tuple(index)]


def open_source(image: Any, mask: Any = None, channel_axis: int | str | None = None, name: str = "image") -> Source:
    """Take what a public function was given as an image. `name` is that argument's."""
    grid = band_names = coordinates = None
    if isinstance(image, StoredImage):
        channel_axis, grid, band_names = 2, image.grid, image.band_names
    elif is_data_array(image):
        image, channel_axis, band_names, coordinates = unpack_data_array(image, channel_axis)
        grid = coordinates.grid()
    elif not (is_dask(image) or isinstance(image, np.ndarray)):
        image = as_array(name, image, "biufc", "numbers")
    shape = check_sides(name, image.shape, channel_axis)
    assert not isinstance(channel_axis, str)
    if is_data_array(mask):
        mask = (coordinates.aligned(mask) if coordinates else mask).data
    if mask is not None:
        mask = mask if is_dask(mask) else np.asanyarray(mask)
        check_mask_form(mask, shape)
    is_flat_file = isinstance(image, StoredImage) and image.shape[2] == 1
    origin = Origin(grid or Grid(shape), None if is_flat_file else channel_axis, band_names, coordinates)
    return Source(image, mask, channel_axis, origin)


def computed(array: Any) -> Any:
    """Unlike asarray, this keeps the mask of a masked Dask array."""
    return array.compute() if is_dask(array) else array


def is_dask(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_data_array(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("xarray"), "DataArray", ()))
