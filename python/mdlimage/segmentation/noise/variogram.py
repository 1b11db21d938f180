"""The variance and the correlation of the noise, from differences between nearby pixels.

Half the mean squared difference, γ, grows with the lag until pixels are independent. Taking medians over cells keeps
edges out, unless most cells have one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.segmentation.noise.sample import CELL, MOST_SCATTER, departures, median, quantile
from mdlimage.segmentation.noise.sharp_regions import find_sharp_regions

Singles = NDArray[np.float32]

LAGS = np.array([1, 2, 3, 4, 6, 8])
_LAG_GAPS = np.diff(LAGS, prepend=0)
_LEVEL_GROWTH = 1.045  # from one lag to the next
_FAR_GROWTH = 1.15  # from lag 2 on: more is not the usual correlation of an oversampled image
_FADED_SLOPE = 0.3  # of the steepest
_MOST_TAIL_SCATTER = 1.1
_BLURRED_RATIOS = (0.41, 0.37)  # within a cell, a sharp edge gives at least 0.47 and 0.40
_SEGMENTED_CELLS = 48
_FLAT = 1.08
_NEARLY_WHITE = 0.15
_FEWEST_PAIRS = 12
_SPARSE_SHARE = 0.125  # of pairs that differ: with fewer, one cell's variogram means little


@dataclass(frozen=True)
class Variogram:
    cells: Floats  # those that were measured
    variance: Floats  # (bands, cells), NaN where a cell has too few pairs
    correlation: Floats  # (2, lags): down and across
    band_correlation: Floats  # (bands, bands)
    is_smooth: bool  # whether γ never levels off, as with shading and texture
    is_mosaic: bool  # whether most cells hold sharp boundaries
    is_blurred: bool  # whether strong edges are spread over several pixels


def measure_variogram(cells: Floats) -> Variogram:
    """Measure (bands, CELL, CELL, cells)."""
    # Single precision is twice as fast, and enough once each cell has its own origin and unit.
    centred = cells - np.fmin.reduce(cells.reshape(len(cells), CELL * CELL, -1), axis=1)[:, None, None]
    unit = np.maximum(np.fmax.reduce(centred.reshape(len(cells), CELL * CELL, -1), axis=1), 1e-300)
    values = (centred / unit[:, None, None]).astype(np.float32)
    with np.errstate(all="ignore"):  # NaN marks what cannot be measured
        down, across = _Axis(values, unit, None), _Axis(values.swapaxes(1, 2), unit, None)
        is_blurred, is_mosaic = _has_blurred_edges(down.halves + across.halves), False
        few = slice(None, None, -(-values.shape[-1] // _SEGMENTED_CELLS))
        if (down.may_have_edges or across.may_have_edges) and (
            labels := find_sharp_regions(values[..., few])
        ) is not None:
            within = (
                _Axis(values[..., few], unit[:, few], labels),
                _Axis(values[..., few].swapaxes(1, 2), unit[:, few], labels.swapaxes(0, 1)),
            )
            # Noise of several levels must be white beyond doubt, or it is a photograph's texture.
            if is_mosaic := all(
                axis.correlation[0] < _NEARLY_WHITE if axis.is_uniform else _median_curve(axis.halves).max() < _FLAT
                for axis in within
            ):
                (down, across), cells = within, cells[..., few]
    variance = (down.variance + across.variance) / 2
    variance = np.where(np.isnan(variance), np.fmax(down.variance, across.variance), variance)
    return Variogram(
        cells,
        variance,
        np.array([down.correlation, across.correlation]),
        _band_correlation([down.steps, across.steps]),
        down.is_smooth or across.is_smooth,
        is_mosaic,
        is_blurred,
    )


def correlation_length(correlation: Floats) -> Floats:
    """For each axis, the sum of the correlation over all lags, from its values at LAGS."""
    return np.array([1 + 2 * np.interp(np.arange(1, LAGS[-1]), LAGS, axis).sum() for axis in correlation])


def is_noiseless(cells: Floats) -> bool:
    """Whether the cells are flat areas with sharp edges. Sparse counts are as flat, but their changes are isolated."""

    def share_of_changes(lag: int) -> float:
        pairs = (cells[:, lag:] - cells[:, :-lag], cells[:, :, lag:] - cells[:, :, :-lag])
        changes = sum(np.count_nonzero((np.abs(axis) > 0).any(axis=0)) for axis in pairs)
        return float(changes / max(1, int(sum(np.count_nonzero(axis[0] == axis[0]) for axis in pairs))))

    if np.count_nonzero(np.abs(cells[0, 1:, ::4] - cells[0, :-1, ::4]) > 0) > 0.7 * cells[0, 1:, ::4].size:
        return False  # the usual case, at a fraction of the cost
    near = share_of_changes(1)
    if near == 0 or near > 0.3:
        return near == 0
    middle = share_of_changes(2)
    return middle > 1.4 * near and share_of_changes(4) > 1.2 * middle


class _Axis:
    """The variogram along axis 1 of (bands, CELL, CELL, cells), from pairs of pixels with the same label."""

    def __init__(self, values: Singles, unit: Floats, labels: NDArray[np.int32] | None) -> None:
        bands, _, _, count = values.shape
        values = np.ascontiguousarray(values)
        valid = values == values
        complete = labels is None and valid.all()
        if not complete:
            regions = np.where(valid, 1 if labels is None else labels, np.nan).astype(np.float32)
            values = np.where(valid, values, np.float32(0))
        halves = np.empty((len(LAGS), bands, count))
        for out, lag in zip(halves, LAGS):
            differences = (values[:, lag:] - values[:, :-lag]).reshape(bands, -1, count)
            pairs: Floats | float = differences.shape[1]
            if not complete:
                paired = (regions[:, lag:] == regions[:, :-lag]).reshape(differences.shape)
                differences *= paired
                counted = paired.view(np.uint8).sum(axis=1, dtype=np.uint8)
                pairs = np.where(counted < _FEWEST_PAIRS, np.nan, counted)
            out[...] = np.einsum("bpc,bpc->bc", differences, differences) / pairs
            if lag == 2:
                self.steps: Singles = differences
        halves *= unit**2 / 2
        self.halves = halves
        self._read_off(
            halves,
            bool(labels is None and np.count_nonzero(self.steps != 0) < _SPARSE_SHARE * np.count_nonzero(valid)),
            labels is not None,
        )

    def _read_off(self, halves: Floats, is_sparse: bool, is_within_regions: bool) -> None:
        """Find where γ levels off, each cell's variance there, and the correlation at the lags before."""
        curve = _pooled_curve(halves) if is_sparse else _median_curve(halves)
        # With few cells the growth is uncertain, and white noise must not pass for correlated.
        doubt = 0.1 / np.sqrt(halves[0].size)
        grows_far = bool(np.fmax.reduce(curve[2:]) > (_FAR_GROWTH + 2 * doubt) * curve[1])
        # Edges add the same growth at every lag, while the usual correlation has nearly ended by lag 3.
        grows_evenly = grows_far and bool(curve[2] - curve[1] > 0.45 * (curve[1] - 1))
        scatter = departures(halves[1]).ravel()
        self.is_uniform = not (median(scatter) > MOST_SCATTER or quantile(scatter, 0.85) > _MOST_TAIL_SCATTER)
        level = _level_off(curve, _LEVEL_GROWTH + doubt, grows_far and not is_within_regions, self.is_uniform)
        self.is_smooth = level == len(LAGS) - 1
        if level > 0 and self.is_uniform and not (is_sparse or self.is_smooth):
            # The scene only adds to the growth, so the quieter half of the cells shows the noise best.
            far = halves[-1] / halves[1]
            halves = np.where(far > median(far)[:, None], np.nan, halves)
            curve = _median_curve(halves)
            level = _level_off(curve, _LEVEL_GROWTH + doubt, False, True)
        self.correlation = np.zeros(len(LAGS))
        self.correlation[:level] = np.clip(1 - curve[:level] / curve[level], 0, 0.999)
        self.variance = halves[level]
        self.may_have_edges = grows_evenly and level > 0


def _has_blurred_edges(halves: Floats) -> bool:
    """Whether edges add to γ faster than in proportion to the lag, which sharp ones do not.

    Lags 1 and 2 over the usual noise show the slightest blur. Growth from lag to lag holds where the noise varies.
    """
    first, second, _, fourth = halves[:4] - quantile(halves[:4], 0.25)[..., None]
    strong = (halves[3] > 1.5 * halves[0]) & (fourth > second) & (second > 0)
    if np.count_nonzero(strong) < 4:
        return False
    ratios = np.array([first / second, (second - first) / (fourth - second)])[:, strong]
    return bool((median(ratios) < _BLURRED_RATIOS).any())


def _median_curve(halves: Floats) -> Floats:
    """γ over its value at lag 1."""
    flat = halves.reshape(len(LAGS), -1)
    curve = np.ones(len(LAGS))
    curve[1:] = median(flat[1:] / np.where(flat[:-1] > 0, flat[:-1], np.nan)).cumprod()
    return curve


def _pooled_curve(halves: Floats) -> Floats:
    pooled = np.nansum(halves / halves.mean(axis=0), axis=(1, 2))
    return np.asarray(pooled / pooled[0])


def _level_off(curve: Floats, least_growth: float, grows_far: bool, is_uniform: bool) -> int:
    """The index of the lag at which the noise's correlation ends."""
    slopes = (curve - [0, *curve[:-1]]) / _LAG_GAPS
    if grows_far and (not is_uniform or slopes[4] > 0.7 * slopes[1]):  # texture, or shading under white noise
        return len(LAGS) - 1
    for level in range(len(LAGS) - 1):
        if not curve[level + 1] > least_growth * curve[level]:
            return level
        # Under noise of one level, the slow growth that remains is the scene's.
        if is_uniform and level >= 2 and slopes[level + 1] < _FADED_SLOPE * slopes[: level + 1].max():
            return level
    return len(LAGS) - 1


def _band_correlation(differences: list[Singles]) -> Floats:
    bands = len(differences[0])
    if bands == 1:
        return np.ones((1, 1))
    steps = np.concatenate(differences, axis=1).astype(np.float64)
    steps /= np.maximum(np.sqrt(np.square(steps).sum(axis=1, keepdims=True)), 1e-300)  # so that all cells count alike
    products = steps.reshape(bands, -1) @ steps.reshape(bands, -1).T
    size = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    correlation: Floats = products / np.outer(size, size)
    np.fill_diagonal(correlation, 1)
    return correlation
