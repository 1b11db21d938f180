"""Single image files: what each holds, and its pixels a window at a time.

A layer keeps no file open, so it pickles and several threads can read it.
"""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer
from mdlimage._extras import require
from mdlimage.images.grid import Grid
from mdlimage.io.paths import PathLike, reading


def gdal_session() -> Any:
    """The context in which rasterio reads and writes."""
    import rasterio

    # Not catch_warnings, which is unsafe on threads. Images without georeferencing are ordinary here.
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    return rasterio.Env(
        GDAL_CACHEMAX=64 << 20,  # the default grows with the machine's memory
        GDAL_ERROR_ON_LIBJPEG_WARNING=True,  # or a cut-off JPEG is padded with grey
        GDAL_PNG_WHOLE_IMAGE_OPTIM=False,  # which returns a cut-off PNG without complaint
    )


@dataclass(frozen=True)
class Facts:
    """What a file holds."""

    grid: Grid
    band_names: tuple[str | None, ...]
    dtype: np.dtype[Any]  # floating or complex, and wide enough for every value
    files: tuple[str, ...]  # with headers and other side files
    stored_by_rows: bool = False  # a narrow window costs as much to read as the full width


class Layer(Protocol):
    @property
    def facts(self) -> Facts: ...

    def read(self, rows: slice, columns: slice, bands: list[int]) -> NDArray[Any]:
        """Return (bands, rows, columns) of `facts.dtype`, NaN where invalid."""


def open_layer(path: PathLike, channel_axis: int | None = None, *, colours: bool = True) -> Layer:
    """Open an image file. Without `colours`, a palette's indices are read as they are."""
    name = os.fspath(path)
    if name.lower().endswith(".npy"):
        return NumpyLayer(name, channel_axis)
    if Path(name).is_file():
        with Path(name).open("rb") as file:
            if b"[PhoenixHeaderVer" in file.read(32):
                return MstarLayer(name)
    return RasterioLayer(name, colours)


class NumpyLayer:
    def __init__(self, path: str, channel_axis: int | None) -> None:
        self._path, self._channel_axis = str(Path(path).absolute()), channel_axis
        with reading(path, "a NumPy array"):
            array = np.load(path, mmap_mode="r")
        if array.dtype.kind not in "biufc":
            raise ValueError(f"{path}: an image must hold numbers, got dtype {array.dtype}")
        if array.ndim not in (2, 3) or not array.size:
            raise ValueError(f"{path}: an image must have 2 or 3 axes and some pixels, got shape {array.shape}")
        if array.ndim == 3:
            if channel_axis is None:
                raise ValueError(f"{path}: an array of shape {array.shape} needs channel_axis, the axis of its bands")
            check_integer("channel_axis", channel_axis, -3, 2)
        count, rows, columns = self._mapped().shape
        self.facts = Facts(Grid((rows, columns)), (None,) * count, np.result_type(array.dtype, np.float32), (path,))

    def _mapped(self) -> NDArray[Any]:
        array: NDArray[Any] = np.load(self._path, mmap_mode="r")
        return array[None] if array.ndim == 2 else np.moveaxis(array, self._channel_axis or 0, 0)

    def read(self, rows: slice, columns: slice, bands: list[int]) -> NDArray[Any]:
        return np.asarray(self._mapped()[bands, rows, columns], self.facts.dtype)


class MstarLayer:
    """A chip's magnitude. A text header precedes it, and the phase, which says nothing of regions, follows."""

    def __init__(self, path: str) -> None:
        content = Path(path).read_bytes()
        fields = dict(re.findall(rb"(\w+)= *(\d+)\s*\n", content.partition(b"[EndofPhoenixHeader]")[0]))
        with reading(path, "an MSTAR chip; it may be cut off"):
            shape = int(fields[b"NumberOfRows"]), int(fields[b"NumberOfColumns"])
            start = int(fields[b"PhoenixHeaderLength"]) + int(fields.get(b"native_header_length", 0))
            magnitude_and_phase = np.frombuffer(content, ">f4", 2 * shape[0] * shape[1], start)
        self._magnitude = magnitude_and_phase.reshape(2, *shape)[:1].astype(np.float32)
        self.facts = Facts(Grid(shape), (None,), self._magnitude.dtype, (path,))

    def read(self, rows: slice, columns: slice, bands: list[int]) -> NDArray[Any]:
        return self._magnitude[bands, rows, columns]


class RasterioLayer:
    def __init__(self, path: str, colours: bool) -> None:
        require("rasterio", f"reading {path}")
        from rasterio.enums import ColorInterp

        # Workers may run in another folder. GDAL's names for parts of files are not paths.
        self._name, self._path = path, str(Path(path).absolute()) if Path(path).exists() else path
        with self._opened() as dataset:
            if not dataset.count:
                raise ValueError(f"it holds several images; name one of {', '.join(dataset.subdatasets)}")
            alpha = [index for index, role in zip(dataset.indexes, dataset.colorinterp) if role == ColorInterp.alpha]
            self._alpha = alpha if len(alpha) < dataset.count else []
            self._indexes = [index for index in dataset.indexes if index not in self._alpha]
            names = tuple(dataset.descriptions[index - 1] or None for index in self._indexes)
            dtype = np.result_type(np.float32, *(name.replace("complex_int16", "c8") for name in dataset.dtypes))
            if set(dataset.scales) != {1} or any(dataset.offsets):
                dtype = np.result_type(dtype, np.float64)
            self._palette = None
            if colours and dataset.colorinterp[0] == ColorInterp.palette and len(self._indexes) == 1:
                rgba = np.array([colour for _, colour in sorted(dataset.colormap(1).items())], dtype).T
                self._palette, names = np.where(rgba[3] > 0, rgba[:3], np.nan), ("red", "green", "blue")
            by_rows = dataset.block_shapes[0][1] >= dataset.width
            self.facts = Facts(Grid.of_dataset(dataset), names, dtype, tuple(dataset.files), by_rows)
            _check_whole(dataset)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import rasterio

        with reading(self._name, "an image"), gdal_session(), rasterio.open(self._path) as dataset:
            yield dataset

    def read(self, rows: slice, columns: slice, bands: list[int]) -> NDArray[Any]:
        from rasterio.enums import MaskFlags
        from rasterio.windows import Window

        indexes = [self._indexes[band] for band in bands] if self._palette is None else self._indexes
        with self._opened() as dataset:
            window = Window.from_slices(rows, columns, *dataset.shape)
            values: NDArray[Any] = dataset.read(indexes, window=window, out_dtype=self.facts.dtype)
            for band, index in zip(values, indexes):
                flags, nodata = dataset.mask_flag_enums[index - 1], dataset.nodatavals[index - 1]
                if nodata is not None and (band.dtype.kind == "c" or flags != [MaskFlags.nodata]):
                    band[band == nodata] = np.nan  # GDAL would test only the real part, or only the mask
                if MaskFlags.all_valid not in flags and not (band.dtype.kind == "c" and MaskFlags.nodata in flags):
                    band[dataset.read_masks(index, window=window) == 0] = np.nan
                if (dataset.scales[index - 1], dataset.offsets[index - 1]) != (1, 0):
                    band *= dataset.scales[index - 1]
                    band += dataset.offsets[index - 1]
            for index in self._alpha:  # GDAL's masks see alpha only in two- and four-band files without nodata
                values[:, dataset.read(index, window=window) == 0] = np.nan
        if self._palette is None:
            return values
        entries = np.nan_to_num(values[0]).astype(np.intp)
        return np.where(np.isnan(values), np.nan, self._palette[bands].take(entries, axis=1, mode="clip"))


def _check_whole(dataset: Any) -> None:
    """Notice a cut-off file before the long work, and where GDAL would fill it with zeros."""
    if dataset.driver == "ENVI" and Path(dataset.name).is_file():
        header = dataset.tags(ns="ENVI")
        size = dataset.height * dataset.width * sum(np.dtype(name).itemsize for name in dataset.dtypes)
        missing = int(header.get("header_offset", 0)) + size - Path(dataset.name).stat().st_size
        if missing > 0 and header.get("file_compression", "0") == "0":
            raise ValueError(f"it is cut off, {missing:,} bytes short of what its header describes")
    try:
        dataset.read(dataset.count, window=((dataset.height - 1, dataset.height), (dataset.width - 1, dataset.width)))
    except OSError:
        raise ValueError("it is cut off or damaged") from None
