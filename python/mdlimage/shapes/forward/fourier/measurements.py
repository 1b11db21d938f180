"""Checks the caller's samples, and brings them into the units that the estimators work in."""

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_threads
from mdlimage._types import Floats
from mdlimage.shapes.arrays import check_samples, check_size, check_uv, check_variances
from mdlimage.shapes.forward.fourier.field_of_view import field_of_view
from mdlimage.shapes.forward.fourier.intensities import Intensities
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.forward.fourier.samples import NOISE_FLOOR, outer_deviation
from mdlimage.shapes.forward.fourier.screening import combinations_of, distinct_coils, mirror_copies, spikes, unsampled

MAX_FIT_SAMPLES = 2**22
_CENTRAL_CYCLES = 1.5  # across the view. Nearer to k = 0, a large object may itself look like a spike.


def measure(
    uv: ArrayLike,
    samples: ArrayLike,
    *,
    coil_axis: int | None,
    noise_variance: ArrayLike | None,
    intensity: object,
    background: object,
    fov: float | None,
    threads: object,
) -> FourierModel:
    """Check the arguments that both estimators take, and convert them."""
    check_size("uv", uv, 2 * MAX_FIT_SAMPLES)
    try:
        frequencies, shape = check_uv(uv)
    except ValueError as error:
        raise ValueError(f"{error} (samples has shape {getattr(samples, 'shape', 'unknown')})") from None
    values = check_samples(samples, shape, coil_axis)
    scene = Intensities.checked(0 if intensity is None else intensity, background, fov)
    thread_count = check_threads(threads)
    if len(values) > 1 and not (intensity is None and background is None):
        raise ValueError(
            f"with {len(values)} coils, each of a gain of its own, background must be None or a Raster, "
            "and intensity None or, with that Raster, a number"
        )

    if intensity is not None and scene.is_uniform and scene.constant_step == 0:
        raise ValueError(f"intensity must differ from the background, got {intensity} on {background or 0}")

    order = np.argsort(np.hypot(*frequencies.T), kind="stable")
    frequencies, values = frequencies[order], values[:, order]
    coils, taken = distinct_coils(values), ~unsampled(values)
    to_callers_coils = combinations_of(values, coils)
    view = field_of_view(frequencies, taken, values[coils], fov)
    order, frequencies, values, length = order[taken], frequencies[taken], values[coils][:, taken], view.side
    powers = (np.abs(values / (np.abs(values).max() or 1)) ** 2).sum(axis=0)
    kept = ~(spikes(frequencies, powers) & (np.hypot(*frequencies.T) * length > _CENTRAL_CYCLES))
    kept[kept] = ~mirror_copies(frequencies[kept], values[:, kept])
    order, frequencies, values = order[kept], frequencies[kept], values[:, kept]
    values -= scene.background_transform(frequencies, thread_count)
    peak = float(np.abs(values).max())
    signal = peak * float(np.sqrt(np.mean(np.abs(values / peak) ** 2))) if peak else 1.0
    weights = np.ones((1, len(order)))
    if noise_variance is not None:
        variances = _variances(noise_variance, np.shape(samples), shape, coil_axis)[:, order]
        variances = variances[coils] if len(variances) > 1 else variances
        signal = signal if peak else float(np.sqrt(variances.max()))
        weights = 1 / np.maximum(variances / signal / signal, NOISE_FLOOR)
    return FourierModel(
        uv=frequencies * length,
        samples=np.ascontiguousarray(values / signal),
        weights=np.ascontiguousarray(weights),
        noise_known=noise_variance is not None,
        scene=scene.rescaled(length, signal),
        intensity_known=intensity is not None,
        cell=view.cell * length,
        noise_bound=1.0 if noise_variance is not None else outer_deviation(values) / signal,
        length_unit=length,
        signal_unit=signal,
        threads=thread_count,
        is_periodic=view.is_periodic,
        to_callers_coils=to_callers_coils,
    )


def _variances(given: ArrayLike, full: tuple[int, ...], shape: tuple[int, ...], coil_axis: int | None) -> Floats:
    """Return (coils or 1, N) from a number, one per frequency, or an array with the axes of the samples."""
    if coil_axis is not None and np.ndim(given) == len(full):
        return np.moveaxis(check_variances(given, full), coil_axis, 0).reshape(full[coil_axis], -1)
    return check_variances(given, shape).reshape(1, -1)
