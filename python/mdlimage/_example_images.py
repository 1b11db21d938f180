"""Made-up images for the manual's worked examples. `mdlimage.datasets` exports them."""

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer

_TRIES_PER_OBJECT = 50
_MOST_OVERLAP = 0.02  # of a new object


def nuclei(
    size: int = 256, rng: int | np.random.Generator | None = None
) -> tuple[NDArray[np.uint16], NDArray[np.int32]]:
    """Return a fluorescence image of mottled nuclei, some of which touch, and their labels on a background of 0."""
    from scipy import ndimage

    size, random = check_integer("size", size, 32, 4096), np.random.default_rng(rng)
    labels = _ellipsoids((size, size), max(size**2 // 1600, 1), 11, random)
    brightness = np.r_[0, random.uniform(60, 150, labels.max())][labels]
    mottle = np.exp(0.8 * ndimage.gaussian_filter(random.normal(size=labels.shape), 1.5))
    glow = np.linspace(15, 45, size)
    return random.poisson(glow + ndimage.gaussian_filter(brightness * mottle, 1)).astype(np.uint16), labels


def porous_rock(
    size: int = 96, rng: int | np.random.Generator | None = None
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return a noisy CT volume of rock with round pores, and their labels on a background of 0."""
    from scipy import ndimage

    size, random = check_integer("size", size, 32, 512), np.random.default_rng(rng)
    labels = _ellipsoids((size,) * 3, size**3 // 14_000, 8, random)
    density = ndimage.gaussian_filter(np.where(labels > 0, 300.0, 1000.0), 0.7)
    return random.normal(density, 600).astype(np.float32), labels


def crop_seasons(
    size: int = 256, rng: int | np.random.Generator | None = None
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return radar intensity of fields on eight dates, as (dates, rows, columns), and each pixel's crop from 1 to 4."""
    size, random = check_integer("size", size, 32, 4096), np.random.default_rng(rng)
    sites = random.uniform(0, size, (max(size**2 // 1400, 4), 2))
    field = nearest_site(sites, size)
    crop = random.permutation(len(sites)) % 4
    # Each crop is brightest at its own time of the season.
    growth = np.exp(-np.square((np.arange(8)[:, None] - 0.5 - 2 * crop) / 1.8))
    power = 10 ** ((-16 + 3 * growth + 0.4 * crop) / 10)[:, field]
    return (power * random.gamma(4, 1 / 4, power.shape)).astype(np.float32), (crop[field] + 1).astype(np.int32)


def nearest_site(sites: NDArray[np.float64], size: int) -> NDArray[np.intp]:
    """Return a square image in which each pixel has the index of the nearest site."""
    from scipy.spatial import KDTree

    return np.reshape(KDTree(sites).query(np.argwhere(np.ones((size, size), bool)))[1], (size, size))


def _ellipsoids(shape: tuple[int, ...], count: int, radius: float, random: np.random.Generator) -> NDArray[np.int32]:
    """Return the labels of up to `count` ellipsoids, which may touch each other but not the image's edge."""
    labels, rank, reach, placed = np.zeros(shape, np.int32), len(shape), round(1.25 * radius), 0
    offsets = np.moveaxis(np.indices((2 * reach + 1,) * rank), 0, -1) - reach
    for _ in range(_TRIES_PER_OBJECT * count):
        turn, axes = np.linalg.qr(random.normal(size=(rank, rank)))[0], radius * random.uniform(0.8, 1.25, rank)
        inside = np.linalg.norm(offsets @ turn / axes, axis=-1) < 1
        box = labels[tuple(slice(at, at + len(inside)) for at in random.integers(1, np.array(shape) - len(inside)))]
        if np.mean(box[inside] > 0) <= _MOST_OVERLAP:
            placed += 1
            box[inside] = placed
        if placed == count:
            break
    return labels
