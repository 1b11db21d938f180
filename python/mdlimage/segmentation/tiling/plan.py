"""The plan of a tiled run: whether to tile, one noise model, the tiles, the seams."""

from functools import partial
from itertools import product

import numpy as np

from mdlimage._checks import check_integer
from mdlimage._extras import require
from mdlimage.images.lazy import is_dask
from mdlimage.images.pixels import Pixels
from mdlimage.images.source import Source
from mdlimage.images.stored import StoredImage
from mdlimage.images.windows import Window, spans
from mdlimage.segmentation.models.estimation import estimate_noise
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.results import Finest
from mdlimage.segmentation.tiling.sampling import sample_windows
from mdlimage.segmentation.tiling.seams import join_tiles
from mdlimage.segmentation.tiling.tasks import MEMORY_BUDGET, default_workers, map_windows, working_bytes
from mdlimage.segmentation.tiling.tile import HALO, Tile, segment_tile, with_halo

MIN_TILE, MAX_TILE = 32, 16_384
MAX_TILES = 2**17
_TILES = (1536, 1024, 512, 256, 128)


def check_tile(tile: int | None, source: Source) -> int | None:
    """The side of a tile, or None to segment the image whole."""
    if tile is not None:
        tile = check_integer("tile", tile, MIN_TILE, MAX_TILE)
    elif _stays_lazy(source):
        tile = next((side for side in _TILES if working_bytes(source, side**2) <= MEMORY_BUDGET // 4), _TILES[-1])
    else:
        return None
    rows, columns = (-(-size // tile) for size in source.shape)
    if rows * columns > MAX_TILES:
        raise ValueError(f"image must have at most {MAX_TILES:,} tiles, got shape {source.shape} with tile={tile}")
    require("dask", "segmenting in tiles")
    return tile


def segment_in_tiles(
    source: Source, tile: int, model: NoiseModel, method: str, coarseness: float, threads: int, progress: bool
) -> Finest:
    rows, columns = (spans(size, tile) for size in source.shape)
    cores = list(product(rows, columns))
    workers = min(default_workers(source, (tile + 2 * HALO) ** 2, threads), len(cores))
    noise = estimate_noise(sample_windows(source, cores, workers), model)
    work = partial(_work, asked=model, noise=noise, method=method, coarseness=coarseness)
    jobs = [
        (
            (with_halo(core[0], source.shape[0]), with_halo(core[1], source.shape[1])),
            partial(work, core=core, threads=max(1, threads // workers)),
        )
        for core in cores
    ]
    tiles = map_windows("tiles", source, jobs, workers, progress)
    labels, graph, sums = join_tiles(tiles, len(columns), noise, coarseness, threads, lazy=_stays_lazy(source))
    if isinstance(labels, np.ndarray):
        graph = graph.retraced(labels, noise, coarseness, threads)
    return Finest(labels, graph, sums, noise, min(coarseness, 1), source.origin, source.zone_columns)


def _work(
    pixels: Pixels, core: Window, asked: NoiseModel, noise: NoiseModel, method: str, coarseness: float, threads: int
) -> Tile:
    if asked.kind == noise.kind:
        estimate_noise([pixels], noise)  # refuses values, outside the sample, that the user's model cannot have
    return segment_tile(pixels, core, noise, method, coarseness, threads)


def _stays_lazy(source: Source) -> bool:
    is_large = working_bytes(source, source.shape[0] * source.shape[1]) > MEMORY_BUDGET
    return is_dask(source.array) or (is_large and isinstance(source.array, StoredImage))
