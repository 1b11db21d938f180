"""Sums another image over labelled regions. It is read in strips, so it may have any size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_threads
from mdlimage._types import Columns, Labels
from mdlimage.images.lazy import computed
from mdlimage.images.pixels import check_bands, check_image
from mdlimage.images.source import Source
from mdlimage.images.strips import look_up, runs, strips
from mdlimage.segmentation.models.estimation import estimate_noise
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.noise.windows import candidate_windows, have_enough_data, windows_with_data
from mdlimage.segmentation.regions.table import RegionSums, measure_regions

# An image with more categories than this holds names, such as parcel numbers, and gets no column for each.
_MOST_SHARES = 256
_WINDOWS_PER_STRIP = 64


def measure_in_strips(source: Source, labels: Any, count: int, scale: str | None) -> RegionSums:
    """Sum the image's finite, unmasked values over labels 1..count."""
    parts, owners = [], []
    for top, strip, values in _strips_with_values(source, labels):
        is_present = np.zeros(count + 1, bool)
        is_present[strip] = True
        is_present[0] = False
        owners.append(np.flatnonzero(is_present))
        numbered = look_up(is_present.cumsum(dtype=np.int32), strip)
        sums = measure_regions(values, numbered, len(owners[-1]), scale, check_threads(None))
        parts.append(sums.shifted(top, *[0] * (strip.ndim - 1)))
    return RegionSums.concatenate(parts).regroup(np.concatenate([[0], *owners], dtype=np.int32))


def scale_of(source: Source, labels: Any) -> str | None:
    """Decibels or amplitude, if the noise model that `segment` would find in the image is that of such radar data."""
    if source.array.dtype.kind == "c":
        return "amplitude"
    middle = [slice(size // 2, size // 2 + 1) for size in source.shape[:-2]]
    windows = []
    for window in candidate_windows(source.shape[-2:]):
        values = _values(source, *middle, *window)
        valid = np.asarray(labels[*middle, *window] > 0) if isinstance(labels, np.ndarray) else None
        mask = None if valid is None else valid.reshape(valid.shape[-2:])
        windows.append(check_image(values.reshape(values.shape[-3:]), mask, -1, allow_empty=True))
    if not have_enough_data(windows):
        windows = []
        for _, strip, values in _strips_with_values(source, labels):
            flat = values.reshape(-1, *values.shape[-2:])
            pixels = check_image(flat, strip.reshape(flat.shape[:2]) > 0, -1, allow_empty=True)
            windows += [window for window in windows_with_data(pixels, _WINDOWS_PER_STRIP) if window.changes().any()]
    scale = estimate_noise(windows, NoiseModel()).scale if windows else None
    return None if scale == "intensity" else scale


def category_table(source: Source, labels: Any, count: int) -> Columns:
    """Each region's commonest value in every band, and the share of its valid pixels that each value has."""
    tallies: list[list[NDArray[Any]]] = [[] for _ in range(source.band_count)]
    for _, strip, values in _strips_with_values(source, labels):
        for tally, band in zip(tallies, np.moveaxis(values, -1, 0)):
            tally.append(_tally(strip, band))
    names = source.origin.band_names or range(1, source.band_count + 1)
    columns: Columns = {}
    for name, tally in zip(names, tallies, strict=True):
        columns |= _category_columns(np.hstack(tally), count, f"_{name}" * (source.band_count > 1))
    return columns


def majority(labels: Labels, count: int, values: Any) -> Labels:
    """Each region's commonest value in an image of whole numbers."""
    tally = _tally(labels, np.asarray(values, np.float32))
    return _category_columns(tally, count, "")["majority"].astype(np.int32)


def _strips_with_values(source: Source, labels: Any) -> Iterator[tuple[int, Labels, NDArray[np.floating[Any]]]]:
    """The first row, the labels and the values of each strip."""
    for top, strip in strips(labels):
        yield top, strip, _values(source, slice(top, top + len(strip)))


def _values(source: Source, *spans: slice) -> NDArray[np.floating[Any]]:
    values, hidden = check_bands("other", computed(source.window(*spans)), source.channel_axis, source.is_volume)
    return values if hidden is None else np.ascontiguousarray(np.where(hidden, np.nan, values))


def _tally(labels: Labels, values: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Three rows: a label, a value, and how many pixels have both."""
    # As one complex number, a pair can be compared and sorted.
    pairs = np.where(np.isfinite(values), labels, 0) + 1j * np.nan_to_num(values, posinf=0, neginf=0).astype(float)
    run = runs(pairs)
    found, index = np.unique(run.labels, return_inverse=True)
    tally = np.array([found.real, found.imag, np.bincount(index, run.lengths)])[:, found.real > 0]
    if (fractions := tally[1, tally[1] % 1 != 0]).size:
        raise ValueError(f"other must hold whole numbers if it is categorical, got {fractions[0]:g}")
    return tally


def _category_columns(tally: NDArray[np.float64], count: int, suffix: str) -> Columns:
    from scipy.sparse import csr_array

    categories, index = np.unique(tally[1].astype(np.int64), return_inverse=True)
    counts = csr_array((tally[2], (tally[0].astype(np.intp) - 1, index)), (count, max(len(categories), 1)))
    total = counts.sum(axis=1)
    total[total == 0] = np.nan
    majority = np.append(categories, 0)[counts.argmax(axis=1)]
    columns = {
        f"majority{suffix}": np.where(total > 0, majority, np.nan) if np.isnan(total).any() else majority,
        f"majority_share{suffix}": counts.max(axis=1).toarray() / total,
    }
    if len(categories) <= _MOST_SHARES:
        columns |= {f"share{suffix}_{value}": pixels / total for value, pixels in zip(categories, counts.toarray().T)}
    return columns
