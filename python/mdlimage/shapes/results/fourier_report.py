"""The results of the searches in Fourier samples: for objects on a known background, and for lesions in anatomy."""

from dataclasses import replace
from typing import cast

from mdlimage._types import Floats
from mdlimage.shapes.curves.descriptors import perimeter
from mdlimage.shapes.forward.anatomy.anatomy import Anatomy
from mdlimage.shapes.forward.fourier.imaging import preview_of
from mdlimage.shapes.forward.fourier.misfit import LOCATING_COVERAGE
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.forward.fourier.wrapping import shifts_into_view
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.results.report import report
from mdlimage.shapes.results.shape_fit import ShapeFit
from mdlimage.shapes.results.verdict import MOST_DOUBT
from mdlimage.shapes.search.error_bars import hidden_offsets, widened_covariance
from mdlimage.shapes.search.fourier import Outcome
from mdlimage.shapes.search.queue import Trace
from mdlimage.shapes.search.symptoms import band_of, noise_of, rendering_of, unexplained


def objects_report(outcome: Outcome, data: FourierModel, centre: Floats, trace: Trace) -> ShapeFit:
    """Return the result of a search in `data` with `centre` moved to the origin."""
    state = outcome.settled.explanation
    interior = "given" if data.intensity_known else "constant" if state.interior.is_flat else "smooth"
    nesting = state.nesting.with_halos(noise_of(state).shows_misfit)
    hidden = hidden_offsets(state)
    fit = report(
        outcome.settled,
        interior=interior,
        preview=preview_of(data),
        trace=trace,
        covariance=widened_covariance(state, hidden, outcome.coarse) if state.curves else None,
        nesting=nesting,
        cleared=_clear_of_misfit(state, hidden),
        shifts=shifts_into_view(state.curves, nesting, data.cell, centre) if centre.any() else None,
    )
    if outcome.of_magnitude:
        variance = data.callers_variance(band_of(state).noise_bound ** 2)
        return replace(fit, interior="magnitude", noise_variance=variance, description_length=outcome.nats)
    return _of_all_samples(fit, outcome)


def lesions_report(outcome: Outcome, data: FourierModel, trace: Trace) -> ShapeFit:
    state = outcome.settled.explanation
    block = state.layout.interior
    hidden = hidden_offsets(state)
    fit = report(
        outcome.settled,
        interior="given" if data.intensity_known else "lesion",
        preview=preview_of(data),
        trace=trace,
        covariance=widened_covariance(state, hidden) if state.curves else None,
        cleared=_clear_of_misfit(state, hidden),
        calibration=cast(Anatomy, state.interior).estimates(state.covariance[block, block], data),
    )
    return _of_all_samples(fit, outcome)


def _of_all_samples(fit: ShapeFit, outcome: Outcome) -> ShapeFit:
    state = outcome.settled.explanation
    variance = rendering_of(state).noise_variance(noise_of(state), state)
    return replace(fit, description_length=outcome.nats, noise_variance=variance)


def _clear_of_misfit(state: Explanation, offsets: Floats | None) -> list[int]:
    """Return the curves that have too little misfit along them to be wrong. Sparse samples smear it over the view."""
    if offsets is None or not (noise_of(state).shows_misfit and unexplained(state).coverage > LOCATING_COVERAGE):
        return []
    return [
        index
        for index, curve in enumerate(state.curves)
        if offsets[index] * perimeter(curve.coefficients) < MOST_DOUBT * curve.area
    ]
