"""Changes to the set of curves that are worth trying: births, deaths, splits, merges and own contrasts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Floats
from mdlimage.shapes.geometry import filled, ring_area, rings_of
from mdlimage.shapes.model.curves import Curve
from mdlimage.shapes.model.explanation import NATS_PER_CONTRAST, NATS_PER_CURVE, Explanation
from mdlimage.shapes.model.interiors import FlatInterior
from mdlimage.shapes.model.nesting import Nesting
from mdlimage.shapes.search.births import Disc, missing_discs, newborn_curves
from mdlimage.shapes.search.settling import MAX_CURVES
from mdlimage.shapes.uncertainty import boundary_deviation, expected_misclassified_area

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry


class Move(NamedTuple):
    """A new set of curves. `kind` and `place` tell a move that has already failed."""

    kind: str
    place: Floats
    curves: Sequence[Curve]
    new_gain: bool = False  # whether the contrasts refer to another curve than before


def proposals(state: Explanation) -> Iterator[Move]:
    """Yield the moves that a quick test does not rule out."""
    has_room = len(state.curves) < MAX_CURVES
    yield from _deaths(state)
    yield from _new_references(state)
    yield from _fillings(state)
    discs = missing_discs(state) if has_room else []
    yield from _births(state, [disc for disc in discs if disc.is_glaring])
    yield from _merges(state)
    yield from _contrasts(state)
    yield from _roundings(state)
    yield from _births(state, [disc for disc in discs if not disc.is_glaring])
    if has_room:
        yield from _splits(state)


def _births(state: Explanation, discs: list[Disc]) -> Iterator[Move]:
    for disc in discs:
        for curve in newborn_curves(state, disc):
            yield Move("inclusion" if curve.own_contrast else "birth", disc.centre, [*state.curves, curve])


def _without(state: Explanation, *indices: int) -> list[Curve]:
    return [curve for index, curve in enumerate(state.curves) if index not in indices]


def _curves_of(geometry: BaseGeometry, like: Curve) -> list[Curve]:
    rings = [ring for ring in rings_of(geometry) if abs(ring_area(ring)) > 0.01 * geometry.area]
    return [
        Curve.from_ring(ring, np.sign(ring_area(ring)) * like.contrast, like.own_contrast, like.order) for ring in rings
    ]


def _deaths(state: Explanation) -> Iterator[Move]:
    """Drop a curve if the others could take over its area, or its contrast, for little cost."""
    found, column = [], state.contrasts.start
    for index, (curve, block) in enumerate(zip(state.curves, state.blocks)):
        slope = descriptors.area_gradient(curve.coefficients).ravel()
        doubt = slope @ state.covariance[block, block] @ slope / curve.area**2
        if curve.own_contrast:
            doubt += state.covariance[column, column] / abs(curve.contrast) ** 2
            column += 2
        if 1 / (2 * doubt) < 10 * NATS_PER_CURVE:
            found.append((-doubt, index))
    faint = [index for doubt, index in found if -1 / (2 * doubt) < 2 * NATS_PER_CURVE]
    if len(faint) > 2:  # the specks that noise leaves in a first image go faster together
        yield Move(f"{len(faint)} deaths", np.zeros(2), _without(state, *faint))
    for _, index in sorted(found):
        yield Move("death", state.curves[index].coefficients[0], _without(state, index))


def _new_references(state: Explanation) -> Iterator[Move]:
    """Drop the curves of the common contrast if they have faded beside another, which then sets the gain."""
    own = [curve for curve in state.curves if curve.own_contrast]
    strongest = max(own, key=lambda curve: abs(curve.contrast) * curve.radius, default=None)
    if strongest and (abs(strongest.contrast) > 4 or len(own) == len(state.curves)):
        curves = [replace(c, contrast=c.contrast / strongest.contrast, own_contrast=c is not strongest) for c in own]
        yield Move("reference", strongest.coefficients[0], curves, new_gain=True)


def _merges(state: Explanation) -> Iterator[Move]:
    """Join two curves that cross or nearly touch: two objects, two holes, or a hole and what is round it."""
    import shapely

    if len(state.curves) < 2:
        return
    nesting = Nesting.of([curve.vertices for curve in state.curves], [curve.contrast for curve in state.curves])
    for first, second in combinations(nesting.largest_first, 2):
        a, b, large, small = state.curves[first], state.curves[second], *(nesting.polygons[i] for i in (first, second))
        gap = shapely.distance(large.boundary, small.boundary)
        reach = min(0.25 / state.data.highest, b.radius / 2)
        if not gap < reach or not 0.7 < abs(a.contrast / b.contrast) < 1.4:
            continue
        width = gap + reach / 2
        if (a.contrast * np.conj(b.contrast)).real < 0:
            joined = large.difference(small).buffer(-width).buffer(width)
        else:
            joined = large.union(small).buffer(width).buffer(-width)
        yield Move(
            "merge", (a.coefficients[0] + b.coefficients[0]) / 2, _without(state, first, second) + _curves_of(joined, a)
        )


def _roundings(state: Explanation) -> Iterator[Move]:
    """Turn a nearly elliptical curve into an ellipse: with few views, ripples can stand in for misfit."""
    if len(state.noise.levels) == 1 or not isinstance(state.interior, FlatInterior):
        return
    for index, curve in enumerate(state.curves):
        ripple = np.linalg.norm(curve.coefficients[3:])
        if 2 * curve.spectrum.roughness > 1e-3 * curve.radius and ripple < 0.03 * curve.radius:
            rounded = curve.stiffened(2, 2e-4 * curve.radius)
            yield Move("round", curve.coefficients[0], [*_without(state, index), rounded])


def _fillings(state: Explanation) -> Iterator[Move]:
    """Fill in the bays of a poorly fixed curve, whose fit has many near-equal minima."""
    for index, (curve, block) in enumerate(zip(state.curves, state.blocks)):
        deviations = boundary_deviation(curve.coefficients, state.covariance[block, block])
        if expected_misclassified_area(curve.coefficients, deviations) < 0.1 * curve.area:
            continue
        polygon, others = filled(curve.vertices), _without(state, index)
        if others and state.data.contrasts_can_differ and polygon.area < 0.85 * (hull := polygon.convex_hull).area:
            # Fingers of the common contrast may stand for a fainter object.
            fainter = Curve.from_ring(rings_of(hull)[0], curve.contrast * polygon.area / hull.area, own_contrast=True)
            yield Move("dim", curve.coefficients[0], [*others, fainter])
        for reach in (20, 2, 0.8, 0.3) if all(other.area < curve.area for other in others) else ():
            closed = polygon.buffer(reach * curve.radius).buffer(-reach * curve.radius)
            new = Curve.from_ring(
                max(rings_of(closed), key=ring_area, default=curve.vertices), curve.contrast, curve.own_contrast
            )
            new = replace(new, spectrum=replace(curve.spectrum, order=new.order))
            yield Move(f"fill {reach}", curve.coefficients[0], [*others, new])


def _splits(state: Explanation) -> Iterator[Move]:
    """Cut a curve at a narrow neck, or close the narrow mouth of a bay."""
    for index, curve in enumerate(state.curves):
        polygon = filled(curve.vertices)
        if polygon.area > 0.95 * polygon.convex_hull.area:
            continue
        for kind, sign in (("split", -1), ("close", 1)):
            for width in sign * curve.radius * np.array([0.08, 0.2, 0.35]):
                core = polygon.buffer(width, quad_segs=2)
                if len(rings_of(core)) > 1:
                    parts = _curves_of(core.buffer(-0.9 * width, quad_segs=2), curve)
                    if len(parts) > 1:
                        yield Move(kind, curve.coefficients[0], _without(state, index) + parts)
                        break


def _contrasts(state: Explanation) -> Iterator[Move]:
    """Free the contrasts for which a score test promises a gain, and tie those that are near ±1."""
    if len(state.curves) < 2 or not state.data.contrasts_can_differ:
        return
    tied = [index for index, curve in enumerate(state.curves) if not curve.own_contrast]
    column = state.contrasts.start
    for index, curve in enumerate(state.curves):
        if curve.own_contrast:
            anchor = 1 if curve.contrast.real > 0 else -1
            if abs(curve.contrast - anchor) ** 2 < 30 * state.covariance[column, column]:
                yield Move(
                    "tie",
                    curve.coefficients[0],
                    [*_without(state, index), replace(curve, contrast=anchor, own_contrast=False)],
                )
            column += 2
    if len(tied) < 2:
        return
    rendering, gains = state.rendering, []
    rows, adjoint = state.whiten_rows(rendering.jacobian), state.noise.adjoint(state.whitened_residual)
    for index in tied:
        piece = rendering.pieces[index]
        new = state.whiten_rows(rendering.contrast_jacobian(piece))
        cross, score = 2 * rows @ new.T, 2 * np.conj((piece.samples * adjoint).sum())
        information = 2 * new @ new.T - cross.T @ state.covariance @ cross + np.eye(2)
        slope = np.array([score.real, score.imag]) - cross.T @ state.covariance @ state.quadratic().gradient
        step = np.linalg.lstsq(information, slope, rcond=None)[0]
        gain = (slope @ step - np.linalg.slogdet(information)[1]) / 2 - NATS_PER_CONTRAST
        if gain > 0:
            gains.append((-gain, index))
    for _, index in sorted(gains)[:3]:
        yield Move("free", state.curves[index].coefficients[0], state.with_contrast_freed(index).curves)
