"""Small windows from all over a scene, in which there is noise to measure."""

from functools import partial
from itertools import product

import numpy as np

from mdlimage.images.pixels import Pixels
from mdlimage.images.source import Source
from mdlimage.images.windows import Window, spans
from mdlimage.segmentation.noise.sample import cell_windows
from mdlimage.segmentation.tiling.tasks import map_windows

_SIDE, _MOST_WINDOWS = 128, 32  # of the search through a scene that is mostly empty


def sample_windows(source: Source, tiles: list[Window], workers: int) -> list[Pixels]:
    """The cells that the untiled estimate would use, so that both find one model, unless too few have noise."""
    cells = cell_windows((source.shape[0], source.shape[1]), source.band_count)
    windows = map_windows(
        "sample", source, [(cell, partial(Pixels.crop, window=np.s_[:, :])) for cell in cells], workers
    )
    if 4 * sum(bool(window.changes().any()) for window in windows) >= len(cells):
        return windows
    windows = map_windows("sample", source, [(tile, _busiest_window) for tile in tiles], workers)
    useful = [window for window in windows if window.changes().any()] or [window for window in windows if window.count]
    if not useful:
        raise ValueError(
            f"image must have a valid pixel, but all {np.prod(source.shape):,} are NaN, infinite or masked"
        )
    return useful[:: -(-len(useful) // _MOST_WINDOWS)]


def _busiest_window(pixels: Pixels) -> Pixels:
    changes = pixels.changes()

    def merit(window: Window) -> tuple[int, bool]:
        return int(np.count_nonzero(changes[window])), pixels.valid is None or bool(pixels.valid[window].any())

    rows, columns = (spans(size, _SIDE) for size in changes.shape)
    return pixels.crop(max(product(rows, columns), key=merit))
