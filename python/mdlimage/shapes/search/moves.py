"""Changes to the set of curves that are worth trying: births, deaths, splits, merges and own contrasts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mdlimage._polygons import filled, ring_area, rings_of
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.uncertainty import boundary_deviation, expected_misclassified_area
from mdlimage.shapes.posterior.explanation import NATS_PER_CONTRAST, NATS_PER_CURVE, Explanation
from mdlimage.shapes.search.births import Disc, birth_margin, missing_discs, newborn_curves
from mdlimage.shapes.search.queue import LEAST_GAIN, Proposal

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry


# The quick tests of each kind of move. bench/shape_ablation.py measures what the kinds are worth.
_LEAST_PART = 0.01  # a ring of a merged or split shape becomes a curve if it has this share of the area
# A curve's death is tried if its area and contrast are worth fewer nats than the first. More than a few that are worth
# less than the second are also dropped all at once.
_DOOMED_NATS, _FAINT_NATS, _FEW_FAINT = 10 * NATS_PER_CURVE, 2 * NATS_PER_CURVE, 2
_FADED_RATIO = 4.0  # the common contrast has faded if another is this many times as large
_MERGE_CYCLES = 0.25  # the widest gap that a merge closes, in cycles of the highest frequency
_MERGE_CONTRASTS = (0.7, 1.4)  # the range of the ratio of two contrasts that may merge
_LOOSE_SHARE = 0.1  # a curve is loose if it is expected to misclassify this share of its area
_DIM_SOLIDITY, _SPLIT_SOLIDITY = 0.85, 0.95  # the most of its convex hull that a curve may fill, for each move
_FILL_REACHES = (20, 2, 0.8, 0.3)  # bays narrower than twice these multiples of the radius are filled
_NECK_WIDTHS = (0.08, 0.2, 0.35)  # the depths of erosion that look for a neck, as shares of the radius
_REGROWTH = 0.9  # the share of that depth by which the parts grow back
_TIE_CHI_SQUARE = 30.0  # a contrast within this χ² of ±1 may be tied to it
_MOST_FREED = 3


def moves(state: Explanation) -> Iterator[Proposal]:
    """Yield the moves that a quick test does not rule out, the likeliest first."""
    has_room = len(state.curves) < state.data.max_curves
    yield from deaths(state)
    yield from new_references(state)
    yield from fillings(state)
    discs = missing_discs(state) if has_room else []
    yield from births(state, [disc for disc in discs if disc.is_glaring])
    yield from merges(state)
    yield from contrasts(state)
    yield from births(state, [disc for disc in discs if not disc.is_glaring])
    if has_room:
        yield from splits(state)


def move(state: Explanation, kind: str, place: Floats, curves: Sequence[Curve]) -> Proposal:
    """Return the proposal of other curves, with all else as it is."""
    margin = LEAST_GAIN + (birth_margin(state) if len(curves) > len(state.curves) else 0)
    return Proposal(kind, partial(state.with_curves, curves), place, margin)


def births(state: Explanation, discs: list[Disc]) -> Iterator[Proposal]:
    for disc in discs:
        for curve in newborn_curves(state, disc):
            yield move(state, "inclusion" if curve.own_contrast else "birth", disc.centre, [*state.curves, curve])


def _without(state: Explanation, *indices: int) -> list[Curve]:
    return [curve for index, curve in enumerate(state.curves) if index not in indices]


def _curves_of(geometry: BaseGeometry, like: Curve) -> list[Curve]:
    rings = [ring for ring in rings_of(geometry) if abs(ring_area(ring)) > _LEAST_PART * geometry.area]
    return [
        Curve.from_ring(ring, np.sign(ring_area(ring)) * like.contrast, like.own_contrast, like.order) for ring in rings
    ]


def deaths(state: Explanation) -> Iterator[Proposal]:
    """Drop a curve if the others could take over its area, or its contrast, for little cost."""
    found = []
    for index, (curve, block) in enumerate(zip(state.curves, state.layout.curves)):
        slope = descriptors.area_gradient(curve.coefficients).ravel()
        doubt = slope @ state.covariance[block, block] @ slope / curve.area**2
        if curve.own_contrast:
            column = state.parameters.contrast_columns[index].start
            doubt += state.covariance[column, column] / abs(curve.contrast) ** 2
        if 1 / (2 * doubt) < _DOOMED_NATS:
            found.append((-doubt, index))
    faint = [index for doubt, index in found if -1 / (2 * doubt) < _FAINT_NATS]
    if len(faint) > _FEW_FAINT:  # the specks that noise leaves in a first image go faster together
        yield move(state, f"deaths {len(faint)}", np.zeros(2), _without(state, *faint))
    for _, index in sorted(found):
        yield move(state, "death", state.curves[index].coefficients[0], _without(state, index))


def new_references(state: Explanation) -> Iterator[Proposal]:
    """Drop the curves of the common contrast if they have faded beside another, which then sets the gain."""
    own = [curve for curve in state.curves if curve.own_contrast]
    strongest = max(own, key=lambda curve: abs(curve.contrast) * curve.radius, default=None)
    if strongest and (abs(strongest.contrast) > _FADED_RATIO or len(own) == len(state.curves)):
        curves = [replace(c, contrast=c.contrast / strongest.contrast, own_contrast=c is not strongest) for c in own]
        yield Proposal("reference", lambda: state.with_curves(curves).with_linear_solved(), strongest.coefficients[0])


def merges(state: Explanation) -> Iterator[Proposal]:
    """Join two curves that cross or nearly touch: two objects, two holes, or a hole and what is round it."""
    import shapely

    if len(state.curves) < 2:
        return
    nesting = state.nesting
    order, boundaries = nesting.largest_first, shapely.boundary(nesting.polygons)
    widest = _MERGE_CYCLES / state.data.highest
    near = shapely.STRtree(boundaries[order]).query(boundaries[order], "dwithin", widest)
    for first, second in ((order[i], order[j]) for i, j in sorted(near.T.tolist()) if i < j):
        a, b, large, small = state.curves[first], state.curves[second], *(nesting.polygons[i] for i in (first, second))
        gap = shapely.distance(large.boundary, small.boundary)
        reach = min(widest, b.radius / 2)
        if not gap < reach or not _MERGE_CONTRASTS[0] < abs(a.contrast / b.contrast) < _MERGE_CONTRASTS[1]:
            continue
        width = gap + reach / 2
        if (a.contrast * np.conj(b.contrast)).real < 0:
            joined = large.difference(small).buffer(-width).buffer(width)
        else:
            joined = large.union(small).buffer(width).buffer(-width)
        yield move(
            state,
            "merge",
            (a.coefficients[0] + b.coefficients[0]) / 2,
            _without(state, first, second) + _curves_of(joined, a),
        )


def is_loose(state: Explanation, index: int) -> bool:
    """Return whether the data fix a curve so poorly that its fit has many near-equal minima."""
    curve, block = state.curves[index], state.layout.curves[index]
    deviations = boundary_deviation(curve.coefficients, state.covariance[block, block])
    return expected_misclassified_area(curve.coefficients, deviations) > _LOOSE_SHARE * curve.area


def fillings(state: Explanation) -> Iterator[Proposal]:
    """Fill in the bays of a poorly fixed curve."""
    for index, curve in enumerate(state.curves):
        if not is_loose(state, index):
            continue
        polygon, others = filled(curve.vertices), _without(state, index)
        if (
            others
            and state.data.contrasts_can_differ
            and polygon.area < _DIM_SOLIDITY * (hull := polygon.convex_hull).area
        ):
            # A curve that is too bright for its object can match the data by taking a spiky shape that covers only part
            # of it. So try the convex hull, with a contrast that is lower in proportion.
            fainter = Curve.from_ring(rings_of(hull)[0], curve.contrast * polygon.area / hull.area, own_contrast=True)
            yield move(state, "dim", curve.coefficients[0], [*others, fainter])
        for reach in _FILL_REACHES if all(other.area < curve.area for other in others) else ():
            closed = polygon.buffer(reach * curve.radius).buffer(-reach * curve.radius)
            new = Curve.from_ring(
                max(rings_of(closed), key=ring_area, default=curve.vertices), curve.contrast, curve.own_contrast
            )
            new = replace(new, spectrum=replace(curve.spectrum, order=new.order))
            yield move(state, f"fill {reach}", curve.coefficients[0], [*others, new])


def splits(state: Explanation) -> Iterator[Proposal]:
    """Cut a curve at a narrow neck."""
    for index, curve in enumerate(state.curves):
        polygon = filled(curve.vertices)
        if polygon.area > _SPLIT_SOLIDITY * polygon.convex_hull.area:
            continue
        for depth in curve.radius * np.array(_NECK_WIDTHS):
            core = polygon.buffer(-depth, quad_segs=2)
            if len(rings_of(core)) > 1:
                parts = _curves_of(core.buffer(_REGROWTH * depth, quad_segs=2), curve)
                if len(parts) > 1:
                    yield move(state, "split", curve.coefficients[0], _without(state, index) + parts)
                    break


def contrasts(state: Explanation) -> Iterator[Proposal]:
    """Free the contrasts for which a score test promises a gain, and tie those that are near ±1."""
    if len(state.curves) < 2 or not state.data.contrasts_can_differ:
        return
    for index, columns in state.parameters.contrast_columns.items():
        curve = state.curves[index]
        anchor = 1 if curve.contrast.real > 0 else -1
        if abs(curve.contrast - anchor) ** 2 < _TIE_CHI_SQUARE * state.covariance[columns.start, columns.start]:
            tied_curve = replace(curve, contrast=anchor, own_contrast=False)
            yield move(state, "tie", curve.coefficients[0], [*_without(state, index), tied_curve])
    tied = [index for index, curve in enumerate(state.curves) if not curve.own_contrast]
    if len(tied) < 2:
        return
    freed, gains = state.with_contrasts_freed(tied), []
    gradient, normal, *_ = freed.quadratic()
    new = [freed.parameters.contrast_columns[index] for index in tied]
    old = np.delete(np.arange(len(gradient)), [column for span in new for column in range(span.start, span.stop)])
    for index, columns in zip(tied, new):
        saved, information = state.score_test(gradient[columns], normal[columns, columns], normal[columns, old])
        if (gain := saved - np.linalg.slogdet(information)[1] / 2 - NATS_PER_CONTRAST) > 0:
            gains.append((-gain, index))
    for _, index in sorted(gains)[:_MOST_FREED]:
        yield move(state, "free", state.curves[index].coefficients[0], state.with_contrasts_freed([index]).curves)
