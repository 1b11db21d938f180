"""Shapes as shapely geometry: conversion and comparison."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._polygons import filled
from mdlimage._types import Floats
from mdlimage.shapes.curves.descriptors import point_count
from mdlimage.shapes.results.contour import Contour, check_vertices

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_VERTICES = (2048, 32)  # the fewest, and so many for each harmonic


class HasGeometry(Protocol):
    """The result of a fit."""

    @property
    def geometry(self) -> BaseGeometry: ...


type Shape = Contour | HasGeometry | BaseGeometry | ArrayLike


def contour_vertices(contour: Contour) -> Floats:
    """Return enough points that the polygon through them misses about a millionth of the area."""
    return contour.points(point_count(_VERTICES, contour.order))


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
