"""What all tiles share, estimated from windows all over the scene."""

from functools import partial

import numpy as np

from mdlimage.images.pixels import Pixels
from mdlimage.images.source import Source
from mdlimage.images.windows import Window
from mdlimage.segmentation.classes.search import Classes, Draft
from mdlimage.segmentation.models.estimation import estimate_noise
from mdlimage.segmentation.models.noise_model import NoiseModel, coding_of
from mdlimage.segmentation.noise.windows import candidate_windows, grid_of_windows, have_enough_data, windows_with_data
from mdlimage.segmentation.regions.levels import Totals
from mdlimage.segmentation.search import Search
from mdlimage.segmentation.tiling.tasks import map_windows
from mdlimage.segmentation.volumes.bricks import bricks_with_data, candidate_bricks, have_enough_voxels
from mdlimage.segmentation.volumes.estimation import estimate_volume_noise

_MOST_WINDOWS = 64
_CLASS_WINDOWS = 64
_CLASS_SIDES = {2: 192, 3: 64}  # by the number of axes


def estimate_in_tiles(source: Source, tiles: list[Window], workers: int, model: NoiseModel) -> NoiseModel:
    windows = _sample_windows(source, tiles, workers)
    if source.is_volume:
        return estimate_volume_noise(windows, model, source.origin.grid.spacing)
    return estimate_noise(windows, model)


def fit_classes_in_tiles(
    source: Source, tiles: list[Window], workers: int, search: Search, count: int | str
) -> Classes:
    """From windows that are spread evenly, so that each class has about its true share of them."""
    rank = len(source.shape)
    side, most = _CLASS_SIDES[rank], round(_CLASS_WINDOWS ** (1 / rank))
    windows = grid_of_windows(
        source.shape, [min(side, size) for size in source.shape], [min(-(-size // side), most) for size in source.shape]
    )
    survey = partial(_survey, search)
    surveys = map_windows("classes", source, [(window, survey) for window in windows], workers)
    if 4 * sum(len(found.counts) > 0 for found in surveys) < len(surveys):
        surveys = map_windows("classes", source, [(tile, survey) for tile in tiles], workers)
    return Classes.fit(surveys, coding_of(search.noise), count)


def _survey(search: Search, pixels: Pixels) -> Totals:
    return Draft.of(search.coded(pixels, 1), search.method).totals


def _sample_windows(source: Source, tiles: list[Window], workers: int) -> list[Pixels]:
    """The windows that the untiled estimate would use, so that both find one model, unless too few have data."""
    candidates, are_enough, with_data = (
        (candidate_bricks, have_enough_voxels, bricks_with_data)
        if source.is_volume
        else (candidate_windows, have_enough_data, windows_with_data)
    )
    whole = partial(Pixels.crop, window=np.s_[:, :])
    windows = map_windows("sample", source, [(window, whole) for window in candidates(source.shape)], workers)
    if are_enough(windows):
        return windows
    search = partial(with_data, wanted=-(-_MOST_WINDOWS // len(tiles)))
    found = map_windows("sample", source, [(tile, search) for tile in tiles], workers)
    windows = [window for of_tile in found for window in of_tile]
    useful = [window for window in windows if window.stacked().changes().any()] or [
        window for window in windows if window.count
    ]
    if not useful:
        cause = "NaN, infinite or masked" + ("" if source.zones is None else ", or outside the zones of `within`")
        raise ValueError(f"image must have a valid pixel, but all {np.prod(source.shape):,} are {cause}")
    return useful[:: -(-len(useful) // _MOST_WINDOWS)]
