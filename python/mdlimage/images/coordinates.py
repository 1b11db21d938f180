"""xarray's coordinates, taken off an image and put back on what is made from it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mdlimage._types import Floats
from mdlimage.images.cf import axis_of, degrees_toward
from mdlimage.images.grid import IDENTITY, SAME_GRID_PIXELS, Grid
from mdlimage.images.units import common_unit

_CRS_ATTRIBUTES = ("crs_wkt", "spatial_ref", "_CRS", "proj:code", "proj:epsg", "epsg")  # besides rioxarray's "crs"
_PLACING_ATTRIBUTES = ("crs", "transform", *_CRS_ATTRIBUTES)
_LEEWAY = 1.5  # pixels between the outermost control points and the image's edge


@dataclass(frozen=True)
class Coordinates:
    """The dimensions and coordinates of an image's slices, rows and columns."""

    dims: tuple[Hashable, ...]
    shape: tuple[int, ...]
    coords: Any
    grid_mapping: str | None
    attrs: Mapping[str, Any]
    file: str | None  # the one that the image was read from

    @classmethod
    def of(cls, plane: Any) -> Coordinates:
        """The coordinates of a DataArray that has no bands."""
        mapping = plane.encoding.get("grid_mapping", plane.attrs.get("grid_mapping"))
        attrs = {key: plane.attrs[key] for key in _PLACING_ATTRIBUTES if key in plane.attrs}
        return cls(
            plane.dims, plane.shape, plane.coords.to_dataset().coords, mapping, attrs, plane.encoding.get("source")
        )

    def attach(self, values: Any, name: str | None = None, **attrs: Any) -> Any:
        """Return an array as a DataArray. Any axes after the image's own are called value_0, value_1 and so on."""
        import xarray

        dims = (*self.dims, *(f"value_{axis}" for axis in range(values.ndim - len(self.dims))))
        array = xarray.DataArray(values, self.coords, dims, name, {**self.attrs, **attrs})
        if self.grid_mapping:
            array.encoding["grid_mapping"] = self.grid_mapping
        return array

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
        """The pixel size and georeferencing, where the coordinates are evenly spaced. A CRS needs rioxarray."""
        blank = self.attach(np.broadcast_to(0, self.shape))
        lines = [_line(self.coords[dim].values) if dim in self.coords else None for dim in self.dims]
        grid = Grid(self.shape)
        is_geographic = {degrees_toward(blank, dim) for dim in self.dims[-2:]} == {"east", "north"}
        units = [self.coords[dim].attrs.get("units") if dim in self.coords else None for dim in self.dims]
        if None not in lines and not is_geographic and (grid.is_volume or all(units)):
            spacing, unit = common_unit([abs(line[1]) for line in lines if line], units)
            grid = replace(grid, spacing=spacing, unit=unit)
        is_uneven = any(
            line is None and self.coords[dim].size > 1
            for dim, line in zip(self.dims[-2:], lines[-2:])
            if dim in self.coords
        )
        if is_uneven or not ((self.coords or self.attrs) and find_spec("rioxarray")):
            return grid

        import_module("rioxarray")
        is_turned = axis_of(blank, self.dims[-2]) == "X"
        rio = blank.rio.set_spatial_dims(*(self.dims[-2:] if is_turned else self.dims[:-3:-1])).rio
        crs = rio.crs or self._other_crs(is_geographic)
        if not crs and grid.is_volume:
            return grid
        stored = self._stored_transform(rio)
        grid = replace(grid, crs=crs.to_wkt() if crs else None)
        if stored == IDENTITY and (gcps := rio.get_gcps()):
            return replace(grid, gcps=self._moved_points(gcps, lines[-2:], is_turned), gcp_crs=grid.crs)
        grid = replace(grid, transform=self._transform(stored, lines[-2:], is_turned, _per_unit(crs, units[-1])))
        return replace(grid, spacing=None, unit=None) if crs and not grid.is_volume else grid

    def _other_crs(self, is_geographic: bool) -> Any:
        """A CRS where rioxarray does not look for one."""
        from rasterio.crs import CRS

        for attrs in (*(coordinate.attrs for coordinate in self.coords.values()), self.attrs):
            if given := next((attrs[key] for key in _CRS_ATTRIBUTES if key in attrs), None):
                return CRS.from_user_input(given.get("wkt", given.get("url")) if isinstance(given, dict) else given)
        return CRS.from_epsg(4326) if is_geographic else None

    def _stored_transform(self, rio: Any) -> tuple[float, ...]:
        mapping = self.coords.get(rio.grid_mapping)
        if mapping is not None and "GeoTransform" in mapping.attrs:
            given = mapping.attrs["GeoTransform"]
            c, a, b, f, d, e = map(float, given.split() if isinstance(given, str) else given)
            return a, b, c, d, e, f
        return tuple(map(float, tuple(self.attrs.get("transform", IDENTITY))[:6]))

    def _transform(
        self, stored: tuple[float, ...], lines: list[tuple[float, float] | None], is_turned: bool, scale: float
    ) -> tuple[float, ...]:
        """The affine transform. Coordinates overrule the stored one, which does not follow a crop or a stride."""
        a, b, c, d, e, f = stored
        # What a step down and a step across add to x and y, and where the first pixel's centre lies.
        steps = np.array([(a, d), (b, e)] if is_turned else [(b, e), (a, d)])
        plane = self.dims[-2:]
        if all(name in self.coords and set(self.coords[name].dims) == set(plane) for name in ("xc", "yc")):
            centres = np.stack([self.coords[name].transpose(*plane)[:2, :2].values for name in ("xc", "yc")], axis=-1)
            first = centres[0, 0]
            for axis, line in enumerate((centres[:, 0], centres[0])):
                steps[axis] = line[1] - first if len(line) > 1 else steps[axis]
        elif all(dim in self.coords for dim in plane) and not (b or d):
            first = np.zeros(2)
            for axis, (dim, line) in enumerate(zip(plane, lines)):
                along = axis if is_turned else 1 - axis
                if self.coords[dim].dtype.kind not in "iuf":
                    return IDENTITY
                first[along] = scale * float(self.coords[dim][0])
                steps[axis, along] = scale * line[1] if line else steps[axis, along]
        else:
            if stored != IDENTITY and self._is_whole(is_turned) is False:
                raise ValueError(_lost_place("a transform"))
            first = np.array([c, f]) + steps.sum(axis=0) / 2
        (b, e), (a, d) = steps.tolist()
        c, f = (first - steps.sum(axis=0) / 2).tolist()
        return a, b, c, d, e, f

    def _moved_points(self, gcps: Any, lines: list[tuple[float, float] | None], is_turned: bool) -> tuple[Any, ...]:
        """Control points count the pixels of the whole image. Coordinates, if any, say which of those are left."""
        places: Floats = np.array([(p.col, p.row) if is_turned else (p.row, p.col) for p in gcps])
        if None in lines:
            is_whole = self._is_whole(is_turned)
            if is_whole is None:
                gaps = np.abs([places.min(axis=0), places.max(axis=0) - self.shape[-2:]])
                is_whole = bool(gaps.max() <= _LEEWAY)
            if not is_whole:
                raise ValueError(_lost_place("control points"))
        else:
            first, step = np.array(lines).T
            first += [0.5 * (self.coords[dim].dtype.kind in "iu") for dim in self.dims[-2:]]  # indices, not centres
            places = (places - first) / step + 0.5
        return tuple(
            type(p)(row, column, p.x, p.y, p.z, p.id, p.info) for p, (row, column) in zip(gcps, places.tolist())
        )

    def _is_whole(self, is_turned: bool) -> bool | None:
        """Whether the array has the size of its file, or None if that is not known."""
        import rasterio

        if not (self.file and Path(self.file).is_file()):
            return None
        with rasterio.open(self.file) as dataset:
            return bool(dataset.shape[:: -1 if is_turned else 1] == self.shape[-2:]) if dataset.count else None


def _lost_place(what: str) -> str:
    return (
        f"image has {what} for pixels that it may no longer have, and no coordinates that say which are left: "
        "open the file with `bbox`, or assign coordinates to the whole array before cropping it"
    )


def _per_unit(crs: Any, unit: str | None) -> float:
    """What turns a projection's coordinates into the unit of its CRS."""
    if not (crs and crs.is_projected):
        return 1
    if unit in ("rad", "radian", "radians"):  # a geostationary scanner's angles
        return float(crs.to_dict().get("h", 1))
    return float(1000 / crs.linear_units_factor[1]) if unit in ("km", "kilometer", "kilometre") else 1


def _line(axis: Any) -> tuple[float, float] | None:
    """The first value and the step of evenly spaced coordinates."""
    if axis.dtype.kind not in "iuf" or len(axis) < 2:
        return None
    line, step = np.linspace(float(axis[0]), float(axis[-1]), len(axis), retstep=True)
    return (line[0], float(step)) if np.abs(axis - line).max() < 0.25 * abs(step) else None  # allows for float32
