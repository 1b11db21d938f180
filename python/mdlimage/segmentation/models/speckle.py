"""Speckle: gamma-distributed power, stored as intensity, amplitude or dB, with a mean for each region.

The *looks* are the shape of the gamma law. Groups and their departures are defined in noise/groups.py.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mdlimage._types import Floats
from mdlimage.images.decibels import NEPERS_PER_DECIBEL
from mdlimage.segmentation.models.coding import (
    POWER_RANGE,
    SMALLEST_MEAN,
    Coding,
    KernelModel,
    Planes,
    Properties,
    shared_fields,
)
from mdlimage.segmentation.models.pixel_model import Offer, PixelModel
from mdlimage.segmentation.noise.bands import are_alike, band_correlation, band_shares, whiten, whitening_of
from mdlimage.segmentation.noise.groups import GroupCode, Groups, SampleGroups, scatter, total_cost
from mdlimage.segmentation.noise.sample import Sample
from mdlimage.segmentation.noise.statistics import (
    CELL,
    log_sums,
    median,
    quantile,
    rounded_coarsely,
    typical_difference,
)

# In a group, the logarithm of gamma noise has a skewness of about -0.8 times its standard deviation. Texture only
# brings that nearer to zero, so values count as intensity if the factor is from this size to twice as much.
_INTENSITY_SKEW = 0.56
_LOG_SPREAD_RANGE = (0.08, 2.2)  # of the gamma variable: from 150 looks to half a look
_MOST_EXPONENT = 4.0  # noise that needs a higher exponent is as good as Gaussian
_MOST_DECIBELS, _MOST_DECIBEL_SPREAD = 300, 15
_NEAR_ZERO = 0.05  # in standard deviations: this replaces a value that is not positive
# The black level of a picture that was compressed for display can pass for an offset, and would magnify every dark
# detail. So the law must fit closely before an offset is believed: half the groups must depart less than this.
_MOST_SCATTER_WITH_OFFSET = 0.25
_LEAST_SKEW_WITH_OFFSET = 0.2
# Other skewed or bounded noise can fit the gamma law too. It counts as radar only above these bounds.
_LEAST_DECIBEL_SPREAD = 0.15
_LEAST_AMPLITUDE_SPREAD = 0.02  # the standard deviation over the mean
_LEAST_AMPLITUDE_SKEW = 0.3  # the skewness over that ratio, which is about 1 for any number of looks
# Calibrated, resampled radar data have levels in this range of dB, a limited spread in dB, and correlated noise.
_BACKSCATTER_RANGE, _MOST_BACKSCATTER_SPREAD, _LEAST_BACKSCATTER_CORRELATION = (-45, -3), 6.5, 0.1
# Very dark values are raised to a floor. In the logarithm, it lies below this quantile of the local levels by this many
# typical differences between neighbours, and by no less than the third number.
_DARK_QUANTILE, _FLOOR_DIFFERENCES, _LEAST_FLOOR_DEPTH = 0.02, 6, 3
_MOST_NOT_POSITIVE, _MOST_NEGATIVE = 0.1, 0.3  # in a typical group of power: a share of its pixels, and of its level
_LOW_QUANTILE, _FAR_FROM_ZERO = 0.05, 0.5  # an offset shows if low values exceed this share of the low levels
_LEAST_LOG_NOISE, _LOG_VARIANCE_RANGE = 1e-3, (1e-8, 1e4)  # bounds on the noise in the logarithm of the values
LOOKS_RANGE = (0.01, 1e6)
_DROPOUT_NEIGHBOURS = 3  # a pixel at the floor is lone if this many of its four neighbours are above it
_POSITIVE_QUANTILE = 0.25  # if the user asks for speckle, values may be power unless this quantile is negative


@dataclass(frozen=True)
class SpeckleForm:
    """How values become gamma-distributed: dB are turned into power, and each band is raised to an exponent."""

    decibels: bool
    # One for each band of the sample. Forms that differ only in their exponents count as the same.
    exponents: tuple[float, ...] = field(compare=False)
    offsets: tuple[float, ...]  # such as a noise floor that was subtracted, with its sign
    may_be_amplitude: bool = field(default=True, compare=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class SpeckleCoding(Coding):
    """Values raised to the power that makes them gamma-distributed, near 1 on average."""

    scale: str
    exponent: Floats
    darkest: Floats  # of the gamma variable: darker values, zero and negative ones too, are raised to it

    @cached_property
    def shape(self) -> Floats:
        """The shape of each band's gamma law."""
        shape = np.array(list(map(_inverse_trigamma, self.grain.variance.clip(*_LOG_VARIANCE_RANGE).tolist())))
        return shape if self.known_variance is not None else rounded_coarsely(shape)

    @property
    def lost_on_even_scale(self) -> float:
        return float(np.mean(1 - 1 / (self.shape * self.grain.variance))) if self.kernel == Speckle.kind else 0.0

    def properties(self, given: Properties) -> Properties:
        variance = self.grain.variance * np.square(_to_power(self.scale) / self.exponent)
        typical = float(np.exp(np.log(variance).mean()).clip(*_LOG_VARIANCE_RANGE))
        looks = min(max(_inverse_trigamma(typical), LOOKS_RANGE[0]), LOOKS_RANGE[1])
        return super().properties(given)._replace(scale=self.scale, looks=given.looks or looks)

    def findings(self) -> dict[str, Any]:
        return super().findings() | {"offset": 0.0 if self.scale == "dB" else float(median(self.offset))}

    def _transform(self, planes: Planes) -> None:
        for band, exponent, darkest in zip(planes, self.exponent.tolist(), self.darkest.tolist()):
            if self.scale == "dB":
                np.exp(band * (exponent * NEPERS_PER_DECIBEL), out=band)
            elif exponent != 1:
                np.maximum(band, 0, out=band)
                band **= exponent
            if not darkest < np.fmin.reduce(band, None) <= np.fmax.reduce(band, None) < POWER_RANGE[1]:
                np.clip(band, darkest, POWER_RANGE[1], out=band)
                _fill_dropouts(band, np.float32(darkest))

    def _weight(self) -> Floats:
        return self.share * self.shape

    def _pixel_cost(self) -> Floats:
        from scipy.special import gammaln

        shape = self.shape
        return np.asarray(self.log_steps + gammaln(shape) + shape * (1 - np.log(shape)))

    def _value_cost(self, values: Planes) -> Floats:
        return (self._stretch - self.shape) * log_sums(values)

    def _log_stretch(self, values: Planes) -> Floats:
        return self._stretch * log_sums(values)

    @property
    def _stretch(self) -> Floats:
        return (self.scale != "dB") / self.exponent


@dataclass(frozen=True, eq=False, kw_only=True)
class DecorrelatedSpeckleCoding(SpeckleCoding):
    """The logarithms of bands that share texture, such as the dates of one scene, decorrelated and taken as Gaussian.

    To count such bands for less instead would hide a change in one of them.
    """

    whitening: Floats

    def kernel_model(self, *, for_regions: bool = True) -> KernelModel:
        name, bands = super().kernel_model()
        bands["floor"], bands["spread"] = self.least_variance, 1
        bands["prior"] = self.grain.variance * for_regions
        return name, bands

    def _transform(self, planes: Planes) -> None:
        super()._transform(planes)
        whiten(np.log(planes, out=planes), self.whitening)

    _weight, _pixel_cost = Coding._weight, Coding._pixel_cost

    def _log_stretch(self, values: Planes) -> Floats:
        return np.asarray(self._stretch @ np.linalg.inv(self.whitening) * np.nansum(values, axis=1))

    _value_cost = _log_stretch


class Speckle(PixelModel):
    kind = "speckle"
    properties = ("scale", "looks")

    def offers(self, groups: SampleGroups, scale: str | None) -> list[Offer]:
        is_backscatter = all(map(_is_backscatter, groups.bands))
        if scale is None and not is_backscatter and all(band.skewness > 0 for band in groups.bands):
            scale = "intensity"  # or amplitude, but not dB, which is skewed downwards
        return [
            Offer(self, codes, form, is_certain=form.decibels and is_backscatter)
            for form, codes in _group_codes(groups, scale).items()
            if max(form.offsets) <= 0 or scatter([code.departure for code in codes]) <= _MOST_SCATTER_WITH_OFFSET
        ]

    def coding(self, sample: Sample, given: Properties, form: SpeckleForm | None = None) -> Coding:
        from scipy.special import zeta

        form = form or _best_form(SampleGroups(sample), given.scale)
        exponent, centre = np.array(form.exponents), sample.quantile(0.5)
        scale = given.scale or (
            "dB" if form.decibels else "amplitude" if exponent.min() >= 2 and form.may_be_amplitude else "intensity"
        )
        if given.looks is not None:
            exponent[:] = _to_power(scale)
        if form.decibels:
            offset, unit, log_slope = centre, 1 / sample.unit, np.log(sample.unit * NEPERS_PER_DECIBEL)
            logs = (sample.values - offset[:, None, None]) * np.exp(log_slope)[:, None, None]
        else:
            offset = np.array(form.offsets)
            centre, highest, values = (
                centre - offset,
                sample.quantile(1) - offset,
                sample.values - offset[:, None, None],
            )
            unit = np.where(centre > 0, centre, np.where(highest > 0, highest, 1))
            with np.errstate(all="ignore"):
                log_slope, logs = -np.log(unit), np.log((values / unit[:, None, None]).astype(np.float32))
            logs[np.isinf(logs)] = np.nan
        levels = median(
            logs[:, ::4, ::4]
            .reshape(len(logs), -1, CELL // 4, logs.shape[2] // CELL, CELL // 4)
            .swapaxes(2, 3)
            .reshape(len(logs), -1, CELL)
        )
        difference = exponent * typical_difference(logs)
        depth = np.fmax(_FLOOR_DIFFERENCES * difference, _LEAST_FLOOR_DEPTH)
        dark = np.floor(np.nan_to_num(exponent * quantile(levels, _DARK_QUANTILE)) - depth)
        between = band_correlation(logs)
        coding = SpeckleCoding(
            kernel=self.kind,
            **shared_fields(sample, offset, unit),
            band_share=band_shares(between),
            log_steps=-np.log(exponent * sample.precision) - log_slope,
            least_variance=np.square(_LEAST_LOG_NOISE * exponent),
            known_variance=None if given.looks is None else np.full(len(logs), zeta(2, given.looks)),
            scale=scale,
            exponent=exponent,
            darkest=np.exp(np.clip(dark, np.log(SMALLEST_MEAN), 0)),
        )
        if not are_alike(between) or sample.repeats.max() > 1:
            return coding
        noise = np.nan_to_num(difference, nan=1)
        whitening = whitening_of(between, sample.gaps) * (np.exp(np.log(noise).mean()) / noise)
        changes = {
            "kernel": "gaussian",
            "band_share": np.ones(len(noise)),
            "log_steps": coding.log_steps - np.log(whitening.diagonal()),
        }
        return DecorrelatedSpeckleCoding(**(vars(coding) | changes), whitening=whitening)


MODEL = Speckle()


def _to_power(scale: str) -> int:
    return 2 if scale == "amplitude" else 1


def _best_form(groups: SampleGroups, scale: str | None) -> SpeckleForm:
    """The best form of speckle on the given scale. Raises ValueError if the values cannot be speckle."""
    sample, none = groups.sample, (0.0,) * len(groups.sample.bands)
    if codes := _group_codes(groups, scale):
        return min(codes, key=lambda form: total_cost(codes[form]).sum())
    if scale != "dB" and sample.quantile(_POSITIVE_QUANTILE).min() >= 0:
        return SpeckleForm(False, (2.0 if scale == "amplitude" else 1.0,) * len(sample.bands), none)
    if scale in ("dB", None) and all(map(_may_be_decibels, groups.bands)):
        return SpeckleForm(True, (1.0,) * len(sample.bands), none)
    low, high = sample.quantile(0) * sample.unit, sample.quantile(1) * sample.unit
    raise ValueError(
        f"model 'speckle' needs {scale or 'intensity, amplitude or dB'} values, "
        f"got values from {low.min():g} to {high.max():g} in image"
    )


def _group_codes(groups: SampleGroups, scale: str | None) -> dict[SpeckleForm, list[GroupCode]]:
    none = [0.0] * len(groups.bands)
    trials = []
    offsets = none if scale == "dB" else [_offset(band) for band in groups.bands]
    # Without an offset, negative values would have no code.
    if scale != "dB" and min(offsets, default=0) >= 0 and all(map(_may_be_power, groups.bands)):
        trials.append((False, none))
    is_spread = scale == "dB" or all(
        median(band.variance) * band.unit**2 > _LEAST_DECIBEL_SPREAD**2
        for band in groups.bands
        if band.unit < _MOST_DECIBELS
    )
    if scale in ("dB", None) and is_spread and all(map(_may_be_decibels, groups.bands)):
        trials.append((True, none))
    if any(offsets):
        trials.append((False, offsets))
    codes = {}
    with np.errstate(all="ignore"):
        for decibels, offsets in trials if groups.bands else ():
            shifted = [band.less(offset) if offset else band for band, offset in zip(groups.bands, offsets)]
            if decibels or all(map(_may_be_power, shifted)):
                fitted, code = zip(*(_gamma_code(band, decibels) for band in shifted))
                form = SpeckleForm(
                    decibels,
                    groups.of_every_band(fitted, fitted[0]),
                    groups.of_every_band(offsets, 0),
                    not decibels and all(map(_may_be_amplitude, shifted)),
                )
                codes[form] = list(code)
        return {form: code for form, code in codes.items() if np.isfinite(total_cost(code)).all()}


def _offset(groups: Groups) -> float:
    """The value that stands for zero power. It is 0 unless some values are negative, or none comes near zero."""
    lowest = float(quantile(groups.values.min(axis=0), _LOW_QUANTILE))
    far_from_zero = _FAR_FROM_ZERO * quantile(groups.level, _LOW_QUANTILE)
    if 0 <= lowest < far_from_zero or groups.skewness < _LEAST_SKEW_WITH_OFFSET:
        return 0.0
    offset = groups.level_without_noise(np.sqrt(groups.variance))
    return offset if offset > far_from_zero > 0 or offset < lowest < 0 else 0.0


def _may_be_decibels(groups: Groups) -> bool:
    level, spread = median(np.abs(groups.level)), np.sqrt(median(groups.variance))
    return bool(level * groups.unit < _MOST_DECIBELS and spread * groups.unit < _MOST_DECIBEL_SPREAD)


def _may_be_amplitude(groups: Groups) -> bool:
    spread = float(median(np.sqrt(groups.variance) / groups.level))
    return spread > _LEAST_AMPLITUDE_SPREAD and groups.skewness > _LEAST_AMPLITUDE_SKEW * spread


def _may_be_power(groups: Groups) -> bool:
    """Whether zero and negative values are as rare and as small as rounding and noise subtraction leave them."""
    lowest = groups.values.min(axis=0)
    if lowest.min() > 0:
        return True
    not_positive = median(groups.mean(np.where(groups.values <= 0, 1.0, 0.0)))
    return bool(not_positive <= _MOST_NOT_POSITIVE and median(lowest + _MOST_NEGATIVE * groups.level) > 0)


def _is_backscatter(groups: Groups) -> bool:
    """Whether the values lie where calibrated, resampled radar data in dB do.

    Texture can hide the skewness of speckle in dB, and nothing else tells it from Gaussian noise.
    """
    level, spread = median(groups.level) * groups.unit, np.sqrt(median(groups.variance)) * groups.unit
    return bool(
        _BACKSCATTER_RANGE[0] < level < _BACKSCATTER_RANGE[1]
        and _LEAST_DECIBEL_SPREAD < spread < _MOST_BACKSCATTER_SPREAD
        and min(groups.correlation) > _LEAST_BACKSCATTER_CORRELATION
    )


def _to_logs(groups: Groups, decibels: bool) -> tuple[Floats, Floats]:
    """The logarithms less each group's mean, and the mean logarithm of their derivative."""
    if decibels:
        slope = groups.unit * NEPERS_PER_DECIBEL
        return groups.centred * slope, np.full(len(groups.count), np.log(slope))
    values, negative = groups.values, np.zeros(len(groups.count))
    if values.min() <= 0:
        negative = groups.mean(np.where(values < 0, 1.0, 0.0))
        values = np.where(values > 0, values, np.maximum(_NEAR_ZERO * np.sqrt(groups.variance), groups.step / 2))
    logs = np.log(values)
    mean = groups.mean(logs)
    return logs - mean, negative * np.log(_NEAR_ZERO) - mean  # negative values were squeezed, and pay for it


def _best_exponent(groups: Groups, logs: Floats) -> float:
    """The exponent that gives the skewness of gamma noise. It is a power of two, so intensity and amplitude agree."""
    squares = logs * logs
    variance = groups.mean(squares)
    wanted = np.fmax(median(-groups.mean(squares * logs) / variance**2) / _INTENSITY_SKEW, 0)
    low, high = np.array(_LOG_SPREAD_RANGE) / np.sqrt(median(variance))
    return float(2 ** np.floor(np.log2(np.clip(wanted, 2 * low, high))))


def _gamma_code(groups: Groups, decibels: bool) -> tuple[float, GroupCode]:
    """The exponent that suits a band, and the code under it."""
    from scipy.special import gammaln

    logs, log_slope = _to_logs(groups, decibels)
    exponent = min(_best_exponent(groups, logs), _MOST_EXPONENT)
    # The log of the arithmetic over the geometric mean is all that the likelihood needs.
    excess = np.log(groups.mean(np.exp(np.minimum(exponent * logs, 300))))
    excess = np.maximum(excess + np.square(exponent * groups.step * np.exp(log_slope)) / 24, 1e-8)
    shape = (3 - excess + np.sqrt((excess - 3) ** 2 + 24 * excess)) / (12 * excess)  # Minka's estimate
    per_pixel = gammaln(shape) + shape * (1 + excess - np.log(shape)) - np.log(exponent) - log_slope
    return exponent, GroupCode(groups.count * per_pixel, excess)


def _inverse_trigamma(variance: float) -> float:
    """The shape of the gamma distribution whose logarithm has this variance."""
    from scipy.special import zeta

    shape = 0.5 + 1 / variance
    for _ in range(6):
        trigamma = float(zeta(2, shape))  # polygamma computes the same, ten times as slowly
        shape = shape * (trigamma / variance) ** ((shape + 0.5) / (shape + 1))
    return shape


def _fill_dropouts(band: Planes, darkest: np.float32) -> None:
    """Give lone pixels at the floor, and pairs of them, their darkest neighbour's value.

    Noise subtraction and rounding leave such zeros. Under a gamma law each would be worth a region of its own.
    """
    rows, columns = np.divmod(np.flatnonzero(band == darkest), band.shape[1])
    if len(rows) == 0:
        return
    padded = np.pad(band, 1, "edge")
    near = np.array([padded[rows + down, columns + across] for down, across in ((0, 1), (2, 1), (1, 0), (1, 2))])
    lone = (near > darkest).sum(axis=0) >= _DROPOUT_NEIGHBOURS
    band[rows[lone], columns[lone]] = np.where(near > darkest, near, np.inf).min(axis=0)[lone]
