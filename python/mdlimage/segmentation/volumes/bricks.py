"""Picks the small blocks of a volume, called *bricks*, in which its noise is measured."""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np

from mdlimage.images.pixels import Pixels
from mdlimage.images.windows import Window, spans
from mdlimage.segmentation.noise.windows import choose_windows, grid_of_windows

_BRICK_SHAPE = (24, 64, 64)  # slices, rows and columns
_CANDIDATES_ALONG = 3  # the most candidate bricks along each axis
_CHOSEN = 3  # how many of the candidates the sample holds
_LEAST_CHANGING = 0.1  # a brick has enough data if this share of its voxels differ from a neighbour
_SLICES_OF_A_BRICK = 6
_GAP = 4  # slices between the bricks of a sample


def candidate_bricks(shape: tuple[int, ...]) -> list[Window]:
    """A regular grid of bricks that reaches the volume's faces."""
    counts = [min(-(-size // side), _CANDIDATES_ALONG) for size, side in zip(shape, _BRICK_SHAPE)]
    return grid_of_windows(shape, [min(size, side) for size, side in zip(shape, _BRICK_SHAPE)], counts)


def bricks_of(pixels: Pixels) -> list[Pixels]:
    """The candidate bricks of a volume in memory. If too few of them have data, others are searched for."""
    bricks = [pixels.crop(window) for window in candidate_bricks(pixels.values.shape[:3])]
    return bricks if have_enough_voxels(bricks) else bricks_with_data(pixels, _CANDIDATES_ALONG**3)


def have_enough_voxels(bricks: Sequence[Pixels]) -> bool:
    wanted = (min(len(bricks), 2 * _CHOSEN) + 1) // 2
    return (
        len(
            list(islice((brick for brick in bricks if _middle_slice(brick).changes().mean() > _LEAST_CHANGING), wanted))
        )
        == wanted
    )


def bricks_with_data(pixels: Pixels, wanted: int) -> list[Pixels]:
    """Search all of a volume that is mostly constant or invalid. At least one brick is returned."""
    windows = list(product(*map(spans, pixels.values.shape, _BRICK_SHAPE)))
    counts = np.array([np.count_nonzero(pixels.crop(window).stacked().changes()) for window in windows])
    if not counts.any():
        counts = np.array([pixels.crop(window).count for window in windows])
    found = np.flatnonzero(4 * counts >= counts.max())
    return [pixels.crop(windows[index]) for index in found[:: -(-len(found) // wanted)]]


def slices_of(bricks: Sequence[Pixels]) -> list[Pixels]:
    """A few slices of each brick, evenly through those that have valid voxels."""
    slices = []
    for brick in bricks:
        filled = _valid_slices(brick)
        count = min(len(filled), _SLICES_OF_A_BRICK)
        slices += [brick.crop(filled[(2 * index + 1) * len(filled) // (2 * count)]) for index in range(count)]
    return slices


def sample_of(bricks: Sequence[Pixels]) -> Pixels:
    """The busiest brick and a few others, behind one another with invalid slices between them."""
    middles = [_middle_slice(brick) for brick in bricks]
    chosen = choose_windows([middle for middle in middles if middle.count], _CHOSEN)
    bricks = [brick for brick, middle in zip(bricks, middles) if any(middle is other for other in chosen)]
    slices, *others = (max(sizes) for sizes in zip(*(brick.values.shape for brick in bricks)))
    values = np.full((len(bricks) * (slices + _GAP) - _GAP, *others), np.nan, bricks[0].values.dtype)
    for index, brick in enumerate(bricks):
        inside = values[index * (slices + _GAP) :][tuple(map(slice, brick.values.shape))]
        np.copyto(inside, brick.values, where=True if brick.valid is None else brick.valid[..., None])
    return Pixels(values, ~np.isnan(values).all(axis=-1), has_gaps=any(brick.has_gaps for brick in bricks))


def _valid_slices(brick: Pixels) -> list[int]:
    return (
        list(range(len(brick.values))) if brick.valid is None else np.flatnonzero(brick.valid.any(axis=(1, 2))).tolist()
    )


def _middle_slice(brick: Pixels) -> Pixels:
    filled = _valid_slices(brick) or [0]
    return brick.crop(filled[len(filled) // 2])
