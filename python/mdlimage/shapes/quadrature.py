"""Quadrature over the inside of a closed curve, and Fourier sums over scattered points."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from mdlimage._lazy import lazy
from mdlimage._native import shapes as kernels
from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.descriptors import points_of

MAX_AREA_NODES = 2**23
_NUFFT_BATCH = 2**19  # one FINUFFT call cannot be interrupted, so each is kept short


class Precision(NamedTuple):
    """The relative error allowed in an integral, and whether equal steps may replace Gauss-Legendre nodes."""

    tolerance: float
    equispaced: bool


EXACT = Precision(1e-11, equispaced=False)


class Outline(Protocol):
    """A closed curve, with its inside on the left."""

    @property
    def vertices(self) -> Floats:
        """The curve as a polygon."""

    def nodes(self, frequency: float, precision: Precision) -> Floats:
        """Return rows of x, y, weighted tangent and t that integrate waves up to this frequency."""


class SmoothOutline(NamedTuple):
    """An outline given by Fourier descriptors."""

    coefficients: Floats

    @property
    def vertices(self) -> Floats:
        return points_of(self.coefficients, max(2048, 4 * len(self.coefficients)))

    def nodes(self, frequency: float, precision: Precision) -> Floats:
        return kernels.trace(self.coefficients, frequency, *precision)


@dataclass(frozen=True)
class PolygonOutline:
    """An outline of straight edges, each with a Gauss-Legendre rule of its own."""

    vertices: Floats

    @lazy
    def _edges(self) -> Floats:
        return np.diff(self.vertices, axis=0, append=self.vertices[:1])

    def nodes(self, frequency: float, precision: Precision) -> Floats:
        counts = _nodes_for_cycles(frequency * np.hypot(*self._edges.T), precision.tolerance)
        _check_node_count(counts.sum())
        groups = []
        for count in np.unique(counts):
            t, weights = kernels.gauss_legendre(int(count))
            starts, edges = self.vertices[counts == count, None], self._edges[counts == count, None]
            group = np.zeros((len(edges), len(t), 5))
            group[..., :2], group[..., 2:4] = starts + t[:, None] * edges, weights[:, None] * edges
            groups.append(group.reshape(-1, 5))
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


def point_transform(points: Floats, masses: Complexes, uv: Floats, tolerance: float, threads: int) -> Complexes:
    """Return Σ mass · exp(−2πj k·point), (sets, N), for masses of shape (sets, points)."""
    terms = len(points) * len(uv)
    if terms > 2e6:
        # Costs in units of one direct term: FINUFFT pays for each point and for a grid that spans both sets.
        grid = float(np.prod(4 * np.ptp(points, axis=0) * np.ptp(uv, axis=0) + 32))
        if grid < 2**24 and terms > -12 * np.log(tolerance) * (len(points) + len(uv)) + 30 * grid:
            return _nonuniform_fft(points, masses, uv, tolerance)
    return np.stack([kernels.point_transform(points, row, uv, threads) for row in masses])


def _nonuniform_fft(points: Floats, masses: Complexes, uv: Floats, tolerance: float) -> Complexes:
    import finufft

    result = np.zeros((len(masses), len(uv)), np.complex128)
    for first_source in range(0, len(points), _NUFFT_BATCH):
        for first_target in range(0, len(uv), _NUFFT_BATCH):
            sources, targets = (slice(first, first + _NUFFT_BATCH) for first in (first_source, first_target))
            # One thread: its sums would otherwise depend on timing, and OpenMP hangs in a forked child.
            plan = finufft.Plan(3, 2, eps=max(tolerance / 10, 1e-14), isign=-1, nthreads=1)
            (x, y), (u, v) = points[sources].T.copy(), (2 * np.pi * uv[targets]).T.copy()
            plan.setpts(x, y, None, u, v)
            for row, values in zip(result, masses):
                row[targets] += plan.execute(np.ascontiguousarray(values[sources], np.complex128))
    return result


def grid_sum(uv: Floats, values: Complexes, x: Floats, y: Floats) -> Complexes:
    """Return Σ value · exp(+2πj k·point) on an evenly spaced grid, (sets, y, x), for values of shape (sets, N)."""
    result = np.zeros((len(values), len(y), len(x)), np.complex128)
    for first in range(0, len(uv), 4096):
        part = slice(first, first + 4096)
        along_x, along_y = _waves(uv[part, 0], x), _waves(uv[part, 1], y)
        for image, row in zip(result, values):
            image += (along_y * row[part]) @ along_x.T
    return result


def _waves(frequencies: Floats, axis: Floats) -> Complexes:
    """Return exp(2πj · position · frequency), (positions, frequencies), with two exponentials a frequency."""
    waves = np.empty((len(axis), len(frequencies)), np.complex128)
    waves[0], waves[1:] = np.exp(2j * np.pi * np.outer([axis[0], axis[1] - axis[0]], frequencies))
    return np.cumprod(waves, axis=0, out=waves)
