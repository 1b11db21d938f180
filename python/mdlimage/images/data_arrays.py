"""xarray's DataArray and Dataset as images."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from mdlimage._checks import check_integer
from mdlimage.images.cf import axis_of, dataset_planes, decoded, with_grid_mappings
from mdlimage.images.coordinates import Coordinates


class BandAxis(NamedTuple):
    """Where and under what labels a DataArray has its bands."""

    dim: Hashable
    position: int
    coords: Any


class Unpacked(NamedTuple):
    values: Any  # NumPy or Dask, with NaN where invalid
    coordinates: Coordinates
    bands: BandAxis | None
    band_names: tuple[str, ...] | None


def unpack_data_array(name: str, image: Any, channel_axis: int | str | None, volume: bool) -> Unpacked:
    """Take a DataArray apart. It is a volume if it has a z axis that is not `channel_axis`."""
    if isinstance(channel_axis, str) and channel_axis not in image.dims:
        raise ValueError(f"channel_axis must be one of the dimensions {image.dims}, got {channel_axis!r}")
    band: Hashable | None = channel_axis
    if channel_axis is None:
        band = next((dim for dim in image.dims if image.ndim > 2 and axis_of(image, dim) == "C"), None)
    elif not isinstance(channel_axis, str):
        band = image.dims[check_integer("channel_axis", channel_axis, -image.ndim, image.ndim - 1)]

    dims = [dim for dim in image.dims if dim != band]
    # One date or one level is no axis.
    single = [dim for dim in dims if image.sizes[dim] == 1 and axis_of(image, dim) not in ("X", "Y")]
    single = single[: max(len(dims) - 2 - volume, 0)]
    image, dims = image.squeeze(single), [dim for dim in dims if dim not in single]
    slices = [dim for dim in dims if axis_of(image, dim) == "Z"][:1] if len(dims) == 3 else []
    if len(dims) != (3 if volume or slices else 2):
        raise ValueError(
            f"{name} must have rows and columns, slices if `volume` is set, and bands along channel_axis, "
            f"got {dict(image.sizes)}"
        )
    order = iter(slices + [dim for dim in dims if dim not in slices])
    image = image.transpose(*(dim if dim == band else next(order) for dim in image.dims))
    if band is None:
        return Unpacked(decoded(image), Coordinates.of(image), None, None)
    coords = {key: value.variable for key, value in image.coords.items() if value.dims == (band,)}
    axis = BandAxis(band, image.dims.index(band), coords)
    return Unpacked(
        decoded(image, band), Coordinates.of(image.isel({band: 0}, drop=True)), axis, _band_names(image, band)
    )


def unpack_dataset(name: str, dataset: Any, channel_axis: int | str | None, volume: bool) -> Unpacked:
    """Stack a Dataset's variables, and their dates or other dimensions, as bands."""
    dataset = with_grid_mappings(dataset)
    try:
        dims, planes = dataset_planes(dataset, (), volume, channel_axis)
    except ValueError as error:
        raise ValueError(f"{name}: {str(error).replace('with `bands`', 'as dataset[[...]]')}") from None
    arrays = [dataset[plane.variable].isel(plane.position).transpose(*dims) for plane in planes]
    names = tuple(plane.name for plane in planes)
    first = dataset[planes[0].variable].isel(planes[0].position, drop=True).transpose(*dims)
    coordinates = Coordinates.of(first.assign_attrs(dataset.attrs | first.attrs))
    axis = BandAxis("band", 0, {"band": list(names)})
    return Unpacked(np.stack([decoded(array) for array in arrays]), coordinates, axis, names)


def _band_names(image: Any, band: Hashable) -> tuple[str, ...] | None:
    """The band coordinate if it is text, then rioxarray's long_name, then whatever the coordinate is."""
    values = image[band].values if band in image.coords else np.array([])
    described = image.attrs.get("long_name") if values.dtype.kind not in "OUT" else None
    if (
        isinstance(described, tuple | list)
        and values.dtype.kind in "iu"
        and set(values) <= set(range(1, len(described) + 1))
    ):
        described = [described[number - 1] for number in values]  # it still lists the bands that were left out
    for candidate in (described if isinstance(described, tuple | list) else (), values):
        names = tuple(map(str, candidate))
        if len(set(names)) == len(names) == image.sizes[band]:
            return names
    return None
