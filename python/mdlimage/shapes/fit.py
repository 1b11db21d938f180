"""Every boundary in sparse Fourier samples, with error bars."""

from dataclasses import replace
from typing import cast

from numpy.typing import ArrayLike

from mdlimage._progress import progress_bar
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.forward.fourier.imaging import preview_of
from mdlimage.shapes.forward.fourier.intensities import Intensity
from mdlimage.shapes.forward.fourier.measurements import measure
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.results.report import report
from mdlimage.shapes.results.shape_fit import ShapeFit
from mdlimage.shapes.results.start import Start, start_curves
from mdlimage.shapes.search.fourier import FourierSearch, Outcome
from mdlimage.shapes.search.queue import Trace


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
        curves = None if start is None else start_curves(start, data)
        data = data.with_few_coils()
        return _result(FourierSearch(data, curves, bool(fixed_topology), advance).run(), data)


def _result(outcome: Outcome, data: FourierModel) -> ShapeFit:
    state = outcome.settled.explanation
    interior = "given" if data.intensity_known else "constant" if state.interior.is_flat else "smooth"
    levels = cast(BandedNoise, state.noise).levels
    # Misfit gathers at the edges, not evenly as the noise model has it.
    covariance = state.covariance * (1 + 1.25 * (1 - levels[-1] / levels[0])) if state.curves else None
    fit = report(outcome.settled, interior=interior, preview=preview_of(data), trace=Trace(), covariance=covariance)
    fit = replace(fit, description_length=outcome.nats + state.data.unit_nats)
    if outcome.of_magnitude:
        variance = (
            cast(FourierModel, state.data).noise_bound ** 2
            * data.coil_variance_ratio
            * data.signal_unit
            * data.signal_unit
        )
        return replace(fit, interior="magnitude", noise_variance=variance)
    return fit
