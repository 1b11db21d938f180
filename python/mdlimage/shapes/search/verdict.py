"""The reasons not to trust a fit."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from mdlimage.shapes.data.imaging import Imager, Window
from mdlimage.shapes.descriptors import perimeter
from mdlimage.shapes.model.explanation import Explanation, Unexplained
from mdlimage.shapes.model.nesting import Nesting
from mdlimage.shapes.search.settling import MAX_CURVES, Settled

_MOST_DOUBT = 0.08  # of the area
_MOST_EXCESS_VARIANCE = 1.5
_WIDEST_WEDGE = 120  # degrees
_LEAST_CYCLES = 1.1  # of the highest frequency, across the largest object


def problems_of(settled: Settled, nesting: Nesting, doubt: float) -> Iterator[str]:
    """Yield what is wrong with a fit. `doubt` is the share of its area that it expects to have misclassified."""
    state, data = settled.explanation, settled.explanation.data
    if not settled.converged:
        yield "the search did not settle"
    if len(state.curves) >= MAX_CURVES:
        yield f"the limit of {MAX_CURVES} curves was reached"
    if _curves_collide(state, nesting):
        yield "some outlines run into each other"
    if data.noise_known and (excess := state.noise.sample_levels.mean()) > _MOST_EXCESS_VARIANCE:
        yield f"the residual has {excess:.3g} times the variance of the stated noise"
    if state.noise.shows_misfit and state.unexplained.is_too_much:
        yield f"the model leaves {state.unexplained.share:.2%} of the signal unexplained, too much for this sampling"
    elif _residual_gathers_inside(state, nesting):
        yield "the residual gathers inside the objects, so they hold detail that the outlines miss"
    elif len(state.noise.levels) > 1 and (wedge := _widest_wedge(state)) > _WIDEST_WEDGE:
        yield f"a wedge of {wedge:.0f}° has no samples, so misfit can push outlines beyond their error bars"
    if doubt > _MOST_DOUBT:
        yield f"the samples barely fix the outlines: expect {doubt:.0%} of their area to be wrong"
    elif state.curves and not data.intensity_known:
        largest = max(state.curves, key=lambda curve: curve.area)
        if (cycles := 4 * largest.area / perimeter(largest.coefficients) * data.highest) < _LEAST_CYCLES:
            yield f"the largest object is only {cycles:.1f} cycles thick, too few to tell its shape from its contrast"


def _curves_collide(state: Explanation, nesting: Nesting) -> bool:
    """Return whether two curves of one material overlap by more than a sliver."""
    common = [polygon for polygon, curve in zip(nesting.polygons, state.curves) if not curve.own_contrast]
    return any(0.05 < a.intersection(b).area / min(a.area, b.area) < 0.95 for a, b in combinations(common, 2))


def _residual_gathers_inside(state: Explanation, nesting: Nesting) -> bool:
    """Return whether much of what was taken for white noise is detail too fine to outline. Noise fills the view."""
    import shapely

    if state.data.noise_known or len(state.noise.levels) > 1:
        return False
    imager = Imager(state.data, Window(int(np.clip(2.5 * state.data.highest, 32, 96))))
    inside, count = shapely.contains_xy(nesting.solid(), *imager.window.points.T), len(imager.data)
    outside = imager.visible.ravel() & ~inside
    if min(inside.mean(), outside.mean()) * count < 30:  # too few independent values to compare
        return False
    power = (np.abs(imager.zero_filled(state.rendering.residual)) ** 2).sum(axis=0).ravel()
    if not power[inside].mean() > 1.5 * power[outside].mean():
        return False
    arrays = state.rendering.residual[:, :count], imager.data.samples
    residual, signal = ((np.abs(values) ** 2 @ imager.weights).sum() for values in arrays)
    share = residual / signal * (1 - power[outside].mean() / power[inside].mean())
    return Unexplained(share, state.unexplained.coverage).is_too_much


def _widest_wedge(state: Explanation) -> float:
    """Return the widest range of directions, in degrees, that the upper frequencies leave out."""
    u, v = state.data.uv[len(state.data) // 2 :].T
    angles = np.sort(np.arctan2(v, u) % np.pi)
    return float(np.degrees(np.diff(angles, append=angles[0] + np.pi).max()))
