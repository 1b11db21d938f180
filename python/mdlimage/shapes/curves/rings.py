"""Curves as rings of vertices."""

from collections.abc import Sequence

import numpy as np

from mdlimage._polygons import filled, ring_area, rings_of
from mdlimage._types import Floats
from mdlimage.shapes.curves.descriptors import points_of


def extent_of(rings: Sequence[Floats]) -> float:
    """Return the side of the square round all rings, or 1 if there are none."""
    return float(np.ptp(np.concatenate(rings), axis=0).max()) if rings else 1.0


def clipped(vertices: Floats, box: Floats) -> list[Floats]:
    """Return the rings of the part of a polygon within a box, turning the way that the polygon does."""
    import shapely

    direction = 1 if ring_area(vertices) > 0 else -1
    return [ring[::direction] for ring in rings_of(shapely.intersection(filled(vertices), shapely.box(*box.ravel())))]


def is_simple(coefficients: Floats) -> bool:
    """Return whether a curve runs counter-clockwise without crossing itself, even in a tiny loop."""
    import shapely

    vertices = points_of(coefficients, max(256, 8 * len(coefficients)))
    edges = np.diff(vertices.view(np.complex128)[:, 0], append=complex(*vertices[0]))
    turns = np.angle(edges * np.concatenate([edges[-1:], edges[:-1]]).conj())
    # A loop smaller than a step shows only as a reversal of direction.
    smooth = abs(turns.sum() - 2 * np.pi) < 1 and np.abs(turns).max() < 2
    return bool(smooth and shapely.is_simple(shapely.linearrings(vertices)))
