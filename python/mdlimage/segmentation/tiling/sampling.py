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
_LEAST_SHARE_WITH_DATA = 0.25  # of those windows; if fewer have data, every tile is surveyed
_SAME_LEVEL = 0.25  # two estimates of a class agree within this share of its distance from the nearest other class


def estimate_in_tiles(source: Source, tiles: list[Window], workers: int, model: NoiseModel) -> NoiseModel:
    """Fill in what `model` leaves open, without reading the whole scene."""
    windows = _sample_windows(source, tiles, workers)
    if source.band_count > 1:
        windows += _windows_of_sparse_bands(source, tiles, workers, windows)
    if source.is_volume:
        return estimate_volume_noise(windows, model, source.origin.grid.spacing)
    return estimate_noise(windows, model)


def fit_classes_in_tiles(
    source: Source, tiles: list[Window], workers: int, search: Search, count: int | str
) -> Classes:
    """Fit the classes to windows that are spread evenly, so that each class has about its true share of them."""
    rank = len(source.shape)
    side, most = _CLASS_SIDES[rank], round(_CLASS_WINDOWS ** (1 / rank))
    windows = grid_of_windows(
        source.shape, [min(side, size) for size in source.shape], [min(-(-size // side), most) for size in source.shape]
    )
    survey = partial(_survey, search)
    surveys = map_windows("classes", source, [(window, survey) for window in windows], workers)
    if np.mean([len(found.counts) > 0 for found in surveys]) < _LEAST_SHARE_WITH_DATA:
        surveys = map_windows("classes", source, [(tile, survey) for tile in tiles], workers)
    return Classes.fit(surveys, coding_of(search.noise), count)


def missed_classes(drafts: list[Totals], search: Search, count: int | str) -> Classes | None:
    """The classes of all the tiles' regions, if the windows missed one of them, or else None."""
    from scipy.spatial.distance import cdist

    assert search.classes is not None
    coding = coding_of(search.noise)
    whole = Classes.fit(drafts, coding, count)
    found, sampled = (classes.levels * coding.per_deviation for classes in (whole, search.classes))
    if len(found) != len(sampled):
        return whole
    to_nearest_other = (cdist(found, found) + np.diag(np.full(len(found), np.inf))).min(axis=1)
    return whole if (cdist(found, sampled).min(axis=1) > _SAME_LEVEL * to_nearest_other).any() else None


def _survey(search: Search, pixels: Pixels) -> Totals:
    return Draft.of(search.coded(pixels, 1), search.method).totals


def _windows_of_sparse_bands(source: Source, tiles: list[Window], workers: int, sample: list[Pixels]) -> list[Pixels]:
    """For each band that is constant in the sample but not in the scene, a window in which it differs.

    Without one the model would ignore the band, and with it whatever only that band shows.
    """
    ranges = np.array([[window.band_range(band) for band in range(source.band_count)] for window in sample])
    lowest, highest = ranges[..., 0].min(axis=0), ranges[..., 1].max(axis=0)
    constants = {int(band): float(lowest[band]) for band in np.flatnonzero(lowest >= highest)}
    if not constants:
        return []
    search = partial(_differing_windows, constants, sample[0].values.shape[:-1])
    found = map_windows("sample", source, [(tile, search) for tile in tiles], workers)
    return list({band: window for of_tile in found for band, window in of_tile.items()}.values())


def _differing_windows(constants: dict[int, float], sides: tuple[int, ...], pixels: Pixels) -> dict[int, Pixels]:
    """For each band that has another value than its constant, a window round such a value."""
    windows = {}
    for band, constant in constants.items():
        values = pixels.values[..., band]
        differs = np.isfinite(values) & (values != constant) & (True if pixels.valid is None else pixels.valid)
        if (places := np.flatnonzero(differs)).size:
            middle = np.unravel_index(places[len(places) // 2], values.shape)
            starts = [max(min(at - side // 2, size - side), 0) for at, side, size in zip(middle, sides, values.shape)]
            windows[band] = pixels.crop(tuple(slice(start, start + side) for start, side in zip(starts, sides)))
    return windows


def _sample_windows(source: Source, tiles: list[Window], workers: int) -> list[Pixels]:
    """The windows that an untiled run would use, so that both find the same model.

    If too few of them have data, every tile is searched for windows that do.
    """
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
