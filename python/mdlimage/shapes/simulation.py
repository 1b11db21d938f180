"""Noisy Fourier samples of a known shape."""

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_finite, check_threads
from mdlimage._polygons import rings_of
from mdlimage._types import Complexes
from mdlimage.shapes.arrays import check_uv
from mdlimage.shapes.curves.quadrature import EXACT, ClosedPath, PolygonPath, SmoothPath
from mdlimage.shapes.forward.fourier.intensities import Intensities, Intensity
from mdlimage.shapes.results.contour import Contour
from mdlimage.shapes.results.geometry import Shape, check_geometry

_MOST_DECIBELS = 1000


def simulate(
    shape: Shape,
    uv: ArrayLike,
    *,
    snr_db: float,
    intensity: Intensity = 1.0,
    background: Intensity | None = None,
    fov: float | None = None,
    rng: int | np.random.Generator | None = None,
) -> tuple[Complexes, float]:
    """Return samples of a shape's Fourier transform with white complex Gaussian noise, and E|noise|².

    Args:
        shape: A `Contour`, the result of a fit, (V, 2) vertices or shapely geometry. Polygons keep their corners and
            holes.
        uv: As in `Contour.transform`.
        intensity: As in `Contour.transform`.
        background: As in `Contour.transform`.
        fov: As in `Contour.transform`.
        snr_db: The mean of |G|² over the samples, background included, against the noise variance. ``numpy.inf`` adds
            no noise.
        rng: A seed or a NumPy generator.
    """
    frequencies, samples_shape = check_uv(uv)
    if len(frequencies) == 0:
        raise ValueError(f"uv must hold at least one frequency, got shape {(*samples_shape, 2)}")
    if not (isinstance(snr_db, float) and snr_db == np.inf) and abs(check_finite("snr_db", snr_db)) > _MOST_DECIBELS:
        raise ValueError(f"snr_db must be within ±{_MOST_DECIBELS}, or infinite for no noise, got {snr_db}")
    scene, threads = Intensities.checked(intensity, background, fov), check_threads(None)
    outlines: list[ClosedPath]
    if isinstance(shape, Contour):
        outlines = [SmoothPath(shape.coefficients)]
    else:
        outlines = [PolygonPath(ring) for ring in rings_of(check_geometry("shape", shape))]

    clean = np.zeros(len(frequencies), np.complex128) + scene.background_transform(frequencies, threads)
    for outline in outlines:
        clean += scene.object_transform(outline, frequencies, EXACT, threads)
    variance = float(np.mean(np.abs(clean) ** 2) * 10 ** (-snr_db / 10))
    noise = np.random.default_rng(rng).normal(0, np.sqrt(variance / 2), (len(clean), 2)) @ np.array([1, 1j])
    return (clean + noise).reshape(samples_shape), variance
