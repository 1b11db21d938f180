"""Columns for measuring parts: how round each curve is, the attenuation inside it, and its thinnest wall."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.uncertainty import propagated
from mdlimage.shapes.forward.problem import Problem
from mdlimage.shapes.posterior.explanation import Explanation

_POINTS = (512, 16)  # on each curve: the fewest, and so many for each harmonic
_MOST_AREA_DEVIATION = 0.018  # as a share of the area; it makes an error of 5% rare
_SPARSE_POINTS = 16  # on each curve, which are enough to rule out most of the others as its nearest
_BOUND_SLACK = 1.001  # so that rounding does not rule out the nearest


def metrology_columns(state: Explanation, covariance: Floats | None) -> dict[str, NDArray[Any]]:
    """Return the columns in the caller's units, for a model whose interior is one real attenuation."""
    if covariance is None:
        return dict.fromkeys(("roundness", "attenuation", "attenuation_std", "wall", "wall_std"), np.zeros(0))
    outlines = [descriptors.points_of(c.coefficients, descriptors.point_count(_POINTS, c.order)) for c in state.curves]
    length, intensity = state.data.length_unit, state.data.intensity_unit
    attenuations, attenuation_slopes = _attenuations(state)
    walls, wall_slopes = _walls(state, outlines)
    return {
        "roundness": np.array([_out_of_round(points) for points in outlines]) * length,
        "attenuation": attenuations * intensity,
        "attenuation_std": propagated(attenuation_slopes, covariance) * intensity,
        "wall": walls * length,
        "wall_std": np.where(np.isnan(walls), np.nan, propagated(wall_slopes, covariance) * length),
    }


def metrology_problems(state: Explanation, covariance: Floats | None) -> Iterator[Problem]:
    """Yield a problem if the area is too loosely fixed for a measurement, as that of a wall as thin as the blur is."""
    if covariance is None:
        return
    area, slopes = state.solid_area(state.nesting)
    if area > 0 and (share := propagated(slopes[None], covariance)[0] / area) > _MOST_AREA_DEVIATION:
        yield Problem(
            "imprecise",
            f"the area is fixed only to {share:.1%}: the readings are noisy, or the part is as thin as the blur",
            (),
        )


def _out_of_round(points: Floats) -> float:
    """Return the largest distance from the centre of the least-squares circle, less the smallest."""
    offsets = points - points.mean(axis=0)
    roots = np.sqrt(np.hypot(*(np.roll(points, -1, axis=0) - points).T))  # each point stands for a length of curve
    design = np.c_[2 * offsets, np.ones(len(offsets))] * roots[:, None]
    centre = np.linalg.lstsq(design, (offsets**2).sum(axis=1) * roots, rcond=None)[0][:2]
    return float(np.ptp(np.hypot(*(offsets - centre).T)))


def _attenuations(state: Explanation) -> tuple[Floats, Floats]:
    """Return the sum of the steps across each curve and those round it, and its derivatives."""
    nesting = state.nesting
    material, levels = state.interior.at(np.zeros((1, 2))).item(), np.real(nesting.levels)
    slopes = np.zeros((len(levels), state.layout.size))
    for index in nesting.largest_first:
        if (parent := nesting.parents[index]) >= 0:
            slopes[index] = slopes[parent]
        if index in state.parameters.contrast_columns:
            slopes[index, state.parameters.contrast_columns[index]] = material
    slopes[:, state.layout.interior.start] = levels
    return levels * material, slopes


def _walls(state: Explanation, outlines: list[Floats]) -> tuple[Floats, Floats]:
    """Return the least distance from each curve to any other, and its derivatives."""
    walls, slopes = np.full(len(outlines), np.nan), np.zeros((len(outlines), state.layout.size))
    for pair, ends in _narrowest_places(outlines):
        walls[pair[0]] = np.hypot(*(ends[1] - ends[0]))
        for index, end, sign in zip(pair, ends, (-1, 1)):
            curve, nearest = state.curves[index], np.hypot(*(outlines[index] - end).T).argmin()
            # Only motion across a curve counts. The two normals are parallel unless the curves cross.
            tangent = outlines[index][[(nearest + 1) % len(outlines[index])]] - outlines[index][[nearest - 1]]
            normal = descriptors.outward(tangent)[0] / np.linalg.norm(tangent)
            if index == pair[0]:
                across = normal
            basis = descriptors.basis_at(np.array([nearest / len(outlines[index])]), curve.order)
            slope = sign * np.copysign(1, normal @ across) * np.outer(basis, normal)
            slopes[pair[0], state.layout.curves[index]] = slope.ravel()
    return walls, slopes


def _narrowest_places(outlines: list[Floats]) -> Iterator[tuple[tuple[int, int], Floats]]:
    """Yield each outline with its nearest neighbour, and the two ends of the shortest line between them."""
    import shapely
    from scipy.spatial import KDTree

    if len(outlines) < 2:
        return
    sparse = np.stack([points[np.arange(_SPARSE_POINTS) * len(points) // _SPARSE_POINTS] for points in outlines])
    distances, nearest = KDTree(sparse.reshape(-1, 2)).query(sparse, _SPARSE_POINTS + 1)
    is_own = nearest // _SPARSE_POINTS == np.arange(len(outlines))[:, None, None]
    bounds = np.where(is_own, np.inf, distances).min(axis=(1, 2))
    rings = np.array([shapely.LinearRing(points) for points in outlines], object)
    shapely.prepare(rings)
    tree = shapely.STRtree(rings)
    for index, (ring, bound) in enumerate(zip(rings, bounds)):
        others = np.setdiff1d(tree.query(ring, "dwithin", bound * _BOUND_SLACK), index)
        lines = shapely.shortest_line(ring, rings[others])
        best = shapely.length(lines).argmin()
        yield (index, int(others[best])), shapely.get_coordinates(lines[best])
