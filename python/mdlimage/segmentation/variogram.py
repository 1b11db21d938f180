"""The variance and the correlation of the noise, from differences between nearby pixels.

Half the mean squared difference, γ, grows with the lag until pixels are independent. Edges must not pass for
correlation: pairs across a strong, sharp edge are left out, and weak edges show as growth in a straight line.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mdlimage.segmentation.coding import Floats
from mdlimage.segmentation.sample import CELL, MOST_SCATTER, departures, median, quantile

Singles = NDArray[np.float32]

LAGS = np.array([1, 2, 3, 4, 6, 8])
_LAG_GAPS = np.diff(LAGS, prepend=0)
# A step crosses an edge if it is 3.2σ of the differences at lag 2, whose lower two fifths lie within 0.52σ.
_SCALE_QUANTILE = 0.4
_EDGE_STEP = 3.2 / 0.52
_LEVEL_GROWTH = 1.045  # from one lag to the next
_FEWEST_PAIRS = 12
_SPARSE_CHANGES = 32  # in a cell: with fewer, its own variogram means little


@dataclass(frozen=True)
class Variogram:
    variance: Floats  # (bands, cells), NaN where a cell has too few pairs
    correlation: Floats  # (2, lags): down and across
    band_correlation: Floats  # (bands, bands)
    is_smooth: bool  # whether γ never levels off, as with shading and texture


def measure_variogram(cells: Floats) -> Variogram:
    """Measure (bands, CELL, CELL, cells)."""
    # Single precision is twice as fast, and enough once each cell has its own origin and each band its own unit.
    centred = cells - np.fmin.reduce(cells.reshape(len(cells), CELL * CELL, -1), axis=1)[:, None, None]
    unit = np.maximum(np.fmax.reduce(centred.reshape(len(cells), -1), axis=1), 1e-300)
    values = (centred / unit[:, None, None, None]).astype(np.float32)
    with np.errstate(all="ignore"):  # NaN marks what cannot be measured
        down, across = _Axis(values), _Axis(np.ascontiguousarray(values.swapaxes(1, 2)))
    variance = (down.variance + across.variance) / 2
    variance = np.where(np.isnan(variance), np.fmax(down.variance, across.variance), variance)
    return Variogram(
        variance * unit[:, None] ** 2,
        np.array([down.correlation, across.correlation]),
        _band_correlation([down.steps, across.steps]),
        down.is_smooth or across.is_smooth,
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

    near = share_of_changes(1)
    if near == 0 or near > 0.3:
        return near == 0
    return share_of_changes(3) > 2.45 * near or (near < 0.1 and share_of_changes(8) > 3.2 * near)


class _Axis:
    """The variogram along axis 1 of (bands, CELL, CELL, cells)."""

    def __init__(self, values: Singles) -> None:
        bands, _, _, count = values.shape
        valid = values == values
        steps = np.abs(values[:, 1:] - values[:, :-1])
        sizes = np.abs(values[:, 2:, ::2] - values[:, :-2, ::2]).reshape(bands, -1, count).swapaxes(1, 2)
        scale = quantile(sizes / (sizes > 0), _SCALE_QUANTILE).astype(np.float32)  # rounding makes many zeros
        edges = steps > _EDGE_STEP * scale[:, None, None]
        # Pixels are paired only within a stretch, which ends at an edge. Invalid ones belong to none.
        stretch = np.zeros(values.shape, np.float32)
        for index in range(1, CELL):
            np.add(stretch[:, index - 1], edges[:, index - 1], out=stretch[:, index])
        if not valid.all():
            stretch[~valid], values = np.nan, np.where(valid, values, np.float32(0))

        halves = np.empty((len(LAGS), bands, count))
        for out, lag in zip(halves, LAGS):
            paired = (stretch[:, lag:] == stretch[:, :-lag]).reshape(bands, -1, count)
            differences = (values[:, lag:] - values[:, :-lag]).reshape(bands, -1, count) * paired
            pairs = paired.view(np.uint8).sum(axis=1, dtype=np.uint8)
            out[...] = np.einsum("bpc,bpc->bc", differences, differences) / (2.0 * pairs * (pairs >= _FEWEST_PAIRS))
            if lag == 2:
                self.steps: Singles = differences
        halves[np.isinf(halves)] = np.nan
        sparse = np.count_nonzero(self.steps) < _SPARSE_CHANGES * bands * count and valid.mean() > 0.5
        self._level_off(halves, bool(sparse))

    def _level_off(self, halves: Floats, sparse: bool) -> None:
        """Find each cell's variance, and the correlation at each lag up to where the noise's own ends."""
        flat = halves.reshape(len(LAGS), -1)
        if sparse:
            pooled = np.nansum(flat / flat.mean(axis=0), axis=1)
            growth = pooled[1:] / pooled[:-1]
        else:
            growth = median(flat[1:] / np.where(flat[:-1] > 0, flat[:-1], np.nan))
        curve = np.cumprod(np.append(1, growth))
        slopes = np.diff(curve, prepend=0) / _LAG_GAPS
        # With few cells the growth is uncertain, and white noise must not pass for correlated.
        threshold = _LEVEL_GROWTH + 0.1 / np.sqrt(flat.shape[1])
        # Where the cells differ much, as in a photograph, all growth is taken for texture.
        uniform = not median(departures(halves[1]).ravel()) > MOST_SCATTER

        level, edge_slope = 0, 0.0
        while level < len(growth) and growth[level] > threshold:
            if uniform and level + 2 < len(LAGS):
                decay, bend = slopes[level + 1] / slopes[: level + 1].max(), slopes[level + 2] / slopes[level + 1]
                if decay < 0.6 and 0.75 < bend < 1.25:
                    edge_slope = slopes[level + 1]
                    break
                if decay < 0.3 and bend < 1.25:
                    break
            level += 1
        noise = curve - edge_slope * LAGS
        self.correlation = np.where(np.arange(len(LAGS)) < level, np.clip(1 - noise / noise[level], 0, 0.999), 0)
        self.variance = halves[level] * (noise[level] / curve[level])
        self.is_smooth = level == len(growth)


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
