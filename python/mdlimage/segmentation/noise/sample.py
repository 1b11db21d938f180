"""The sample from which the noise is estimated: some windows of the image, as one small image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.images.pixels import Pixels
from mdlimage.segmentation.noise.artefacts import Fill, find_fills, is_fill
from mdlimage.segmentation.noise.bands import band_correlation
from mdlimage.segmentation.noise.statistics import CELL, differences, power_of_two, typical_difference
from mdlimage.segmentation.noise.windows import choose_windows, windows_of

# Noise under this share of the image's spread counts as none. Rounding in sums of squares is not far below it.
LEAST_NOISE = 1e-4
_SMALLEST_NOISE = 1e-100  # of the largest value, so that its square is not zero
_PRECISION = 1 / 64  # of a typical difference between pixels, to which values that are not rounded are sent
# A band is a copy if earlier bands predict it to within this share of its noise variance.
_COPY_TOLERANCE = 0.05
_LEAST_REPEATED = 0.25  # the share of lines that are copies in an enlarged band


@dataclass(frozen=True)
class Sample:
    """The bands that carry information. Values and measurements are in units of `unit`."""

    values: Floats  # (bands, rows, columns) in whole cells; NaN where invalid, at fill, and between windows
    band_count: int  # of the image
    bands: NDArray[np.intp]
    unit: Floats  # a power of two near each band's largest value, so that squares stay in range
    is_noiseless: bool
    has_gaps: bool  # whether some of the image's valid pixels lack one of these bands
    fills: tuple[Fill, ...]

    @cached_property
    def ordered(self) -> list[Floats]:
        """Each band's valid values in rising order."""
        bands = np.sort(self.values.reshape(len(self.values), -1))
        return [
            values[: np.searchsorted(values, np.nan)] if values[0] == values[0] else np.zeros(1) for values in bands
        ]

    def quantile(self, share: float) -> Floats:
        return np.array([values[min(int(share * len(values)), len(values) - 1)] for values in self.ordered])

    @cached_property
    def step(self) -> Floats:
        """The usual gap between distinct values: the rounding step if there is one, and otherwise tiny."""
        gaps = [gap[gap > 0] for gap in map(np.diff, self.ordered)]
        steps = np.array([np.partition(gap, len(gap) // 4)[len(gap) // 4] if len(gap) else 0.0 for gap in gaps])
        return np.zeros_like(steps) if self.is_noiseless else steps

    @cached_property
    def spread(self) -> Floats:
        """A middle range, unless most values are equal."""
        spread = np.ones(len(self.bands))
        for tail in (0, 0.01, 0.25):
            width = self.quantile(1 - tail) - self.quantile(tail)
            spread = np.where(width > 0, width, spread)
        return spread

    @cached_property
    def difference(self) -> Floats:
        """A rough size of the noise."""
        least = np.maximum(LEAST_NOISE * self.spread, _SMALLEST_NOISE)
        return least if self.is_noiseless else np.fmax(typical_difference(self.values), least)

    @cached_property
    def repeats(self) -> Floats:
        """(bands, 2): how many times each row and each column was repeated, on average."""
        repeats = np.stack([_repeats(self.values), _repeats(self.values.swapaxes(1, 2))], axis=1)
        return np.ones_like(repeats) if self.is_noiseless else repeats

    @cached_property
    def band_correlation(self) -> Floats:
        """(bands, bands), of the noise."""
        return band_correlation(self.values)

    @property
    def gaps(self) -> Floats:
        """The share of the valid pixels that each band lacks."""
        if not self.has_gaps:
            return np.zeros(len(self.bands))
        is_missing = np.isnan(self.values)
        return np.asarray(is_missing[:, ~is_missing.all(axis=0)].mean(axis=1))

    @property
    def precision(self) -> Floats:
        return np.maximum(self.step, _PRECISION * self.difference)


def take_sample(windows: Sequence[Pixels]) -> Sample:
    """Sample one image, or the candidate windows of a scene."""
    values = _mosaic(choose_windows(windows_of(windows[0]) if len(windows) == 1 else windows))
    if np.isnan(values).all():
        raise ValueError("image must have a valid pixel, but the windows sampled from it have none")
    with np.errstate(over="ignore", invalid="ignore"):
        is_noiseless = _is_noiseless(values)
        fills = () if is_noiseless else find_fills(values)
    if fills and np.isfinite(values[:, ~(filled := is_fill(values, fills))]).any():
        values[:, filled] = np.nan
    flat = values.reshape(len(values), -1)
    low, high = np.fmin.reduce(flat, axis=1), np.fmax.reduce(flat, axis=1)
    unit = power_of_two(np.nan_to_num(np.maximum(-low, high)))
    values /= unit[:, None, None]

    bands = _informative_bands(values, low < high, windows, fills)
    has_gaps = any(
        bool(np.diff(np.isnan(window.values[..., bands]), axis=-1).any()) for window in windows if window.has_gaps
    )
    return Sample(
        values if len(bands) == len(values) else values[bands],
        len(values),
        bands,
        unit[bands],
        is_noiseless,
        has_gaps,
        fills,
    )


def _informative_bands(
    values: Floats, varies: NDArray[np.bool_], windows: Sequence[Pixels], fills: tuple[Fill, ...]
) -> NDArray[np.intp]:
    def ends(band: int) -> set[float]:
        found = {end for window in windows for end in window.band_range(band) if np.isfinite(end)}
        return found - {fill.value for fill in fills}

    # A band that is constant in the sample may not be so everywhere.
    unseen = {band: ends(band) for band in np.flatnonzero(~varies).tolist()}
    if any(window.has_gaps for window in windows):  # each band may show a pixel that the others hide
        bands = [band for band in range(len(values)) if unseen.get(band, True)]
    else:
        bands = _independent_bands(values, np.flatnonzero(varies)) + [band for band in unseen if len(unseen[band]) > 1]
    return np.array(sorted(bands) or [0], np.intp)


def _mosaic(windows: Sequence[Pixels]) -> Floats:
    """The windows in a column, with a cell's height of NaN between them."""
    height, width = (-(-max(window.values.shape[axis] for window in windows) // CELL) * CELL for axis in (0, 1))
    values = np.full((windows[0].values.shape[2], len(windows) * (height + CELL) - CELL, width), np.nan)
    for index, window in enumerate(windows):
        rows, columns, _ = window.values.shape
        inside = values[:, index * (height + CELL) :][:, :rows, :columns]
        np.copyto(inside, np.moveaxis(window.values, -1, 0), where=True if window.valid is None else window.valid)
    return values


def _is_noiseless(values: Floats) -> bool:
    """Whether these are flat areas with sharp edges. Sparse counts are as flat, but their changes are isolated."""

    def share_of_changes(lag: int, every: int = 1) -> float:
        steps = np.fmax.reduce(np.abs(np.hstack(differences(values, lag, every))))
        return np.count_nonzero(steps > 0) / max(1, int(np.count_nonzero(steps == steps)))

    if share_of_changes(1, every=8) > 0.5:
        return False  # the usual case, at a fraction of the cost
    near = share_of_changes(1)
    if near == 0 or near > 0.3:
        return near == 0
    middle = share_of_changes(2)
    return middle > 1.4 * near and share_of_changes(4) > 1.2 * middle and not _is_enlarged_noise(values)


def _is_enlarged_noise(values: Floats) -> bool:
    """Whether nearly all neighbours differ, once repeated rows and columns are left out."""
    valid = np.nan_to_num(values[0], nan=np.inf)
    valid = valid[np.r_[True, (valid[1:] != valid[:-1]).any(axis=1)]]
    steps = np.diff(valid, axis=0)
    steps = steps[np.isfinite(steps)]
    return len(np.unique(steps)) > 16 and bool(np.mean(steps != 0) > 0.7)


def _repeats(planes: Floats) -> Floats:
    """For each band, the mean length of the runs of equal rows, among rows that vary much."""
    part = planes[:, :, : 4 * CELL]
    is_copy = ~(np.abs(part[:, 1:] - part[:, :-1]) > 0).any(axis=2)
    if not is_copy.any():
        return np.ones(len(planes))
    is_busy = np.count_nonzero(np.abs(np.diff(part, axis=2)) > 0, axis=2) >= 4
    is_busy = is_busy[:, 1:] & is_busy[:, :-1]
    is_copy &= is_busy
    share = is_copy.sum(axis=1) / (is_busy.sum(axis=1) + 1)
    return np.where(share > _LEAST_REPEATED, 1 / (1 - share), 1)


def _independent_bands(values: Floats, candidates: NDArray[np.intp]) -> list[int]:
    """The bands that are not, but for a little noise, a linear function of those before them."""
    kept = [int(band) for band in candidates]
    if len(kept) <= 1:
        return kept
    flat = values[candidates].reshape(len(candidates), -1)
    flat = np.compress(flat[0] == flat[0], flat, axis=1)
    flat -= flat.mean(axis=1, keepdims=True)
    covariance = flat @ flat.T / flat.shape[1]
    steps = np.hstack(differences(values[candidates], every=4))
    noise = np.fmax(steps**2, 0).sum(axis=1) / (2 * max(1, int(np.count_nonzero(steps[0] == steps[0]))))
    least = np.maximum(_COPY_TOLERANCE * noise, 1e-12 * covariance.diagonal())
    kept = []
    for index, band in enumerate(candidates):
        if covariance[index, index] > least[index] or not kept:
            kept.append(int(band))
            covariance -= np.outer(covariance[index], covariance[index] / covariance[index, index])
    return kept
