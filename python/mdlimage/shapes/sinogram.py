"""Every boundary in a sinogram, with error bars, from a scanner that calibrates itself."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_threads
from mdlimage._progress import progress_bar
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.forward.parameters import Estimate
from mdlimage.shapes.forward.rays.calibration import Scanner
from mdlimage.shapes.forward.rays.imaging import BackProjection
from mdlimage.shapes.forward.rays.noise import RayNoise
from mdlimage.shapes.forward.rays.rendering import RayRendering
from mdlimage.shapes.forward.rays.screening import faulty_readings
from mdlimage.shapes.forward.rays.sinogram import check_sinogram, check_variances
from mdlimage.shapes.results.metrology import metrology_columns, metrology_problems
from mdlimage.shapes.results.report import report
from mdlimage.shapes.results.shape_fit import ShapeFit
from mdlimage.shapes.results.start import Start, start_curves
from mdlimage.shapes.search.queue import Search
from mdlimage.shapes.search.rays import RaySearch
from mdlimage.shapes.starts.survey import surveyed


def fit_sinogram(
    sinogram: ArrayLike,
    angles: ArrayLike,
    *,
    spacing: float = 1.0,
    center: float | None = None,
    source_origin: float | None = None,
    source_detector: float | None = None,
    noise_variance: ArrayLike | None = None,
    start: Start | None = None,
    fixed_topology: bool = False,
    progress: bool = False,
    threads: int | None = None,
) -> ShapeFit:
    """Find the outline of every part, hole and inclusion from a CT sinogram, however few its views.

    The axis of rotation, the level of air, beam hardening, blur, ring offsets and the noise are estimated with the
    outlines, and reported in `ShapeFit.calibration`. Read `ShapeFit.ok` before using the result.

    Args:
        sinogram: Line integrals in any unit, (views, cells). NaN, infinite and masked readings are left out.
        angles: One per view, in radians, in any order. Cell j lies (j − center) · spacing along (cos θ, sin θ).
        spacing: The distance between cells on the detector. Results are in its unit.
        center: The cell, with its fraction, on which the axis of rotation is seen. By default it is estimated.
        source_origin: For a fan beam on a flat detector, the distance from the source to the axis. The source is at
            source_origin · (sin θ, −cos θ), as in ASTRA's ``fanflat``. By default the beam is parallel.
        source_detector: For a fan beam, the distance from the source to the detector.
        noise_variance: That of one reading: a number, or an array that broadcasts to the sinogram. By default it is
            estimated.
        start: First outlines, as `fit_shape` takes them: the fit of the slice before, say.
        fixed_topology: Whether to keep the curves in `start`, neither adding nor removing any.
        progress: Whether to show a progress bar.
        threads: By default every core that the process may use. The result does not depend on it.

    Examples:
        >>> import numpy as np
        >>> import mdlimage as mi
        >>> angles = np.arange(6) * np.pi / 6
        >>> offsets = np.arange(64) - 33.2 - 5 * np.cos(angles)[:, None]  # a disc of radius 15 at x = 5
        >>> noise = np.random.default_rng(0).normal(0, 0.5, offsets.shape)
        >>> fit = mi.fit_sinogram(2 * np.sqrt(np.clip(15**2 - offsets**2, 0, None)) + noise, angles)
        >>> fit.ok, round(fit.objects["diameter"][0]), round(fit.calibration["center"].value, 1)
        (True, 30, 33.2)
    """
    scan = check_sinogram(sinogram, angles, spacing, center, source_origin, source_detector)
    variances = None if noise_variance is None else check_variances(noise_variance, scan.readings)
    faulty = faulty_readings(scan.readings)
    scan.readings[faulty] = np.nan
    with single_threaded_blas(), progress_bar(progress, "fitting") as advance:
        survey = surveyed(scan, variances, check_threads(threads))
        data, search = survey.data, Search(bool(fixed_topology), advance)
        curves = None if start is None else start_curves(start, data)
        rays = RaySearch(survey, curves, search)
        best = rays.run()
        state = best.explanation
        covariance = rays.with_axis_free(state).covariance if state.curves else None
        of_noise = cast(RayRendering, state.rendering).noise_estimates(cast(RayNoise, state.noise))
        return report(
            best,
            interior="constant",
            preview=BackProjection.of(data.whole, cast(Scanner, state.calibration), data.length_unit),
            trace=search.trace,
            problems=[*rays.problems(state), *metrology_problems(state, covariance)],
            columns=metrology_columns(state, covariance),
            covariance=covariance,
            calibration={**of_noise, "faulty": Estimate(int(faulty.sum()), 0)},
        )
