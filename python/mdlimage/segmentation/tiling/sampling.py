"""Small windows from all over a scene, in which there is noise to measure."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from mdlimage.segmentation.pixels import Pixels
from mdlimage.segmentation.source import Source
from mdlimage.segmentation.tiling.tasks import map_windows
from mdlimage.segmentation.tiling.tile import Window, crop, spans

_SIDE, _COUNT = 128, 32


def sample_windows(source: Source, tiles: list[Window], workers: int) -> list[Pixels]:
    if len(tiles) == 1:
        windows = map_windows("sample", source, [(tiles[0], lambda pixels: pixels)], workers)
    else:
        windows = map_windows(
            "sample", source, [(window, _busiest_window) for window in _spread(source.shape)], workers
        )
        if 4 * sum(bool(_changes(window).any()) for window in windows) < _COUNT:
            # The scene is mostly invalid or constant, so look through all of it.
            windows = map_windows("sample", source, [(tile, _busiest_window) for tile in tiles], workers)
    useful = [window for window in windows if _changes(window).any()] or [window for window in windows if window.count]
    if not useful:
        raise ValueError(
            f"image must have a valid pixel, but all {np.prod(source.shape):,} are NaN, infinite or masked"
        )
    return useful[:: -(-len(useful) // _COUNT)]


def _spread(shape: tuple[int, int]) -> list[Window]:
    """Even steps down and golden-ratio steps across leave no part of the scene far from a window."""
    steps = np.arange(_COUNT) + 0.5
    height, width = (min(_SIDE, size) for size in shape)
    corners = np.c_[steps / _COUNT, steps * (5**0.5 - 1) / 2 % 1] * np.subtract(shape, (height, width))
    return [np.s_[top : top + height, left : left + width] for top, left in corners.astype(int).tolist()]


def _changes(pixels: Pixels) -> NDArray[np.bool_]:
    """Where a valid pixel differs from a valid neighbour above it or to its left."""
    changes = np.zeros(pixels.values.shape[:2], bool)
    for here, before in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differ = (pixels.values[here] != pixels.values[before]).any(axis=-1)
        changes[here] |= differ if pixels.valid is None else differ & pixels.valid[here] & pixels.valid[before]
    return changes


def _busiest_window(pixels: Pixels) -> Pixels:
    changes = _changes(pixels)

    def merit(window: Window) -> tuple[int, bool]:
        return int(np.count_nonzero(changes[window])), pixels.valid is None or bool(pixels.valid[window].any())

    rows, columns = (spans(size, _SIDE) for size in changes.shape)
    return crop(pixels, max(product(rows, columns), key=merit))
