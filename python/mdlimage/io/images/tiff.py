"""TIFFs without georeferencing: plain ones, ImageJ's hyperstacks and OME-TIFF."""

import logging
import math
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._extras import require
from mdlimage.io.images.axes import ArrayFile, Index, Sizes
from mdlimage.io.images.display import PaletteFile
from mdlimage.io.images.file import Choices, ImageFile, Spans
from mdlimage.io.images.painting import Painting
from mdlimage.io.paths import reading

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GDAL_TAGS = (33550, 33922, 34264, 34735, 42112, 50844)  # georeferencing, band names and scales, RPCs
_NODATA_TAG = 42113
_MOST_KEPT_BYTES = 2**28  # a larger array is read a window at a time
_ROWS_PER_STRIP = 64  # divides those of `images.strips`
_USUAL_DOTS_PER_INCH = (72, 96, 144, 150, 300, 600)
_LOSS = re.compile("missing|corrupt|invalid (page )?offset|failed to read|expected .* frames")
_ROLES = {"X": "X", "Y": "Y", "Z": "Z", "T": "T", "C": "C", "S": "C", "E": "C"}


def is_for_gdal(path: str, has_side_files: bool) -> bool:
    """Whether a TIFF has tags, mask pages or side files that only GDAL interprets."""
    import tifffile

    with reading(path, "a TIFF"), _refusing_loss(), tifffile.TiffFile(path) as tiff:
        if not tiff.pages:
            raise ValueError("it is cut off or damaged")
        first = tiff.pages.first
        is_tagged = any(code in first.tags for code in _GDAL_TAGS)
        if tiff.is_ome or tiff.is_imagej:  # of which GDAL would see one page
            return (is_tagged or has_side_files) and math.prod(tiff.series[0].shape) == first.size
        return is_tagged or has_side_files or any(page.aspage().is_mask for page in tiff.pages[:2])


def open_tiff(path: str, choices: Choices) -> ImageFile:
    file = TiffImage(path, choices)
    return file if file.palette is None else PaletteFile(file, file.palette, choices.palette)


@contextmanager
def _refusing_loss() -> Iterator[None]:
    """Where pages are missing, tifffile only logs it, and drops them or fills them with zeros."""
    losses, thread = [], threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        if record.thread == thread and _LOSS.search(message := re.sub("<.*?> ", "", record.getMessage())):
            losses.append(message)
        return record.thread != thread

    logger = logging.getLogger("tifffile")
    logger.addFilter(note)
    try:
        yield
    finally:
        logger.removeFilter(note)
    if losses:
        raise ValueError(f"it is cut off or damaged: {losses[0]}")


class TiffImage(ArrayFile):
    kind = "a TIFF"

    def __init__(self, path: str, choices: Choices) -> None:
        import tifffile

        super().__init__(path)
        with reading(path, self.kind), tifffile.TiffFile(path) as tiff:
            with _refusing_loss():
                images = [
                    index for index, series in enumerate(tiff.series) if not (index and series.keyframe.is_reduced)
                ]
                files = _check_whole([tiff.series[index] for index in images])
            forms = {(tiff.series[index].shape, tiff.series[index].dtype) for index in images}
            # Pages that were appended one by one are a stack all the same.
            self._is_stack = len(images) > 1 and len(forms) == 1 and not tiff.is_ome and choices.series is None
            names = [f"{tiff.series[index].name or ''} {tiff.series[index].shape}".strip() for index in images]
            self._series = images if self._is_stack else [images[choices.pick_series(names)]]
            series = tiff.series[self._series[0]]
            page = series.keyframe
            letters = "?" * self._is_stack + "".join(_ROLES.get(letter, "?") for letter in series.axes)
            shape = (len(images),) * self._is_stack + series.shape
            notes = tiff.shaped_metadata if series.kind == "shaped" else None
            if notes and "axes" not in notes[self._series[0]] and "S" not in series.axes:
                letters = "?" * len(shape)  # an array as NumPy had it, perhaps with its bands last
            self._is_kept = series.nbytes * len(self._series) <= _MOST_KEPT_BYTES
            self._describe(letters, shape, series.dtype, choices, *_sizes_and_names(tiff, page, self._series[0]))
            self._set_native("ome" if tiff.is_ome else "tiff", True)
            self.facts = replace(self.facts, files=(path, *files), stored_by_rows=not page.is_tiled)
            self._nodata = float(page.tags[_NODATA_TAG].value) if _NODATA_TAG in page.tags else None

            count = len(self.facts.bands)
            if count == page.samplesperpixel > 1:
                for band, role in enumerate(page.extrasamples, count - len(page.extrasamples)):
                    if role != tifffile.EXTRASAMPLE.UNSPECIFIED:
                        self._tag_alpha(band)
            self.palette = None
            if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None and count == 1:
                colors = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
                self.palette = np.c_[colors, np.full(len(colors), 255)]

    def _take(self, index: Index) -> Any:
        import tifffile

        if self._whole is not None:
            return self._whole[index]
        with tifffile.TiffFile(self._path) as tiff:
            if self._is_kept:
                arrays = [tiff.series[number].asarray(maxworkers=1) for number in self._series]
                self._whole = whole = np.stack(arrays) if self._is_stack else arrays[0]
                return whole[index]
            if not self._is_stack:
                return _part(tiff.series[self._series[0]], index)
            chosen = np.array(self._series)[index[0]]
            parts = [_part(tiff.series[number], index[1:]) for number in np.ravel(chosen)]
            return np.stack(parts) if chosen.ndim else parts[0]

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        values = super().read(spans, bands)
        if self._nodata is not None:
            for plane, band in zip(values, bands):
                if not self.facts.bands[band].is_mask:
                    plane[plane == self._nodata] = np.nan
        return values


def _part(series: Any, index: Index) -> Any:
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(series.parent.byteorder)
        return np.memmap(series.parent.filehandle.path, dtype, "r", series.dataoffset, series.shape)[index]
    require("zarr", "reading a large compressed TIFF")
    import zarr

    with series.aszarr(level=0) as store:
        return zarr.open_array(store, mode="r")[index]


def _check_whole(images: list[Any]) -> list[str]:
    """Return the files that hold the pages; an OME-TIFF may have several."""
    files = {}
    for series in images:
        for page in series:
            if page is None:
                raise ValueError("some of its pages are missing")
            handle = page.parent.filehandle
            files[handle.path] = True
            if max(map(sum, zip(page.dataoffsets, page.databytecounts)), default=0) > handle.size:
                raise ValueError("it is cut off")
    return list(files)


def _sizes_and_names(tiff: Any, page: Any, series: int) -> tuple[Sizes, list[str | None]]:
    import tifffile

    if tiff.is_ome:
        images = _listed(tifffile.xml2dict(tiff.ome_metadata)["OME"].get("Image"))
        pixels = images[series]["Pixels"] if series < len(images) else {}
        sizes = {
            axis: (float(pixels[f"PhysicalSize{axis}"]), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
            for axis in "XYZ"
            if f"PhysicalSize{axis}" in pixels
        }
        return sizes, [str(channel.get("Name", "")) or None for channel in _listed(pixels.get("Channel"))]
    across, down = (1 / count if count else 0 for count in page.resolution)
    if tiff.is_imagej:
        notes = tiff.imagej_metadata
        unit = notes.get("unit")
        sizes = {"X": (across, unit), "Y": (down, notes.get("yunit", unit))}
        sizes["Z"] = abs(float(notes.get("spacing", 1))), notes.get("zunit", unit)
        # A label for each page names bands only if each page is one.
        return sizes if unit or "spacing" in notes or across != 1 else {}, _listed(notes.get("Labels"))
    # Dots per inch are nearly always a printer's, not the specimen's, also where they were converted to centimetres.
    is_for_print = any(math.isclose(2.54, dots * across, rel_tol=1e-3) for dots in _USUAL_DOTS_PER_INCH)
    if page.resolutionunit == tifffile.RESUNIT.CENTIMETER and not is_for_print:
        return {"X": (1e4 * across, "µm"), "Y": (1e4 * down, "µm"), "Z": (1e4 * across, "µm")}, []
    return {}, []


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def write_tiff(path: Path, painting: Painting) -> None:
    """OME-TIFF if the name or the image says so, ImageJ's if there are axes or a pixel size, or else plain."""
    import tifffile

    grid, count = painting.grid, painting.band_count
    axes = "Z" * grid.is_volume + "C" * (count > 1) + "YX"
    shape = (*grid.shape[:-2], *[count] * (count > 1), *grid.shape[-2:])
    is_big = np.prod(shape, dtype=float) * painting.dtype.itemsize > 2**32 - 2**25
    has_notes = len(axes) > 2 or grid.spacing is not None
    suits_imagej = painting.dtype.char in "BHf" and not is_big
    is_ome = ".ome" in map(str.lower, path.suffixes) or "ome" in grid.native or (has_notes and not suits_imagej)
    metadata: dict[str, Any] = {"axes": axes}
    options: dict[str, Any] = {}
    if is_ome:
        for axis, size in zip("XYZ", (grid.spacing or ())[::-1]):
            unit = {None: "reference frame", "inch": "in"}.get(grid.unit, grid.unit)
            metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
        if painting.band_names:
            metadata["Channel"] = {"Name": list(painting.band_names)}
    elif grid.spacing:
        options["resolution"] = 1 / grid.spacing[-1], 1 / grid.spacing[-2]
        metadata["unit"] = {None: "unit", "µm": "micron", "Å": "angstrom"}.get(grid.unit, grid.unit)
        metadata |= {"spacing": grid.spacing[0]} if grid.is_volume else {}
    if painting.band_names and not is_ome and not grid.is_volume and has_notes:
        metadata["Labels"] = list(painting.band_names)

    # Strips, because ImageJ reads no tiles; tifffile takes those one by one only if they are compressed already.
    encoded = (
        zlib.compress(strip[row : row + _ROWS_PER_STRIP].tobytes(), 1)
        for page in painting.pages()
        for _, strip in painting.strips(page)
        for row in range(0, len(strip), _ROWS_PER_STRIP)
    )
    tifffile.imwrite(
        path,
        encoded,
        shape=shape,
        dtype=painting.dtype,
        bigtiff=bool(is_big),
        ome=is_ome,
        imagej=has_notes and not is_ome,
        metadata=metadata if has_notes or is_ome else None,
        photometric="minisblack",
        compression="zlib",
        rowsperstrip=_ROWS_PER_STRIP,
        extratags=[(_NODATA_TAG, "s", 0, f"{painting.nodata:g}", True)],
        **options,
    )
