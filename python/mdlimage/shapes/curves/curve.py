"""One boundary of a fit, and the prior that expects its higher harmonics to be ever smaller."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors

MAX_CURVE_ORDER = 96
FIRST_HARMONIC = slice(2, 6)  # its four descriptors, which follow the two of the centre
TYPICAL_KNEE = 3.0
_FIRST_ORDER = 14  # of a curve that is traced from a polygon
_POSITION_DEVIATION = 0.3  # the prior deviation of a curve's centre, in fields of view
_POWER = 6  # variances fall as the harmonic's number to this power
_REFERENCE_HARMONIC = 3  # the one whose deviation is called the roughness
_ELLIPSE_BOOST = 5.0  # a factor on the first harmonic's variance, since ovals are commoner than lobes
_STIFF_KNEE = 2.0
_LEAST_RADIUS = 1e-12
# The roughness over the radius, and the knee, have log-normal priors with these medians and deviations of their logs.
_TYPICAL = np.array([0.05, TYPICAL_KNEE])
_SPREADS = np.array([1.5, 0.5])
_LEAST_FIXED_SHARE = 0.1  # added to the share of each harmonic that the data fix, which damps the steps of a spectrum
# A curve wants this many harmonics for each descriptor that the data fix, plus a few. It grows a little past that.
_ORDER_PER_DETERMINED, _SPARE_ORDER, _ORDER_GROWTH = 0.55, 3, 1.25
# The most probable curve bunches its points at corners. That makes it look rougher than it is, by this factor.
_ENERGY_DISCOUNT = 0.7

# Projections of the first harmonic onto circles, which are free, and onto what makes them ellipses.
_ELLIPSE = np.array([[1, 0, 0, -1], [0, 1, 1, 0], [0, 1, 1, 0], [-1, 0, 0, 1]]) / 2
_CIRCLE = np.eye(4) - _ELLIPSE


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Independent Gaussian descriptors whose variance is level up to a knee and then falls as k⁻⁶."""

    order: int
    roughness: float  # the deviation at `_REFERENCE_HARMONIC`
    knee: float  # the harmonic at which the variance begins to fall

    def variances(self, harmonics: Floats) -> Floats:
        """Return the variance of a descriptor of each of these harmonics."""
        falling = ((_REFERENCE_HARMONIC**2 + self.knee**2) / (harmonics**2 + self.knee**2)) ** (_POWER / 2)
        return np.asarray(self.roughness**2 * falling * np.where(harmonics == 1, _ELLIPSE_BOOST, 1))

    @cached_property
    def _own_variances(self) -> Floats:
        return self.variances(np.arange(1.0, self.order + 1))

    @cached_property
    def bending(self) -> Floats:
        """The precision of the descriptors. It leaves free the circle that a curve departs from."""
        precision = np.diag(np.concatenate([np.zeros(2), np.repeat(1 / self._own_variances, 4)]))
        precision[FIRST_HARMONIC, FIRST_HARMONIC] = _ELLIPSE / self._own_variances[0]
        return precision

    @cached_property
    def log_determinant(self) -> float:
        """The log determinant of `bending`, over the directions that it constrains."""
        logs = np.log(self._own_variances)
        return float(2 * logs[0] - 4 * logs.sum())

    def retuned(self, values: Floats, covariance: Floats, radius: float) -> tuple[Spectrum, float]:
        """Take a scoring step towards the shortest description; also return how many descriptors the data fix."""
        counts = np.full(self.order, 4.0)
        counts[0] = 2
        energies = (values * (self.bending @ values))[2:].reshape(-1, 4).sum(axis=1)
        determined = np.maximum(counts - (self.bending * covariance).sum(axis=1)[2:].reshape(-1, 4).sum(axis=1), 0)
        harmonics, knee2 = np.arange(1, self.order + 1), self.knee**2
        # The slopes of each log-variance with respect to log roughness and log knee.
        by_knee = _POWER * knee2 * (1 / (_REFERENCE_HARMONIC**2 + knee2) - 1 / (harmonics**2 + knee2))
        slopes = np.stack([np.full(self.order, 2), by_knee])
        firmness = _SPREADS**-2
        offsets = np.log(np.array([self.roughness / radius, self.knee]) / _TYPICAL)
        score = slopes @ (energies * _ENERGY_DISCOUNT - determined) / 2 - firmness * offsets
        weights = np.maximum(energies, determined) * (determined / counts + _LEAST_FIXED_SHARE) / 2
        information = (slopes * weights) @ slopes.T + np.diag(firmness)
        step = np.linalg.solve(information, score)
        factors = np.exp(step / max(1, np.abs(step).max()))
        return Spectrum(self.order, self.roughness * factors[0], self.knee * factors[1]), float(determined.sum())


@dataclass(frozen=True, eq=False)
class Curve:
    """A counter-clockwise boundary, across which the scene steps by `contrast` times the interior."""

    coefficients: Floats
    spectrum: Spectrum
    contrast: complex = 1.0  # −1 for a hole
    own_contrast: bool = False  # whether the contrast is fitted

    @classmethod
    def from_ring(cls, ring: Floats, contrast: complex, own_contrast: bool = False, order: int = _FIRST_ORDER) -> Curve:
        """Return the curve that follows a polygon."""
        return cls.of(descriptors.from_polygon(ring, order), contrast, own_contrast)

    @classmethod
    def of(cls, coefficients: Floats, contrast: complex = 1.0, own_contrast: bool = False) -> Curve:
        """Return the curve with these descriptors, under a typical prior."""
        spectrum = Spectrum(descriptors.order_of(coefficients), _TYPICAL[0] * _radius(coefficients), _TYPICAL[1])
        return cls(coefficients, spectrum, contrast, own_contrast)

    @property
    def order(self) -> int:
        return self.spectrum.order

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
        return np.asarray(self.spectrum.bending @ self.coefficients.ravel())

    @property
    def energy(self) -> float:
        """Twice the prior's cost."""
        return float(self.pull @ self.coefficients.ravel())

    def moved(self, step: Floats, contrast_step: complex) -> Curve:
        """Return the curve with these changes to its descriptors and its contrast."""
        return type(self)(self.coefficients + step, self.spectrum, self.contrast + contrast_step, self.own_contrast)

    @cached_property
    def precision(self) -> Floats:
        """The prior's precision, with wide but finite deviations for the circle."""
        precision = self.spectrum.bending.copy()
        precision[0, 0] = precision[1, 1] = _POSITION_DEVIATION**-2
        precision[FIRST_HARMONIC, FIRST_HARMONIC] += _CIRCLE / self.radius**2
        return precision

    @property
    def log_determinant(self) -> float:
        """The log determinant of `precision`."""
        return self.spectrum.log_determinant - 4 * float(np.log(self.radius * _POSITION_DEVIATION))

    def retuned(self, covariance: Floats, most_order: int) -> Curve:
        """Return the curve with the spectrum that its posterior favours, and harmonics to spare."""
        spectrum, determined = self.spectrum.retuned(self.coefficients.ravel(), covariance, self.radius)
        if self.order < min(wanted := _ORDER_PER_DETERMINED * determined + _SPARE_ORDER, most_order):
            spectrum = replace(spectrum, order=min(int(_ORDER_GROWTH * wanted) + 1, most_order))
        return replace(self, coefficients=descriptors.with_order(self.coefficients, spectrum.order), spectrum=spectrum)

    def stiffened(self, order: int, roughness: float) -> Curve:
        """Return the curve's lowest harmonics under a prior that keeps it near an ellipse."""
        return replace(
            self,
            coefficients=descriptors.with_order(self.coefficients, order),
            spectrum=Spectrum(order, roughness, _STIFF_KNEE),
        )

    def unmodelled_variance(self) -> float:
        """Return the prior variance, across the boundary, of the harmonics above the curve's order."""
        return float(self.spectrum.variances(np.arange(self.order + 1.0, 4 * self.order)).sum())


def _radius(coefficients: Floats) -> float:
    return float(np.sqrt(np.vdot(coefficients[1:3], coefficients[1:3]) / 2)) + _LEAST_RADIUS
