"""How well a planned sampling can fix a contour."""

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_threads
from mdlimage.shapes.arrays import check_uv, check_variances
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.quadrature import EXACT
from mdlimage.shapes.curves.uncertainty import boundary_deviation, displacements
from mdlimage.shapes.forward.fourier.intensities import Intensities, Intensity
from mdlimage.shapes.forward.fourier.interiors import FlatInterior
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.rendering import MOST_ROWS, FourierRendering
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.parameters import NO_CALIBRATION, Parameters
from mdlimage.shapes.results.bound import CramerRaoBound
from mdlimage.shapes.results.contour import Contour

_LEAST_MOTION = 1e-5  # a step that moves the curve by less than this share of the largest motion only slides along it
_LEAST_INFORMATION = 1e-14  # as a share of the largest; it keeps the bound finite for detail that is not seen at all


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

    Args:
        contour: The expected shape.
        uv: As in `Contour.transform`.
        intensity: As in `Contour.transform`.
        background: As in `Contour.transform`.
        fov: As in `Contour.transform`.
        threads: As in `Contour.transform`.
        noise_variance: E|noise|², a number or one per frequency.
    """
    if not isinstance(contour, Contour):
        raise TypeError(f"contour must be a Contour, such as Contour.from_points(xy, 8), got {type(contour).__name__}")
    frequencies, shape = check_uv(uv)
    weights = 1 / check_variances(noise_variance, shape).ravel()
    scene, threads = Intensities.checked(intensity, background, fov), check_threads(threads)
    coefficients = contour.coefficients
    with single_threaded_blas():
        information = np.zeros((coefficients.size, coefficients.size))
        for first in range(0, len(frequencies), MOST_ROWS):  # more at once would give only an estimate
            part = slice(first, first + MOST_ROWS)
            data = FourierSamples.planned(frequencies[part], weights[part], scene, threads)
            parameters = Parameters((Curve.of(coefficients),), FlatInterior.of(data), NO_CALIBRATION, is_complex=True)
            information += FourierRendering(data, parameters, EXACT).normal(BandedNoise.white(data, 1.0))
        if not information.any():
            raise ValueError(
                f"uv and intensity must say something about the contour, got {len(frequencies)} blind samples"
            )
        # Steps that only slide points along the curve change nothing, so they are left out before inverting.
        _, strengths, directions = np.linalg.svd(
            displacements(coefficients, 4 * len(coefficients)), full_matrices=False
        )
        moving = (directions.T / np.maximum(strengths, 1e-300))[:, strengths > _LEAST_MOTION * strengths[0]]
        values, vectors = np.linalg.eigh(moving.T @ information @ moving)
        root = moving @ vectors / np.sqrt(np.maximum(values, _LEAST_INFORMATION * values[-1]))
        area_std = float(np.linalg.norm(descriptors.area_gradient(coefficients).ravel() @ root))
        return CramerRaoBound(contour, area_std, boundary_deviation(coefficients, root @ root.T))
