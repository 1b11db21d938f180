"""Every boundary in sparse Fourier samples, with error bars."""

from dataclasses import replace

from numpy.typing import ArrayLike

from mdlimage._progress import progress_bar
from mdlimage._types import Floats
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.curves.descriptors import perimeter
from mdlimage.shapes.forward.fourier.imaging import preview_of
from mdlimage.shapes.forward.fourier.intensities import Intensity
from mdlimage.shapes.forward.fourier.measurements import measure
from mdlimage.shapes.forward.fourier.misfit import LOCATING_COVERAGE
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.forward.fourier.wrapping import best_centre, centred, into_view, shifts_into_view
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.results.report import report
from mdlimage.shapes.results.shape_fit import ShapeFit
from mdlimage.shapes.results.start import Start, start_curves
from mdlimage.shapes.results.verdict import MOST_DOUBT
from mdlimage.shapes.search.error_bars import hidden_offsets, widened_covariance
from mdlimage.shapes.search.fourier import BUDGET, FourierSearch, Outcome
from mdlimage.shapes.search.queue import Search, Trace
from mdlimage.shapes.search.symptoms import band_of, noise_of, rendering_of, unexplained


def fit_shape(
    uv: ArrayLike,
    samples: ArrayLike,
    *,
    coil_axis: int | None = None,
    noise_variance: ArrayLike | None = None,
    intensity: Intensity | None = None,
    background: Intensity | None = None,
    fov: float | None = None,
    start: Start | None = None,
    fixed_topology: bool = False,
    progress: bool = False,
    threads: int | None = None,
) -> ShapeFit:
    """Find the outline of every object and hole from samples of a scene's Fourier transform.

    The number of curves, their smoothness, their contrasts, the noise and whether the interior varies
    are all chosen by description length. Read `ShapeFit.ok` before using the result.

    Args:
        uv: Frequencies, (..., 2), in cycles per unit length. Results are in that unit.
        samples: G(u, v) = ∫∫ f(x, y) exp(−2πj (ux + vy)) dx dy plus noise, with the shape of `uv` less its last axis.
        coil_axis: The one further axis of `samples`, if several coils saw the same scene.
        noise_variance: E|noise|²: a number, one per frequency, or one per sample. By default it is estimated.
        intensity: As in `Contour.transform`, for one coil. By default the intensity is estimated and the background is
            empty.
        background: As in `Contour.transform`, for one coil. By default the intensity is estimated and the background
            is empty.
        fov: The side of the square scene, centred on the origin. By default it follows from the spacing of `uv`.
        start: First outlines: a fit, with all its curves; a list of contours; or a shape as `tomia` takes it.
        fixed_topology: Whether to keep the curves in `start`, neither adding nor removing any.
        progress: Whether to show a progress bar.
        threads: By default every core that the process may use. The result does not depend on it.

    Examples:
        >>> import mdlimage as mi
        >>> uv = mi.fft_uv((16, 16), spacing=6.0)
        >>> samples, _ = mi.simulate([(-20, -15), (20, -15), (20, 15), (-20, 15)], uv, snr_db=30, rng=0)
        >>> fit = mi.fit_shape(uv, samples)
        >>> fit.ok, round(fit.area, -2)
        (True, 1200.0)
    """
    with single_threaded_blas(), progress_bar(progress, "fitting") as advance:
        data = measure(
            uv,
            samples,
            coil_axis=coil_axis,
            noise_variance=noise_variance,
            intensity=intensity,
            background=background,
            fov=fov,
            threads=threads,
        )
        return fitted(data, start, Search(bool(fixed_topology), advance, budget=BUDGET))


def fitted(data: FourierModel, start: Start | None, search: Search) -> ShapeFit:
    """Return the fit of checked samples."""
    data = data.with_few_coils()
    curves = None if start is None else start_curves(start, data)
    centre = best_centre(data)
    if curves and centre.any():
        curves = into_view(curves, data.cell, centre)
    outcome = FourierSearch(centred(data, centre), curves, search).run()
    return _result(outcome, data, centre, search.trace)


def _result(outcome: Outcome, data: FourierModel, centre: Floats, trace: Trace) -> ShapeFit:
    state = outcome.settled.explanation
    interior = "given" if data.intensity_known else "constant" if state.interior.is_flat else "smooth"
    nesting = state.nesting.with_halos() if noise_of(state).shows_misfit else state.nesting
    fit = report(
        outcome.settled,
        interior=interior,
        preview=preview_of(data),
        trace=trace,
        covariance=widened_covariance(state) if state.curves else None,
        nesting=nesting,
        cleared=_clear_of_misfit(state),
        shifts=shifts_into_view(state.curves, nesting, data.cell, centre) if centre.any() else None,
    )
    fit = replace(fit, description_length=outcome.nats + state.data.unit_nats)
    if outcome.of_magnitude:
        variance = data.callers_variance(band_of(state).noise_bound ** 2)
        return replace(fit, interior="magnitude", noise_variance=variance)
    return replace(fit, noise_variance=rendering_of(state).noise_variance(noise_of(state), state))


def _clear_of_misfit(state: Explanation) -> list[int]:
    """Return the curves that have too little misfit along them to be wrong. Sparse samples smear it over the view."""
    if not (state.curves and noise_of(state).shows_misfit and unexplained(state).coverage > LOCATING_COVERAGE):
        return []
    offsets = hidden_offsets(state)
    return [
        index
        for index, curve in enumerate(state.curves)
        if offsets[index] * perimeter(curve.coefficients) < MOST_DOUBT * curve.area
    ]
