"""Chooses the kind of noise that codes small groups of pixels most briefly.

Every candidate codes the same values, so each transform pays its Jacobian. A group has a mean and a spread of its
own, so that edges and texture do not decide. The spread is sent as its departure from what the candidate predicts.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from mdlimage._lazy import lazy
from mdlimage.segmentation.coding import NEPERS_PER_DECIBEL, Floats
from mdlimage.segmentation.sample import CELL, MOST_SCATTER, Sample, departures, median

_GROUP = 8
_FEWEST_PIXELS = 6
_LEAST_SCATTER = 0.06  # of log spreads: what sampling alone leaves
# Gaussian noise is tried first, then speckle, then counts. A later one must win by this many standard errors.
_SIGNIFICANCE = 3.0
_MOST_GAIN = 8.0  # nats a group, so that no few groups decide
# Skewness over standard deviation of the logarithm of gamma noise, in a group of 64 pixels, is about -0.8. Texture
# only brings it nearer to zero, so this marks the low end of the octave that counts as intensity.
_INTENSITY_SKEW = 0.56
_LOG_SPREAD_RANGE = (0.08, 2.2)  # of the gamma variable: from 150 looks to half a look
_MOST_EXPONENT = 4.0  # beyond it, noise is as good as Gaussian
_MOST_DECIBELS, _MOST_DECIBEL_SPREAD = 300, 15


@dataclass(frozen=True)
class SpeckleForm:
    """How values become gamma-distributed: their power, or that of 10^(dB/10), to an exponent."""

    decibels: bool
    exponents: tuple[float, ...]  # of the sample's bands


@dataclass(frozen=True)
class _Groups:
    """One band's groups that are not constant. Invalid pixels repeat a valid one, with weight zero."""

    values: Floats  # (pixels, groups)
    weights: Floats  # each column sums to 1
    count: Floats
    step: float
    unit: float

    @lazy
    def level(self) -> Floats:
        return self.mean(self.values)

    @lazy
    def centred(self) -> Floats:
        return self.values - self.level

    @lazy
    def variance(self) -> Floats:
        return np.maximum(self.mean(np.square(self.centred)), 1e-200)

    @property
    def dispersion(self) -> Floats:
        return self.variance / self.level

    @property
    def skewness(self) -> float:
        return float(median(self.mean(self.centred * self.centred * self.centred) / self.variance**1.5))

    def mean(self, values: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", values, self.weights))


class _Code:
    """The nats for each of one band's groups, given the variances that a kind of noise expects to be equal."""

    def __init__(self, pixel_cost: Floats, variance: Floats) -> None:
        self.departure = departures(variance)
        scatter = max(float(np.minimum(self.departure, 3).mean()), _LEAST_SCATTER)
        self.cost = pixel_cost + np.log(scatter) + self.departure / scatter  # a Laplace code


def _scatter(band_departures: list[Floats]) -> float:
    return float(median(np.concatenate(band_departures)))


def _total(codes: list[_Code]) -> Floats:
    return np.concatenate([code.cost for code in codes])


class ModelChoice:
    """Code lengths of a sample's groups under each kind of noise."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        bands = [_split_into_groups(*band) for band in zip(sample.cells, sample.step, sample.unit)]
        self._has_groups = np.array([len(groups.count) > 0 for groups in bands])
        self._bands = list(compress(bands, self._has_groups))

    def best(self, scale: str | None) -> SpeckleForm | str:
        """Return "gaussian", "poisson" or the form of the speckle."""
        if not self._bands:
            return "gaussian"
        shortest = _total([_gaussian_code(groups) for groups in self._bands])
        best: SpeckleForm | str = "gaussian"
        for candidate, code in self._candidates(scale).items():
            if _scatter([band.departure for band in code]) > MOST_SCATTER:
                continue
            if isinstance(candidate, SpeckleForm) and candidate.decibels and self._is_backscatter:
                return candidate
            gains = np.clip(shortest - _total(code), -_MOST_GAIN, _MOST_GAIN)
            if gains.sum() > max(_MOST_GAIN, _SIGNIFICANCE * gains.std() * np.sqrt(len(gains))):
                best, shortest = candidate, _total(code)
        return best

    def speckle_form(self, scale: str | None) -> SpeckleForm | None:
        """The best form of speckle on the given scale, or None if the values cannot be speckle."""
        codes = self._speckle_codes(scale)
        if codes:
            return min(codes, key=lambda form: _total(codes[form]).sum())
        if scale != "dB" and self._sample.quantile(0.25).min() >= 0:
            return SpeckleForm(False, (2.0 if scale == "amplitude" else 1.0,) * len(self._has_groups))
        if scale in ("dB", None) and all(map(_may_be_decibels, self._bands)):
            return SpeckleForm(True, (1.0,) * len(self._has_groups))
        return None

    @lazy
    def _is_backscatter(self) -> bool:
        return all(map(_is_backscatter, self._bands))

    def _candidates(self, scale: str | None) -> dict[SpeckleForm | str, list[_Code]]:
        """The codes that may beat the Gaussian one. Cheap tests spare the cost of the others."""
        may_be_counts = self._sample.ordered[:, 0].min() >= 0
        if may_be_counts and all(map(_are_whole_counts, self._bands)):  # a density is no fair rival for these
            return {"poisson": [_poisson_code(groups) for groups in self._bands]}
        if scale is None and not self._is_backscatter and all(groups.skewness > 0 for groups in self._bands):
            scale = "intensity"  # or amplitude, but not dB, which is skewed downwards
        codes: dict[SpeckleForm | str, list[_Code]] = dict(self._speckle_codes(scale).items())
        if may_be_counts:
            rival = min((_scatter([band.departure for band in code]) for code in codes.values()), default=MOST_SCATTER)
            if _scatter([departures(groups.dispersion) for groups in self._bands]) < 1.25 * rival:
                codes["poisson"] = [_poisson_code(groups) for groups in self._bands]
        return codes

    def _speckle_codes(self, scale: str | None) -> dict[SpeckleForm, list[_Code]]:
        codes = {}
        with np.errstate(all="ignore"):
            for decibels in (False, True) if scale is None else (scale == "dB",):
                if not self._bands or not all(map(_may_be_decibels if decibels else _may_be_power, self._bands)):
                    continue
                fitted, code = zip(*(_gamma_code(groups, decibels) for groups in self._bands))
                exponents = np.full(len(self._has_groups), fitted[0])
                exponents[self._has_groups] = fitted
                codes[SpeckleForm(decibels, tuple(exponents))] = list(code)
            return {form: code for form, code in codes.items() if np.isfinite(_total(code)).all()}


def log_gamma(x: Floats) -> Floats:
    """By Stirling's series, to 1e-5. SciPy's would cost more to import than a small image takes to segment."""
    y = x + 2
    stirling = (y - 0.5) * np.log(y) - y + 0.5 * np.log(2 * np.pi) + (1 / 12 - 1 / (360 * y * y)) / y
    return np.asarray(stirling - np.log(x * (x + 1)))


def _split_into_groups(cells: Floats, step: float, unit: float) -> _Groups:
    across = CELL // _GROUP
    values = cells.reshape(across, _GROUP, across, _GROUP, -1).transpose(1, 3, 0, 2, 4).reshape(_GROUP**2, -1)
    valid = ~np.isnan(values)
    count, highest = valid.sum(axis=0), np.fmax.reduce(values)
    keep = (count >= _FEWEST_PIXELS) & (np.fmin.reduce(values) < highest)
    if not (keep.all() and valid.all()):
        values, valid = np.where(valid, values, highest).compress(keep, axis=1), valid.compress(keep, axis=1)
    return _Groups(values, valid * (1 / count[keep]), count[keep].astype(np.float64), step, unit)


def _gaussian_code(groups: _Groups) -> _Code:
    variance = groups.variance + groups.step**2 / 12
    return _Code(0.5 * groups.count * np.log(2 * np.pi * np.e * variance), variance)


def _poisson_code(groups: _Groups) -> _Code:
    dispersion = groups.dispersion
    gain = np.maximum(dispersion, groups.step)
    counts = groups.values / gain
    stirling = counts * np.log(np.maximum(groups.values / groups.level, 1e-300)) + 0.5 * np.log1p(2 * np.pi * counts)
    return _Code(groups.count * (groups.mean(stirling) + np.log(gain)), dispersion)


def _are_whole_counts(groups: _Groups) -> bool:
    dispersion = groups.dispersion
    return bool(0.7 < median(dispersion) / groups.step < 1.4 and median(departures(dispersion)) < 0.15)


def _may_be_decibels(groups: _Groups) -> bool:
    level, spread = median(np.abs(groups.level)), np.sqrt(median(groups.variance))
    return bool(level * groups.unit < _MOST_DECIBELS and spread * groups.unit < _MOST_DECIBEL_SPREAD)


def _may_be_power(groups: _Groups) -> bool:
    """Whether zero and negative values are as rare and as small as rounding and noise subtraction leave them."""
    lowest = groups.values.min(axis=0)
    if lowest.min() > 0:
        return True
    return bool(
        median(groups.mean(np.where(groups.values <= 0, 1.0, 0.0))) <= 0.1 and median(lowest + 0.3 * groups.level) > 0
    )


def _is_backscatter(groups: _Groups) -> bool:
    """Whether the values lie where calibrated, resampled radar data in dB do.

    Texture can hide the skewness of speckle in dB, and nothing else tells it from Gaussian noise.
    """
    level, spread = median(groups.level) * groups.unit, np.sqrt(median(groups.variance)) * groups.unit
    if not (-45 < level < -3 and 0.7 < spread < 6.5):
        return False
    centred = groups.centred
    return all(
        median(groups.mean(centred * np.roll(centred, lag, axis=0)) / groups.variance) > 0.1 for lag in (1, _GROUP)
    )


def _to_logs(groups: _Groups, decibels: bool) -> tuple[Floats, Floats]:
    """The logarithms less each group's mean, and the mean logarithm of their derivative."""
    if decibels:
        slope = groups.unit * NEPERS_PER_DECIBEL
        return groups.centred * slope, np.full(len(groups.count), np.log(slope))
    values = groups.values
    if values.min() <= 0:
        values = np.where(values > 0, values, np.maximum(0.05 * np.sqrt(groups.variance), groups.step / 2))
    logs = np.log(values)
    mean = groups.mean(logs)
    return logs - mean, -mean


def _best_exponent(groups: _Groups, logs: Floats) -> float:
    """The power of two that matches the skewness of gamma noise, so that intensity and amplitude agree exactly."""
    squares = logs * logs
    variance = groups.mean(squares)
    wanted = np.fmax(median(-groups.mean(squares * logs) / variance**2) / _INTENSITY_SKEW, 0)
    low, high = np.array(_LOG_SPREAD_RANGE) / np.sqrt(median(variance))
    return float(2 ** np.floor(np.log2(np.clip(wanted, 2 * low, high))))


def _gamma_code(groups: _Groups, decibels: bool) -> tuple[float, _Code]:
    """The exponent that suits a band, and the code under it."""
    logs, log_slope = _to_logs(groups, decibels)
    exponent = min(_best_exponent(groups, logs), _MOST_EXPONENT)
    # The log of the arithmetic over the geometric mean is all that the likelihood needs.
    excess = np.log(groups.mean(np.exp(np.minimum(exponent * logs, 300))))
    excess = np.maximum(excess + np.square(exponent * groups.step * np.exp(log_slope)) / 24, 1e-8)
    shape = (3 - excess + np.sqrt((excess - 3) ** 2 + 24 * excess)) / (12 * excess)  # Minka's estimate
    per_pixel = log_gamma(shape) + shape * (1 + excess - np.log(shape)) - np.log(exponent) - log_slope
    return exponent, _Code(groups.count * per_pixel, excess)
