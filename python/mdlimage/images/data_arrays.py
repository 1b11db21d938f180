"""xarray's DataArray and Dataset as images."""

from collections.abc import Hashable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mdlimage._checks import check_integer
from mdlimage.images.cf import axis_of, dataset_planes, decoded, labels_along, with_grid_mappings
from mdlimage.images.coordinates import Coordinates


class BandAxes(NamedTuple):
    """The dimensions that a DataArray's bands came from, such as dates and polarisations."""

    sizes: dict[Hashable, int]
    coords: Any
    order: tuple[Hashable, ...]  # of all the image's dimensions

    @property
    def position(self) -> int:
        """The axis of the unpacked bands: one dimension stays where it was, and several are joined in front."""
        return self.order.index(next(iter(self.sizes))) if len(self.sizes) == 1 else 0


class Unpacked(NamedTuple):
    values: Any  # NumPy or Dask, with NaN where invalid
    coordinates: Coordinates
    bands: BandAxes | None
    band_names: tuple[str, ...] | None


def unpack_data_array(name: str, image: Any, channel_axis: int | str | None, volume: bool) -> Unpacked:
    """Take a DataArray apart. It is a volume if it has a z axis that is not `channel_axis`."""
    if isinstance(channel_axis, str) and channel_axis not in image.dims:
        raise ValueError(f"channel_axis must be one of the dimensions {image.dims}, got {channel_axis!r}")
    bands = _band_dims(image, channel_axis, volume)
    dims = [dim for dim in image.dims if dim not in bands]
    # A dimension with one date or one level is dropped.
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
    image = image.transpose(*(dim if dim in bands else next(order) for dim in image.dims))
    if not bands:
        return Unpacked(decoded(image), Coordinates.of(image), None, None)
    coords = {key: value.variable for key, value in image.coords.items() if value.dims and {*value.dims} <= {*bands}}
    axes = BandAxes({dim: image.sizes[dim] for dim in bands}, coords, image.dims)
    coordinates = Coordinates.of(image.isel(dict.fromkeys(bands, 0), drop=True))
    if len(bands) == 1:
        return Unpacked(decoded(image, bands[0]), coordinates, axes, _band_names(image, bands[0]))
    spectral = next((dim for dim in bands if axis_of(image, dim) != "T"), None)
    values = decoded(image.transpose(*bands, ...), spectral).reshape(-1, *coordinates.shape)
    parts = [
        _band_names(image, dim) or [str(number + 1) for number in range(image.sizes[dim])]
        for dim in bands
        if image.sizes[dim] > 1
    ]
    return Unpacked(values, coordinates, axes, tuple(map("_".join, product(*parts))) if parts else None)


def _band_dims(image: Any, channel_axis: int | str | None, volume: bool) -> list[Hashable]:
    """The dimension that was named, then any that are marked as bands or dates, as long as the image keeps its axes."""
    found: list[Hashable] = []
    if isinstance(channel_axis, str):
        found.append(channel_axis)
    elif channel_axis is not None:
        found.append(image.dims[check_integer("channel_axis", channel_axis, -image.ndim, image.ndim - 1)])
    for axis, least_size, least_left in (("C", 2 if found else 1, 2), ("T", 2, 2 + volume)):
        for dim in image.dims:
            is_spare = dim not in found and image.ndim - len(found) > least_left
            if is_spare and axis_of(image, dim) == axis and image.sizes[dim] >= least_size:
                found.append(dim)
    return sorted(found, key=image.dims.index)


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
    axis = BandAxes({"band": len(names)}, {"band": list(names)}, ("band", *dims))
    return Unpacked(np.stack([decoded(array) for array in arrays]), coordinates, axis, names)


def _band_names(image: Any, band: Hashable) -> tuple[str, ...] | None:
    """The band coordinate if it is text, then rioxarray's long_name, then whatever the coordinate is."""
    values = image[band].values if band in image.coords else np.array([])
    described = image.attrs.get("long_name") if values.dtype.kind not in "OUTSM" else None
    if (
        isinstance(described, tuple | list)
        and values.dtype.kind in "iu"
        and set(values) <= set(range(1, len(described) + 1))
    ):
        described = [described[number - 1] for number in values]  # it still lists the bands that were left out
    own = labels_along(image, band) if band in image.coords else ()
    for candidate in (described if isinstance(described, tuple | list) else (), own):
        names = tuple(map(str, candidate))
        if len(set(names)) == len(names) == image.sizes[band]:
            return names
    return None
