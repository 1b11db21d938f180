"""One boundary of a fit, and the graded prior on its harmonics."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Floats, frozen

TUNE = dict(power=4.0, ell=1.3, rough=0.3, spread=1.5, first=12, grow=0.8)
MAX_CURVE_ORDER = 96
_POSITION_DEVIATION = 0.3  # of the field of view


@lru_cache(maxsize=64)
def _bending(order: int) -> tuple[Floats, float]:
    """Return the prior's precision at roughness 1, and the log-determinant over the directions that it holds.

    It leaves free the circle that the curve departs from: its centre, radius and starting point.
    """
    diagonal = np.repeat(descriptors.harmonic_numbers(order) ** TUNE["power"], 2)
    precision = np.diag(diagonal)
    ellipse = np.array([[1, 0, 0, -1], [0, 1, 1, 0]]) / np.sqrt(2)
    stiffness = TUNE["ell"] ** TUNE["power"]
    precision[2:6, 2:6] = stiffness * ellipse.T @ ellipse
    return frozen(precision), float(np.log(diagonal[6:]).sum() + 2 * np.log(stiffness))


def rescale_prior(scale: float, energy: float, determined: float, typical: float) -> float:
    """Return the deviation of a Gaussian prior after a step towards the shortest description (MacKay's update).

    `energy` is the sum of squares of the parameters in units of their prior deviations, and `determined`
    the number of them that the data fix. A wide log-normal about `typical` decides where these are few.
    """
    pull = np.log(typical / scale) / TUNE["spread"] ** 2
    ratio = (energy + max(pull, 0) + 0.3) / (max(determined, 0) + max(-pull, 0) + 0.3)
    return float(scale * np.clip(ratio, 1 / 16, 16) ** 0.6)


@dataclass(frozen=True, eq=False)
class Curve:
    """A counter-clockwise boundary, across which the scene steps by `contrast` times the interior."""

    coefficients: Floats
    roughness: float  # harmonic k has the prior deviation roughness / k²
    contrast: complex = 1.0  # −1 for a hole
    own_contrast: bool = False  # whether the contrast is fitted

    @classmethod
    def from_ring(cls, ring: Floats, contrast: complex, own_contrast: bool = False, order: int = 0) -> "Curve":
        """Return the curve that follows a polygon."""
        coefficients = descriptors.from_polygon(ring, order or TUNE["first"])
        return cls(coefficients, TUNE["rough"] * _radius(coefficients), contrast, own_contrast)

    @property
    def order(self) -> int:
        return descriptors.order_of(self.coefficients)

    @cached_property
    def area(self) -> float:
        return descriptors.signed_area(self.coefficients)

    @cached_property
    def radius(self) -> float:
        """The size of the first harmonic."""
        return _radius(self.coefficients)

    @cached_property
    def vertices(self) -> Floats:
        return descriptors.points_of(self.coefficients)

    @cached_property
    def pull(self) -> Floats:
        """The gradient of the prior's cost."""
        return np.asarray(_bending(self.order)[0] @ self.coefficients.ravel() / self.roughness**2)

    @property
    def energy(self) -> float:
        """Twice the prior's cost."""
        return float(self.pull @ self.coefficients.ravel())

    def precision(self) -> Floats:
        """Return the prior's precision, with wide but finite deviations for the circle."""
        precision = _bending(self.order)[0] / self.roughness**2
        precision[:6, :6] += _CIRCLE / self.radius**2 + _CENTRE
        return precision

    @property
    def log_determinant(self) -> float:
        """That of `precision`."""
        scales = (4 * self.order - 2) * np.log(self.roughness) + 2 * np.log(self.radius * _POSITION_DEVIATION)
        return float(_bending(self.order)[1] - 2 * scales)

    def retuned(self, covariance: Floats, most_order: int) -> "Curve":
        """Return the curve with the roughness that its posterior favours, and enough harmonics to spare."""
        determined = 4 * self.order - 2 - float(np.vdot(_bending(self.order)[0], covariance)) / self.roughness**2
        roughness = rescale_prior(self.roughness, self.energy, determined, TUNE["rough"] * self.radius)
        wanted, coefficients = TUNE["grow"] * determined + 3, self.coefficients
        if self.order < min(wanted, most_order):
            coefficients = descriptors.with_order(coefficients, min(int(1.25 * wanted) + 1, most_order))
        return replace(self, coefficients=coefficients, roughness=roughness)

    def unmodelled_variance(self) -> float:
        """Return the prior variance, across the boundary, of the harmonics above the curve's order."""
        power = TUNE["power"] - 1
        return float(self.roughness**2 / (power * (self.order + 0.5) ** power))


def _radius(coefficients: Floats) -> float:
    return float(np.sqrt(np.vdot(coefficients[1:3], coefficients[1:3]) / 2)) + 1e-12


_CIRCLE = (
    np.array([[0, 0, 1, 0, 0, 1], [0, 0, 0, 1, -1, 0]]).T @ np.array([[0, 0, 1, 0, 0, 1], [0, 0, 0, 1, -1, 0]]) / 2
)
_CENTRE = np.diag([1, 1, 0, 0, 0, 0]) / _POSITION_DEVIATION**2
