"""A checked sinogram and its geometry, in the caller's units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import as_array, check_finite, check_numbers, check_positive
from mdlimage._types import Floats

MAX_READINGS = 2**24
LEAST_CELLS = 3
_FULL_TURN = 2 * np.pi * (1 + 1e-3)  # with room for rounded angles


@dataclass(frozen=True, eq=False)
class Sinogram:
    """Readings and where their rays run. The attributes are the arguments of `fit_sinogram` of the same names.

    Attributes:
        readings: Line integrals, (views, cells), with NaN for those that are left out.
    """

    readings: Floats
    angles: Floats
    spacing: float = 1.0
    center: float | None = None
    source_origin: float | None = None
    source_detector: float | None = None

    @property
    def pitch(self) -> float:
        """The width of a cell as seen at the axis."""
        if self.source_origin is None or self.source_detector is None:
            return self.spacing
        return self.spacing * self.source_origin / self.source_detector


def check_sinogram(
    sinogram: ArrayLike,
    angles: ArrayLike,
    spacing: float = 1.0,
    center: float | None = None,
    source_origin: float | None = None,
    source_detector: float | None = None,
) -> Sinogram:
    """Check the arguments that describe a scan. Readings that are masked or not finite become NaN."""
    readings = _check_readings(sinogram)
    theta, cells = check_angles(angles, readings.shape), readings.shape[1]
    spacing = check_positive("spacing", spacing)
    center = None if center is None else check_center(center, cells)
    if source_origin is None and source_detector is None:
        return Sinogram(readings, theta, spacing, center)
    if source_origin is None or source_detector is None:
        raise ValueError("source_origin and source_detector must be given together, or neither for a parallel beam")
    near, far = check_positive("source_origin", source_origin), check_positive("source_detector", source_detector)
    if far < near:
        raise ValueError(
            f"source_detector is measured from the source, so it must be at least source_origin, {near:g}, got {far:g}"
        )
    if spacing * cells > 2 * far:
        raise ValueError(
            f"spacing and source_detector must be in one unit, got a detector {spacing * cells:g} wide "
            f"at {far:g} from the source"
        )
    return Sinogram(readings, theta, spacing, center, near, far)


def check_variances(noise_variance: ArrayLike, readings: Floats) -> Floats:
    """Return the variance of each reading. It may be anything where the reading is left out."""
    given = as_array("noise_variance", noise_variance, "iuf", "real numbers").astype(np.float64)
    try:
        variances = np.broadcast_to(given, readings.shape)
    except ValueError:
        raise ValueError(
            f"noise_variance must be a number or broadcast to the sinogram, {readings.shape}, got shape {given.shape}"
        ) from None
    if not ((variances > 0) & np.isfinite(variances) | np.isnan(readings)).all():
        raise ValueError("noise_variance must be positive and finite")
    return variances


def _check_readings(sinogram: ArrayLike) -> Floats:
    try:
        given: np.ma.MaskedArray = np.ma.asarray(sinogram)
    except ValueError as error:
        raise ValueError(f"sinogram must be a rectangular array: {error}") from None
    if given.dtype.kind not in "biuf":
        raise TypeError(f"sinogram must hold real numbers, got dtype {given.dtype}")
    check_layout(given.shape)
    if given.size > MAX_READINGS:
        raise ValueError(f"sinogram must have at most {MAX_READINGS:,} readings, got {given.size:,}: bin it")
    readings = np.array(given.data, np.float64, order="C")
    readings[np.ma.getmaskarray(given) | np.isinf(readings)] = np.nan
    return readings


def check_layout(shape: tuple[int, ...]) -> None:
    """Refuse a shape that no sinogram has."""
    if len(shape) != 2 or shape[0] < 1 or shape[1] < LEAST_CELLS:
        raise ValueError(f"sinogram must be (views, cells) with at least {LEAST_CELLS} cells, got shape {shape}")


def check_center(center: float, cells: int) -> float:
    """Return the place of the axis, which must lie on the detector."""
    if not 0 <= (center := check_finite("center", center)) <= cells - 1:
        raise ValueError(f"center must be a cell's index, from 0 to {cells - 1}, got {center:g}")
    return center


def check_angles(angles: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Return one angle in radians for each view of a sinogram of this shape."""
    theta = check_numbers("angles", angles).astype(np.float64)
    if theta.shape != shape[:1]:
        hint = "; the sinogram looks transposed" if theta.shape == shape[1:] else ""
        raise ValueError(
            f"angles must have one entry per view, got shape {theta.shape} for a sinogram of {shape}{hint}"
        )
    if np.ptp(theta) > _FULL_TURN or np.abs(theta).max() > 2 * _FULL_TURN:
        raise ValueError(
            f"angles must be in radians and within one turn, got {theta.min():g} to {theta.max():g}: "
            "convert degrees with numpy.deg2rad, or take radians modulo 2π"
        )
    return theta
