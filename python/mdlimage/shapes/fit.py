"""Every boundary in sparse Fourier samples, with error bars."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from mdlimage._progress import progress_bar
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.forward.anatomy.model import AnatomyModel
from mdlimage.shapes.forward.fourier.intensities import Intensities, Intensity
from mdlimage.shapes.forward.fourier.measurements import measure
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.forward.fourier.raster import Raster
from mdlimage.shapes.forward.fourier.wrapping import best_centre, centred, into_view
from mdlimage.shapes.results.fourier_report import lesions_report, objects_report
from mdlimage.shapes.results.shape_fit import ShapeFit
from mdlimage.shapes.results.start import Start, start_curves
from mdlimage.shapes.search.anatomy import lesions_in
from mdlimage.shapes.search.fourier import BUDGET, FourierSearch
from mdlimage.shapes.search.queue import Search

# If subtracting the background makes the samples this many times larger, it is not on their scale.
_PLAUSIBLE_GROWTH = 3.0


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
        intensity: What fills every object, as in `Contour.transform`. By default it is estimated.
        background: What the objects hide, as in `Contour.transform`. By default there is none. A `Raster` may be an
            earlier magnitude image of any scale, slightly moved and turned, under one coil or many. Its registration
            and the coils' gains are then fitted too, and reported in `ShapeFit.calibration`.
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
        measured = partial(
            measure, uv, samples, coil_axis=coil_axis, noise_variance=noise_variance, fov=fov, threads=threads
        )
        search = Search(bool(fixed_topology), advance, budget=BUDGET)
        as_given = partial(measured, intensity=intensity, background=background)
        if isinstance(background, Raster) and not callable(intensity):
            scene = Intensities.checked(0 if intensity is None else intensity, background, fov)
            plain = replace(measured(intensity=None, background=None), intensity_known=intensity is not None)
            if anatomy := AnatomyModel.of(plain, scene):
                return _in_anatomy(anatomy, as_given, start, search)
        return fitted(as_given(), start, search)


def fitted(data: FourierModel, start: Start | None, search: Search) -> ShapeFit:
    """Return the fit of checked samples."""
    data = data.with_few_coils()
    curves = None if start is None else start_curves(start, data)
    centre = best_centre(data)
    if curves and centre.any():
        curves = into_view(curves, data.cell, centre)
    outcome = FourierSearch(centred(data, centre), curves, search).run()
    return objects_report(outcome, data, centre, search.trace)


def _in_anatomy(
    data: AnatomyModel, as_given: Callable[[], FourierModel], start: Start | None, search: Search
) -> ShapeFit:
    """Return the fit on the background as it was given if that explains the samples, or else on its registration."""
    given = as_given() if data.to_callers_coils.size == 1 else None
    if given and given.signal_unit > _PLAUSIBLE_GROWTH * data.signal_unit:
        given = None
    if given and FourierSearch(given, None if start is None else start_curves(start, given), search.apart()).is_plain():
        return fitted(given, start, search)
    own = search.apart()
    fit = lesions_report(lesions_in(data, None if start is None else start_curves(start, data), own), data, own.trace)
    if fit.ok or given is None:
        return fit
    return min(fit, fitted(given, start, search), key=lambda found: found.description_length)
