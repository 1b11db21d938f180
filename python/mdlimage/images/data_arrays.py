"""xarray's coordinates, taken off an image and put back on its labels."""

from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from mdlimage._checks import check_integer
from mdlimage.images.grid import SAME_GRID_PIXELS, Grid

_EASTWARD = ("x", "lon", "longitude", "easting")


@dataclass(frozen=True)
class Coordinates:
    """The dimensions and coordinates of an image's rows and columns."""

    dims: tuple[str, str]
    shape: tuple[int, int]
    coords: Any
    grid_mapping: str | None

    def attach(self, values: Any) -> Any:
        """Return a label image as a DataArray."""
        import xarray

        labels = xarray.DataArray(values, self.coords, self.dims, "labels", {"_FillValue": 0})
        if self.grid_mapping:
            labels.encoding["grid_mapping"] = self.grid_mapping
        return labels

    def aligned(self, other: Any) -> Any:
        """Return another DataArray with its rows and columns in this order. Its coordinates must not disagree."""
        if not set(self.dims) <= set(other.dims):
            return other
        for dim in self.dims:
            if dim in self.coords and dim in other.coords and other.sizes[dim] == self.coords[dim].size > 1:
                own, theirs = self.coords[dim].values, other[dim].values
                if own.dtype.kind in "iuf" and np.abs(own - theirs).max() > SAME_GRID_PIXELS * abs(own[1] - own[0]):
                    raise ValueError(f"{other.name or 'the other array'} must have the image's {dim} coordinates")
        order = iter(self.dims)
        return other.transpose(*(next(order) if dim in self.dims else dim for dim in other.dims))

    def grid(self) -> Grid:
        """The georeferencing as rioxarray reads it, if that is installed and the coordinates are evenly spaced."""
        axes = [self.coords[dim].values for dim in self.dims if dim in self.coords]
        if not (self.coords and find_spec("rioxarray") and all(map(_is_even, axes))):
            return Grid(self.shape)
        import_module("rioxarray")
        is_turned = str(self.dims[0]).lower() in _EASTWARD
        y_dim, x_dim = self.dims[::-1] if is_turned else self.dims
        rio = self.attach(np.broadcast_to(0, self.shape)).rio.set_spatial_dims(x_dim, y_dim).rio
        grid = Grid(self.shape, rio.crs.to_wkt() if rio.crs else None)
        if gcps := rio.get_gcps():
            return replace(grid, gcps=tuple(gcps), gcp_crs=grid.crs)
        a, b, c, d, e, f = tuple(rio.transform(recalc=True))[:6]
        return replace(grid, transform=(b, a, c, e, d, f) if is_turned else (a, b, c, d, e, f))


def unpack_data_array(
    image: Any, channel_axis: int | str | None
) -> tuple[Any, int | None, tuple[str, ...] | None, Coordinates]:
    """Return the values, NaN where invalid, the axis and names of the bands, and the coordinates."""
    if channel_axis is None and image.ndim == 3 and "band" in image.dims:
        channel_axis = "band"
    if isinstance(channel_axis, str):
        if channel_axis not in image.dims:
            raise ValueError(f"channel_axis must be one of the dimensions {image.dims}, got {channel_axis!r}")
        channel_axis = int(image.dims.index(channel_axis))
    if image.ndim != (2 if channel_axis is None else 3):
        raise ValueError(f"image must be 2-D, or 3-D with channel_axis naming its bands, got {dict(image.sizes)}")

    plane, names = image, None
    if channel_axis is not None:
        band = image.dims[check_integer("channel_axis", channel_axis, -3, 2)]
        plane, names = image.isel({band: 0}, drop=True), _band_names(image, band)
    mapping = image.encoding.get("grid_mapping", image.attrs.get("grid_mapping"))
    coordinates = Coordinates(plane.dims, plane.shape, plane.coords.to_dataset().coords, mapping)
    for key in ("_FillValue", "nodata"):
        if (fill := image.attrs.get(key)) is not None and not np.isnan(fill):
            image = image.where(image != fill)
    return image.data, channel_axis, names, coordinates


def _band_names(image: Any, band: str) -> tuple[str, ...] | None:
    """The band coordinate if it is text, then rioxarray's long_name, then whatever the coordinate is."""
    values = image[band].values if band in image.coords else np.array([])
    described = image.attrs.get("long_name") if values.dtype.kind not in "OUT" else None
    for candidate in (described if isinstance(described, tuple | list) else (), values):
        names = tuple(map(str, candidate))
        if len(set(names)) == len(names) == image.sizes[band]:
            return names
    return None


def _is_even(axis: Any) -> bool:
    if axis.dtype.kind not in "iuf":
        return False
    line, step = np.linspace(float(axis[0]), float(axis[-1]), len(axis), retstep=True)
    return len(axis) < 3 or bool(np.abs(axis - line).max() < 0.25 * abs(step))  # single precision jitters
