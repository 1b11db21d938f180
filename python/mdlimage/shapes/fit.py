"""Every boundary in sparse Fourier samples, with error bars."""

from __future__ import annotations

from numpy.typing import ArrayLike

from mdlimage._progress import progress_bar
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.data.measurements import measure
from mdlimage.shapes.geometry import Shape
from mdlimage.shapes.result import ShapeFit
from mdlimage.shapes.scene import Intensity
from mdlimage.shapes.search.report import report
from mdlimage.shapes.search.strategy import Search


def fit_shape(
    uv: ArrayLike,
    samples: ArrayLike,
    *,
    coil_axis: int | None = None,
    noise_variance: ArrayLike | None = None,
    intensity: Intensity | None = None,
    background: Intensity | None = None,
    fov: float | None = None,
    start: Shape | None = None,
    fixed_topology: bool = False,
    progress: bool = False,
    threads: int | None = None,
) -> ShapeFit:
    """Find the outline of every object and hole from samples of a scene's Fourier transform.

    The number of curves, their smoothness, their contrasts, the noise and whether the interior varies
    are all chosen by description length. Read `ShapeFit.ok` before using the result.

    Parameters
    ----------
    uv
        Frequencies, (..., 2), in cycles per unit length. Results are in that unit.
    samples
        G(u, v) = ∫∫ f(x, y) exp(−2πj (ux + vy)) dx dy plus noise, with the shape of `uv` less its last axis.
    coil_axis
        The one further axis of `samples`, if several coils saw the same scene.
    noise_variance
        E|noise|²: a number, one per frequency, or one per sample. By default it is estimated.
    intensity, background
        As in `Contour.transform`, for one coil. By default the intensity is estimated and the background is empty.
    fov
        The side of the square scene, centred on the origin. By default it follows from the spacing of `uv`.
    start
        First outlines, as `tomia` takes them: the fit of the frame before, say.
    fixed_topology
        Whether to keep the curves in `start`, neither adding nor removing any.
    progress
        Whether to show a progress bar.
    threads
        By default every core that the process may use. The result does not depend on it.

    Examples
    --------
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
        rings = None if start is None else data.rings_from(start)
        data = data.with_few_coils()
        return report(Search(data, rings, bool(fixed_topology), advance).run(), data)
