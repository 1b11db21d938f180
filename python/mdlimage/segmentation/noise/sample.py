"""The sample from which the noise is estimated: some windows of the image, put together as one small image.

A *cell* is a square of `CELL` pixels along each side. Fill is defined in artefacts.py.
"""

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
_SMALLEST_NOISE = 1e-100  # a share of the largest value, which keeps the noise's square above zero
# Values that are not rounded are sent to this share of a typical difference between neighbours.
_PRECISION = 1 / 64
# A band is a copy if earlier bands predict it to within this share of its noise variance.
_COPY_TOLERANCE = 0.05
_LEAST_REPEATED = 0.25  # a band was enlarged if more than this share of its lines are copies
_EXACT_COPY = 1e-12  # the share of a band's variance that rounding may leave when it is predicted exactly
_TAILS = (0, 0.01, 0.25)  # the spread leaves out the largest of these shares, at each end, that keeps it above zero
# In an image without noise, few neighbours differ. Its edges are long, so the share of pairs that differ grows with
# their distance: by at least these factors from 1 pixel to 2, and from 2 to 4.
_LEAST_GROWTHS = (1.4, 1.2)
_MOST_CHANGING, _PLAINLY_NOISY = 0.3, 0.5  # shares of the neighbours that differ, in all lines and in a quick look
# Noise that was enlarged has more than this many different steps between its rows, and this share are not zero.
_FEWEST_NOISE_STEPS, _LEAST_NOISE_CHANGING = 16, 0.7
_BUSY_CHANGES = 4  # a row with fewer changes along it may equal the next by chance
_STEP_PART = 4  # the rounding step is the gap between values that one gap in this many lies under
_REPEAT_COLUMNS = 4 * CELL  # rows are compared over this many columns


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
        ranks = [len(gap) // _STEP_PART for gap in gaps]
        steps = np.array([np.partition(gap, rank)[rank] if len(gap) else 0.0 for gap, rank in zip(gaps, ranks)])
        return np.zeros_like(steps) if self.is_noiseless else steps

    @cached_property
    def spread(self) -> Floats:
        """The range of each band's middle half. If that is zero, a wider range is taken."""
        spread = np.ones(len(self.bands))
        for tail in _TAILS:
            width = self.quantile(1 - tail) - self.quantile(tail)
            spread = np.where(width > 0, width, spread)
        return spread

    @cached_property
    def difference(self) -> Floats:
        """The typical difference between neighbours in each band, which is a rough size of the noise."""
        least = np.maximum(LEAST_NOISE * self.spread, _SMALLEST_NOISE)
        return least if self.is_noiseless else np.fmax(typical_difference(self.values), least)

    @cached_property
    def repeats(self) -> Floats:
        """(bands, 2): how many times each row and each column was repeated, on average."""
        repeats = np.stack([_repeats(self.values), _repeats(self.values.swapaxes(1, 2))], axis=1)
        return np.ones_like(repeats) if self.is_noiseless else repeats

    @cached_property
    def band_correlation(self) -> Floats:
        """(bands, bands): the correlation of the noise between the bands."""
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
    """Whether the image consists of flat areas with sharp edges.

    Sparse counts are mostly flat too, but their changes are isolated and do not line up as edges.
    """

    def share_of_changes(lag: int, every: int = 1) -> float:
        steps = np.fmax.reduce(np.abs(np.hstack(differences(values, lag, every))))
        return np.count_nonzero(steps > 0) / max(1, int(np.count_nonzero(steps == steps)))

    if share_of_changes(1, every=8) > _PLAINLY_NOISY:
        return False  # the usual case, at a fraction of the cost
    near = share_of_changes(1)
    if near == 0 or near > _MOST_CHANGING:
        return near == 0
    middle = share_of_changes(2)
    keeps_growing = middle > _LEAST_GROWTHS[0] * near and share_of_changes(4) > _LEAST_GROWTHS[1] * middle
    return keeps_growing and not _is_enlarged_noise(values)


def _is_enlarged_noise(values: Floats) -> bool:
    """Whether nearly all neighbours differ, once repeated rows and columns are left out."""
    valid = np.nan_to_num(values[0], nan=np.inf)
    valid = valid[np.r_[True, (valid[1:] != valid[:-1]).any(axis=1)]]
    steps = np.diff(valid, axis=0)
    steps = steps[np.isfinite(steps)]
    return len(np.unique(steps)) > _FEWEST_NOISE_STEPS and bool(np.mean(steps != 0) > _LEAST_NOISE_CHANGING)


def _repeats(planes: Floats) -> Floats:
    """For each band, the mean length of the runs of equal rows, among rows that vary much."""
    part = planes[:, :, :_REPEAT_COLUMNS]
    is_copy = ~(np.abs(part[:, 1:] - part[:, :-1]) > 0).any(axis=2)
    if not is_copy.any():
        return np.ones(len(planes))
    is_busy = np.count_nonzero(np.abs(np.diff(part, axis=2)) > 0, axis=2) >= _BUSY_CHANGES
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
    least = np.maximum(_COPY_TOLERANCE * noise, _EXACT_COPY * covariance.diagonal())
    kept = []
    for index, band in enumerate(candidates):
        if covariance[index, index] > least[index] or not kept:
            kept.append(int(band))
            covariance -= np.outer(covariance[index], covariance[index] / covariance[index, index])
    return kept
