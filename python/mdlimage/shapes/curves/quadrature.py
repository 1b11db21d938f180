"""Quadrature over the inside of a closed curve."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from mdlimage._native import shapes as kernels
from mdlimage._types import Floats
from mdlimage.shapes.curves.descriptors import point_count, points_of

MAX_AREA_NODES = 2**23
_VERTICES = (2048, 4)  # the fewest, and so many for each row of descriptors
_NODE_COLUMNS = 5


class Precision(NamedTuple):
    """The relative error allowed in an integral, and whether equal steps may replace Gauss-Legendre nodes."""

    tolerance: float
    equispaced: bool


EXACT = Precision(1e-11, equispaced=False)


class ClosedPath(Protocol):
    """A closed curve, with its inside on the left."""

    @property
    def vertices(self) -> Floats:
        """The curve as a polygon."""

    def nodes(self, frequency: float, precision: Precision) -> Floats:
        """Return rows of x, y, weighted tangent and t that integrate waves up to this frequency."""


class SmoothPath(NamedTuple):
    """An outline given by Fourier descriptors."""

    coefficients: Floats

    @property
    def vertices(self) -> Floats:
        return points_of(self.coefficients, point_count(_VERTICES, len(self.coefficients)))

    def nodes(self, frequency: float, precision: Precision) -> Floats:
        return kernels.trace(self.coefficients, frequency, *precision)


@dataclass(frozen=True)
class PolygonPath:
    """An outline of straight edges, each with a Gauss-Legendre rule of its own."""

    vertices: Floats

    @cached_property
    def _edges(self) -> Floats:
        return np.diff(self.vertices, axis=0, append=self.vertices[:1])

    def nodes(self, frequency: float, precision: Precision) -> Floats:
        counts = _nodes_for_cycles(frequency * np.hypot(*self._edges.T), precision.tolerance)
        _check_node_count(counts.sum())
        groups = []
        for count in np.unique(counts):
            t, weights = kernels.gauss_legendre(int(count))
            starts, edges = self.vertices[counts == count, None], self._edges[counts == count, None]
            group = np.zeros((len(edges), len(t), _NODE_COLUMNS))
            group[..., :2], group[..., 2:4] = starts + t[:, None] * edges, weights[:, None] * edges
            groups.append(group.reshape(-1, _NODE_COLUMNS))
        return np.concatenate(groups)


def _nodes_for_cycles(cycles: Floats | float, tolerance: float) -> Floats:
    """Return how many Gauss-Legendre nodes integrate a wave of so many cycles."""
    half_phase = np.pi * np.asarray(cycles)
    return np.asarray(np.ceil(half_phase / 2 + (-np.log(tolerance)) ** (2 / 3) * np.cbrt(half_phase) / 2 + 2))


def _check_node_count(count: float) -> None:
    if count > MAX_AREA_NODES:
        raise ValueError(f"uv is too high for this shape: it would need {count:.3g} nodes, over {MAX_AREA_NODES:,}")


def area_nodes(boundary: Floats, frequency: float, tolerance: float) -> tuple[Floats, Floats]:
    """Return points and weights that integrate over the inside of a boundary.

    Rays run from the boundary's mean point to each node. Where the shape is not convex they leave
    it, and the parts outside cancel between rays of opposite sign.
    """
    centre = boundary[:, :2].mean(axis=0)
    rays = boundary[:, :2] - centre
    count = float(_nodes_for_cycles(frequency * kernels.largest_norm(rays), tolerance))
    _check_node_count(count * len(rays))
    radii, weights = kernels.gauss_legendre(int(count))
    swept = rays[:, 0] * boundary[:, 3] - rays[:, 1] * boundary[:, 2]
    return (centre + rays[:, None] * radii[:, None]).reshape(-1, 2), np.outer(swept, radii * weights).ravel()
