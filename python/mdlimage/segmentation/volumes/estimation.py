"""Estimates the model of a volume, from a few small bricks of it.

Their slices give the kind of noise. Its strength and correlation, and the blur, are then measured around regions that
are found in three dimensions, because a single slice may be too noisy to show any.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Labels
from mdlimage.images.pixels import Pixels
from mdlimage.segmentation.boundary_code import Widths
from mdlimage.segmentation.models.coding import Coding, Planes, Properties
from mdlimage.segmentation.models.estimation import estimate_noise
from mdlimage.segmentation.models.noise_model import MOST_BLUR, NoiseModel, coding_of
from mdlimage.segmentation.noise.blur import best_blur, residual_cost
from mdlimage.segmentation.noise.grain import Depth, Grain, guess_grain, measure_grain
from mdlimage.segmentation.noise.statistics import CELL
from mdlimage.segmentation.regions.levels import LevelImage
from mdlimage.segmentation.regions.search import CodedImage
from mdlimage.segmentation.regions.solids import find_solids
from mdlimage.segmentation.volumes.bricks import sample_of, slices_of

_MOST_ROUNDS = 4
_SETTLED_CHANGE = 0.1  # if the first round changes the noise by less than this share, no second one is needed
_LEAST_SIDE, _MOST_SIDE = 0.25, 8  # slices further apart than this many pixels are as good as unrelated
_LEAST_BLUR_GAIN = 0.01  # the nats for each voxel that a blur must save to be worth the slower search


def _sides_of(spacing: tuple[float, ...] | None) -> Widths:
    """The sides of a voxel, divided by their median."""
    sides = np.array(spacing or (1, 1, 1))
    through, down, across = np.clip(sides / np.median(sides), _LEAST_SIDE, _MOST_SIDE).tolist()
    return through, down, across


def estimate_volume_noise(bricks: Sequence[Pixels], model: NoiseModel, spacing: tuple[float, ...] | None) -> NoiseModel:
    """Fill in what `model` leaves open."""
    if model.slope:
        raise ValueError(f"model must have no slope for a volume, whose regions are level, got {model.slope}")
    if model.texture:
        raise ValueError(f"model must have no texture for a volume, got {model.texture}")
    sides = _sides_of(spacing)
    flat = estimate_noise(slices_of(bricks), model if model.coding else replace(model, slope=0, texture=0), volume=True)
    coding, given = coding_of(flat), model.given
    if coding.depth is not None:
        return NoiseModel.found(flat.kind, replace(coding, depth=replace(coding.depth, sides=sides)), given)

    def as_model(coding: Coding) -> NoiseModel:
        return NoiseModel.found(flat.kind, coding, flat.given)

    bands = len(coding.bands)
    coding = replace(
        coding, depth=Depth(sides, min(coding.blur * sides[1] / sides[0], MOST_BLUR), np.zeros(bands), np.ones(bands))
    )
    if coding.lost_on_even_scale > 0:  # such noise has a long tail on the even scale
        coding = replace(coding, has_outliers=True)
    values = CodedImage.of(sample_of(bricks), as_model(coding), 1, 1).planes
    if (coding.grain.variance <= coding.least_variance).all():
        return as_model(coding)  # there is no noise to measure
    guesses = [
        guess_grain(_stacked(view), repeats)
        for view, repeats in zip(_views(values), (coding.grain.repeats, np.ones((bands, 2))))
    ]
    coding = _with_grains(coding, given, *guesses)
    for turn in range(_MOST_ROUNDS):
        before = coding
        image = LevelImage(values, coding, 1, 1)
        labels, _ = find_solids(image)
        if given.blur is None:
            image = _with_best_blur(image, labels)
        coding = _remeasured(image.coding, given, _residual(image, labels), labels)
        if coding.blurs == before.blurs and (
            turn > 0 or np.allclose(coding.per_deviation, before.per_deviation, _SETTLED_CHANGE, 0)
        ):
            break
    return as_model(coding)


def _remeasured(coding: Coding, given: Properties, residual: Planes, labels: Labels) -> Coding:
    """The coding with the noise that is measured in `residual`, which is (bands, slices, rows, columns)."""
    views = zip(_views(residual), _views(labels))
    return _with_grains(
        coding, given, *(measure_grain(_stacked(left), _stacked(parts, 0), coding.grain) for left, parts in views)
    )


def _with_grains(coding: Coding, given: Properties, in_slices: Grain, through: Grain) -> Coding:
    depth = coding.depth and replace(coding.depth, correlation=through.correlation[:, 0], length=through.length[:, 0])
    return replace(coding.refitted(given, in_slices), depth=depth)


def _with_best_blur(image: LevelImage, labels: Labels) -> LevelImage:
    """The image with the blur, within the slices and through them, that suits these regions best."""
    coding, stacked = image.coding, _stacked(labels, 0)
    assert coding.depth is not None
    depth = coding.depth

    def blurred(through: float, in_slices: float) -> LevelImage:
        return replace(image, coding=replace(coding, blur=in_slices, depth=replace(depth, blur=through)))

    @cache
    def cost(through: float, in_slices: float) -> float:
        return residual_cost(_stacked(_residual(blurred(through, in_slices), labels)), stacked, coding.grain)

    in_slices = best_blur(partial(cost, depth.blur), coding.blur)
    through = best_blur(
        lambda through: cost(through, in_slices), depth.blur or in_slices * depth.sides[1] / depth.sides[0]
    )
    pays = cost(0, 0) - cost(through, in_slices) > _LEAST_BLUR_GAIN * np.count_nonzero(labels)
    return blurred(through, in_slices) if pays else blurred(0, 0)


def _residual(image: LevelImage, labels: Labels) -> Planes:
    return image.residual(labels, image.levels(image.describe(labels)[1]))


def _views[T: np.generic](values: NDArray[T]) -> tuple[NDArray[T], NDArray[T]]:
    """The volume as a stack of slices, and as a stack of sections that cut through the slices."""
    return values, values.swapaxes(-3, -2)


def _stacked[T: np.generic](values: NDArray[T], between: float = np.nan) -> NDArray[T]:
    """The sections one below the other, each padded to whole cells so that no pair of pixels spans two."""
    *bands, sections, rows, columns = values.shape
    padded = np.full((*bands, sections, (rows // CELL + 1) * CELL, -(-columns // CELL) * CELL), between, values.dtype)
    padded[..., :rows, :columns] = values
    return padded.reshape(*bands, -1, padded.shape[-1])
