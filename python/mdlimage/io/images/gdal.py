"""Whatever rasterio reads, and GeoTIFFs out."""

import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._extras import require
from mdlimage._shared_setting import SharedSetting
from mdlimage.images.grid import IDENTITY, Grid
from mdlimage.io.images.axes import ArrayFile, Index
from mdlimage.io.images.display import OVERVIEW_SIDE, PaletteFile, is_alpha_mask
from mdlimage.io.images.file import Band, Choices, Facts, ImageFile, Spans
from mdlimage.io.images.painting import Painting
from mdlimage.io.paths import check_length, reading

_CACHE_BYTES = 64 << 20  # the default grows with the machine's memory


@SharedSetting
@contextmanager
def _small_cache() -> Iterator[None]:
    from rasterio.env import get_gdal_config, set_gdal_config

    before = get_gdal_config("GDAL_CACHEMAX")
    set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES)
    yield
    set_gdal_config("GDAL_CACHEMAX", before)


@contextmanager
def gdal_session() -> Iterator[None]:
    """The context in which rasterio reads and writes."""
    import rasterio

    # Not catch_warnings, which is unsafe on threads. Images without georeferencing are ordinary here.
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    warnings.filterwarnings("ignore", category=rasterio.errors.NodataShadowWarning)  # both are applied here
    with (
        _small_cache,
        rasterio.Env(
            GDAL_ERROR_ON_LIBJPEG_WARNING=True,  # or a cut-off JPEG is padded with grey
            GDAL_PNG_WHOLE_IMAGE_OPTIM=False,  # which returns a cut-off PNG without complaint
        ),
    ):
        yield


def open_gdal(path: str, choices: Choices) -> ImageFile:
    require("rasterio", f"reading {path}")
    file = GdalFile(path, choices)
    if file.driver == "HDF5Image" and not file.facts.grid.is_placed and len(file.facts.bands) > 1:
        return _BareArray(path, file, choices)
    return file if file.palette is None else PaletteFile(file, file.palette, choices.palette)


class GdalFile(ImageFile):
    def __init__(self, path: str, choices: Choices) -> None:
        from rasterio.enums import ColorInterp

        self._name, self._path = path, _absolute(path)
        with self._opened() as dataset:
            # Other drivers that have bands list other views of the same pixels.
            parts = dataset.subdatasets if dataset.driver == "GTiff" or not dataset.count else []
            if not (parts or dataset.count):
                raise ValueError("it holds no image of two or three axes")
            shown = [part.replace(self._path, path) for part in parts]
            self._path = (parts or [self._path])[choices.pick_series(shown or [path])]
        with self._opened() as dataset:
            _check_whole(dataset)
            bands = [Band(name or None) for name in dataset.descriptions]
            for band, role in enumerate(dataset.colorinterp):
                if role == ColorInterp.alpha and set(dataset.colorinterp) != {role}:
                    bands[band] = Band(bands[band].name, "alpha", is_alpha_mask(_overview(dataset), band))
            dtype = np.result_type(np.float32, *(name.replace("complex_int16", "c8") for name in dataset.dtypes))
            if set(dataset.scales) != {1} or any(dataset.offsets):
                dtype = np.result_type(dtype, np.float64)
            self.driver, self.palette = dataset.driver, None
            if dataset.colorinterp[0] == ColorInterp.palette and all(band.is_mask for band in bands[1:]):
                self.palette = np.array([color for _, color in sorted(dataset.colormap(1).items())])
            by_rows = dataset.block_shapes[0][1] >= dataset.width
            self.facts = Facts(_grid_of(dataset), tuple(bands), dtype, _files_behind(dataset), by_rows)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import rasterio

        with reading(self._name, "an image"), gdal_session():
            try:
                dataset = rasterio.open(self._path)
            except rasterio.errors.RasterioIOError as error:
                if "not recognized as" in str(error):
                    raise ValueError("neither mdlimage nor GDAL knows its format; save it as a TIFF") from None
                raise
            with dataset:
                yield dataset

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        from rasterio.enums import MaskFlags

        window = tuple((span.start, span.stop) for span in spans)
        with self._opened() as dataset:
            values = _read(dataset, bands, self.facts.dtype, window=window)
            for plane, band in zip(values, bands):
                if self.facts.bands[band].is_mask:
                    continue
                flags, nodata = dataset.mask_flag_enums[band], dataset.nodatavals[band]
                is_complex = plane.dtype.kind == "c"
                if nodata is not None and (is_complex or flags != [MaskFlags.nodata]):
                    plane[plane == nodata] = np.nan  # GDAL would test only the real part, or only the mask
                if not {MaskFlags.all_valid, MaskFlags.alpha} & set(flags) and not (
                    is_complex and MaskFlags.nodata in flags
                ):
                    plane[dataset.read_masks(band + 1, window=window) == 0] = np.nan
                if (dataset.scales[band], dataset.offsets[band]) != (1, 0):
                    plane *= dataset.scales[band]
                    plane += dataset.offsets[band]
        return values


class _BareArray(ArrayFile):
    """An HDF5 array of three axes. The file does not say what they are, but GDAL takes the first for bands."""

    kind = "an image"

    def __init__(self, path: str, file: GdalFile, choices: Choices) -> None:
        super().__init__(path)
        self._file, facts = file, file.facts
        self._shape = (len(facts.bands), *facts.grid.shape)
        with reading(path, self.kind):
            self._describe("???", self._shape, facts.dtype, choices)
        self.facts = replace(self.facts, files=facts.files, stored_by_rows=facts.stored_by_rows)

    def _take(self, index: Index) -> Any:
        first, *spans = (slice(at, at + 1) if isinstance(at, int) else at for at in index)
        block = self._file.read(tuple(spans), list(range(self._shape[0])[first]))
        return block.squeeze(tuple(axis for axis, at in enumerate(index) if isinstance(at, int)))


def _grid_of(dataset: Any) -> Grid:
    """By the CF conventions, a variable in degrees east and north needs no grid mapping."""
    from rasterio.crs import CRS

    grid = Grid.of_dataset(dataset)
    units = {value for key, value in dataset.tags().items() if key.endswith("#units")}
    if not grid.crs and grid.is_placed and {"degrees_east", "degrees_north"} <= units:
        return replace(grid, crs=CRS.from_epsg(4326).to_wkt())
    return grid


def _read(dataset: Any, bands: list[int], dtype: Any, **where: Any) -> NDArray[Any]:
    """One read decodes interleaved bands once, but rasterio allows it only for bands of one type."""
    if len({dataset.dtypes[band] for band in bands}) == 1:
        return np.asarray(dataset.read([band + 1 for band in bands], out_dtype=dtype, **where))
    return np.stack([dataset.read(band + 1, out_dtype=dtype, **where) for band in bands])


def _overview(dataset: Any) -> NDArray[Any]:
    shape = tuple(min(side, OVERVIEW_SIDE) for side in dataset.shape)
    return _read(dataset, list(range(dataset.count)), np.float32, out_shape=shape)


def _absolute(name: str) -> str:
    """Make the path in a name absolute, also in NETCDF:"a.nc":v or /vsizip/a.zip/b. Workers may run elsewhere."""
    if Path(name).exists():
        return str(Path(name).absolute())
    if "://" in name and not name.startswith(("vrt://", "zip://", "tar://", "gzip://")):
        return name
    for match in re.finditer(r'(?:/vsi\w+/|\w+://)*([^:"?!{}]+)', name):
        inner = Path(match[1])
        if not inner.is_absolute() and any(
            part.is_file() or part.suffix == ".zarr" for part in (inner, *inner.parents)
        ):
            return f"{name[: match.start(1)]}{inner.absolute()}{name[match.end(1) :]}"
    return name


def _files_behind(dataset: Any) -> tuple[str, ...]:
    """Every file that a dataset depends on. GDAL lists the sources of a virtual dataset, but not theirs."""
    import rasterio

    found, pending = dict.fromkeys(dataset.files), list(dataset.files if dataset.driver == "VRT" else ())
    while pending:
        name = pending.pop()
        if Path(name).is_file():
            with Path(name).open("rb") as file:
                if b"<VRTDataset" not in file.read(1024):
                    continue
        try:
            with rasterio.open(name) as source:
                more = [file for file in source.files if file not in found]
        except OSError:  # reading the pixels will report it, if they are needed
            continue
        found.update(dict.fromkeys(more))
        pending += more
    return tuple(found)


def _check_whole(dataset: Any) -> None:
    """Notice a cut-off file before the long work, and where GDAL would fill it with zeros."""
    if dataset.driver == "ENVI" and Path(dataset.name).is_file():
        header = dataset.tags(ns="ENVI")
        size = dataset.height * dataset.width * sum(np.dtype(name).itemsize for name in dataset.dtypes)
        if header.get("file_compression", "0") == "0":
            check_length(dataset.name, int(header.get("header_offset", 0)) + size)
    try:
        dataset.read(dataset.count, window=((dataset.height - 1, dataset.height), (dataset.width - 1, dataset.width)))
    except OSError:
        if dataset.driver == "VRT":  # GDAL's own words name the source
            raise
        raise ValueError("it is cut off or damaged") from None


def write_geotiff(path: Path, painting: Painting) -> None:
    """A tiled, deflated GeoTIFF. A volume's slices become bands."""
    import rasterio

    grid = painting.grid
    *_, height, width = grid.shape
    if grid.transform != IDENTITY:
        place = {"crs": grid.crs, "transform": rasterio.Affine(*grid.transform)}
    elif grid.gcps:
        place = {"crs": grid.gcp_crs or rasterio.CRS(), "gcps": list(grid.gcps)}
    else:
        place = {"crs": grid.crs}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer", "interleave": "band"}
    profile = {"dtype": painting.dtype, "nodata": painting.nodata, "rpcs": grid.rpcs, "photometric": "minisblack"}
    pages = painting.pages()
    # GDAL does not report every failed write, so it writes to memory and Python to the disk.
    # It puts a CRS that GeoTIFF's keys cannot hold in a side file.
    with gdal_session(), rasterio.MemoryFile(ext="tif") as memory:
        *_, folder, name = memory.name.split("/")
        with rasterio.MemoryFile(dirname=folder, filename=f"{name}.aux.xml") as side:
            with memory.open("GTiff", width, height, len(pages), **profile, **place, **layout) as dataset:
                for number, page in enumerate(pages, 1):
                    if painting.band_names:
                        dataset.set_band_description(number, painting.band_names[page.band])
                    for top, strip in painting.strips(page):
                        dataset.write(strip, number, window=((top, top + len(strip)), (0, width)))
            with path.open("wb") as file:
                shutil.copyfileobj(memory, file)
            if content := side.read():
                Path(f"{path}.aux.xml").write_bytes(content)
