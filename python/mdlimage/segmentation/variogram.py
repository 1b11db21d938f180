"""The variance and the correlation of the noise, from differences between nearby pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mdlimage.segmentation.coding import Floats
from mdlimage.segmentation.sample import CELL, median

LAGS = np.array([1, 2, 3, 4, 6, 8])
# A difference this many times the cell's median one at lag 2 (6σ) crosses an edge.
_EDGE_DIFFERENCE = 9
# The variogram has levelled off once it grows by less than this to the next lag.
_LEVEL_GROWTH = 1.045
_FEWEST_PAIRS = 12


@dataclass(frozen=True)
class Variogram:
    variance: Floats  # (bands, cells), NaN where a cell has too few pairs
    correlation: Floats  # (2, lags): down and across
    band_correlation: Floats  # (bands, bands)


def measure_variogram(cells: Floats, step: Floats) -> Variogram:
    """Measure (bands, CELL, CELL, cells) whose values are rounded to `step`."""
    # Single precision is twice as fast, and enough once each cell has its own origin and each band its own unit.
    centred = cells - np.fmin.reduce(cells.reshape(len(cells), CELL * CELL, -1), axis=1)[:, None, None]
    unit = np.maximum(np.fmax.reduce(centred.reshape(len(cells), -1), axis=1), 1e-300)
    values = (centred / unit[:, None, None, None]).astype(np.float32)
    down, across = values, np.ascontiguousarray(values.swapaxes(1, 2))
    least = (3.5 * step / unit)[:, None]
    (down_halves, down_steps), (across_halves, across_steps) = (_half_squares(axis, least) for axis in (down, across))

    plateaus, correlations = zip(*(_level_off(halves) for halves in (down_halves, across_halves)))
    variance = np.where(np.isnan(plateaus[0] + plateaus[1]), np.fmax(*plateaus), (plateaus[0] + plateaus[1]) / 2)
    return Variogram(
        variance * unit[:, None] ** 2, np.array(correlations), _band_correlation([down_steps, across_steps])
    )


def correlation_length(correlation: Floats) -> Floats:
    """The sum of the correlation over all lags, from its values at LAGS."""
    return np.array([1 + 2 * np.interp(np.arange(1, LAGS[-1]), LAGS, axis).sum() for axis in correlation])


def is_noiseless(cells: Floats) -> bool:
    """Whether the cells are flat areas with sharp edges. Sparse counts are as flat, but their changes are isolated."""

    def changes(lag: int) -> tuple[int, int]:
        """How many pairs of pixels differ, and how many there are."""
        down, across = np.abs(cells[:, lag:] - cells[:, :-lag]), np.abs(cells[:, :, lag:] - cells[:, :, :-lag])
        down, across = down.max(axis=0), across.max(axis=0)
        return (
            np.count_nonzero(down > 0) + np.count_nonzero(across > 0),
            np.count_nonzero(down >= 0) + np.count_nonzero(across >= 0),
        )

    near, near_pairs = changes(1)
    if near == 0 or near > 0.2 * near_pairs:
        return near == 0
    far, far_pairs = changes(2)
    return far * near_pairs > 1.4 * near * far_pairs


def _half_squares(values: NDArray[np.float32], least: Floats) -> tuple[Floats, NDArray[np.float32]]:
    """Half the mean squared difference along axis 1, (lags, bands, cells), and the differences at lag 2."""
    bands, _, _, count = values.shape

    def differences(lag: int) -> NDArray[np.float32]:
        return (values[:, lag:] - values[:, :-lag]).reshape(bands, -1, count)

    steps = differences(2)
    typical = median(np.abs(steps[:, ::3]).swapaxes(1, 2))
    limit = np.square(np.fmax(_EDGE_DIFFERENCE * typical, least), dtype=np.float32)[:, None]
    halves = np.empty((len(LAGS), bands, count))
    for out, lag in zip(halves, LAGS):
        squares = np.square(differences(lag))
        inside = squares <= limit
        pairs = inside.sum(axis=1, dtype=np.uint8)
        out[...] = (np.fmin(squares, limit) * inside).sum(axis=1) / np.where(
            pairs >= _FEWEST_PAIRS, 2.0 * pairs, np.nan
        )
    return halves, np.where(steps**2 <= limit, steps, np.float32(0))


def _level_off(halves: Floats) -> tuple[Floats, Floats]:
    """Each cell's variance, and the correlation at each lag, up to where the variogram stops growing."""
    flat = halves.reshape(len(LAGS), -1)
    growth = median(flat[1:] / np.where(flat[:-1] > 0, flat[:-1], np.nan))
    # With few cells the growth is uncertain, and white noise must not pass for correlated.
    threshold = _LEVEL_GROWTH + 0.1 / np.sqrt(flat.shape[1])
    level = int(np.argmin(np.append(growth > threshold, False)))
    correlation = np.zeros(len(LAGS))
    correlation[:level] = 1 - 1 / np.cumprod(growth[:level][::-1])[::-1]
    return halves[level], correlation


def _band_correlation(differences: list[NDArray[np.float32]]) -> Floats:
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
