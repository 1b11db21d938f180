"""Shapes as shapely geometry: conversion, comparison, and the outlines of images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdlimage.shapes.arrays import Floats
from mdlimage.shapes.contour import Contour, check_vertices
from mdlimage.shapes.descriptors import points_of

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry


class HasGeometry(Protocol):
    """The result of a fit."""

    @property
    def geometry(self) -> BaseGeometry: ...


Shape: TypeAlias = "Contour | HasGeometry | BaseGeometry | ArrayLike"


def contour_vertices(contour: Contour) -> Floats:
    """Return enough points that the polygon through them misses about a millionth of the area."""
    return contour.points(max(2048, 32 * contour.order))


def filled(vertices: Floats) -> BaseGeometry:
    """Return the valid geometry inside a ring of vertices, which may cross itself."""
    import shapely

    polygon = shapely.Polygon(vertices)
    return polygon if polygon.is_valid else shapely.make_valid(polygon, method="structure", keep_collapsed=False)


def check_geometry(name: str, shape: object) -> BaseGeometry:
    """Return a contour, a fit, vertices or shapely polygons as valid shapely geometry."""
    import shapely

    if isinstance(shape, Contour):
        return filled(contour_vertices(shape))
    geometry = getattr(shape, "geometry", shape)
    if not isinstance(geometry, shapely.geometry.base.BaseGeometry):
        return filled(check_vertices(name, shape))
    if not shapely.is_empty(geometry) and shapely.get_dimensions(geometry) != 2:
        raise TypeError(f"{name} must be a polygon or several, got a {type(geometry).__name__}")
    if not np.isfinite(shapely.get_coordinates(geometry)).all():
        raise ValueError(f"{name} must have finite coordinates, got NaN or infinity")
    valid = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    return shapely.union_all(valid) if isinstance(valid, shapely.GeometryCollection) else valid


def tomia(a: Shape, b: Shape) -> float:
    """Return the total misclassified image area: the area that lies in one shape and not in the other.

    Each shape is a `Contour`, the result of a fit, (V, 2) vertices or shapely geometry.
    """
    import shapely

    return float(shapely.area(shapely.symmetric_difference(check_geometry("a", a), check_geometry("b", b))))


def rings_of(geometry: BaseGeometry) -> list[Floats]:
    """Return the vertices of every ring, with the inside on their left: holes run clockwise."""
    import shapely

    polygons = shapely.get_parts(shapely.get_parts(shapely.orient_polygons(geometry)))
    return [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(polygons) if not ring.is_empty]


def ring_area(vertices: Floats) -> float:
    """Return the area inside a ring, negative if it runs clockwise."""
    x, y = (vertices - vertices[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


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


def level_rings(image: NDArray[np.floating], x: Floats, y: Floats, level: float) -> list[Floats]:
    """Return the rings round the parts of an image, indexed [y, x], above a positive level, as `rings_of` does."""
    from contourpy import contour_generator

    padded = np.zeros((len(y) + 2, len(x) + 2))
    padded[1:-1, 1:-1] = image
    first, step = np.array([x[0], y[0]]), np.array([x[1] - x[0], y[1] - y[0]])
    lines = contour_generator(z=padded, line_type="Separate").lines(level)
    return [first + step * (np.asarray(line)[:-1] - 1) for line in lines if len(line) > 3]
