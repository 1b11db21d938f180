"""Error bars for what the model cannot describe: how far outlines drift with the resolution, and what misfit hides."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.uncertainty import centroid_and_slopes, unit_offset
from mdlimage.shapes.forward.fourier.misfit import LAYOUT_CYCLES
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.settling import settle
from mdlimage.shapes.search.fourier_proposals import smooth_start
from mdlimage.shapes.search.symptoms import band_of, noise_of, rendering_of

# An interior is followed to first order across the last pixel. What is left grows as the square of the pixel, and
# moves the edge by that share of a pixel, so twice the pixel gives eight times the error.
_ERROR_PER_DRIFT = 1 / (2**3 - 1)
_BOUND_DEVIATIONS = 3.0  # the largest offset that the misfit allows is taken to be this many deviations
_ROUNDS = 3
_COARSE_ORDER = 8
_COARSE_PART = 4  # where halving the frequency leaves too many samples, one in this many is kept


class CoarseFit(NamedTuple):
    """Curves that were fitted again to frequencies up to `highest`."""

    curves: tuple[Curve, ...]
    highest: float


def widened_covariance(state: Explanation, hidden: Floats | None, coarse: CoarseFit | None = None) -> Floats:
    """Return the posterior's covariance, plus errors in each curve's size and position that are not noise.

    `hidden` holds the `hidden_offsets` of these curves, and `coarse` is their `coarse_fit` if that is at hand.
    """
    if hidden is None:
        return state.covariance
    covariance, (offsets, shifts) = state.covariance.copy(), _drift(state, coarse)
    offsets = np.hypot(offsets, hidden / _BOUND_DEVIATIONS)
    for curve, block, offset, shift in zip(state.curves, state.layout.curves, offsets, shifts):
        outward = offset * unit_offset(curve.coefficients).ravel()
        covariance[block, block] += np.outer(outward, outward)
        covariance[block, block][:2, :2] += (offset**2 + shift**2) / 2 * np.eye(2)
    return covariance


def hidden_offsets(state: Explanation) -> Floats | None:
    """Return the offset of each curve that would cause as much misfit as lies along it, or None if all is noise."""
    if not state.curves or (state.interior.is_flat and not noise_of(state).shows_misfit):
        return None
    normal, misfits = state.likelihood[1], rendering_of(state).misfit_by_curve(noise_of(state), state.nesting)
    outwards = (unit_offset(curve.coefficients).ravel() for curve in state.curves)
    costs = [outward @ normal[block, block] @ outward / 2 for outward, block in zip(outwards, state.layout.curves)]
    return np.asarray(np.minimum(np.sqrt(misfits / np.maximum(costs, 1e-300)), [c.radius for c in state.curves]))


def coarse_fit(state: Explanation, data: FourierModel) -> CoarseFit:
    """Return a second fit of the curves, at no more than half the resolution of some samples."""
    coarse = data.below(min(data.highest / 2, LAYOUT_CYCLES / 2))
    if len(coarse) > len(data) / 2:
        coarse = data.lowest(len(data) // _COARSE_PART)
    curves = [
        replace(
            Curve.of(descriptors.with_order(c.coefficients, _COARSE_ORDER)),
            contrast=c.contrast,
            own_contrast=c.own_contrast,
        )
        for c in state.curves
    ]
    start = state.on(coarse) if state.interior.is_flat else smooth_start(coarse, curves, state.calibration)
    return CoarseFit(settle(start, _ROUNDS, fixed_topology=True).explanation.curves, coarse.highest)


def _drift(state: Explanation, coarse: CoarseFit | None) -> Floats:
    """Return Richardson's estimates of each curve's offset and shift."""
    if state.data.has_backdrop:  # a lesion's inside is modelled to the last pixel, so its outline does not drift
        return np.zeros((2, len(state.curves)))
    if coarse is None or len(coarse.curves) != len(state.curves):
        coarse = coarse_fit(state, band_of(state))
    drifts = []
    for curve, other in zip(state.curves, coarse.curves):
        shift = centroid_and_slopes(curve.coefficients)[0] - centroid_and_slopes(other.coefficients)[0]
        offset = (curve.area - other.area) / descriptors.perimeter(curve.coefficients)
        # A curve that the coarse samples cannot see may go anywhere.
        drifts.append(np.minimum([abs(offset), np.hypot(*shift)], min(0.5 / coarse.highest, curve.radius)))
    return np.asarray(_ERROR_PER_DRIFT * np.transpose(drifts))
