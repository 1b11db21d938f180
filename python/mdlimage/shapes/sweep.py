"""The published estimator: one curve of known intensity, its order chosen by two-part MDL."""

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_integer
from mdlimage._polygons import ring_area
from mdlimage._progress import progress_bar
from mdlimage._types import Floats
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.forward.fourier.intensities import Intensity
from mdlimage.shapes.forward.fourier.measurements import measure
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.published.single_curve import CurveFit, fit_order
from mdlimage.shapes.results.contour import Contour
from mdlimage.shapes.results.geometry import Shape
from mdlimage.shapes.results.order_sweep import OrderSweep
from mdlimage.shapes.results.start import start_rings
from mdlimage.shapes.starts.fourier import first_sketch

MAX_SWEEP_ORDER = 128
_DEFAULT_ORDER_LIMIT = 64
_SAMPLES_PER_ORDER = 8  # this leaves at least half of the independent numbers in the samples to estimate the noise
_PATIENCE = (6, 12)  # the fewest and the most orders in a row without a gain that end a sweep
_SPECKS_PER_CYCLE = 8  # where an image shows nothing, the first outline has a radius of one cycle over this


def sweep_orders(
    uv: ArrayLike,
    samples: ArrayLike,
    *,
    noise_variance: ArrayLike | None = None,
    intensity: Intensity = 1.0,
    background: Intensity | None = None,
    fov: float | None = None,
    max_order: int | None = None,
    start: Shape | None = None,
    progress: bool = False,
    threads: int | None = None,
) -> OrderSweep:
    """Fit one curve of each order to Fourier samples, and choose the order by two-part MDL.

    This is the estimator of Schmid, Bresler and Moulin. It assumes one object of known intensity and
    does not check that; `fit_shape` assumes less, is more accurate and gives a verdict.

    Args:
        uv: Frequencies, (..., 2), in cycles per unit length. Results are in that unit.
        samples: The transform at `uv`, with the shape of `uv` less its last axis.
        noise_variance: E|noise|², a number or one per sample. By default each order estimates it from its residual.
        intensity: As in `Contour.transform`.
        background: As in `Contour.transform`.
        fov: The side of the square scene, centred on the origin. By default it follows from the spacing of `uv`.
        max_order: By default the sweep ends once several orders in a row have not shortened the description, or at 64.
        start: A first outline, as `tomia` takes it. By default it is cut from a total-variation image.
        progress: Whether to show a progress bar.
        threads: By default every core that the process may use. The result does not depend on it.
    """
    if intensity is None:
        raise TypeError(
            "intensity must be a number, a function of (x, y) or a Raster, got None; fit_shape estimates it"
        )
    if max_order is not None:
        max_order = check_integer("max_order", max_order, 1, MAX_SWEEP_ORDER)
    with single_threaded_blas():
        data = measure(
            uv,
            samples,
            coil_axis=None,
            noise_variance=noise_variance,
            intensity=intensity,
            background=background,
            fov=fov,
            threads=threads,
        )
        if max_order is not None and 4 * max_order + 1 >= 2 * len(data):
            raise ValueError(f"max_order={max_order} needs over {2 * max_order} samples, got {len(data)}")
        fits = _sweep(data, _first_outline(data, start), max_order, progress)
    return OrderSweep(
        orders=np.array([descriptors.order_of(fit.coefficients) for fit in fits]),
        description_lengths=np.array([fit.description_length + data.unit_nats for fit in fits]),
        contours=tuple(Contour(descriptors.normalized(fit.coefficients) * data.length_unit) for fit in fits),
    )


def _first_outline(data: FourierModel, start: Shape | None) -> Floats:
    if start is not None:
        if not (rings := start_rings(start, data.length_unit)):
            raise ValueError("start must enclose an area, got an empty shape")
        return max(rings, key=ring_area)
    speck = descriptors.circle(np.zeros(2), 1 / (_SPECKS_PER_CYCLE * max(data.highest, 1)))
    return max(first_sketch(data), key=ring_area, default=speck)


def _sweep(data: FourierModel, outline: Floats, max_order: int | None, progress: bool) -> list[CurveFit]:
    last = max_order or int(np.clip(len(data) // _SAMPLES_PER_ORDER, 2, _DEFAULT_ORDER_LIMIT))
    first = descriptors.from_polygon(outline, last)
    # A shape with n-fold symmetry gains only at every n-th order, so wait for as many as the samples resolve.
    patience = int(np.clip(data.highest * descriptors.perimeter(first), *_PATIENCE))
    fits: list[CurveFit] = []
    with progress_bar(progress, "orders", max_order) as advance:
        for order in range(1, last + 1):
            if (fit := fit_order(data, descriptors.with_order(first, order), fits[-1] if fits else None)) is not None:
                fits.append(fit)
            advance()
            best = min(fits, key=lambda fit: fit.description_length)
            if max_order is None and order >= descriptors.order_of(best.coefficients) + patience:
                break
    return fits
