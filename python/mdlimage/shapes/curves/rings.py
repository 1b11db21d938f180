"""Curves as rings of vertices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mdlimage._polygons import filled, ring_area, rings_of
from mdlimage._types import Floats
from mdlimage.shapes.curves.descriptors import point_count, points_of

_CHECKED_POINTS = (256, 8)  # the fewest, and so many for each row of descriptors
_SHARPEST_TURN = 2.0  # radians from one edge to the next


def extent_of(rings: Sequence[Floats]) -> float:
    """Return the side of the square round all rings, or 1 if there are none."""
    return float(np.ptp(np.concatenate(rings), axis=0).max()) if rings else 1.0


def nearest_rings(rings: Sequence[Floats], points: Floats, reach: float = np.inf) -> NDArray[np.intp]:
    """Return the ring that has the vertex nearest to each point, or −1 if none is within reach."""
    from scipy.spatial import KDTree

    nearest = KDTree(np.concatenate(rings)).query(points, distance_upper_bound=reach)[1]
    return np.asarray(np.repeat([*range(len(rings)), -1], [*map(len, rings), 1])[nearest])


def clipped(vertices: Floats, box: Floats) -> list[Floats]:
    """Return the rings of the part of a polygon within a box, turning the way that the polygon does."""
    import shapely

    direction = 1 if ring_area(vertices) > 0 else -1
    return [ring[::direction] for ring in rings_of(shapely.intersection(filled(vertices), shapely.box(*box.ravel())))]


def is_simple(coefficients: Floats) -> bool:
    """Return whether a curve runs counter-clockwise without crossing itself, even in a tiny loop."""
    import shapely

    vertices = points_of(coefficients, point_count(_CHECKED_POINTS, len(coefficients)))
    edges = np.diff(vertices.view(np.complex128)[:, 0], append=complex(*vertices[0]))
    turns = np.angle(edges * np.concatenate([edges[-1:], edges[:-1]]).conj())
    # A loop smaller than a step shows only as a reversal of direction.
    smooth = abs(turns.sum() - 2 * np.pi) < 1 and np.abs(turns).max() < _SHARPEST_TURN
    return bool(smooth and shapely.is_simple(shapely.linearrings(vertices)))
