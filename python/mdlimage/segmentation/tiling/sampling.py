"""Small windows from all over a scene, in which there is noise to measure."""

from functools import partial

import numpy as np

from mdlimage.images.pixels import Pixels
from mdlimage.images.source import Source
from mdlimage.images.windows import Window
from mdlimage.segmentation.noise.windows import candidate_windows, have_enough_data, windows_with_data
from mdlimage.segmentation.tiling.tasks import map_windows

_MOST_WINDOWS = 64


def sample_windows(source: Source, tiles: list[Window], workers: int) -> list[Pixels]:
    """The windows that the untiled estimate would use, so that both find one model, unless too few have data."""
    whole = partial(Pixels.crop, window=np.s_[:, :])
    windows = map_windows("sample", source, [(window, whole) for window in candidate_windows(source.shape)], workers)
    if have_enough_data(windows):
        return windows
    search = partial(windows_with_data, wanted=-(-_MOST_WINDOWS // len(tiles)))
    found = map_windows("sample", source, [(tile, search) for tile in tiles], workers)
    windows = [window for of_tile in found for window in of_tile]
    useful = [window for window in windows if window.changes().any()] or [window for window in windows if window.count]
    if not useful:
        cause = "NaN, infinite or masked" + ("" if source.zones is None else ", or outside the zones of `within`")
        raise ValueError(f"image must have a valid pixel, but all {np.prod(source.shape):,} are {cause}")
    return useful[:: -(-len(useful) // _MOST_WINDOWS)]
