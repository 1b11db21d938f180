"""Picks the small square cells from which the noise is estimated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.images.pixels import Pixels
from mdlimage.images.windows import Window

CELL = 16
# Noise has one level. In a photograph, half the cells depart further than this from any.
MOST_SCATTER = 0.42
_CELLS = 256
_CELLS_WITH_MANY_BANDS = 64
_MANY_BANDS = 32
# A band is a copy if earlier bands predict it to within this share of its noise variance.
_COPY_TOLERANCE = 0.05
# Steps of a sequence that covers a rectangle evenly and does not fall in step with any periodic pattern.
_EVEN_STEPS = np.array([[0.7548776662466927], [0.5698402909980532]])


@dataclass(frozen=True)
class Sample:
    """Cells that are not constant, from the bands that carry information."""

    cells: Floats  # (bands, CELL, CELL, cells) in units of `unit`, NaN where invalid
    bands: NDArray[np.intp]
    unit: Floats  # a power of two near each band's largest value, so that squares stay in range

    @cached_property
    def ordered(self) -> Floats:
        """Each band's valid values in rising order."""
        values = np.sort(self.cells.reshape(len(self.cells), -1))
        return values[:, : np.searchsorted(values[0], np.nan)]

    def quantile(self, share: float) -> Floats:
        return self.ordered[:, int(share * self.ordered.shape[1])]

    @cached_property
    def step(self) -> Floats:
        """The usual gap between distinct values: the rounding step if there is one, and otherwise tiny."""
        gaps = [gap[gap > 0] for gap in np.diff(self.ordered)]
        return np.array([np.partition(gap, len(gap) // 4)[len(gap) // 4] if len(gap) else 0.0 for gap in gaps])


def take_sample(windows: Sequence[Pixels]) -> Sample:
    """Sample one image, or several windows of one scene."""
    band_count = windows[0].values.shape[2]
    wanted = -(-_cell_count(band_count) // len(windows))
    cells = np.concatenate([_window_cells(window, wanted) for window in windows], axis=-1)
    varied = _varies(cells).any(axis=0)
    usable = varied if varied.any() else ~np.isnan(cells[0]).all(axis=(0, 1))
    if not usable.any():
        raise ValueError("image must have a valid pixel, but the windows sampled from it have none")
    cells = cells if usable.all() else np.compress(usable, cells, axis=-1)
    flat = cells.reshape(band_count, -1)
    low, high = np.fmin.reduce(flat, axis=1), np.fmax.reduce(flat, axis=1)
    unit = power_of_two(np.maximum(-low, high))
    cells /= unit[:, None, None, None]

    bands = _independent_bands(cells, np.flatnonzero(low < high))
    for band in np.flatnonzero(low == high):  # constant in the sample, but perhaps not everywhere
        ends = [end for window in windows for end in window.band_range(int(band)) if np.isfinite(end)]
        if min(ends) < max(ends):
            bands.append(int(band))
    kept = np.array(sorted(bands) or [0], np.intp)
    return Sample(cells[kept], kept, unit[kept])


def cell_windows(shape: tuple[int, int], band_count: int) -> list[Window]:
    """Where `take_sample` looks first in an image of this shape. As windows of a scene, they give the same sample."""
    height, width = (min(CELL, side) for side in shape)
    corners = zip(*(axis.tolist() for axis in _corners(shape, _spread(shape, _cell_count(band_count)))))
    return [np.s_[top : top + height, left : left + width] for top, left in corners]


def power_of_two(magnitude: NDArray[Any]) -> Floats:
    """The power of two at or just under each magnitude, by which division is exact."""
    return np.asarray(np.ldexp(0.5, np.maximum(np.frexp(magnitude)[1], -1000)))


def quantile(values: NDArray[Any], share: float) -> Floats:
    """Along the last axis, ignoring NaN; NaN if nothing is left. Much faster than np.nanquantile."""
    if values.shape[-1] == 0:
        return np.full(values.shape[:-1], np.nan)
    ordered = np.sort(values).astype(np.float64, copy=False)
    if not np.count_nonzero(np.isnan(ordered[..., -1])):
        return ordered[..., int(share * values.shape[-1])]
    rows = ordered.reshape(-1, values.shape[-1])
    index = (share * (rows == rows).sum(axis=1)).astype(np.intp)
    return np.asarray(rows[np.arange(len(rows)), index], np.float64).reshape(values.shape[:-1])


def median(values: NDArray[Any]) -> Floats:
    return quantile(values, 0.5)


def departures(variances: Floats) -> Floats:
    """How far each standard deviation lies from the median along the last axis, in log."""
    log_spread = 0.5 * np.log(np.maximum(variances, 1e-300))
    return np.asarray(np.abs(log_spread - median(log_spread)[..., None]))


def _cell_count(band_count: int) -> int:
    return _CELLS if band_count <= _MANY_BANDS else _CELLS_WITH_MANY_BANDS


def _cell_grid(shape: tuple[int, ...]) -> NDArray[np.intp]:
    return np.array([[-(-side // CELL)] for side in shape[:2]])


def _spread(shape: tuple[int, ...], wanted: int) -> NDArray[np.intp]:
    """Raster indices of up to `wanted` cells from all over an image."""
    grid = _cell_grid(shape)
    if grid.prod() <= wanted:
        return np.arange(grid.prod())
    rows, columns = ((0.5 + _EVEN_STEPS * np.arange(wanted)) % 1 * grid).astype(np.intp)
    return np.unique(rows * grid[1] + columns)


def _corners(shape: tuple[int, ...], indices: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row and column of cells. The last in each direction is moved inside the image."""
    row, column = np.divmod(indices, -(-shape[1] // CELL))
    return np.minimum(row * CELL, max(shape[0] - CELL, 0)), np.minimum(column * CELL, max(shape[1] - CELL, 0))


def _window_cells(window: Pixels, wanted: int) -> Floats:
    grid = _cell_grid(window.values.shape)
    cells = _cut_cells(window, _spread(window.values.shape, wanted))
    if grid.prod() <= wanted or 4 * np.count_nonzero(_varies(cells).any(axis=0)) >= wanted:
        return cells
    # Most of the window is constant or invalid, so look through all of it.
    found = _cells_with_changes(window)
    if len(found) == 0:
        row, column = divmod(0 if window.valid is None else int(window.valid.argmax()), window.values.shape[1])
        found = np.array([row // CELL * grid[1, 0] + column // CELL])
    spread = np.unique(np.linspace(0, len(found) - 1, wanted).astype(np.intp))
    return np.concatenate([cells, _cut_cells(window, found[spread])], axis=-1)


def _cut_cells(window: Pixels, indices: NDArray[np.intp]) -> Floats:
    """Cells by raster index."""
    rows, columns, bands = window.values.shape
    height, width = min(CELL, rows), min(CELL, columns)
    top, left = _corners(window.values.shape, indices)
    corners = top * columns + left
    pixel = (np.arange(height)[:, None] * columns + np.arange(width))[..., None] + corners
    cells = np.full((bands, CELL, CELL, len(indices)), np.nan)
    inside = cells[:, :height, :width]
    valid = True if window.valid is None else window.valid.ravel()[pixel]
    np.copyto(inside, window.values.reshape(-1, bands).take(pixel, axis=0).transpose(3, 0, 1, 2), where=valid)
    return cells


def _varies(cells: Floats) -> NDArray[np.bool_]:
    """Whether each band of each cell has two different values."""
    flat = cells.reshape(len(cells), CELL * CELL, -1)
    return np.asarray(np.fmin.reduce(flat, axis=1) < np.fmax.reduce(flat, axis=1))


def _cells_with_changes(window: Pixels) -> NDArray[np.intp]:
    """Raster indices of the cells in which a pixel differs from the one below it or to its right."""
    rows, columns, _ = window.values.shape
    changes = np.zeros((-(-rows // CELL) * CELL, -(-columns // CELL) * CELL), np.bool_)
    changes[:rows, :columns] = window.changes()
    by_rows = changes.reshape(-1, CELL, changes.shape[1]).any(axis=1)
    return np.flatnonzero(by_rows.reshape(-1, CELL).any(axis=1))


def _independent_bands(cells: Floats, candidates: NDArray[np.intp]) -> list[int]:
    """The bands that are not, but for a little noise, a linear function of those before them."""
    if len(candidates) <= 1:
        return [int(band) for band in candidates]
    values = cells[candidates].reshape(len(candidates), -1)
    values = np.compress(~np.isnan(values[0]), values, axis=1)
    values -= values.mean(axis=1, keepdims=True)
    covariance = values @ values.T / values.shape[1]
    differences = np.concatenate(
        [np.diff(cells[candidates], axis=axis).reshape(len(candidates), -1) for axis in (1, 2)], axis=1
    )
    pairs = max(1, int(np.count_nonzero(~np.isnan(differences[0]))))
    noise = np.fmax(differences**2, 0).sum(axis=1) / (2 * pairs)
    least = np.maximum(_COPY_TOLERANCE * noise, 1e-12 * covariance.diagonal())
    kept: list[int] = []
    for index, band in enumerate(candidates):
        if covariance[index, index] > least[index] or not kept:
            kept.append(int(band))
            covariance -= np.outer(covariance[index], covariance[index] / covariance[index, index])
    return kept
