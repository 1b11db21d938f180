"""Circles and ellipses, which are shorter descriptions than free curves and are what machined parts have."""

from dataclasses import dataclass
from typing import Self

from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.curve import TYPICAL_KNEE, Curve, Spectrum

# The prior deviation of each kind from a circle, as a share of the radius.
CIRCLE_ROUGHNESS = 1e-6
_ELLIPSE_ROUGHNESS = 0.05


@dataclass(frozen=True, eq=False)
class Conic(Curve):
    """A curve of one harmonic, whose prior stays as it is."""

    @classmethod
    def like(cls, curve: Curve, is_circle: bool) -> Self:
        """Return the circle or ellipse with a curve's place, area and contrast."""
        coefficients = descriptors.with_order(curve.coefficients, 1)
        if is_circle:
            coefficients[1:] = [[1, 0], [0, 1]]
        coefficients[1:] *= abs(curve.area / descriptors.signed_area(coefficients)) ** 0.5
        roughness = curve.radius * (CIRCLE_ROUGHNESS if is_circle else _ELLIPSE_ROUGHNESS)
        return cls(coefficients, Spectrum(1, roughness, TYPICAL_KNEE), curve.contrast, curve.own_contrast)

    @property
    def is_circle(self) -> bool:
        return self.spectrum.roughness**2 < CIRCLE_ROUGHNESS * _ELLIPSE_ROUGHNESS * self.radius**2

    def freed(self, order: int) -> Curve:
        """Return the same outline as a curve that may bend."""
        return Curve.of(descriptors.with_order(self.coefficients, order), self.contrast, self.own_contrast)

    def retuned(self, covariance: Floats, most_order: int) -> Self:
        return self

    def unmodelled_variance(self) -> float:
        return 0.0
