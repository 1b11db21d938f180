"""The kinds of image that users bring (NumPy, Dask, xarray, files) behind one interface."""

import numbers
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdlimage._checks import as_array, check_positive
from mdlimage._extras import is_instance
from mdlimage._types import Columns
from mdlimage.images.cf import axis_of
from mdlimage.images.coordinates import Coordinates
from mdlimage.images.data_arrays import BandAxes, unpack_data_array, unpack_dataset
from mdlimage.images.grid import Grid
from mdlimage.images.lazy import computed, is_dask
from mdlimage.images.pixels import Pixels, check_image, check_mask_form, check_sides, check_size
from mdlimage.images.stored import StoredImage
from mdlimage.images.zones import Zones


@dataclass(frozen=True)
class Origin:
    """What a result remembers of its image, besides statistics."""

    grid: Grid
    channel_axis: int | None
    band_names: tuple[str, ...] | None = None
    coordinates: Coordinates | None = None
    band_axes: BandAxes | None = None
    files: tuple[str, ...] = ()

    def like_image(self, values: Any, name: str | None = None, **attrs: Any) -> Any:
        """Give the image's coordinates, if it had any, to an array that begins with its axes."""
        return self.coordinates.attach(values, name, **attrs) if self.coordinates else values

    def like_bands(self, values: Any) -> Any:
        """The same for an array with the image's bands last, which go back to where the image had them."""
        if self.channel_axis is None:
            return self.like_image(values[..., 0])
        if self.band_axes is None:
            return np.moveaxis(values, -1, self.channel_axis)
        sizes, coords, order = self.band_axes
        array = self.like_image(values.reshape(*values.shape[:-1], *sizes.values()))
        return array.rename(dict(zip(array.dims[-len(sizes) :], sizes))).assign_coords(coords).transpose(*order)


@dataclass(frozen=True)
class Source:
    """An image and its mask, checked as far as that is possible without reading a pixel."""

    array: Any  # NumPy, Dask or a StoredImage
    mask: Any
    channel_axis: int | None  # of `array`; a StoredImage has one even for a single band
    origin: Origin
    zones: Zones | None = None

    @property
    def zone_columns(self) -> Columns:
        """The table's columns that describe a zone, with an entry for each."""
        return {} if self.zones is None else {"zone": self.zones.names}

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows and columns, after the slices if it is a volume."""
        return self.origin.grid.shape

    @property
    def is_volume(self) -> bool:
        return self.origin.grid.is_volume

    @property
    def band_count(self) -> int:
        return 1 if self.channel_axis is None else int(self.array.shape[self.channel_axis])

    def pixels(self) -> Pixels:
        """Read the whole image."""
        check_size("image", self.array.shape, self.channel_axis, self.is_volume)
        array, zones = np.asanyarray(computed(self.array)), None if self.zones is None else self.zones[:]
        return check_image(array, self.mask, self.channel_axis, volume=self.is_volume, zones=zones)

    def window(self, *spans: slice) -> Any:
        """Part of `array`, by the first axes of `shape`: a view, a Dask array, or pixels read from a file."""
        if self.channel_axis is None or isinstance(self.array, StoredImage):
            return self.array[spans]
        index = [*spans, *[slice(None)] * (len(self.shape) - len(spans))]
        index.insert(self.channel_axis % self.array.ndim, slice(None))
        return self.array[tuple(index)]


def open_source(
    image: Any,
    mask: Any = None,
    channel_axis: int | str | None = None,
    name: str = "image",
    *,
    volume: bool = False,
    spacing: Any = None,
) -> Source:
    """Check what a public function was given as an image. Messages call that argument `name`.

    A file or DataArray that declares a z axis is a volume without `volume`. `spacing` overrides the image's own.
    """
    origin = None
    if isinstance(image, StoredImage):
        if volume and not image.grid.is_volume:
            raise ValueError(f"{name} must have slices if `volume` is set, got rows, columns and bands {image.shape}")
        channel_axis = image.ndim - 1
        origin = Origin(image.grid, channel_axis if image.shape[-1] > 1 else None, image.band_names, files=image.files)
    elif is_data_array(image) or is_dataset(image):
        unpack = unpack_data_array if is_data_array(image) else unpack_dataset
        image, coordinates, bands, band_names = unpack(name, image, channel_axis, volume)
        channel_axis = bands.position if bands else None
        check_sides(name, image.shape, channel_axis, len(coordinates.dims) == 3)
        files = (coordinates.file,) if coordinates.file else ()
        origin = Origin(coordinates.grid(), channel_axis, band_names, coordinates, bands, files)
    elif not (is_dask(image) or isinstance(image, np.ndarray)):
        image = as_array(name, image, "biufc", "numbers")
    shape = check_sides(name, image.shape, channel_axis, origin.grid.is_volume if origin else volume)
    assert not isinstance(channel_axis, str)
    origin = origin or Origin(Grid(shape), channel_axis)
    if spacing is not None:
        origin = replace(origin, grid=replace(origin.grid, spacing=_check_spacing(spacing, shape)))
    if is_data_array(mask):
        mask = mask.squeeze([dim for dim in mask.dims if mask.sizes[dim] == 1][: max(mask.ndim - len(shape), 0)])
        mask = (origin.coordinates.aligned(mask) if origin.coordinates else mask).data
    if mask is not None:
        mask = mask if is_dask(mask) else np.asanyarray(mask)
        check_mask_form(mask, shape)
    return Source(image, mask, channel_axis, origin)


def open_beside(other: Any, origin: Origin, channel_axis: int | str | None, name: str) -> Source:
    """Take another image on the grid of a result. By default its bands are where the first image had them."""
    if isinstance(other, str | os.PathLike):
        raise TypeError(f"{name} must be an image, got a path: pass mdlimage.io.open_image({os.fspath(other)!r})")
    shape = origin.grid.shape
    if is_data_array(other) and origin.coordinates:
        other = origin.coordinates.aligned(other)
        if channel_axis is None and len(extra := set(other.dims) - set(origin.coordinates.dims)) == 1:
            channel_axis = other.dims.index(extra.pop())
    is_named = is_dataset(other) or (is_data_array(other) and {"C", "T"} & {axis_of(other, dim) for dim in other.dims})
    if channel_axis is None and not is_named and np.ndim(other) == len(shape) + 1:
        channel_axis = origin.channel_axis
    source = open_source(other, None, channel_axis, name, volume=origin.grid.is_volume)
    if source.shape != shape:
        raise ValueError(f"{name} must have the labels' rows and columns {shape}, got {source.shape}")
    return source


def _check_spacing(spacing: Any, shape: tuple[int, ...]) -> tuple[float, ...]:
    sizes: Any = [spacing] * len(shape) if isinstance(spacing, numbers.Real) else spacing
    if np.shape(sizes) != (len(shape),):
        raise ValueError(f"spacing must be one number, or one for each axis of {shape}, got {spacing!r}")
    return tuple(check_positive("spacing", size) for size in sizes)


def is_data_array(array: object) -> bool:
    return is_instance(array, "xarray", "DataArray")


def is_dataset(array: object) -> bool:
    return is_instance(array, "xarray", "Dataset")
