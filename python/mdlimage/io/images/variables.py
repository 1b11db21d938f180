"""The variables of NetCDF files and Zarr groups, through xarray."""

import warnings
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer
from mdlimage._extras import require
from mdlimage.images.cf import axis_of, dataset_planes, decoded, with_grid_mappings
from mdlimage.images.coordinates import Coordinates
from mdlimage.io.images.file import Band, Choices, Facts, ImageFile, Spans
from mdlimage.io.images.painting import Painting
from mdlimage.io.paths import MEMBERS, reading

NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf")


class VariablesFile(ImageFile):
    """Each variable is a band, or several if it has dates. A map is turned north up, as GDAL turns it."""

    def __init__(self, path: str, choices: Choices) -> None:
        self._name, self._path, self._is_store = path, str(Path(path).absolute()), Path(path).is_dir()
        for module in ("xarray", "rioxarray") if self._is_store else ("xarray", "rioxarray", "netCDF4"):
            require(module, f"reading {path}")
        with self._groups() as groups:
            self._group = _pick_group(groups, choices)
        self._frame: dict[Hashable, int] = {}
        if choices.frame is not None:
            with self._opened() as dataset:
                self._frame = _frame_position(dataset, choices)
        with self._opened() as dataset:
            dims, self._planes = dataset_planes(dataset, choices.names, choices.volume, choices.channel_axis)
            first = dataset[self._planes[0].variable].isel(self._planes[0].position, drop=True)
            self._dims = (*dims[:-2], *dims[:-3:-1]) if axis_of(first, dims[-2]) == "X" else dims
            rows = self._dims[-2]
            rises = rows in first.coords and first[rows].dtype.kind in "iuf" and first[rows][0] < first[rows][-1]
            first = first.transpose(*self._dims).assign_attrs(dataset.attrs | first.attrs)
            grid = Coordinates.of(first).grid()
            self._turn = {rows: slice(None, None, -1)} if rises and grid.is_placed and grid.is_map else {}
            grid = Coordinates.of(first.isel(self._turn)).grid() if self._turn else grid
            corners = (
                dataset[name].isel(dict.fromkeys(dims, slice(-1, None))) for name in {p.variable for p in self._planes}
            )
            dtype = np.result_type(np.float32, *(decoded(corner).dtype for corner in corners))
            if not self._is_store:
                _check_whole(self._path, dataset)
            bands = tuple(Band(plane.name, plane.variable) for plane in self._planes)
            self.facts = Facts(grid, bands, dtype, (path,), has_frames=bool(self._frame))

    @contextmanager
    def _groups(self) -> Iterator[dict[str, Any]]:
        import xarray

        options: dict[str, Any] = {"engine": "zarr", "consolidated": False} if self._is_store else {"engine": "netcdf4"}
        with reading(self._name, "Zarr" if self._is_store else "NetCDF"), ExitStack() as stack:
            groups = xarray.open_groups(self._path, mask_and_scale=False, decode_times=False, cache=False, **options)
            yield {path: stack.enter_context(group) for path, group in groups.items()}

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self._groups() as groups:
            dataset = groups[self._group]
            coords = {name: array.variable for name, array in dataset.coords.items()}
            for parent in PurePosixPath(self._group).parents:  # whose coordinates a group inherits
                for dim, array in groups[str(parent)].coords.items():
                    if array.dims == (dim,) and dataset.sizes.get(dim) == array.size:
                        coords.setdefault(dim, array.variable)
            coords = {name: _decoded_coordinate(variable) for name, variable in coords.items() if variable.ndim == 1}
            yield with_grid_mappings(dataset.assign_coords(coords)).isel(self._frame)

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        with self._opened() as dataset:
            part = dataset.isel(self._turn).isel(dict(zip(self._dims, spans)))
            arrays = (part[self._planes[band].variable].isel(self._planes[band].position) for band in bands)
            return np.array([decoded(array.load().transpose(*self._dims)) for array in arrays], self.facts.dtype)


def _frame_position(dataset: Any, choices: Choices) -> dict[Hashable, int]:
    """Where `frame` lies: along time, or else an axis that says nothing, or else the slices."""
    dims, planes = dataset_planes(dataset, choices.names, choices.volume, choices.channel_axis)
    others = [*(dim for plane in planes for dim in plane.position), *(() if choices.volume else dims[:-2])]
    for axis in ("T", None, "Z"):
        for dim in others:
            if dataset.sizes[dim] > 1 and axis_of(dataset, dim) == axis:
                return {dim: check_integer("`frame`", choices.frame, 1, dataset.sizes[dim]) - 1}
    return {}


def _pick_group(groups: dict[str, Any], choices: Choices) -> str:
    """The only group with images, or the one that `series` or the names in `bands` choose."""
    images = {
        path: [str(name) for name, array in with_grid_mappings(group).data_vars.items() if array.ndim > 1]
        for path, group in sorted(groups.items())
    }
    images = {path: names for path, names in images.items() if names} or {"/": []}
    wanted = {name.casefold() for name in choices.names}
    named = [path for path, names in images.items() if wanted & set(map(str.casefold, names))]
    if len(named) == 1 and choices.series is None:
        return named[0]
    return list(images)[choices.pick_series([f"{path} with {', '.join(names[:6])}" for path, names in images.items()])]


def _decoded_coordinate(coordinate: Any) -> Any:
    """Coordinates may be packed too. Dates in a unit that no calendar has, such as months, stay numbers."""
    import xarray

    with suppress(ValueError, OverflowError):
        return xarray.decode_cf(xarray.Dataset({"values": coordinate.to_base_variable()}), decode_timedelta=False)[
            "values"
        ].variable
    return coordinate


def _check_whole(path: str, dataset: Any) -> None:
    """The library fills what a cut-off file of the classic format lacks with zeros."""
    with Path(path).open("rb") as file:
        is_classic = file.read(3) == b"CDF"
    stored = sum(v.size * np.dtype(v.encoding.get("dtype", v.dtype)).itemsize for v in dataset.variables.values())
    if is_classic and Path(path).stat().st_size < stored:
        raise ValueError("it is cut off")


def write_variables(path: Path, painting: Painting) -> None:
    """A CF dataset with a variable for each band, as NetCDF or Zarr."""
    import xarray

    grid = painting.grid
    dims, is_store = ("z", "y", "x")[-len(grid.shape) :], path.suffix.lower() == ".zarr"
    names = painting.band_names or ["regions"] * painting.band_count
    names = [name.replace("/", "_") if name[0].isalpha() and name not in dims else f"band_{name}" for name in names]
    dataset = xarray.Dataset({name: (dims, band) for name, band in zip(names, painting.whole())})
    for dim, size, count in zip(dims, grid.spacing or (), grid.shape):
        dataset[dim] = dim, (np.arange(count) + 0.5) * size, {"units": grid.unit} if grid.unit else {}
    for name in names:
        dataset[name].encoding |= {"_FillValue": painting.nodata} | ({} if is_store else {"zlib": True})
    if grid.is_placed:
        import rasterio
        import rioxarray  # noqa: F401

        a, _, c, _, e, f = grid.transform
        dataset["x"], dataset["y"] = (
            c + a * (np.arange(grid.shape[-1]) + 0.5),
            f + e * (np.arange(grid.shape[-2]) + 0.5),
        )
        dataset = dataset.rio.write_transform(rasterio.Affine(*grid.transform))
        if grid.crs:
            dataset = dataset.rio.write_crs(grid.crs).rio.write_coordinate_system()
    if is_store:
        dataset.attrs[MEMBERS] = list(dataset.variables)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            dataset.to_zarr(path, zarr_format=2)
    else:
        path.write_bytes(dataset.to_netcdf(engine="netcdf4"))
