"""Error bars on a curve from the covariance of its descriptors, and the Cramér-Rao bound on them."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_finite, check_threads
from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Floats, check_uv, check_variances, frozen
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.contour import Contour
from mdlimage.shapes.quadrature import EXACT
from mdlimage.shapes.scene import Intensity, Scene

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry


def _normals(coefficients: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the outward unit normal at equal steps of t, and the length of each step."""
    tangents = descriptors.points_of(descriptors.derivative(coefficients), count)
    speeds = np.maximum(np.hypot(*tangents.T), 1e-300)
    return descriptors.outward(tangents) / speeds[:, None], speeds / count


def _displacements(coefficients: Floats, count: int) -> Floats:
    """Return how far each of `count` points moves across the curve per unit of each descriptor."""
    basis = descriptors.even_basis(descriptors.order_of(coefficients), count)
    return (basis[:, :, None] * _normals(coefficients, count)[0][:, None]).reshape(count, -1)


def boundary_deviation(coefficients: Floats, covariance: Floats, unmodelled: float = 0.0) -> Floats:
    """Return the standard deviation across the curve at equal steps of t, with a variance added to each."""
    slopes = _displacements(coefficients, max(128, 4 * len(coefficients)))
    return np.asarray(np.sqrt(np.maximum(((slopes @ covariance) * slopes).sum(axis=1), 0) + unmodelled))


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
    return centroid + coefficients[0], ((offsets - centroid).T * shares) @ _displacements(coefficients, count)


def band_round(contour: Contour, deviations: Floats, level: float) -> BaseGeometry:
    """Return the strip that holds each point of the true boundary with this probability."""
    import shapely

    if not 0 < check_finite("level", level) < 1:
        raise ValueError(f"level must lie between 0 and 1, got {level}")
    count = 2 * len(deviations)
    widths = NormalDist().inv_cdf((1 + level) / 2) * np.interp(
        np.arange(count) / 2, np.arange(count // 2), deviations, period=count // 2
    )
    points, reach = contour.points(count), _normals(contour.coefficients, count)[0] * widths[:, None]
    rungs = np.stack([points - reach, points + reach], axis=1)
    return shapely.union_all(
        shapely.convex_hull(shapely.multipoints(np.concatenate([rungs, np.roll(rungs, -1, 0)], 1)))
    )


@dataclass(frozen=True, eq=False, repr=False)
class CramerRaoBound:
    """The least standard deviations that an unbiased estimate of a contour can have.

    Attributes
    ----------
    contour
        The curve that the bound is for.
    area_std
        Of the enclosed area.
    boundary_std
        Across the boundary, at ``contour.points(len(boundary_std))``.
    """

    contour: Contour
    area_std: float
    boundary_std: Floats

    def __post_init__(self) -> None:
        frozen(self.boundary_std)

    def __reduce__(self) -> tuple[type[CramerRaoBound], tuple[object, ...]]:
        return CramerRaoBound, (self.contour, self.area_std, self.boundary_std)

    def __repr__(self) -> str:
        return f"CramerRaoBound(area_std={self.area_std:.4g}, tomia={self.tomia:.4g})"

    @property
    def tomia(self) -> float:
        """The mean misclassified area of an estimate that attains the bound."""
        return expected_misclassified_area(self.contour.coefficients, self.boundary_std)

    def band(self, level: float = 0.95) -> BaseGeometry:
        """Return the narrowest strip that can hold each point of such an estimate with this probability."""
        return band_round(self.contour, self.boundary_std, level)


def cramer_rao_bound(
    contour: Contour,
    uv: ArrayLike,
    *,
    noise_variance: ArrayLike,
    intensity: Intensity = 1.0,
    background: Intensity | None = None,
    fov: float | None = None,
    threads: int | None = None,
) -> CramerRaoBound:
    """Return how well a planned sampling can fix a contour of known order and intensity.

    The order of `contour` sets how much detail is asked for. Where the sampling cannot see some of
    that detail, the bound is far larger than the object.

    Parameters
    ----------
    contour
        The expected shape.
    uv, intensity, background, fov, threads
        As in `Contour.transform`.
    noise_variance
        E|noise|², a number or one per frequency.
    """
    if not isinstance(contour, Contour):
        raise TypeError(f"contour must be a Contour, such as Contour.from_points(xy, 8), got {type(contour).__name__}")
    frequencies, shape = check_uv(uv)
    roots = check_variances(noise_variance, shape).ravel() ** -0.5
    scene, threads, coefficients = (
        Scene.checked(intensity, background, fov),
        check_threads(threads),
        contour.coefficients,
    )
    with single_threaded_blas():
        information, batch = np.zeros((coefficients.size, coefficients.size)), 2**21 // coefficients.size
        for first in range(0, len(frequencies), batch):
            part = slice(first, first + batch)
            rows = (scene.jacobian(coefficients, frequencies[part], EXACT, threads) * roots[part]).view(np.float64)
            information += 2 * rows @ rows.T
        if not information.any():
            raise ValueError(
                f"uv and intensity must say something about the contour, got {len(frequencies)} blind samples"
            )
        # Steps that only slide points along the curve change nothing, so they are left out before inverting.
        _, strengths, directions = np.linalg.svd(
            _displacements(coefficients, 4 * len(coefficients)), full_matrices=False
        )
        moving = (directions.T / np.maximum(strengths, 1e-300))[:, strengths > 1e-5 * strengths[0]]
        values, vectors = np.linalg.eigh(moving.T @ information @ moving)
        root = moving @ vectors / np.sqrt(np.maximum(values, 1e-14 * values[-1]))
        area_std = float(np.linalg.norm(descriptors.area_gradient(coefficients).ravel() @ root))
        return CramerRaoBound(contour, area_std, boundary_deviation(coefficients, root @ root.T))
