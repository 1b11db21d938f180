"""Arithmetic on Fourier descriptors: arrays (2 order + 1, 2) with rows constant, cos 1, sin 1, ..."""

from functools import lru_cache

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.arrays import frozen

# Each pair is the fewest points, and the points for each harmonic if that makes more.
_POLYGON_POINTS = (64, 8)  # enough to stand for a curve as a polygon
_TRACING_POINTS = (256, 32)  # along a polygon, to find its Fourier series


def order_of(coefficients: Floats) -> int:
    """Return the highest harmonic."""
    return len(coefficients) // 2


@lru_cache(maxsize=256)
def harmonic_numbers(order: int) -> Floats:
    """Return the harmonic of each row: 0, 1, 1, 2, 2, ..."""
    return frozen(np.ceil(np.arange(2 * order + 1) / 2))


@lru_cache(maxsize=256)
def stiffness(order: int) -> Floats:
    """Return a weight k² for each descriptor. Damping steps by it keeps them smooth."""
    return frozen(np.repeat(np.maximum(harmonic_numbers(order), 1) ** 2, 2))


def basis_at(parameters: Floats, order: int) -> Floats:
    """Return the matrix, (parameters, 2 order + 1), that takes descriptors to points."""
    angles = 2 * np.pi * np.outer(parameters, np.arange(1, order + 1))
    basis = np.ones((len(parameters), 2 * order + 1))
    basis[:, 1::2], basis[:, 2::2] = np.cos(angles), np.sin(angles)
    return basis


@lru_cache(maxsize=64)
def even_basis(order: int, count: int) -> Floats:
    """Return `basis_at` for `count` equal steps from t = 0."""
    return frozen(basis_at(np.arange(count) / count, order))


def even_sums(values: Floats, first: float, order: int) -> Floats:
    """Return `basis_at(t, order).T @ values` for t in equal steps round the curve from `first`."""
    sums = np.fft.rfft(values, axis=0)[: order + 1] * np.exp(-2j * np.pi * first * np.arange(order + 1))[:, None]
    result = np.empty((2 * order + 1, 2))
    result[0], result[1::2], result[2::2] = sums[0].real, sums[1:].real, -sums[1:].imag
    return result


def derivative(coefficients: Floats) -> Floats:
    """Return the descriptors of ds/dt. Applied to the identity, it gives the matrix that does so."""
    rates = 2 * np.pi * harmonic_numbers(order_of(coefficients))[1::2, None]
    result = np.zeros_like(coefficients)
    result[1::2], result[2::2] = rates * coefficients[2::2], -rates * coefficients[1::2]
    return result


def point_count(rule: tuple[int, int], size: int) -> int:
    """Return the number of points under a rule of (the fewest, so many for each unit of size)."""
    return max(rule[0], rule[1] * size)


def points_of(coefficients: Floats, count: int | None = None) -> Floats:
    """Return points at equal steps of t; by default enough to stand for the curve as a polygon."""
    order = order_of(coefficients)
    return np.asarray(even_basis(order, count or point_count(_POLYGON_POINTS, order)) @ coefficients)


def circle(centre: Floats, radius: float) -> Floats:
    """Return points on a circle, counter-clockwise."""
    return points_of(np.array([centre, [radius, 0], [0, radius]]))


def signed_area(coefficients: Floats) -> float:
    """Return the enclosed area, positive for a counter-clockwise curve."""
    return float(np.vdot(area_gradient(coefficients), coefficients)) / 2


def area_gradient(coefficients: Floats) -> Floats:
    """Return the derivative of the signed area with respect to each descriptor."""
    return outward(derivative(coefficients)) / 2


def outward(tangents: Floats) -> Floats:
    """Turn the tangents of a counter-clockwise curve into outward normals of the same length."""
    return tangents[:, ::-1] * (1.0, -1.0)


def perimeter(coefficients: Floats) -> float:
    """Return the length of the curve."""
    return float(np.hypot(*points_of(derivative(coefficients)).T).mean())


def with_order(coefficients: Floats, order: int) -> Floats:
    """Return the descriptors cut off at `order`, or padded to it with zeros."""
    result = np.zeros((2 * order + 1, 2))
    result[: len(coefficients)] = coefficients[: len(result)]
    return result


def shifted(coefficients: Floats, shift: Floats) -> Floats:
    """Return the same curve in another place."""
    return np.vstack([coefficients[0] + shift, coefficients[1:]])


def counter_clockwise(coefficients: Floats) -> Floats:
    """Return the same curve, reversed if it ran clockwise."""
    result = coefficients.copy()
    if signed_area(coefficients) < 0:
        result[2::2] *= -1
    return result


def normalized(coefficients: Floats) -> Floats:
    """Return the same curve, counter-clockwise, and started at the one point where b₁ = c₁ and a₁ + d₁ > 0."""
    result = counter_clockwise(coefficients)
    (a, c), (b, d) = result[1:3]
    shift = np.arctan2(b - c, a + d) * np.arange(1, order_of(result) + 1)[:, None]
    cosines, sines = result[1::2].copy(), result[2::2].copy()
    result[1::2] = cosines * np.cos(shift) + sines * np.sin(shift)
    result[2::2] = sines * np.cos(shift) - cosines * np.sin(shift)
    return result


def from_polygon(vertices: Floats, order: int) -> Floats:
    """Return the Fourier series of a polygon traced at constant speed, counter-clockwise."""
    edges = np.diff(vertices, axis=0, append=vertices[:1])
    travelled = np.concatenate([[0.0], np.cumsum(np.hypot(*edges.T))])
    count = point_count(_TRACING_POINTS, order)
    stations = np.arange(count) * (travelled[-1] / count)
    points = np.stack([np.interp(stations, travelled[:-1], axis, period=travelled[-1]) for axis in vertices.T], -1)
    result = even_sums(points, 0.0, order) * (2 / count)
    result[0] /= 2
    return counter_clockwise(result)
