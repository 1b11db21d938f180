"""Readings that no object could give: dropped frames, stuck cells and stray hits on the detector."""

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats

_WIDEST_STUCK = 3  # cells side by side
# A spike stands out by this share of the readings' range, and by this many times the typical change between cells.
_SPIKE_SHARE, _SPIKE_DEVIATIONS = 0.2, 12.0
_LEAST_CONSTANT = 3  # equal readings that it takes to call a view or a cell constant


def faulty_readings(readings: Floats) -> NDArray[np.bool_]:
    """Return which readings, (views, cells), to leave out. Those that are NaN already are not among them."""
    from scipy.ndimage import binary_opening

    dropped = _is_constant(readings, axis=1)
    usable = np.where(dropped[:, None] & (dropped.mean() < 0.5), np.nan, readings)
    # Exact data are constant in the air too, but over more cells or up to the detector's edge.
    constant = _is_constant(usable, axis=0)
    usable[:, constant & ~binary_opening(constant, np.ones(_WIDEST_STUCK + 1), border_value=1)] = np.nan
    return np.asarray((np.isnan(usable) | _spikes(usable)) & ~np.isnan(readings))


def _is_constant(readings: Floats, axis: int) -> NDArray[np.bool_]:
    is_level = np.fmax.reduce(readings, axis) == np.fmin.reduce(readings, axis)
    return np.asarray(is_level & (np.isfinite(readings).sum(axis) >= _LEAST_CONSTANT))


def _spikes(readings: Floats) -> NDArray[np.bool_]:
    """Return the single cells that stand far from both neighbours, unless most views have one, as a wire gives."""
    steps = np.diff(np.pad(readings, [(0, 0), (1, 1)], "reflect"), axis=1)
    rises, falls = steps[:, :-1], -steps[:, 1:]
    heights = np.where(rises * falls > 0, np.minimum(np.abs(rises), np.abs(falls)), 0)
    calm = np.isfinite(steps[:, 1:]) & (heights == 0)
    if not calm.any():
        return np.zeros(readings.shape, bool)
    least = max(_SPIKE_SHARE * np.ptp(readings[calm]), _SPIKE_DEVIATIONS * np.nanmedian(np.abs(steps)))
    spikes = heights > least
    return np.asarray(spikes & (spikes.any(axis=1).mean() < 0.5))
