"""Picks the windows of an image in which its noise is measured."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from mdlimage.images.pixels import Pixels
from mdlimage.images.windows import Window
from mdlimage.segmentation.noise.statistics import median

_SIDE = 64
_LONGEST_SIDE = 256  # in an image that is thinner than a window
_CANDIDATES = 64
# Each window is segmented several times, so a small image gives fewer of them, and so does one with many bands.
_FEWEST_CHOSEN, _MOST_CHOSEN = 8, 16
_CHOSEN_WITH_MANY_BANDS = 4
_MANY_BANDS = 8


def candidate_windows(shape: tuple[int, ...], most_whole: int = _MOST_CHOSEN) -> list[Window]:
    """A regular grid of windows that reaches the image's edges, or all of an image no larger than `most_whole`."""
    if shape[0] * shape[1] <= most_whole * _SIDE**2:
        return [np.s_[0 : shape[0], 0 : shape[1]]]
    sides = _window_shape(shape)
    fitting = [size // side for size, side in zip(shape, sides)]
    most = _CANDIDATES // min(*fitting, round(_CANDIDATES**0.5))
    return grid_of_windows(shape, sides, [min(count, most) for count in fitting])


def windows_of(pixels: Pixels) -> list[Pixels]:
    """The candidates of an image in memory, or if too few of those have data, windows that do."""
    rows, columns, bands = pixels.values.shape
    most_whole = _MOST_CHOSEN if bands <= _MANY_BANDS else _FEWEST_CHOSEN
    windows = [_view(pixels, window) for window in candidate_windows((rows, columns), most_whole)]
    return windows if len(windows) == 1 or have_enough_data(windows) else windows_with_data(pixels, _CANDIDATES)


def have_enough_data(windows: Sequence[Pixels]) -> bool:
    wanted = (min(_MOST_CHOSEN, len(windows)) + 1) // 2
    return len(list(islice((window for window in windows if window.changes().any()), wanted))) == wanted


def windows_with_data(pixels: Pixels, wanted: int) -> list[Pixels]:
    """Looks through all of an image that is mostly constant or invalid. Returns at least one window."""
    shape = pixels.values.shape[:2]
    sides, changes = _window_shape(shape), pixels.changes()
    windows = grid_of_windows(shape, sides, [-(-size // side) for size, side in zip(shape, sides)])
    counts = np.array([np.count_nonzero(changes[window]) for window in windows])
    if not counts.any() and pixels.valid is not None:
        counts = np.array([np.count_nonzero(pixels.valid[window]) for window in windows])
    found = np.flatnonzero(4 * counts >= counts.max())
    return [pixels.crop(windows[index]) for index in found[:: -(-len(found) // wanted)]]


def choose_windows(windows: Sequence[Pixels], wanted: int | None = None) -> list[Pixels]:
    """The busiest few, which show the edges of sparse objects, and others evenly through the rest."""
    share = min(max(len(windows) // 2, _FEWEST_CHOSEN), _MOST_CHOSEN)
    wanted = wanted or (share if windows[0].values.shape[2] <= _MANY_BANDS else _CHOSEN_WITH_MANY_BANDS)
    if len(windows) <= wanted:
        return list(windows)
    busyness = _busyness(windows)
    order = np.argsort(-busyness, kind="stable")[: max(np.count_nonzero(busyness > 0), wanted)]
    first = wanted // 4
    ranks = np.r_[:first, np.linspace(first, len(order) - 1, wanted - first).round().astype(int)]
    return [windows[index] for index in np.sort(order[ranks])]


def _busyness(windows: Sequence[Pixels]) -> np.ndarray:
    """How unevenly each window's brighter half is spread. No rising function of the values changes it."""
    side, block = _SIDE // 2, 4
    values = np.full((len(windows), side, side), np.nan)
    for out, window in zip(values, windows):
        some = np.s_[:_SIDE:2, :_SIDE:2]
        part = window.values[*some, 0]
        np.copyto(out[: len(part), : part.shape[1]], part, where=True if window.valid is None else window.valid[some])
    signs = np.nan_to_num(np.sign(values - median(values[:, ::2, ::2].reshape(len(values), -1))[:, None, None]))
    sums = signs.reshape(-1, block, side).sum(axis=1).reshape(len(values), -1, block) @ np.ones(block)
    return np.asarray(np.square(sums).sum(axis=1))


def _window_shape(shape: tuple[int, ...]) -> list[int]:
    return [min(size, _LONGEST_SIDE, _SIDE**2 // min(other, _SIDE)) for size, other in (shape, shape[::-1])]


def grid_of_windows(shape: tuple[int, ...], sides: Sequence[int], counts: Sequence[int]) -> list[Window]:
    """So many windows along each axis, from one edge of the image to the other."""
    axes = (
        [slice(start, start + side) for start in np.linspace(0, size - side, count).astype(int).tolist()]
        for size, side, count in zip(shape, sides, counts)
    )
    return list(product(*axes))


def _view(pixels: Pixels, window: Window) -> Pixels:
    return replace(pixels, values=pixels.values[window], valid=None if pixels.valid is None else pixels.valid[window])
