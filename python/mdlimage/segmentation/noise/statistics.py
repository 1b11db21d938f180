"""Order statistics that pass over NaN, and roundings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats

CELL = 16  # the side of the squares over which medians are taken, as in cpp/segmentation/noise/correlation.hpp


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


def gaussian_entropy(variance: Floats | float) -> Floats:
    """In nats."""
    return np.asarray(0.5 * (1 + np.log(2 * np.pi * variance)))


def log_sums(values: NDArray[Any]) -> Floats:
    """The sum of the logarithms in each row of positive values."""
    return np.array([kernels.log_sum(row) for row in values])


def power_of_two(magnitude: NDArray[Any]) -> Floats:
    """The power of two at or just under each magnitude, by which division is exact."""
    return np.asarray(np.ldexp(0.5, np.maximum(np.frexp(magnitude)[1], -1000)))


def rounded_coarsely(values: Floats | float) -> Floats:
    """Rounded to 4%, about their uncertainty, so that changing a few pixels usually changes no weight."""
    return np.asarray(np.exp2(np.round(16 * np.log2(values)) / 16))


def differences(planes: NDArray[Any], lag: int = 1, every: int = 1) -> tuple[NDArray[Any], NDArray[Any]]:
    """Of (bands, rows, columns) at a lag down and across, as (bands, pairs), from `every` so many lines."""
    down, across = planes[:, :, ::every], planes[:, ::every]
    return (
        (down[:, lag:] - down[:, :-lag]).reshape(len(planes), -1),
        (across[:, :, lag:] - across[:, :, :-lag]).reshape(len(planes), -1),
    )


def typical_difference(planes: NDArray[Any]) -> Floats:
    """Each band's median difference between neighbours that differ, or NaN."""
    found = []
    for steps in np.abs(np.concatenate(differences(planes, every=max(1, planes[0].size // 4096)), axis=1)):
        steps = steps[steps > 0]
        found.append(np.partition(steps, len(steps) // 2)[len(steps) // 2] if len(steps) else np.nan)
    return np.array(found, np.float64)
