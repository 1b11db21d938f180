"""Finds the samples and coils that are not measurements of the scene: zeros, copies and spikes."""

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.forward.fourier.field_of_view import MIN_SAMPLES

_ROUNDING = 1e-6  # what single precision leaves of a zero or of a copy, as a share of the samples' rms
_NEIGHBOURS = 12
_SPIKE_RATIO = 40.0  # a sample's power over its neighbours' mean; noise reaches this once in 5e7 samples
_MOST_SPIKES = 16
_COPY_SAMPLES = 4096  # enough to show that a coil repeats others
_LEAST_STRENGTH = 10 * _ROUNDING  # the share of a coil that the others must fail to explain for it to be distinct
_KEY_STEPS = 2**20  # frequencies are rounded to so many steps to find their mirror images


def unsampled(values: Complexes) -> NDArray[np.bool_]:
    """Return the frequencies at which every coil holds zero, as files do for lines that were not taken."""
    largest = np.abs(values).max(axis=0)
    scaled = largest / (largest.max(initial=0) or 1)
    zero = scaled <= _ROUNDING * np.linalg.norm(scaled) / np.sqrt(max(len(scaled), 1))
    return np.asarray(zero & (np.count_nonzero(~zero) >= MIN_SAMPLES))


def distinct_coils(values: Complexes) -> NDArray[np.intp]:
    """Return the coils that are neither dead nor, noise and all, a combination of the others."""
    from scipy.linalg import qr

    if len(values) == 1:
        return np.zeros(1, np.intp)
    some = values[:, :_COPY_SAMPLES]
    peaks = np.abs(some).max(axis=1, keepdims=True)
    triangle, order = qr((some / np.where(peaks > 0, peaks, 1)).T, mode="r", pivoting=True)
    strengths = np.abs(triangle.diagonal())
    return np.sort(order[: max(np.count_nonzero(strengths > _LEAST_STRENGTH * strengths[0]), 1)]).astype(np.intp)


def combinations_of(values: Complexes, distinct: NDArray[np.intp]) -> Complexes:
    """Return the matrix that gives every coil from the distinct ones."""
    if len(distinct) == len(values):
        return np.eye(len(values), dtype=np.complex128)
    some = values[:, :_COPY_SAMPLES].T / (np.abs(values[:, :_COPY_SAMPLES]).max() or 1)
    return np.asarray(np.linalg.lstsq(some[:, distinct], some)[0].T, np.complex128)


def mirror_copies(frequencies: Floats, values: Complexes) -> NDArray[np.bool_]:
    """Return which samples only repeat those at −k, noise and all, as half the FFT of a real image does."""
    keys = np.rint(frequencies * (_KEY_STEPS / np.abs(frequencies).max())) @ [1, 1j]
    ranked = np.argsort(keys)
    mirror = ranked[np.searchsorted(keys[ranked], -keys) % len(keys)]
    copies = (keys[mirror] == -keys) & (keys < 0)
    scaled = values / (np.abs(values).max() or 1)
    own, opposite = scaled[:, copies], scaled[:, mirror[copies]]
    turn = np.exp(1j * np.angle((own * opposite).sum(axis=1, keepdims=True)))  # twice the phase of the gain
    are_exact = bool((np.abs(own - turn * opposite.conj()) < _ROUNDING).all())
    return np.asarray(copies & are_exact & (np.count_nonzero(~copies) >= MIN_SAMPLES))


def spikes(uv: Floats, powers: Floats, least: float = 0.0) -> NDArray[np.bool_]:
    """Return the samples whose power stands far above `least` and above that of their nearest neighbours.

    The frequencies must be in order of |k|.
    """
    from scipy.ndimage import median_filter

    found = np.zeros(len(uv), bool)
    if len(uv) < 4 * _NEIGHBOURS:
        return found
    typical = np.maximum(median_filter(powers, 2 * _NEIGHBOURS + 1, mode="mirror"), max(least, 1e-300))
    suspects = np.flatnonzero(powers > _SPIKE_RATIO * typical)
    places = uv.view(np.complex128)[:, 0]
    for suspect in suspects[np.argsort(typical[suspects] / powers[suspects])[:_MOST_SPIKES]]:
        distances = np.abs(places - places[suspect])
        distances[suspect] = np.inf
        around = powers[np.argpartition(distances, _NEIGHBOURS)[:_NEIGHBOURS]]
        found[suspect] = powers[suspect] > _SPIKE_RATIO * around.mean()
    return found
