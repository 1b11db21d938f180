"""Images of objects with known outlines: the yardstick's, harder versions of its nuclei, and made-up cultures."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage import draw

from yardstick import wide
from yardstick.wide import Case


def _field(rng: Generator, shape: tuple[int, ...], width: float) -> np.ndarray:
    field = np.fft.irfft2(ndimage.fourier_gaussian(np.fft.rfft2(rng.normal(size=shape)), width, shape[1]), shape)
    return (field - field.mean()) / field.std()


def _contrast(case: Case) -> tuple[float, float]:
    """The background's level, and how far a typical object lies above it."""
    low, high = (float(np.median(case.image[case.classes == k])) for k in (1, 2))
    return low, high - low


def _resized(case: Case, factor: float) -> Case:
    image = ndimage.zoom(case.image.astype(np.float32), factor, order=1, grid_mode=True, mode="nearest")
    truth, classes = (ndimage.zoom(x, factor, order=0, grid_mode=True, mode="nearest") for x in case[1:3])
    return Case(image, truth, classes)


def inverted(case: Case, rng: Generator) -> Case:
    return case._replace(image=case.image.max() - case.image)


def shrunk(case: Case, rng: Generator) -> Case:
    return _resized(case, 0.5)


def noisy(case: Case, rng: Generator) -> Case:
    return case._replace(image=case.image + rng.normal(0, _contrast(case)[1] / 3, case.image.shape))


def shaded(case: Case, rng: Generator) -> Case:
    return case._replace(image=case.image + _contrast(case)[1] * _field(rng, case.image.shape, 70))


def enlarged(case: Case, rng: Generator, *, spots: float = 0) -> Case:
    """A corner three times as large, mottled, with bright or dark spots, and with fresh noise."""
    low, contrast = _contrast(case)
    corner = np.s_[-340:, :340]
    case = _resized(Case(case.image[corner], case.truth[corner], case.classes[corner]), 3)
    shape = case.image.shape
    is_spot = _field(rng, shape, 2.5 if spots > 0 else 5) > 1.3
    texture = (1 + 0.15 * _field(rng, shape, 2)) * (1 + spots * ndimage.gaussian_filter(1.0 * is_spot, 1))
    light = (case.image - low) * np.where(case.image - low > 0.3 * contrast, texture, 1)
    return case._replace(image=low + light + rng.normal(0, contrast / 12, shape))


def clipped(case: Case) -> Case:
    """With read noise, and a black level above most of the background."""
    noisier = case.image + np.random.default_rng(0).normal(0, 5, case.image.shape)
    return case._replace(image=(noisier - np.quantile(noisier, 0.75)).clip(0).astype(np.uint8))


def culture(seed: int, *, radius: float, cover: float, spots: float, dimmest: float, glow: float) -> Case:
    """Lumpy nuclei that may touch, under photon noise, with debris on an uneven background."""
    rng, side = np.random.default_rng(seed), int(np.clip(24 * radius, 256, 900))
    shape, grid = (side, side), np.indices((side, side))
    grid = grid + 0.05 * radius * np.array([_field(rng, shape, radius / 2.5) for _ in shape])
    objects, depth, count = np.zeros(shape, np.int32), np.zeros(shape), 0
    for _ in range(3000):
        centre, turn = rng.uniform(0, side, 2), rng.uniform(0, np.pi)
        axes = radius * rng.lognormal(0, 0.15) * rng.uniform(1, 1.3) ** np.array([1, -1])
        box = tuple(slice(max(int(at - 1.5 * axes[0]), 0), int(at + 1.5 * axes[0])) for at in centre)
        along = np.tensordot(
            [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]], grid[:, *box] - centre[:, None, None], 1
        )
        inside = 1 - np.square(along / axes[:, None, None]).sum(axis=0)
        if np.count_nonzero(objects[box][inside > 0]) < 0.03 * np.count_nonzero(inside > 0):
            count += 1
            objects[box][inside > depth[box]] = count
            depth[box] = np.maximum(depth[box], inside)
            if np.count_nonzero(objects) > cover * objects.size:
                break
    is_spot = (_field(rng, shape, radius / (14 if spots > 0 else 6)) > 1.2) & (depth > 0.15)
    texture = np.exp(0.15 * _field(rng, shape, radius / 10)) * (1 + spots * is_spot) * depth**0.15
    light = np.r_[0, dimmest ** rng.random(count)][objects] * texture
    debris = ndimage.gaussian_filter(1.0 * (rng.random(shape) < 6 / side**2), radius / 8) * radius**2 / 6
    light = ndimage.gaussian_filter(light + debris, max(1, radius / 20)) + 0.15 * ndimage.gaussian_filter(light, radius)
    light = (light + 0.05 + glow) * np.exp(0.25 * _field(rng, shape, side / 6))
    return Case((3 * rng.poisson(40 * light)).clip(0, 255).astype(np.uint8), *wide.object_truth(objects))


def grains(seed: int, *, radii: tuple[float, float], stretch: float) -> Case:
    """Even, sharp ellipses of one brightness and of all sizes between `radii`, many of which touch."""
    rng, objects, count = np.random.default_rng(seed), np.zeros((400, 400), np.int32), 0
    for radius in np.geomspace(*radii[::-1], 400):
        axes = radius * rng.uniform(1, stretch), radius
        where = draw.ellipse(*rng.uniform(0, 400, 2), *axes, objects.shape, rng.uniform(0, np.pi))
        if np.mean(objects[where] > 0) < 0.04 and rng.random() < 12 / axes[0]:
            count += 1
            objects[where] = count
    image = ndimage.gaussian_filter(1.0 * (objects > 0), 0.7) + rng.normal(0, 0.15, objects.shape)
    return Case(image, *wide.object_truth(objects))


def _nuclei(change: Callable[[Case, Generator], Case]) -> list[Case]:
    return [change(case, np.random.default_rng(seed)) for seed, case in enumerate(wide.measured("nuclei"))]


def _cultures(seeds: range, **options: float) -> list[Case]:
    return [culture(seed, **options) for seed in seeds]


def sets(seeds: range) -> dict[str, Callable[[], list[Case]]]:
    """By name, what makes each set. Those that begin with "nuclei" need the measured data."""
    cultures = partial(_cultures, seeds)
    dim = {"radius": 32, "cover": 0.12, "spots": -0.8, "dimmest": 0.06, "glow": 0}
    return {
        "nuclei": partial(wide.measured, "nuclei"),
        **{f"nuclei, {change.__name__}": partial(_nuclei, change) for change in (inverted, shrunk, noisy, shaded)},
        "nuclei, enlarged, bright spots": partial(_nuclei, partial(enlarged, spots=1)),
        "nuclei, enlarged, dark spots": partial(_nuclei, partial(enlarged, spots=-0.7)),
        "cells": lambda: [wide.scene("cells", seed) for seed in seeds],
        "large, dim, dark spots": partial(cultures, **dim),
        "large, bright spots, glow": partial(cultures, radius=42, cover=0.25, spots=1.2, dimmest=0.3, glow=0.4),
        "large, clipped at black": lambda: [clipped(case) for case in cultures(**dim)],
        "crowded": partial(cultures, radius=13, cover=0.55, spots=0, dimmest=0.5, glow=0),
        "grains of many sizes": lambda: [grains(seed, radii=(4, 32), stretch=1.4) for seed in seeds],
        "long grains": lambda: [grains(seed, radii=(4, 7), stretch=6) for seed in seeds],
        "small": partial(cultures, radius=4, cover=0.15, spots=0, dimmest=0.4, glow=0.1),
    }
