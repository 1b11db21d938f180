"""What a residual says against the model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.forward.fourier.imaging import Imager, density_weights
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.problem import Problem

LAYOUT_CYCLES = 32  # across the curves: enough to show how many there are
LOCATING_COVERAGE = 0.5  # the share of frequencies sampled, from which an image shows where misfit lies
_EDGE_CYCLES = 1.0  # of the highest frequency: how far from a curve its misfit reaches
_LEAST_VALUES = 30  # independent ones, in a part of an image whose power is measured
_MOST_EXCESS_VARIANCE = 1.5
_WIDEST_WEDGE = 120  # degrees
_MOST_UNEXPLAINED = 0.012  # of the signal's energy, where every frequency is sampled
_CHANCE_DEVIATIONS = 4  # by which noise alone may exceed its expected energy
_GATHERING_RATIO = 1.5  # of the residual's power inside the objects to that outside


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
    if noise.data.noise_known and (excess := noise.sample_levels.mean()) > _MOST_EXCESS_VARIANCE:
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
    """Return whether much of what was taken for white noise is detail too fine to outline. Noise fills the view."""
    import shapely

    if noise.data.noise_known or noise.is_coloured:
        return False
    imager = Imager(noise.data, Canvas(int(np.clip(2.5 * noise.data.highest, 32, 96))))
    inside, count = shapely.contains_xy(nesting.solid(), *imager.canvas.points.T), len(imager.data)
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
    import shapely
    from scipy.spatial import KDTree

    imager = Imager(data, Canvas(int(np.clip(2.5 * data.highest, 32, 128))))
    used, visible = imager.data, imager.visible.ravel()
    points, power = (
        imager.canvas.points[visible],
        (np.abs(imager.zero_filled(whitened)) ** 2).sum(axis=0).ravel()[visible],
    )
    power *= float(np.linalg.norm(whitened[:, : len(used)])) ** 2 / (power.sum() + 1e-300)
    distances, nearest = KDTree(np.concatenate(outlines)).query(points)
    owners = np.repeat(np.arange(len(outlines)), [len(outline) for outline in outlines])[nearest]
    near = np.asarray(distances) < _EDGE_CYCLES / used.highest
    empty = ~near & ~shapely.contains_xy(nesting.solid(), *points.T)
    values_per_pixel = min(len(used) / len(points), 1.0) * len(whitened)
    quiet = power[empty].mean() if empty.sum() * values_per_pixel > _LEAST_VALUES else np.median(power)
    pixels, energies = (np.bincount(owners[near], weights, len(outlines)) for weights in (None, power[near]))
    chance = 3 * np.sqrt(pixels / values_per_pixel)  # three deviations
    return np.asarray(np.maximum(energies - quiet * (pixels + chance), 0))


def _widest_wedge(data: FourierSamples) -> float:
    """Return the widest range of directions, in degrees, that the upper frequencies leave out."""
    u, v = data.uv[len(data) // 2 :].T
    angles = np.sort(np.arctan2(v, u) % np.pi)
    return float(np.degrees(np.diff(angles, append=angles[0] + np.pi).max()))
