"""The plan of a tiled run: whether to tile, one noise model, the tiles, the seams."""

import math
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from mdlimage._checks import check_integer
from mdlimage._extras import require
from mdlimage.images.lazy import is_dask
from mdlimage.images.pixels import Pixels
from mdlimage.images.source import Source
from mdlimage.images.stored import StoredImage
from mdlimage.images.windows import Window, spans
from mdlimage.segmentation.models.estimation import check_values
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.table import RegionSums
from mdlimage.segmentation.search import ClassCount, Search
from mdlimage.segmentation.tiling.sampling import estimate_in_tiles, fit_classes_in_tiles, missed_classes
from mdlimage.segmentation.tiling.seams import join_tiles
from mdlimage.segmentation.tiling.tasks import MEMORY_BUDGET, default_workers, map_windows, working_bytes
from mdlimage.segmentation.tiling.tile import HALOS, Tile, segment_tile, with_halo

MIN_TILE = 32
_LARGEST_SIDES = {2: 16_384, 3: 512}  # by the number of axes
MAX_TILES = 2**17
_DEFAULT_SIDES = {2: (1536, 1024, 512, 256, 128), 3: (160, 128, 96, 64, 32)}
_TILES_IN_MEMORY = 4  # the default side is the largest at which this many tiles fit in the budget


def check_tile(tile: int | None, source: Source) -> int | None:
    """The side of a tile, or None to segment the image whole."""
    rank = len(source.shape)
    if tile is not None:
        tile = check_integer("tile", tile, MIN_TILE, _LARGEST_SIDES[rank])
    elif _stays_lazy(source):
        sides, budget = _DEFAULT_SIDES[rank], MEMORY_BUDGET // _TILES_IN_MEMORY
        tile = next((side for side in sides if working_bytes(source, side**rank) <= budget), sides[-1])
    else:
        return None
    if math.prod(-(-size // tile) for size in source.shape) > MAX_TILES:
        raise ValueError(f"image must have at most {MAX_TILES:,} tiles, got shape {source.shape} with tile={tile}")
    require("dask", "segmenting in tiles")
    return tile


def segment_in_tiles(
    source: Source, tile: int, asked: Search, count: ClassCount, threads: int, progress: bool
) -> tuple[Any, RegionGraph, RegionSums, NoiseModel]:
    """Return the labels, their graph and sums, and the noise model with all that `asked` left open filled in."""
    axes = [spans(size, tile) for size in source.shape]
    cores = list(product(*axes))
    padded = [with_halo(core, source.shape) for core in cores]
    workers = min(default_workers(source, (tile + 2 * HALOS[len(axes)]) ** len(axes), threads), len(cores))
    search = replace(asked, noise=estimate_in_tiles(source, cores, workers, asked.noise))
    if count is not None:
        search = replace(search, classes=fit_classes_in_tiles(source, cores, workers, search, count))

    def run(shared: Search) -> list[Tile]:
        work = partial(_work, asked=asked.noise, search=shared, threads=max(1, threads // workers))
        jobs = [(window, partial(work, core=core, padded=window)) for core, window in zip(cores, padded)]
        return map_windows("tiles", source, jobs, workers, progress)

    tiles = run(search)
    if count is not None and (better := missed_classes([tile.draft for tile in tiles if tile.draft], search, count)):
        del tiles
        tiles = run(replace(search, classes=better))
    layout, noise = tuple(map(len, axes)), search.noise
    labels, graph, sums = join_tiles(tiles, layout, noise, asked.coarseness, threads, lazy=_stays_lazy(source))
    if isinstance(labels, np.ndarray):
        graph = graph.retraced(labels, noise, asked.coarseness, threads)
    return labels, graph, sums, noise


def _work(pixels: Pixels, core: Window, padded: Window, asked: NoiseModel, search: Search, threads: int) -> Tile:
    if asked.kind == search.noise.kind:
        check_values([pixels], search.noise)  # the sample may have missed some
    return segment_tile(pixels, core, padded, search, threads)


def _stays_lazy(source: Source) -> bool:
    is_large = working_bytes(source, math.prod(source.shape)) > MEMORY_BUDGET
    return is_dask(source.array) or (is_large and isinstance(source.array, StoredImage))
