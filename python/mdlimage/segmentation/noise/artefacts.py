"""Finds values that are not measurements.

*Fill* marks missing data, though nobody declared it. It is either a *stray* value, which lies far from all others, or
it forms *patches*, which are areas of exactly equal pixels. A *limit* is a value at which a sensor clips.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.segmentation.noise.statistics import median, typical_difference

Mask = NDArray[np.bool_]

_FEWEST_REPEATS = 3  # a stray value must occur this often
_LEAST_GAP = 20  # a stray value must lie this many typical differences between neighbours from all other values
_LEAST_PATCH = 32  # pixels
# A patch is not fill if more than this share of the pixels just outside it have its value too.
_MOST_RAGGED = 0.2
# The step out of a patch of fill is at least this share of the next step. Where a slope was clipped, it is only half.
_LEAST_ABRUPTNESS = 0.75
_LEAST_PILE = 3  # a limit holds this many times as many pixels as each of the next few values
_FEWEST_LEVELS = 8  # with fewer different values, a pile at one end shows nothing
_NEXT_VALUES = 3  # how many values a limit is compared with
_PIXELS_PER_CLIPPED = 1000  # at least one pixel in this many must lie at a limit
_PATCH_VALUES = 3  # how many of the commonest values of patches are tested
_TAIL_PART = 20  # the range of the data leaves out one value in this many at each end
_LEAST_RUNS_ACROSS = 3  # a patch of fill is this many times as wide as the usual run of equal pixels
_ROUNDING_STEPS = 3  # rounding alone may make a step of this many times the usual gap between values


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
    commonest = [index for index in np.argsort(-counts)[:_PATCH_VALUES] if counts[index] >= _LEAST_PATCH]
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
        least = max(_FEWEST_LEVELS, len(values) // _PIXELS_PER_CLIPPED)
        for inwards, sign in ((values, -1), (values[::-1], 1)):
            if len(values) <= least or inwards[least] != inwards[0]:
                continue
            counts = np.diff(np.flatnonzero(np.diff(inwards)), prepend=-1)
            if len(counts) > _FEWEST_LEVELS and counts[0] > _LEAST_PILE * counts[1 : 1 + _NEXT_VALUES].max():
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
        tail = len(ordered) // _TAIL_PART
        width = np.ptp(ordered[[tail, -1 - tail]]) if len(ordered) else np.nan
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
    """The patches with the equal pixels that are connected to them, such as the thin tips round a rotated scene."""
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
    # In an enlarged or smooth image every value comes in patches, so those of fill must be much wider.
    usual_run = 1 / max(1 - float(np.concatenate(runs_on).mean()), 1e-9)
    width = 2 * np.count_nonzero(inside) / len(near)
    if np.mean(near == level) > _MOST_RAGGED or width < _LEAST_RUNS_ACROSS * usual_run:
        return False
    gaps = np.diff(np.unique(plane[plane == plane]))
    next_step = np.fmax(median(np.abs(far - near)), _ROUNDING_STEPS * median(gaps))
    return bool(median(np.abs(near - level)) > _LEAST_ABRUPTNESS * next_step)
