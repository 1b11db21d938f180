"""What the attributes of xarray's objects mean, by the CF conventions and by rioxarray."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

_NODATA = ("_FillValue", "missing_value", "fill_value", "nodata")
_PACKING = (*_NODATA, "nodatavals", "scale_factor", "add_offset", "scales", "offsets", "_Unsigned")
_VALID = ("valid_range", "valid_min", "valid_max")
_NAMES = {
    "X": ("x", "lon", "longitude", "easting", "rlon", "projection_x_coordinate", "grid_longitude"),
    "Y": ("y", "lat", "latitude", "northing", "rlat", "projection_y_coordinate", "grid_latitude"),
    "Z": ("z", "depth", "height", "altitude"),
    "T": ("time", "date", "valid_time"),
    "C": ("band", "bands", "c", "channel", "channels", "variable"),
}


def axis_of(array: Any, dim: Hashable) -> str | None:
    """Whether a dimension runs along "X", "Y", "Z" or time, "T", or holds the bands, "C"."""
    attrs = array[dim].attrs if dim in array.coords else {}
    if (axis := str(attrs.get("axis", "")).upper()) in ("X", "Y", "Z", "T"):
        return axis
    if dim in array.coords and array[dim].dtype.kind == "M":
        return "T"
    if toward := degrees_toward(array, dim):
        return {"east": "X", "north": "Y"}[toward]
    if "positive" in attrs:
        return "Z"
    names = {str(dim).lower(), attrs.get("standard_name")}
    return next((axis for axis, known in _NAMES.items() if names.intersection(known)), None)


def degrees_toward(array: Any, dim: Hashable) -> str | None:
    """Return "east" for a longitude and "north" for a latitude."""
    return _toward(array[dim].attrs, dim) if dim in array.coords else None


def _toward(attrs: Mapping[str, Any], dim: Hashable) -> str | None:
    unit = str(attrs.get("units", "degree")).lower().replace("degrees", "degree").replace("_", "")
    for toward, name in (("east", "longitude"), ("north", "latitude")):
        is_named = attrs.get("standard_name", str(dim).lower()) in (name, name[:3])
        if unit in (f"degree{toward}", f"degree{toward[0]}") or (unit == "degree" and is_named):
            return toward
    return None


def decoded(array: Any, band_dim: Hashable | None = None) -> Any:
    """The values as they were before packing, with NaN where invalid. A Dask array stays lazy."""
    import xarray

    attrs, stored = array.attrs, array.variable
    if not any(key in attrs for key in (*_PACKING, *_VALID)) or stored.dtype.kind not in "iufc":
        return stored.data
    is_unsigned = str(attrs.get("_Unsigned")).lower() == "true" and stored.dtype.kind == "i"
    values = stored.astype(f"u{stored.dtype.itemsize}") if is_unsigned else stored

    def as_stored(given: Any) -> Any:
        """Round an attribute's numbers as the pixels were rounded, because -9999.9 differs by precision."""
        numbers = np.array([np.nan if number is None else number for number in np.ravel(given).tolist()], np.float64)
        with np.errstate(over="ignore"):
            if is_unsigned:
                return np.where(numbers < 0, numbers + 256.0**stored.dtype.itemsize, numbers)
            return numbers.astype(stored.dtype) if stored.dtype.kind == "f" else numbers

    def per_band(key: str, values: Any) -> Any:
        if len(set(map(str, values))) == 1:
            return values[0]
        if band_dim is None or len(values) != array.sizes[band_dim]:
            # After a choice of bands the attribute still lists them all, and the coordinate says which are left.
            numbers = array.coords.get(band_dim or "band")
            if (
                numbers is None
                or numbers.dtype.kind not in "iu"
                or not 1 <= numbers.min() <= numbers.max() <= len(values)
            ):
                raise ValueError(f"the attribute {key} must have a value for each band, got {len(values)}")
            return xarray.Variable(numbers.dims, values[numbers.values - 1])
        numbers = array[band_dim].values
        is_reordered = numbers.dtype.kind in "iu" and sorted(numbers) == list(range(1, len(values) + 1))
        return xarray.Variable([band_dim], values[numbers - 1] if is_reordered else values)

    markers = [marker for key in _NODATA if key in attrs for marker in as_stored(attrs[key]) if marker == marker]
    if "nodatavals" in attrs:
        markers.append(per_band("nodatavals", as_stored(attrs["nodatavals"])))
    valid = [values != marker for marker in markers]
    # The valid range is given in the packed unit, so it does not apply once xarray has unpacked the values.
    if not {"scale_factor", "add_offset"} & array.encoding.keys():
        low, high = attrs.get("valid_range", (attrs.get("valid_min"), attrs.get("valid_max")))
        valid += [] if low is None else [values >= as_stored(low)[0]]
        valid += [] if high is None else [values <= as_stored(high)[0]]

    scale, offset = (
        per_band(many, np.array(attrs.get(one, attrs.get(many, default)), np.float64).ravel())
        for one, many, default in (("scale_factor", "scales", 1), ("add_offset", "offsets", 0))
    )
    if np.any(scale != 1) or np.any(offset != 0):
        values = values.astype(np.result_type(values.dtype, np.float64)) * scale + offset
    for condition in valid:
        values = values.where(condition)
    return values.transpose(*stored.dims).data


class Plane(NamedTuple):
    """One band of a dataset."""

    name: str
    variable: str
    position: dict[Hashable, int]  # along the variable's dimensions that are not spatial


def spatial_dims(array: Any, volume: bool = False) -> tuple[Hashable, ...]:
    """The rows and columns, after the slices if a z axis is declared or `volume` asks for one."""
    axes = {dim: axis_of(array, dim) for dim in array.dims}
    plane = [dim for dim, axis in axes.items() if axis in ("X", "Y")]
    if len(plane) != 2:
        plane = [dim for dim, axis in axes.items() if axis != "C"][-2:]
    others = [dim for dim in axes if dim not in plane and array.sizes[dim] > 1]
    slices = [dim for dim in others if axes[dim] == "Z"] or [dim for dim in others if volume and axes[dim] != "C"]
    return (*slices[:1], *plane)


def with_grid_mappings(dataset: Any) -> Any:
    """Make coordinates of the variables that describe the grid, as xarray's decode_coords="all" does."""
    keys = ("grid_mapping", "bounds")
    named = {str(variable.attrs.get(key)) for variable in dataset.variables.values() for key in keys}
    # A swath lists its longitudes and latitudes beside the measurements, and only their unit tells them apart.
    named |= {
        name for name, array in dataset.data_vars.items() if "units" in array.attrs and _toward(array.attrs, name)
    }
    return dataset.set_coords([name for name in dataset.data_vars if name in named | {"spatial_ref"}])


def dataset_planes(
    dataset: Any, wanted: Collection[str] = (), volume: bool = False, band_dim: int | str | None = None
) -> tuple[tuple[Hashable, ...], list[Plane]]:
    """The spatial dimensions and the bands of a dataset's images.

    If they lie on several grids, the names in `wanted` choose among them. `band_dim` is never spatial.
    """
    images = {
        name: array for name, array in dataset.data_vars.items() if array.ndim > 1 and array.dtype.kind in "biufc"
    }
    by_grid: dict[frozenset[Hashable], tuple[tuple[Hashable, ...], list[Plane]]] = {}
    for name, array in images.items():
        first = array
        if band_dim is not None and array.ndim > 2:
            if isinstance(band_dim, int) and -array.ndim <= band_dim < array.ndim:
                first = array.isel({array.dims[band_dim]: 0})
            elif band_dim in array.dims:
                first = array.isel({band_dim: 0})
            else:
                raise ValueError(f"channel_axis must be one of the dimensions {array.dims} of {name}, got {band_dim!r}")
        dims = spatial_dims(first, volume)
        others = [dim for dim in array.dims if dim not in dims]
        labels = [labels_along(array, dim) for dim in others]
        for position in np.ndindex(*(array.sizes[dim] for dim in others)):
            parts = [names[at] for names, at in zip(labels, position) if len(names) > 1]
            plane = Plane("_".join([str(name), *parts]), str(name), dict(zip(others, position)))
            by_grid.setdefault(frozenset(dims), (dims, []))[1].append(plane)
    if not by_grid:
        raise ValueError(f"it holds no variable with two dimensions, only {', '.join(map(str, dataset)) or 'groups'}")
    folded = {name.casefold() for name in wanted}
    chosen = [
        (dims, planes)
        for dims, planes in by_grid.values()
        if len(by_grid) == 1 or any({plane.name.casefold(), plane.variable.casefold()} & folded for plane in planes)
    ]
    if len(chosen) != 1:
        grids = "; ".join(
            f"{', '.join(dict.fromkeys(plane.variable for plane in planes))} on ({', '.join(map(str, dims))})"
            for dims, planes in by_grid.values()
        )
        raise ValueError(f"its variables lie on several grids: {grids}. Pick those of one with `bands`")
    if band_dim is None:
        _refuse_colours_as_columns(images[chosen[0][1][0].variable], volume)
    return chosen[0]


def _refuse_colours_as_columns(array: Any, volume: bool) -> None:
    """Unless they are named, the last two dimensions are taken for rows and columns. But colours come last too."""
    axes = {dim: axis_of(array, dim) for dim in array.dims}
    unknown = [array.sizes[dim] for dim, axis in axes.items() if axis is None and array.sizes[dim] > 1]
    if "X" not in axes.values() and len(unknown) > 2 + volume and unknown[-1] < min(unknown[-3:-1]):
        raise ValueError(f"{array.name} of {dict(array.sizes)} needs channel_axis, the axis of its bands")


def labels_along(array: Any, dim: Hashable) -> list[str]:
    """A short name for each step along a dimension: its coordinate, or else its number from 1."""
    if dim not in array.coords:
        return [str(number + 1) for number in range(array.sizes[dim])]
    values = array[dim].values
    if values.dtype.kind == "M":
        rounded = (values.astype(f"M8[{unit}]") for unit in ("D", "s"))
        values = next((short for short in rounded if len(set(short)) == len(short)), values)
    return [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values]
