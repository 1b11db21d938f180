"""The reasons not to trust a fit."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.shapes.curves.descriptors import perimeter
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.curves.uncertainty import displacements, expected_misclassified_area
from mdlimage.shapes.forward.problem import Problem
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.settling import Settled

# A curve's doubt is the area that it is expected to misclassify. These limits on it are shares of an area.
MOST_DOUBT = 0.08  # for the whole fit to be ok
SURE_DOUBT = 0.02  # for one curve to be ok when the whole fit is not
_MOST_CURVE_DOUBT = 0.2  # for one curve to be ok when the whole fit is
_SLIVER = 0.05  # two curves may overlap by this share of the smaller one
_LEAST_CYCLES = 1.1  # the largest object must be this many cycles of the highest frequency thick


def problems_of(settled: Settled, nesting: Nesting, doubts: Floats) -> Iterator[Problem]:
    """Yield what is wrong with a fit. `doubts` is the area that each curve expects to have misclassified."""
    state, data = settled.explanation, settled.explanation.data
    if not settled.converged:
        yield Problem(
            "unsettled",
            "the search did not settle: the scene is intricate, or not made of outlines",
            _restless(state, doubts) or None,
        )
    if len(state.curves) >= data.max_curves:
        yield Problem(
            "too_many_curves", f"the limit of {data.max_curves} curves was reached: the scene may be textured"
        )
    if colliding := _colliding(state, nesting):
        yield Problem("collision", "some outlines run into each other: a wall or gap is too thin to see", colliding)
    yield from state.rendering.problems(state.noise, nesting)
    area = state.solid_area(nesting)[0]
    if area > 0 and (doubt := np.abs(nesting.area_signs) @ doubts / area) > MOST_DOUBT:
        yield Problem(
            "uncertain",
            f"the data barely fix the outlines, being too few or too noisy: expect {doubt:.0%} of the area to be wrong",
            np.flatnonzero(doubts > MOST_DOUBT * np.array([curve.area for curve in state.curves])),
        )
    elif state.curves and not data.intensity_known:
        largest = max(state.curves, key=lambda curve: curve.area)
        if (cycles := 4 * largest.area / perimeter(largest.coefficients) * data.highest) < _LEAST_CYCLES:
            yield Problem(
                "unresolved",
                f"the largest object is only {cycles:.1f} cycles thick, too few to tell its shape from its contrast",
            )


def curve_verdicts(state: Explanation, problems: Sequence[Problem], doubts: Floats) -> NDArray[np.bool_]:
    """Return whether each curve is named by no problem, and is fixed by the data. A speck may fail in a good fit."""
    verdicts = doubts <= _MOST_CURVE_DOUBT * np.array([curve.area for curve in state.curves])
    for problem in problems:
        verdicts[slice(None) if problem.curves is None else list(problem.curves)] = False
    return np.asarray(verdicts)


def _restless(state: Explanation, doubts: Floats) -> list[int]:
    """Return the curves that are not surely in place, counting how far one more step would move them."""
    if not state.curves:
        return []
    step, found = state.covariance @ state.quadratic().gradient, []
    for index, (curve, block) in enumerate(zip(state.curves, state.layout.curves)):
        moves = np.abs(displacements(curve.coefficients, len(curve.vertices)) @ step[block])
        if doubts[index] + expected_misclassified_area(curve.coefficients, moves) > SURE_DOUBT * curve.area:
            found.append(index)
    return found


def _colliding(state: Explanation, nesting: Nesting) -> set[int]:
    """Return the curves that overlap another of the same material by more than a sliver."""
    found: set[int] = set()
    for pair in nesting.crossing:
        a, b = (nesting.polygons[index] for index in pair)
        if (
            not any(state.curves[index].own_contrast for index in pair)
            and _SLIVER < a.intersection(b).area / min(a.area, b.area) < 1 - _SLIVER
        ):
            found.update(pair)
    return found
