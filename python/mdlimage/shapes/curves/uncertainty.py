"""Error bars on a curve from the covariance of its descriptors."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from mdlimage._checks import check_finite
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_DEVIATION_POINTS = (128, 4)  # the fewest, and so many for each row of descriptors


def _normals(coefficients: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the outward unit normal at equal steps of t, and the length of each step."""
    tangents = descriptors.points_of(descriptors.derivative(coefficients), count)
    speeds = np.maximum(np.hypot(*tangents.T), 1e-300)
    return descriptors.outward(tangents) / speeds[:, None], speeds / count


def propagated(slopes: Floats, covariance: Floats, added_variance: float = 0.0) -> Floats:
    """Return the deviation of each quantity, given a row of its derivatives by parameters with this covariance."""
    return np.asarray(np.sqrt(np.maximum(((slopes @ covariance) * slopes).sum(axis=1), 0) + added_variance))


def displacements(coefficients: Floats, count: int) -> Floats:
    """Return how far each of `count` points moves across the curve per unit of each descriptor."""
    basis = descriptors.even_basis(descriptors.order_of(coefficients), count)
    return (basis[:, :, None] * _normals(coefficients, count)[0][:, None]).reshape(count, -1)


def unit_offset(coefficients: Floats) -> Floats:
    """Return the change of descriptors that moves the whole curve outwards by one unit."""
    count = 4 * len(coefficients)
    change = descriptors.even_sums(_normals(coefficients, count)[0], 0.0, descriptors.order_of(coefficients)) / count
    change[1:] *= 2
    return change


def boundary_deviation(coefficients: Floats, covariance: Floats, unmodelled: float = 0.0) -> Floats:
    """Return the standard deviation across the curve at equal steps of t, with a variance added to each."""
    slopes = displacements(coefficients, descriptors.point_count(_DEVIATION_POINTS, len(coefficients)))
    return propagated(slopes, covariance, unmodelled)


def expected_misclassified_area(coefficients: Floats, deviations: Floats) -> float:
    """Return the mean area between the curve and one that strays from it with these deviations."""
    return float(np.sqrt(2 / np.pi) * deviations @ _normals(coefficients, len(deviations))[1])


def centroid_and_slopes(coefficients: Floats) -> tuple[Floats, Floats]:
    """Return the centroid of the enclosed area and its derivative, (2, descriptors)."""
    count = 2 * len(coefficients) + 2  # enough for products of three harmonics
    offsets = descriptors.points_of(coefficients, count) - coefficients[0]
    normals, lengths = _normals(coefficients, count)
    shares = lengths / descriptors.signed_area(coefficients)
    centroid = (offsets**2 * normals).T @ shares / 2
    return centroid + coefficients[0], ((offsets - centroid).T * shares) @ displacements(coefficients, count)


def band_round(coefficients: Floats, deviations: Floats, level: float) -> BaseGeometry:
    """Return the strip that holds each point of the true boundary with this probability."""
    import shapely

    if not 0 < check_finite("level", level) < 1:
        raise ValueError(f"level must lie between 0 and 1, got {level}")
    count = 2 * len(deviations)
    widths = NormalDist().inv_cdf((1 + level) / 2) * np.interp(
        np.arange(count) / 2, np.arange(count // 2), deviations, period=count // 2
    )
    points, reach = descriptors.points_of(coefficients, count), _normals(coefficients, count)[0] * widths[:, None]
    rungs = np.stack([points - reach, points + reach], axis=1)
    return shapely.union_all(
        shapely.convex_hull(shapely.multipoints(np.concatenate([rungs, np.roll(rungs, -1, 0)], 1)))
    )
