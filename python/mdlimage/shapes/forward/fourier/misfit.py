"""What a residual says against the model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.arrays import widest_gap
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.curves.rings import nearest_rings
from mdlimage.shapes.forward.fourier.imaging import PIXELS_PER_CYCLE, Imager, density_weights
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.problem import MOST_EXCESS_VARIANCE, Problem

LAYOUT_CYCLES = 32  # frequencies up to this many cycles across the curves show how many curves there are
LOCATING_COVERAGE = 0.5  # if this share of the frequencies is sampled, an image shows where the misfit lies
_EDGE_CYCLES = 1.0  # a curve's misfit reaches this many cycles of the highest frequency from it
_LEAST_VALUES = 30  # the independent values that a part of an image needs for its power to be measured
_WIDEST_WEDGE = 120  # degrees without a sample, beyond which misfit can move the outlines
_MOST_UNEXPLAINED = 0.012  # the share of the signal's energy that may be left if every frequency is sampled
_CHANCE_DEVIATIONS = 4  # noise alone may exceed its expected energy by this many deviations
_CURVE_CHANCE_DEVIATIONS = 3  # the same for the energy along one curve
_GATHERING_RATIO = 1.5  # a residual gathers inside the objects if its power there is this many times that outside
_GATHERING_SIZES, _CURVE_MISFIT_SIZES = (32, 96), (32, 128)  # the least and most pixels across a residual's image


class Unexplained(NamedTuple):
    """The residual's energy beyond the noise as a share of the signal's, and the share of frequencies sampled."""

    share: float
    coverage: float

    @property
    def is_too_much(self) -> bool:
        """Whether the model is wrong. Where samples are sparse, a small residual can stand for a large error."""
        return self.share > _MOST_UNEXPLAINED * self.coverage


def unexplained(residual: Complexes, samples: Complexes, noise: BandedNoise, extent: float) -> Unexplained:
    """Return the misfit at the frequencies that show the layout of curves with this extent and these samples."""
    data = noise.data.below(LAYOUT_CYCLES / extent)
    weights = density_weights(data.uv, data.weights.mean(axis=0), 1.0)
    arrays = (residual[:, : len(data)], samples[:, : len(data)])
    left, signal = (float(weights @ (np.abs(values) ** 2).mean(axis=0)) for values in arrays)
    expected = noise.floor * float(weights @ (1 / data.weights).mean(axis=0))
    excess = left - expected * (1 + _CHANCE_DEVIATIONS * np.linalg.norm(weights) / weights.sum())
    return Unexplained(float(excess) / signal if excess > 0 and signal else 0.0, data.coverage())


def residual_problems(
    residual: Complexes, noise: BandedNoise, nesting: Nesting, left: Unexplained
) -> Iterator[Problem]:
    """Yield the reasons for doubt that the residual and the sampling give."""
    if noise.data.noise_known and (excess := noise.sample_levels.mean()) > MOST_EXCESS_VARIANCE:
        yield Problem(
            "excess_noise",
            f"the residual has {excess:.3g} times the variance of the stated noise: check noise_variance",
        )
    if noise.shows_misfit and left.is_too_much:
        yield Problem(
            "unexplained",
            f"the model leaves {left.share:.2%} of the signal unexplained: "
            + (
                "the scene has texture, or uv is wrong"
                if left.coverage > LOCATING_COVERAGE
                else "there are too few samples to find every curve, or uv is wrong"
            ),
        )
    elif _residual_gathers_inside(residual, noise, nesting, left.coverage):
        yield Problem(
            "fine_detail", "the residual gathers inside the objects, so they hold detail that the outlines miss"
        )
    elif noise.is_coloured and (wedge := _widest_wedge(noise.data)) > _WIDEST_WEDGE:
        yield Problem(
            "missing_wedge",
            f"a wedge of {wedge:.0f}° has no samples, so misfit can push outlines beyond their error bars",
        )


def _residual_gathers_inside(residual: Complexes, noise: BandedNoise, nesting: Nesting, coverage: float) -> bool:
    """Return whether the residual is stronger inside the objects, as fine detail would be and noise would not."""
    if noise.data.noise_known or noise.is_coloured:
        return False
    imager = Imager(noise.data, Canvas(int(np.clip(PIXELS_PER_CYCLE * noise.data.highest, *_GATHERING_SIZES))))
    inside, count = imager.canvas.inside(nesting.solid()).ravel(), len(imager.data)
    outside = imager.visible.ravel() & ~inside
    if min(inside.mean(), outside.mean()) * count < _LEAST_VALUES:
        return False
    power = (np.abs(imager.zero_filled(residual)) ** 2).sum(axis=0).ravel()
    if not power[inside].mean() > _GATHERING_RATIO * power[outside].mean():
        return False
    arrays = residual[:, :count], imager.data.samples
    left, signal = ((np.abs(values) ** 2 @ imager.weights).sum() for values in arrays)
    share = left / signal * (1 - power[outside].mean() / power[inside].mean())
    return Unexplained(share, coverage).is_too_much


def misfit_by_curve(whitened: Complexes, data: FourierSamples, outlines: Sequence[Floats], nesting: Nesting) -> Floats:
    """Return the nats by which the residual along each curve exceeds that in the empty part of the view."""
    imager = Imager(data, Canvas(int(np.clip(PIXELS_PER_CYCLE * data.highest, *_CURVE_MISFIT_SIZES))))
    used, visible = imager.data, imager.visible.ravel()
    points = imager.canvas.points[visible]
    power = (np.abs(imager.zero_filled(whitened)) ** 2).sum(axis=0).ravel()[visible]
    power *= float(np.linalg.norm(whitened[:, : len(used)])) ** 2 / (power.sum() + 1e-300)
    owners = nearest_rings(outlines, points, _EDGE_CYCLES / used.highest)
    near = owners >= 0
    empty = ~near & ~imager.canvas.inside(nesting.solid()).ravel()[visible]
    values_per_pixel = min(len(used) / len(points), 1.0) * len(whitened)
    quiet = power[empty].mean() if empty.sum() * values_per_pixel > _LEAST_VALUES else np.median(power)
    pixels, energies = (np.bincount(owners[near], weights, len(outlines)) for weights in (None, power[near]))
    chance = _CURVE_CHANCE_DEVIATIONS * np.sqrt(pixels / values_per_pixel)
    return np.asarray(np.maximum(energies - quiet * (pixels + chance), 0))


def _widest_wedge(data: FourierSamples) -> float:
    """Return the widest range of directions, in degrees, that the upper frequencies leave out."""
    u, v = data.uv[len(data) // 2 :].T
    return float(np.degrees(widest_gap(np.arctan2(v, u))))
