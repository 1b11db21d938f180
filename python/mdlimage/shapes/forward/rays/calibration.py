"""What a fit estimates besides the curves: the material's attenuation, and the faults of the scanner."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.forward.parameters import Estimate

AXIS, AIR, BLUR, OPACITY, SCATTER, DRIFT = range(6)
HARDENING = slice(6, None)
# Beam hardening takes h x² / (x + knee) from a line integral x, for each of these knees.
_KNEES = np.array([4.0, 0.6, 0.08])
LEAST_BLUR = 0.1  # cells; a sharper footprint would need closer nodes on the curves
_MOST_BLUR = 16.0
# The priors' means and deviations, in the order of `Scanner.values`. The blur's are those of its logarithm.
_TYPICAL = np.array([0.0, 0.0, np.log(0.3), 1.0, 0.0, 0.0, 0.0, 0.0, 0.0])
_DEVIATIONS = np.array([np.nan, 0.1, 1.0, 2.0, 0.02, 0.005, 1.0, 0.3, 0.02])
HELD = 1e-5  # the prior deviation of a value that is not to move
_TABULATED = np.concatenate([[-10.0], np.linspace(0, 4, 257) ** 2])  # line integrals at which hardening is inverted
LEAST_STEEPNESS = 0.1  # the least rise of a reading per unit of line integral


@dataclass(frozen=True, eq=False)
class Material:
    """The attenuation inside a curve of contrast 1."""

    attenuation: float = 1.0
    linear: int = 1
    is_flat: bool = True

    def prior(self) -> tuple[Floats, Floats]:
        """Return a prior that is log-normal above 1.

        The readings fix only a thin wall's attenuation times its width. This keeps the width from shrinking to nothing.
        """
        scale = max(self.attenuation, 1.0)
        return np.array([scale**-2]), np.array([scale * np.log(scale)])

    def moved(self, step: Floats) -> Self:
        return replace(self, attenuation=self.attenuation + float(step[0]))

    def retuned(self, variances: Floats) -> Self:
        return self

    def at(self, points: Floats) -> Floats:
        return np.full((1, len(points)), self.attenuation)


@dataclass(frozen=True, eq=False)
class Scanner:
    """How line integrals become readings.

    Attributes:
        values: The axis in cells, the reading in air, the logarithm of the blur in cells, the opacity, the
            share of scattered light, the drift, and the hardening's coefficients. The opacity is the optical depth of
            a reading of 1: a cell averages the transmission, not its logarithm, so it reads low where an edge crosses
            it. The drift is the relative change of attenuation from the first angle to the last, as a tube warms up.
        means, deviations: Of the prior.
        zero, signal_unit: A reading y is zero + y · signal_unit in the caller's unit.
    """

    values: Floats
    means: Floats
    deviations: Floats
    zero: float
    signal_unit: float

    @classmethod
    def ideal(cls, axis: float, axis_deviation: float, zero: float, signal_unit: float) -> Self:
        """Return a scanner with no hardening, to start from."""
        means, deviations = _TYPICAL.copy(), _DEVIATIONS.copy()
        means[AXIS], deviations[AXIS] = axis, axis_deviation
        return cls(means, means, deviations, zero, signal_unit)

    @property
    def axis(self) -> float:
        return float(self.values[AXIS])

    @property
    def air(self) -> float:
        return float(self.values[AIR])

    @property
    def blur(self) -> float:
        return float(np.exp(min(self.values[BLUR], np.log(_MOST_BLUR))))

    def prior(self) -> tuple[Floats, Floats]:
        return self.deviations**-2, self.values - self.means

    def moved(self, step: Floats) -> Self:
        return replace(self, values=self.values + step)

    def retuned(self, variances: Floats) -> Self:
        return self

    def with_values(self, which: int | slice, values: Floats | float) -> Self:
        changed = self.values.copy()
        changed[which] = values
        return replace(self, values=changed)

    def holding(self, *which: int | slice) -> Self:
        """Return the scanner under a prior that keeps some values where they are."""
        means, deviations = self.means.copy(), self.deviations.copy()
        for part in which:
            means[part], deviations[part] = self.values[part], HELD
        return replace(self, means=means, deviations=deviations)

    def with_axis_free(self, deviation: float) -> Self:
        deviations = self.deviations.copy()
        deviations[AXIS] = deviation
        return replace(self, deviations=deviations)

    def under_prior_of(self, other: Self) -> Self:
        return replace(other, values=self.values)

    def hardened(self, integrals: Floats) -> tuple[Floats, Floats]:
        """Return what line integrals read above the air's level, and the derivative."""
        positive, values, slopes = np.maximum(integrals, 0), integrals.copy(), np.ones_like(integrals)
        for knee, coefficient in zip(_KNEES, self.values[HARDENING]):
            share = positive / (positive + knee)
            values -= coefficient * positive * share
            slopes -= coefficient * share * (2 - share)
        return values, slopes

    @staticmethod
    def hardening_slopes(integrals: Floats) -> list[Floats]:
        """Return the derivative of `hardened` with respect to each coefficient."""
        positive = np.maximum(integrals, 0)
        return [-(positive**2) / (positive + knee) for knee in _KNEES]

    def linearised(self, readings: Floats) -> Floats:
        """Return the line integrals that give these readings."""
        curve = self.hardened(_TABULATED)[0]
        # Beyond the readings that were fitted, the curve may turn back.
        rises = np.maximum(np.diff(curve), LEAST_STEEPNESS * np.diff(_TABULATED))
        return np.asarray(np.interp(readings - self.air, curve[0] + np.cumsum(np.r_[0, rises]), _TABULATED))

    def corrected(self, readings: Floats, halo: Floats, progress: Floats) -> Floats:
        """Return the line integrals behind readings, (views, cells), that have scatter and drift too."""
        drift = self.values[DRIFT] * progress[:, None] * (readings - self.air)
        return self.linearised(readings - self.values[SCATTER] * halo - drift)

    def estimates(self, covariance: Floats) -> dict[str, Estimate]:
        deviations = np.sqrt(covariance.diagonal()) * (covariance.diagonal() > 2 * HELD**2)
        longest = self.linearised(np.array([self.air + 1]))
        slopes = np.concatenate(self.hardening_slopes(longest)) / longest
        return {
            "center": Estimate(self.axis, float(deviations[AXIS])),
            "air": Estimate(self.zero + self.air * self.signal_unit, float(deviations[AIR]) * self.signal_unit),
            "hardening": Estimate(
                -float(slopes @ self.values[HARDENING]),
                float(np.sqrt(slopes @ covariance[HARDENING, HARDENING] @ slopes)),
            ),
            "scatter": Estimate(float(self.values[SCATTER]), float(deviations[SCATTER])),
            "drift": Estimate(float(self.values[DRIFT]), float(deviations[DRIFT])),
            "blur": Estimate(float(np.hypot(self.blur, LEAST_BLUR)), self.blur * float(deviations[BLUR])),
        }
