"""A sinogram in the units of a fit, with what a first look tells of its scanner."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.forward.rays.calibration import HELD, Scanner
from mdlimage.shapes.forward.rays.detector import Views
from mdlimage.shapes.forward.rays.model import RayModel
from mdlimage.shapes.forward.rays.sinogram import Sinogram
from mdlimage.shapes.starts.axis import first_axis
from mdlimage.shapes.starts.silhouettes import MOST_VIEWS, Silhouettes, air_of, reading_noise

_LEAST_READINGS = 16
_AXIS_DEVIATION = 0.1  # the axis's prior deviation, as a share of the detector's width
_BEYOND_DETECTOR = 1.4  # how much further than the detector an object that it cuts off may reach
_LARGEST_QUANTILE = 0.999  # the reading that is scaled to 1
# A square array is transposed if some row has under the first share of the fullest, and all columns over the second.
_EMPTY_ROW, _FULL_COLUMN = 0.1, 0.5
# Readings are transmission if their range is clear of the noise, and a strip at the detector's end is level at its top.
_RANGE_QUANTILES, _SMOOTHED_CELLS, _STRIPS = (0.005, 0.995), 3, 40
_CLEAR_DEVIATIONS, _SLACK_DEVIATIONS = 10, 2
_NEAR_TOP, _LEVEL = 0.1, 0.03  # as shares of the range


class Survey(NamedTuple):
    """The readings, a scanner with no faults but its axis and its air, and the object's shadows.

    The scanner holds its axis in the middle where the views say little of it. `axis_deviation` is its prior if free.
    """

    data: RayModel
    scanner: Scanner
    silhouettes: Silhouettes
    axis_deviation: float


def surveyed(scan: Sinogram, variances: Floats | None, threads: int) -> Survey:
    """Scale the readings to about 1 above the air, and lengths to the field of view."""
    valid = ~np.isnan(scan.readings)
    if (count := int(valid.sum())) < _LEAST_READINGS:
        raise ValueError(f"sinogram must have at least {_LEAST_READINGS} finite readings, got {count}")
    typical = None if variances is None else float(variances[valid].mean())
    weights = np.ones(1)
    if variances is not None and typical is not None:
        weights = np.where(valid, typical / np.where(valid, variances, 1), 0)
    views = Views.of(scan.readings, weights, scan.angles, scan.pitch, 1 / (scan.source_origin or np.inf))
    sample = views.thinned(MOST_VIEWS)
    _refuse_transmission(sample)
    air = air_of(sample)
    if views.values.shape == scan.readings.shape[::-1]:
        _refuse_transposed(views.values - air)
    largest = float(np.quantile(np.abs(sample.values - air), _LARGEST_QUANTILE))
    unit = largest or float(np.abs(views.values - air).max()) or 1.0
    views = replace(views, values=(views.values - air) / unit)

    silhouettes = Silhouettes.of(views)
    found = first_axis(silhouettes) if scan.center is None else None
    axis = next(value for value in (scan.center, found, (views.cells - 1) / 2) if value is not None)
    deviation = _AXIS_DEVIATION * views.cells if scan.center is None else HELD
    reach = np.array([axis + 0.5, views.cells - 0.5 - axis])
    length = 2 * float((reach * np.where(silhouettes.is_cut.any(axis=0), _BEYOND_DETECTOR, 1)).max()) * views.pitch
    views = views.in_unit(length)
    data = RayModel(views, views, length, unit, typical and typical / unit**2, threads)
    silhouettes = silhouettes._replace(views=silhouettes.views.in_unit(length))
    return Survey(data, Scanner.ideal(axis, HELD if found is None else deviation, air, unit), silhouettes, deviation)


def _refuse_transposed(values: Floats) -> None:
    """Raise an error if it is the columns of a square array that each hold the whole object, and some rows none."""
    by_view, by_cell = values.mean(axis=1), values.mean(axis=0)
    if by_view.min() < _EMPTY_ROW * by_view.max() and by_cell.min() > _FULL_COLUMN * by_cell.max() > 0:
        raise ValueError("sinogram must be (views, cells), but it looks transposed: only some rows show the object")


def _refuse_transmission(views: Views) -> None:
    """Raise an error if the detector's ends read a steady level that the object only lowers."""
    from scipy.ndimage import uniform_filter1d

    smooth, noise = uniform_filter1d(views.values, _SMOOTHED_CELLS, axis=1), reading_noise(views)
    (low, high), width = np.quantile(smooth, _RANGE_QUANTILES), max(views.cells // _STRIPS, 1)
    # Air is at the end whose readings change less from view to view, and it is level there.
    side = min((views.values, views.values[:, ::-1]), key=lambda side: float(side[:, :width].std()))
    air, span = side[:, :width], high - low
    unevenness = max(float(air.std()), float(np.median(side[:, 0] - side[:, width])))
    slack = _SLACK_DEVIATIONS * noise
    is_at_top, is_level = high - air.mean() < _NEAR_TOP * span + slack, unevenness < _LEVEL * span + slack
    if span > _CLEAR_DEVIATIONS * noise and is_at_top and is_level:
        raise ValueError(
            "sinogram must hold line integrals, but it reads highest in the air at its edge, as transmission does: "
            "divide by the reading in air and take the negative logarithm"
        )
