"""What a fit takes its residuals to be: noise, and whatever the model cannot explain."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import log

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.quadrature import Precision
from mdlimage.shapes.forward.fourier.samples import FourierSamples

_FIRST_BAND = 24  # samples
_BAND_GROWTH = 1.5
_NATS_PER_LEVEL = 6.0
_LEAST_COIL_VARIANCE = 1e-3  # as a share of the mean over the coils
_BOUND_SLACK = 1.5  # chance may raise the variance above its bound by this factor
_RISING_LOSS = 0.99 * _NATS_PER_LEVEL  # the most that joining two bands is charged if the level rises, so it is done
_ERROR_PER_NOISE, _TOLERANCES = 0.03, (1e-7, 1e-3)  # the quadrature's error over the noise, and its limits


@dataclass(frozen=True, eq=False)
class BandedNoise:
    """Variances that are the stated ones times a level for each band of |k|, and a mixing that whitens the coils.

    Misfit is smooth in space, so it is strongest at low frequency. Levels that fall with |k| describe
    it as noise that is correlated in space, which is what widens the error bars on measured data.
    """

    data: FourierSamples
    starts: NDArray[np.intp]  # the first sample of each band
    levels: Floats
    mixing: Complexes | None = None  # of determinant 1
    spread: float = 1.0  # the coils' mean variance before mixing, over that after

    @classmethod
    def white(cls, data: FourierSamples, level: float) -> BandedNoise:
        return cls(data, np.zeros(1, np.intp), np.array([max(level, least_level(data))]))

    @cached_property
    def sample_levels(self) -> Floats:
        return np.repeat(self.levels, np.diff(self.starts, append=len(self.data)))

    @cached_property
    def roots(self) -> Floats:
        """1 / deviation of each sample, (coils or 1, N)."""
        return np.asarray(np.sqrt(self.data.weights / self.sample_levels))

    @cached_property
    def precision(self) -> Precision:
        """A quadrature whose error is lost in this noise."""
        return Precision(float(np.clip(_ERROR_PER_NOISE / self.roots.max(), *_TOLERANCES)), equispaced=True)

    @cached_property
    def mixing_matrix(self) -> Complexes:
        return np.eye(len(self.data.samples), dtype=np.complex128) if self.mixing is None else self.mixing

    @cached_property
    def _complex_roots(self) -> Complexes:
        """NumPy would otherwise convert the roots for every product."""
        return self.roots.astype(np.complex128)

    def whiten(self, values: Complexes, roots: Floats | None = None) -> Complexes:
        """Return values, (..., coils, samples), in units of independent noise."""
        scaled = values * (self._complex_roots if roots is None else roots)
        return np.asarray(scaled if self.mixing is None else self.mixing @ scaled)

    def adjoint(self, whitened: Complexes, roots: Floats | None = None) -> Complexes:
        """Return the conjugate of the inverse covariance times the values that were whitened."""
        unmixed = whitened if self.mixing is None else self.mixing.conj().T @ whitened
        return np.asarray(unmixed.conj() * (self._complex_roots if roots is None else roots))

    @cached_property
    def nats(self) -> float:
        """The code length of the levels and the mixing, plus the normalisation of the Gaussian."""
        coils, count = self.data.samples.shape
        normalisation = coils * count * (np.log(np.pi) - 2 * np.log(self.roots).mean())
        parameters = _NATS_PER_LEVEL * (len(self.levels) - (self.levels[-1] == least_level(self.data)))
        return float(normalisation + parameters + (0 if self.mixing is None else _mixing_nats(coils, count)))

    @property
    def floor(self) -> float:
        """The level of the noise alone, averaged over coils: as stated, or else that at the highest frequencies."""
        if self.data.noise_known:
            return 1.0
        return float(min(self.levels[-1] * self.spread, self.data.noise_bound**2 * _BOUND_SLACK))

    @property
    def shows_misfit(self) -> bool:
        """Whether the residual is correlated, or stronger than the noise can be."""
        return bool(len(self.levels) > 1 or self.levels[0] > _BOUND_SLACK * self.data.noise_bound**2)

    @property
    def is_coloured(self) -> bool:
        return len(self.levels) > 1

    @property
    def variance(self) -> float:
        return self.data.callers_variance(self.floor * float(np.mean(1 / self.data.weights)))

    def distance(self, other: BandedNoise) -> float:
        return float(np.abs(np.log(self.sample_levels / other.sample_levels)).mean())

    def on(self, data: FourierSamples) -> BandedNoise:
        """Return the same noise for another choice of the samples."""
        starts = np.searchsorted(data.radii, self.data.radii[self.starts[1:]])
        return BandedNoise(data, np.concatenate([[0], starts]), self.levels, self.mixing, self.spread)

    def refitted(self, residual: Complexes, leverage: Floats, may_colour: bool = True) -> BandedNoise:
        """Return the noise that codes a residual most briefly.

        `leverage` is the number of complex degrees of freedom that the fit has taken from each sample.
        """
        coils, count = residual.shape
        mixing = _coil_mixing(residual * self.roots) if coils > 1 else None
        scaled = residual * np.sqrt(self.data.weights)
        power = (np.abs(scaled if mixing is None else mixing @ scaled) ** 2).sum(axis=0)
        spread = 1.0 if mixing is None else float(np.vdot(scaled, scaled).real / power.sum())
        starts = [0]
        while (
            may_colour
            and (following := max(int(starts[-1] * _BAND_GROWTH), starts[-1] + _FIRST_BAND)) + _FIRST_BAND <= count
        ):
            starts.append(following)
        freedom = np.maximum(np.add.reduceat(coils - leverage, starts), 0.5)
        bands = _merged(list(zip(starts, np.add.reduceat(power, starts).tolist(), freedom.tolist())), self.data)
        levels = [_level(energy, dof, self.data) for _, energy, dof in bands]
        return BandedNoise(self.data, np.array([band[0] for band in bands]), np.array(levels), mixing, spread)


def least_level(data: FourierSamples) -> float:
    """Return the lowest level allowed: residuals are never taken to be smaller than noise that was stated."""
    return 1.0 if data.noise_known else data.least_noise


def _level(energy: float, freedom: float, data: FourierSamples) -> float:
    least, level = least_level(data), energy / freedom
    gain = freedom * (level / least - 1 - np.log(max(level / least, 1e-300)))
    return level if level > least and gain > _NATS_PER_LEVEL / 2 else least


def _merged(bands: list[tuple[int, float, float]], data: FourierSamples) -> list[tuple[int, float, float]]:
    """Join neighbouring bands (start, energy, degrees of freedom) until levels fall and each pays for itself."""
    least = least_level(data)

    def nats(energy: float, freedom: float) -> float:
        level = max(energy / freedom, least)
        return energy / level + freedom * log(level)

    def loss(a: tuple[int, float, float], b: tuple[int, float, float]) -> float:
        change = nats(a[1] + b[1], a[2] + b[2]) - nats(*a[1:]) - nats(*b[1:])
        return change if a[1] * b[2] > b[1] * a[2] else min(change, _RISING_LOSS)

    while len(bands) > 1:
        losses = [loss(a, b) for a, b in pairwise(bands)]
        if min(losses) > _NATS_PER_LEVEL:
            break
        at = losses.index(min(losses))
        a, b = bands[at : at + 2]
        bands[at : at + 2] = [(a[0], a[1] + b[1], a[2] + b[2])]
    return bands


def _mixing_nats(coils: int, count: int) -> float:
    return float((coils**2 - 1) / 2 * np.log(count))


def _coil_mixing(residual: Complexes) -> Complexes | None:
    """Return the matrix that whitens the coils' residuals, if it saves more than it costs."""
    coils, count = residual.shape
    covariance = residual @ residual.conj().T
    if not (power := covariance.trace().real / coils) > 0:
        return None
    # Few samples overstate correlations, and a coil without a residual would get an infinite weight.
    ridge = _LEAST_COIL_VARIANCE + coils / count * covariance.diagonal().real / power
    lower = np.linalg.cholesky(covariance / power + np.diag(ridge))
    half_log_determinant = float(np.log(lower.diagonal().real).sum())
    if -2 * count * half_log_determinant < _mixing_nats(coils, count):
        return None
    return np.asarray(np.linalg.inv(lower) * np.exp(half_log_determinant / coils), np.complex128)
