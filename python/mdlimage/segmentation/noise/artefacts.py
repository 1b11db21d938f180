"""Values that are not measurements: fill that nobody declared, and the limits at which a sensor clips."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.segmentation.noise.statistics import median, typical_difference

Mask = NDArray[np.bool_]

_FEWEST_REPEATS = 3
_LEAST_GAP = 20  # typical differences between neighbours, from a stray value to all others
_LEAST_PATCH = 32  # pixels
_MOST_RAGGED = 0.2  # the share of a patch's outer neighbours that have its value, too
# The step out of a patch, over the next one. It is a half where a slope runs into a limit.
_LEAST_ABRUPTNESS = 0.75
_LEAST_PILE = 3  # pixels at a limit, over those at each of the next values
_FEWEST_LEVELS = 8


class Fill(NamedTuple):
    band: int
    value: float
    is_stray: bool  # whether it is so far from all data that a single pixel is fill; otherwise only patches are


class Limit(NamedTuple):
    band: int  # among those that are coded
    value: float
    beyond: float  # the signed size of the noise that was cut off


def find_fills(values: Floats) -> tuple[Fill, ...]:
    """The fill values in (bands, rows, columns)."""
    strays = tuple(Fill(band, value, True) for band, plane in enumerate(values) for value in _stray_values(plane))
    if strays:
        values = np.where(is_fill(values, strays), np.nan, values)
    if np.count_nonzero((values[:, 1::2, 1:] == values[:, 1::2, :-1]).all(axis=0)) < _LEAST_PATCH / 4:
        return strays
    patches = _patches(values, np.ones(values.shape[1:], np.bool_))
    levels, counts = np.unique(values[0][patches], return_counts=True)
    commonest = [index for index in np.argsort(-counts)[:3] if counts[index] >= _LEAST_PATCH]
    return strays + tuple(
        Fill(0, float(level), False) for level in levels[commonest] if _is_pasted(values[0], patches, level)
    )


def is_fill(values: NDArray[Any], fills: Sequence[Fill]) -> Mask:
    """Which pixels of (bands, rows, columns) hold fill."""
    found = np.zeros(values.shape[1:], np.bool_)
    for fill in fills:
        matches = values[fill.band] == np.float64(fill.value)
        found |= matches if fill.is_stray else _with_fringe(_patches(values, matches), matches)
    return found


def find_limits(ordered: Sequence[Floats], noise: Floats) -> tuple[Limit, ...]:
    """The ends of each band's ordered values at which they pile up."""
    limits = []
    for band, values in enumerate(ordered):
        least = max(_FEWEST_LEVELS, len(values) // 1000)
        for inwards, sign in ((values, -1), (values[::-1], 1)):
            if len(values) <= least or inwards[least] != inwards[0]:
                continue
            counts = np.diff(np.flatnonzero(np.diff(inwards)), prepend=-1)
            if len(counts) > _FEWEST_LEVELS and counts[0] > _LEAST_PILE * counts[1:4].max():
                limits.append(Limit(band, float(inwards[0]), sign * float(noise[band])))
    return tuple(limits)


def _stray_values(plane: Floats) -> list[float]:
    """Extremes that are repeated exactly, and lie far from all other values."""
    strays = []
    for extreme in (np.fmin.reduce(plane, axis=None), np.fmax.reduce(plane, axis=None)):
        if np.count_nonzero(plane == extreme) < _FEWEST_REPEATS:
            continue
        others = np.where(plane == extreme, np.nan, plane)
        gap = np.fmin.reduce(np.abs(others - extreme), axis=None)
        ordered = np.sort(others, axis=None)[: np.count_nonzero(others == others)]
        width = np.ptp(ordered[[len(ordered) // 20, -1 - len(ordered) // 20]]) if len(ordered) else np.nan
        if gap > max(_LEAST_GAP * typical_difference(others[None])[0], width):
            strays.append(float(extreme))
    return strays


def _patches(values: NDArray[Any], among: Mask) -> Mask:
    """The pixels that lie in a square of 3 x 3 equal ones."""
    centres = among[1:-1, 1:-1].copy()
    for plane in values:
        rows = (plane[:, :-2] == plane[:, 1:-1]) & (plane[:, 2:] == plane[:, 1:-1])
        middle = plane[:, 1:-1]
        centres &= rows[:-2] & rows[1:-1] & rows[2:] & (middle[:-2] == middle[1:-1]) & (middle[2:] == middle[1:-1])
    padded = np.zeros(among.shape, np.bool_)
    padded[1:-1, 1:-1] = centres
    return _grown(padded)


def _grown(mask: Mask) -> Mask:
    """The mask and the eight neighbours of each of its pixels."""
    for _ in range(2):
        grown = mask.copy(order="K")
        grown[1:] |= mask[:-1]
        grown[:-1] |= mask[1:]
        mask = grown.T
    return mask


def _with_fringe(patches: Mask, matches: Mask) -> Mask:
    """The thin tips of a patch, such as the corners round a turned scene, belong to it."""
    from scipy import ndimage

    fringe = matches & ~patches
    return np.asarray(ndimage.binary_propagation(patches, mask=matches)) if fringe.any() else patches


def _is_pasted(plane: Floats, patches: Mask, level: float) -> bool:
    """Whether the patches at a level were laid over the image, and are neither clipped nor rounded data."""
    inside = patches & (plane == level)
    first, second, runs_on = [], [], []
    for values, mask in ((plane, inside), (plane.T, inside.T)):
        runs_on.append((values[1:] == values[:-1])[~mask[1:] & (values[1:] == values[1:])])
        for way in (1, -1):
            rows, columns = np.nonzero(mask[::way][:-2] & ~mask[::way][1:-1])
            first.append(values[::way][rows + 1, columns])
            second.append(values[::way][rows + 2, columns])
    near, far = np.concatenate(first), np.concatenate(second)
    near, far = near[near == near], far[near == near]
    if len(near) == 0:
        return True
    # In an enlarged or smooth image every value comes in patches, and these must be much longer.
    usual_run = 1 / max(1 - float(np.concatenate(runs_on).mean()), 1e-9)
    if np.mean(near == level) > _MOST_RAGGED or 2 * np.count_nonzero(inside) / len(near) < 3 * usual_run:
        return False
    gaps = np.diff(np.unique(plane[plane == plane]))
    next_step = np.fmax(median(np.abs(far - near)), 3 * median(gaps))
    return bool(median(np.abs(near - level)) > _LEAST_ABRUPTNESS * next_step)
