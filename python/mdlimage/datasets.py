"""Small made-up inputs with known answers, for the demo, the manual and first experiments."""

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer, check_positive
from mdlimage._example_images import crop_seasons as crop_seasons
from mdlimage._example_images import nearest_site
from mdlimage._example_images import nuclei as nuclei
from mdlimage._example_images import porous_rock as porous_rock
from mdlimage._head_scans import follow_up_scan as follow_up_scan
from mdlimage._part_scans import flange_scan as flange_scan

Seed = int | np.random.Generator | None


def speckled_fields(
    size: int = 256, rng: Seed = None, *, looks: float = 4
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return a SAR-like intensity image of straight-edged fields, and their labels from 1."""
    size, looks = check_integer("size", size, 8, 16_384), check_positive("looks", looks)
    random = np.random.default_rng(rng)
    # A jittered lattice, coloured in a 3 x 3 pattern, keeps neighbouring fields at least 2 dB apart.
    count = max(2, size // 56)
    rows, columns = np.indices((count, count)).reshape(2, -1)
    sites = (np.c_[rows, columns] + random.uniform(0.05, 0.95, (count**2, 2))) * size / count
    decibels = -22 + 2 * random.permutation(9)[rows % 3 * 3 + columns % 3]
    field = nearest_site(sites, size)
    image = 10 ** (decibels[field] / 10) * random.gamma(looks, 1 / looks, field.shape)
    return image.astype(np.float32), (field + 1).astype(np.int32)


def two_patches(size: int = 256, rng: Seed = None) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return Gaussian noise (label 1) with a patch of another mean (2) and a patch of another variance (3)."""
    size = check_integer("size", size, 8, 16_384)
    y, x = (np.indices((size, size)) + 0.5) / size
    labels = np.ones((size, size), np.int32)
    labels[(y > 0.15 + 0.3 * x) & (x > 0.05 + 0.1 * y) & (y < 1.6 - 3 * x) & (y < 0.85)] = 2
    labels[np.abs(x - 0.72 - 0.15 * (y - 0.5)) / 0.22 + np.abs(y - 0.52) / 0.38 < 1] = 3
    mean, deviation = np.array([100, 120, 100])[labels - 1], np.array([10, 10, 22])[labels - 1]
    return np.random.default_rng(rng).normal(mean, deviation).astype(np.float32), labels


def lobed_outline(radius: float = 22.0) -> NDArray[np.float64]:
    """Return the counter-clockwise vertices, (256, 2), of a non-convex outline without symmetry."""
    angle = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    lobes = 0.15 * np.cos(2 * angle + 1) + 0.22 * np.cos(3 * angle) + 0.08 * np.sin(5 * angle)
    distance = check_positive("radius", radius) * (1 + lobes)
    return np.stack([distance * np.cos(angle), distance * np.sin(angle)], axis=-1)
