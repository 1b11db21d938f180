"""Turns the explanation that a search ends with into a result in the caller's units."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.contour import Contour
from mdlimage.shapes.data.measurements import Measurements
from mdlimage.shapes.model.explanation import Explanation
from mdlimage.shapes.model.interiors import FlatInterior, Interior
from mdlimage.shapes.model.nesting import Nesting
from mdlimage.shapes.result import ShapeFit
from mdlimage.shapes.scene import Scene
from mdlimage.shapes.search.strategy import Outcome
from mdlimage.shapes.search.verdict import problems_of
from mdlimage.shapes.uncertainty import boundary_deviation, centroid_and_slopes, expected_misclassified_area

_PREVIEW_SAMPLES = 2**16
_MISFIT_CONCENTRATION = 1.25


def report(outcome: Outcome, measured: Measurements) -> ShapeFit:
    """Return the public result of a search of these measurements."""
    state = outcome.settled.explanation
    data, unit = state.data, state.data.length_unit
    nesting = Nesting.of([curve.vertices for curve in state.curves], [curve.contrast for curve in state.curves])
    order = nesting.largest_first
    covariance = state.covariance * _widening(state) if state.curves else np.zeros((0, 0))
    deviations = [
        boundary_deviation(curve.coefficients, covariance[block, block], curve.unmodelled_variance())
        for curve, block in zip(state.curves, state.blocks)
    ]

    area, slopes, doubt = 0.0, np.zeros(len(covariance)), 0.0
    for curve, block, sign, deviation in zip(state.curves, state.blocks, nesting.area_signs, deviations):
        area += sign * curve.area
        slopes[block] = sign * descriptors.area_gradient(curve.coefficients).ravel()
        doubt += abs(sign) * expected_misclassified_area(curve.coefficients, deviation)

    columns = {
        "parent": np.array([order.index(parent) if parent >= 0 else -1 for parent in nesting.parents], np.int64),
        "is_hole": np.array(nesting.holes, bool),
        **_measured_columns(state, covariance),
    }
    variance = data.noise_bound**2 if outcome.of_magnitude else state.noise.floor * float(np.mean(1 / data.weights))
    fit = ShapeFit(
        contours=tuple(Contour(descriptors.normalized(state.curves[i].coefficients) * unit) for i in order),
        area=area * unit**2,
        area_std=float(np.sqrt(max(float(slopes @ covariance @ slopes), 0))) * unit**2,
        noise_variance=variance * data.coil_variance_ratio * data.signal_unit * data.signal_unit,
        description_length=outcome.nats + data.unit_nats,
        interior=_interior_name(outcome),
        problems=tuple(problems_of(outcome.settled, nesting, doubt / area if area > 0 else 0.0)),
        _columns=tuple((name, column[order]) for name, column in columns.items()),
        _relative_contrasts=tuple(state.curves[i].contrast for i in order),
        _deviations=tuple(deviations[i] * unit for i in order),
        # Without the scene, whose functions might not pickle.
        _preview=replace(measured.lowest(_PREVIEW_SAMPLES), scene=Scene((), None)).copied(),
    )
    # Curves that cross share some area, which only their union counts once.
    return replace(fit, area=float(fit.geometry.area)) if nesting.any_cross else fit


def _interior_name(outcome: Outcome) -> str:
    state = outcome.settled.explanation
    if outcome.of_magnitude:
        return "magnitude"
    if state.data.intensity_known:
        return "given"
    return "constant" if isinstance(state.interior, FlatInterior) else "smooth"


def _widening(state: Explanation) -> float:
    """Return a factor for the covariance. Misfit gathers at the edges, not evenly as the noise model has it."""
    levels = state.noise.levels
    return float(1 + _MISFIT_CONCENTRATION * (1 - levels[-1] / levels[0]))


def _measured_columns(state: Explanation, covariance: Floats) -> dict[str, NDArray[Any]]:
    unit, count = state.data.length_unit, len(state.curves)
    areas, area_stds, centroids, centroid_stds = (
        np.zeros(count),
        np.zeros(count),
        np.zeros((count, 2)),
        np.zeros((count, 2)),
    )
    for i, (curve, block) in enumerate(zip(state.curves, state.blocks)):
        centroids[i], centroid_slopes = centroid_and_slopes(curve.coefficients)
        slopes = np.vstack([descriptors.area_gradient(curve.coefficients).ravel(), centroid_slopes])
        deviations = _propagated(slopes, covariance[block, block])
        areas[i], area_stds[i], centroid_stds[i] = curve.area, deviations[0], deviations[1:]
    diameters = 2 * np.sqrt(areas / np.pi)
    contrasts, contrast_stds = _contrasts(state, centroids, covariance)
    intensity_unit = state.data.signal_unit / unit / unit
    return {
        "area": areas * unit**2,
        "area_std": area_stds * unit**2,
        "diameter": diameters * unit,
        "diameter_std": diameters * area_stds / (2 * areas) * unit,
        "centroid_x": centroids[:, 0] * unit,
        "centroid_x_std": centroid_stds[:, 0] * unit,
        "centroid_y": centroids[:, 1] * unit,
        "centroid_y_std": centroid_stds[:, 1] * unit,
        "contrast": contrasts * intensity_unit,
        "contrast_std": contrast_stds * intensity_unit,
    }


def _propagated(slopes: Floats | Complexes, covariance: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(((slopes @ covariance) * slopes.conj()).real.sum(axis=1), 0)))


def _contrasts(state: Explanation, places: Floats, covariance: Floats) -> tuple[Complexes, Floats]:
    """Return the step across each curve, with the interior read at its centroid, and the deviations."""
    if not state.curves:
        return np.zeros(0, np.complex128), np.zeros(0)

    def gains(interior: Interior) -> Complexes:
        values = interior.at(places)
        return np.asarray(values[0] if len(values) == 1 else np.linalg.norm(values, axis=0) + 0j)

    relative, at_fit = np.array([curve.contrast for curve in state.curves], np.complex128), gains(state.interior)
    slopes = np.zeros((len(relative), len(covariance)), np.complex128)
    for rank, index in enumerate(np.flatnonzero([curve.own_contrast for curve in state.curves])):
        slopes[index, state.contrasts.start + 2 * rank :][:2] = at_fit[index] * np.array([1, 1j])
    nudges = 1e-3 * np.sqrt(covariance.diagonal()[state.rest])
    for column, step in enumerate(np.diag(nudges)):
        slopes[:, state.rest.start + column] = relative * (gains(state.interior.moved(step)) - at_fit) / nudges[column]
    return relative * at_fit, _propagated(slopes, covariance)
