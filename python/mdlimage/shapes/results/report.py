"""Turns the explanation that a search ends with into a result in the caller's units."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.curves.uncertainty import (
    boundary_deviation,
    centroid_and_slopes,
    expected_misclassified_area,
    propagated,
)
from mdlimage.shapes.forward.model import Preview
from mdlimage.shapes.forward.parameters import Estimate, Interior
from mdlimage.shapes.forward.problem import Problem
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.settling import Settled
from mdlimage.shapes.results.contour import Contour
from mdlimage.shapes.results.shape_fit import ShapeFit
from mdlimage.shapes.results.verdict import SURE_DOUBT, curve_verdicts, problems_of
from mdlimage.shapes.search.queue import Trace

_NUDGE = 1e-3  # the step of a finite difference, in deviations
_MOST_STEPS = 100  # this many random steps give a deviation to within 7%


def report(
    settled: Settled,
    *,
    interior: str,
    preview: Preview,
    trace: Trace,
    problems: Iterable[Problem] = (),
    columns: Mapping[str, NDArray[Any]] | None = None,
    covariance: Floats | None = None,
    nesting: Nesting | None = None,
    shifts: Floats | None = None,
    cleared: Collection[int] = (),
    calibration: Mapping[str, Estimate] | None = None,
) -> ShapeFit:
    """Return the public result of a search.

    Args:
        settled: The explanation that it ended with.
        interior: As in `ShapeFit`.
        preview: The backdrop of the plot.
        trace: What it tried.
        problems: Any beyond those that every fit is checked for. Curves go by their index in the explanation.
        columns: Further columns of the table, in the caller's units and the explanation's order.
        covariance: Of all parameters, if it is not the posterior's.
        nesting: Of the curves, if it is not the explanation's. Its halos are left out of the result.
        shifts: What to add to the position of each curve, in fields of view.
        cleared: Curves that are known to be sound, whatever is wrong with the scene as a whole.
        calibration: Estimates beyond those of the explanation's calibration.
    """
    state = settled.explanation
    unit, layout = state.data.length_unit, state.layout
    nesting = state.nesting if nesting is None else nesting
    shifts = np.zeros((len(state.curves), 2)) if shifts is None else shifts
    order = [index for index in nesting.largest_first if index not in nesting.halos]
    rows = {index: row for row, index in enumerate(order)}
    if covariance is None:
        covariance = np.diag(1 / state.parameters.diagonal_prior[0]) if state.is_empty else state.covariance
    deviations = [
        boundary_deviation(curve.coefficients, covariance[block, block], curve.unmodelled_variance())
        for curve, block in zip(state.curves, layout.curves)
    ]
    doubts = np.array([expected_misclassified_area(c.coefficients, own) for c, own in zip(state.curves, deviations)])
    area, slopes = state.solid_area(nesting)

    found = [*problems_of(settled, nesting, doubts), *problems]
    if cleared := [index for index in cleared if doubts[index] < SURE_DOUBT * state.curves[index].area]:
        suspects = [index for index in order if index not in cleared]
        found = [p if p.curves is not None or p.code == "unsettled" else Problem(p.code, p, suspects) for p in found]
    table = {
        "parent": np.array([rows.get(parent, -1) for parent in nesting.parents], np.int64),
        "is_hole": np.array(nesting.holes, bool),
        "kind": np.array(nesting.kinds, str),
        **_measured_columns(state, covariance, shifts),
        **(columns or {}),
        "ok": curve_verdicts(state, found, doubts),
    }
    estimates = state.calibration.estimates(covariance[layout.calibration, layout.calibration])
    fit = ShapeFit(
        contours=tuple(
            Contour(descriptors.normalized(descriptors.shifted(state.curves[i].coefficients, shifts[i])) * unit)
            for i in order
        ),
        area=area * unit**2,
        area_std=float(propagated(slopes[None], covariance)[0]) * unit**2,
        noise_variance=state.noise.variance,
        description_length=settled.nats + state.data.unit_nats,
        interior=interior,
        problems=tuple(Problem(p.code, p, p.curves and [rows[i] for i in p.curves if i in rows]) for p in found),
        trace=trace,
        _calibration=(*estimates.items(), *(calibration or {}).items()),
        _columns=tuple((name, column[order]) for name, column in table.items()),
        _relative_contrasts=tuple(state.curves[i].contrast for i in order),
        _deviations=tuple(deviations[i] * unit for i in order),
        _preview=preview,
    )
    # Curves that cross share some area, which only their union counts once.
    return replace(fit, area=float(fit.geometry.area)) if nesting.crossing else fit


def _measured_columns(state: Explanation, covariance: Floats, shifts: Floats) -> dict[str, NDArray[Any]]:
    unit, count = state.data.length_unit, len(state.curves)
    areas, area_stds = np.zeros((2, count))
    centroids, centroid_stds = np.zeros((2, count, 2))
    for i, (curve, block) in enumerate(zip(state.curves, state.layout.curves)):
        centroids[i], centroid_slopes = centroid_and_slopes(curve.coefficients)
        slopes = np.vstack([descriptors.area_gradient(curve.coefficients).ravel(), centroid_slopes])
        deviations = propagated(slopes, covariance[block, block])
        areas[i], area_stds[i], centroid_stds[i] = curve.area, deviations[0], deviations[1:]
    diameters = 2 * np.sqrt(areas / np.pi)
    contrasts, contrast_stds = _contrasts(state, centroids, covariance)
    centroids += shifts
    intensity_unit = state.data.intensity_unit
    return {
        "area": areas * unit**2,
        "area_std": area_stds * unit**2,
        "diameter": diameters * unit,
        "diameter_std": diameters * area_stds / (2 * areas) * unit,
        "centroid_x": centroids[:, 0] * unit,
        "centroid_x_std": centroid_stds[:, 0] * unit,
        "centroid_y": centroids[:, 1] * unit,
        "centroid_y_std": centroid_stds[:, 1] * unit,
        "contrast": (contrasts if state.data.is_complex else contrasts.real) * intensity_unit,
        "contrast_std": contrast_stds * intensity_unit,
    }


def _contrasts(state: Explanation, places: Floats, covariance: Floats) -> tuple[Complexes, Floats]:
    """Return the step across each curve, with the interior read at its centroid, and the deviations."""
    if not state.curves:
        return np.zeros(0, np.complex128), np.zeros(0)

    def gains(interior: Interior) -> Complexes:
        values = interior.at(places)
        return np.asarray(values[0] if len(values) == 1 else np.linalg.norm(values, axis=0) + 0j)

    relative, at_fit = np.array([curve.contrast for curve in state.curves], np.complex128), gains(state.interior)
    block = slice(state.layout.contrasts.start, state.layout.interior.stop)
    variances = np.zeros(len(relative))
    for step in _spanning_steps(covariance[block, block]):
        whole = np.zeros(len(covariance))
        whole[block] = _NUDGE * step
        changes = relative * (gains(state.interior.moved(whole[state.layout.interior])) - at_fit)
        for index, columns in state.parameters.contrast_columns.items():
            changes[index] += at_fit[index] * complex(*whole[columns])
        variances += np.abs(changes / _NUDGE) ** 2
    return relative * at_fit, np.sqrt(variances)


def _spanning_steps(covariance: Floats) -> Floats:
    """Return steps whose outer products add up to a covariance: exactly if it is small, and else on average."""
    from scipy.linalg.lapack import dpstrf

    if not len(covariance):
        return covariance
    scales = np.sqrt(covariance.diagonal())
    upper, order, rank, _ = dpstrf(covariance / np.outer(scales, scales))
    steps = np.triu(upper)[:rank, np.argsort(order)] * scales
    if rank <= _MOST_STEPS:
        return np.asarray(steps)
    return np.asarray(np.random.default_rng(0).choice([-1, 1], (_MOST_STEPS, rank)) @ steps / np.sqrt(_MOST_STEPS))
