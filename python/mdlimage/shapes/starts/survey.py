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
from mdlimage.shapes.starts.silhouettes import MOST_VIEWS, Silhouettes, air_of, noise_of

_LEAST_READINGS = 16
_BEYOND_DETECTOR = 1.4  # how much further than the detector an object that it cuts off may reach


class Survey(NamedTuple):
    """The readings, a scanner with no faults but its axis and its air, and the object's shadows."""

    data: RayModel
    scanner: Scanner
    silhouettes: Silhouettes


def surveyed(scan: Sinogram, variances: Floats | None, threads: int) -> Survey:
    """Scale the readings to about 1 above the air, and lengths to the field of view."""
    valid = ~np.isnan(scan.readings)
    if (count := int(valid.sum())) < _LEAST_READINGS:
        raise ValueError(f"sinogram must have at least {_LEAST_READINGS} finite readings, got {count}")
    typical = None if variances is None else float(variances[valid].mean())
    weights = np.ones(1) if variances is None else np.where(valid, typical / np.where(valid, variances, 1), 0)
    views = Views.of(scan.readings, weights, scan.angles, scan.pitch, 1 / (scan.source_origin or np.inf))
    sample = views.thinned(MOST_VIEWS)
    _refuse_transmission(sample)
    air = air_of(sample)
    unit = float(np.quantile(np.abs(sample.values - air), 0.999)) or float(np.abs(views.values - air).max()) or 1.0
    views = replace(views, values=(views.values - air) / unit)

    silhouettes = Silhouettes.of(views)
    axis, deviation = first_axis(silhouettes) if scan.center is None else (scan.center, HELD)
    reach = np.array([axis + 0.5, views.cells - 0.5 - axis])
    length = 2 * float((reach * np.where(silhouettes.is_cut.any(axis=0), _BEYOND_DETECTOR, 1)).max()) * views.pitch
    views = views.in_unit(length)
    data = RayModel(views, views, length, unit, typical and typical / unit**2, threads)
    silhouettes = silhouettes._replace(views=silhouettes.views.in_unit(length))
    return Survey(data, Scanner.ideal(axis, deviation, air, unit), silhouettes)


def _refuse_transmission(views: Views) -> None:
    """Raise an error if the detector's ends read a steady level that the object only lowers."""
    from scipy.ndimage import uniform_filter1d

    smooth, noise = uniform_filter1d(views.values, 3, axis=1), noise_of(views)
    (low, high), width = np.quantile(smooth, [0.005, 0.995]), max(views.cells // 40, 1)
    ends = max(np.quantile(end, 0.1) for end in (smooth[:, :width], smooth[:, -width:]))
    if high - low > 10 * noise and high - ends < 0.2 * (high - low):
        raise ValueError(
            "sinogram must hold line integrals, but it reads highest in the air at its edge, as transmission does: "
            "divide by the reading in air and take the negative logarithm"
        )
