"""The variables of NetCDF files and Zarr groups, through xarray."""

import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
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
            self._turn = {rows: slice(None, None, -1)} if rises and len(dims) == 2 else {}
            first = first.isel(self._turn).transpose(*self._dims)
            grid = Coordinates.of(first.assign_attrs(dataset.attrs | first.attrs)).grid()
            corners = (
                dataset[name].isel(dict.fromkeys(dims, slice(-1, None))) for name in {p.variable for p in self._planes}
            )
            dtype = np.result_type(np.float32, *(decoded(corner).dtype for corner in corners))
            if not self._is_store:
                _check_whole(self._path, dataset)
            choices.pick_series([path])
            bands = tuple(Band(plane.name, plane.variable) for plane in self._planes)
            self.facts = Facts(grid, bands, dtype, (path,), has_frames=bool(self._frame))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import xarray

        options: dict[str, Any] = {"engine": "zarr", "consolidated": False} if self._is_store else {"engine": "netcdf4"}
        with (
            reading(self._name, "Zarr" if self._is_store else "NetCDF"),
            xarray.open_dataset(
                self._path, mask_and_scale=False, decode_timedelta=False, cache=False, **options
            ) as dataset,
        ):
            # Coordinates may be packed too.
            packed = [name for name in dataset.coords if "scale_factor" in dataset[name].attrs]
            unpacked = {name: dataset[name].copy(data=decoded(dataset[name])) for name in packed}
            yield with_grid_mappings(dataset.assign_coords(unpacked)).isel(self._frame)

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


def is_grouped(path: str) -> bool:
    """Whether a NetCDF file keeps its images in groups, which GDAL lists."""
    require("netCDF4", f"reading {path}")
    import netCDF4

    with reading(path, "NetCDF"), netCDF4.Dataset(path) as file:
        return bool(file.groups) and all(variable.ndim < 2 for variable in file.variables.values())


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
    dims = ("z", "y", "x")[-len(grid.shape) :]
    names = painting.band_names or ["regions"] * painting.band_count
    names = [name.replace("/", "_") if name[0].isalpha() and name not in dims else f"band_{name}" for name in names]
    dataset = xarray.Dataset({name: (dims, band) for name, band in zip(names, painting.whole())})
    for dim, size, count in zip(dims, grid.spacing or (), grid.shape):
        dataset[dim] = dim, (np.arange(count) + 0.5) * size, {"units": grid.unit} if grid.unit else {}
    for name in names:
        dataset[name].encoding |= {"_FillValue": painting.nodata} | ({"zlib": True} if path.suffix != ".zarr" else {})
    if grid.is_georeferenced:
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
    if path.suffix == ".zarr":
        dataset.attrs[MEMBERS] = list(dataset.variables)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            dataset.to_zarr(path, zarr_format=2)
    else:
        path.write_bytes(dataset.to_netcdf(engine="netcdf4"))
