"""Small windows from all over a scene, in which there is noise to measure."""

from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mdlimage.segmentation.pixels import Pixels
from mdlimage.segmentation.sample import cell_windows
from mdlimage.segmentation.source import Source
from mdlimage.segmentation.tiling.tasks import map_windows
from mdlimage.segmentation.tiling.tile import Window, crop, spans

_SIDE, _MOST_WINDOWS = 128, 32  # of the search through a scene that is mostly empty


def sample_windows(source: Source, tiles: list[Window], workers: int) -> list[Pixels]:
    """The cells that the untiled estimate would use, so that both find one model, unless too few have noise."""
    cells = cell_windows(source.shape, source.band_count)
    windows = map_windows("sample", source, [(cell, partial(crop, window=np.s_[:, :])) for cell in cells], workers)
    if 4 * sum(bool(_changes(window).any()) for window in windows) >= len(cells):
        return windows
    windows = map_windows("sample", source, [(tile, _busiest_window) for tile in tiles], workers)
    useful = [window for window in windows if _changes(window).any()] or [window for window in windows if window.count]
    if not useful:
        raise ValueError(
            f"image must have a valid pixel, but all {np.prod(source.shape):,} are NaN, infinite or masked"
        )
    return useful[:: -(-len(useful) // _MOST_WINDOWS)]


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
