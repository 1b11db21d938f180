"""Speckle: gamma-distributed power, stored as intensity, amplitude or dB, with a mean for each region."""

from dataclasses import dataclass, replace

import numpy as np

from mdlimage._types import Floats
from mdlimage.images.decibels import NEPERS_PER_DECIBEL
from mdlimage.segmentation.models.coding import POWER_RANGE, SMALLEST_MEAN, Coding, Planes, weighted_total
from mdlimage.segmentation.models.pixel_model import Offer, PixelModel
from mdlimage.segmentation.noise.evidence import Evidence, Properties, band_shares, per_band, rounded_coarsely
from mdlimage.segmentation.noise.groups import GROUP, GroupCode, Groups, SampleGroups, total_cost
from mdlimage.segmentation.noise.sample import median, quantile
from mdlimage.segmentation.noise.variogram import measure_variogram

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
class SpeckleCoding(Coding):
    """Values raised to the power that makes them gamma-distributed, near 1 on average."""

    decibels: bool
    exponent: Floats
    darkest: Floats  # of the gamma variable: darker values, zero and negative ones too, are raised to it
    log_weight: Floats

    def _transform(self, values: Floats, out: Planes) -> None:
        out[...] = values
        for band, exponent, darkest in zip(out, self.exponent.tolist(), self.darkest.tolist()):
            if self.decibels:
                np.exp(band * (exponent * NEPERS_PER_DECIBEL), out=band)
            elif exponent != 1:
                np.maximum(band, 0, out=band)
                band **= exponent
            if not darkest < band.min() <= band.max() < POWER_RANGE[1]:
                np.clip(band, darkest, POWER_RANGE[1], out=band)
                _fill_dropouts(band, np.float32(darkest))

    def _value_cost(self, values: Planes) -> float:
        return weighted_total(self.log_weight, np.log(values))


class Speckle(PixelModel):
    kind = "speckle"
    properties = ("scale", "looks")

    def offers(self, groups: SampleGroups, scale: str | None, rival_scatter: float) -> list[Offer]:
        is_backscatter = all(map(_is_backscatter, groups.bands))
        if scale is None and not is_backscatter and all(band.skewness > 0 for band in groups.bands):
            scale = "intensity"  # or amplitude, but not dB, which is skewed downwards
        return [
            Offer(
                self,
                codes,
                form,
                is_certain=form.decibels and is_backscatter,
                is_strongly_skewed=form.decibels or min(form.exponents) <= 2,
            )
            for form, codes in _group_codes(groups, scale).items()
        ]

    def estimate(self, evidence: Evidence, form: SpeckleForm | None = None) -> tuple[Properties, Coding]:
        from scipy.special import gammaln

        scale = evidence.given.scale
        form = form or _best_form(SampleGroups(evidence.sample), scale)
        sample, cells = evidence.sample, evidence.sample.cells
        exponent = np.array(form.exponents)
        scale = scale or ("dB" if form.decibels else "amplitude" if exponent.min() >= 2 else "intensity")
        to_power = 2 if scale == "amplitude" else 1
        if evidence.given.looks is not None:
            exponent[:] = to_power
        if form.decibels:
            offset, unit, log_slope = evidence.centre, 1 / sample.unit, np.log(sample.unit * NEPERS_PER_DECIBEL)
            logs = (cells - per_band(offset)) * per_band(np.exp(log_slope))
        else:
            unit = np.where(
                evidence.centre > 0, evidence.centre, np.where(sample.ordered[:, -1] > 0, sample.ordered[:, -1], 1)
            )
            offset, log_slope = np.zeros(len(cells)), -np.log(unit)
            logs = np.log(np.where(cells > 0, cells, np.nan) / per_band(unit))
        # Speckle hides the blur of its edges, which is that of the speckle itevidence.
        variogram = replace(measure_variogram(logs), is_blurred=False)
        log_variance = np.clip(evidence.variance(variogram, logs), 1e-6, 1e4)
        if evidence.given.looks is None:
            shape = rounded_coarsely(
                np.array([_inverse_trigamma(value) for value in (log_variance * exponent**2).tolist()])
            )
            looks = _inverse_trigamma(float(np.exp(np.log(log_variance).mean())) * to_power**2)
        else:
            shape, looks = np.full(len(cells), float(evidence.given.looks)), evidence.given.looks
        # Logarithms are less correlated than the gamma variables themselves.
        boost = np.clip(np.mean(shape * log_variance * exponent**2) - 1, 0, 1)
        in_logs = variogram.correlation
        correlation, independence = evidence.correlation(in_logs * (1 + boost * (1 - in_logs)))
        share = independence * rounded_coarsely(band_shares(variogram))
        constant = gammaln(shape) + shape * (1 - np.log(shape)) - np.log(exponent * evidence.precision) - log_slope
        dark = exponent * quantile(
            median(logs[:, ::4, ::4].reshape(len(logs), -1, logs.shape[-1]).swapaxes(1, 2)), 0.02
        )
        dark = np.floor(np.nan_to_num(dark) - np.maximum(5 * exponent * np.sqrt(log_variance), 3))
        coding = SpeckleCoding(
            self.kind,
            **evidence.shared_fields(offset, unit, independence, variogram),
            weight=share * shape,
            floor=np.full(len(cells), SMALLEST_MEAN),
            pixel_cost=float(share @ constant),
            decibels=form.decibels,
            exponent=exponent,
            darkest=np.exp(np.clip(dark, np.log(SMALLEST_MEAN), 0)),
            log_weight=share * ((0 if form.decibels else 1 / exponent) - shape),
        )
        return Properties(scale, min(max(looks, 0.01), 1e6), correlation), coding


MODEL = Speckle()


def _best_form(groups: SampleGroups, scale: str | None) -> SpeckleForm:
    """The best form of speckle on the given scale. Raises ValueError if the values cannot be speckle."""
    sample = groups.sample
    if codes := _group_codes(groups, scale):
        return min(codes, key=lambda form: total_cost(codes[form]).sum())
    if scale != "dB" and sample.quantile(0.25).min() >= 0:
        return SpeckleForm(False, (2.0 if scale == "amplitude" else 1.0,) * len(sample.bands))
    if scale in ("dB", None) and all(map(_may_be_decibels, groups.bands)):
        return SpeckleForm(True, (1.0,) * len(sample.bands))
    low, high = (sample.ordered[:, [0, -1]] * sample.unit[:, None]).T
    raise ValueError(
        f"model 'speckle' needs {scale or 'intensity, amplitude or dB'} values, "
        f"got values from {low.min():g} to {high.max():g} in image"
    )


def _group_codes(groups: SampleGroups, scale: str | None) -> dict[SpeckleForm, list[GroupCode]]:
    codes = {}
    with np.errstate(all="ignore"):
        for decibels in (False, True) if scale is None else (scale == "dB",):
            if not groups.bands or not all(map(_may_be_decibels if decibels else _may_be_power, groups.bands)):
                continue
            fitted, code = zip(*(_gamma_code(band, decibels) for band in groups.bands))
            exponents = np.full(len(groups.has_groups), fitted[0])
            exponents[groups.has_groups] = fitted
            codes[SpeckleForm(decibels, tuple(exponents))] = list(code)
        return {form: code for form, code in codes.items() if np.isfinite(total_cost(code)).all()}


def _may_be_decibels(groups: Groups) -> bool:
    level, spread = median(np.abs(groups.level)), np.sqrt(median(groups.variance))
    return bool(level * groups.unit < _MOST_DECIBELS and spread * groups.unit < _MOST_DECIBEL_SPREAD)


def _may_be_power(groups: Groups) -> bool:
    """Whether zero and negative values are as rare and as small as rounding and noise subtraction leave them."""
    lowest = groups.values.min(axis=0)
    if lowest.min() > 0:
        return True
    return bool(
        median(groups.mean(np.where(groups.values <= 0, 1.0, 0.0))) <= 0.1 and median(lowest + 0.3 * groups.level) > 0
    )


def _is_backscatter(groups: Groups) -> bool:
    """Whether the values lie where calibrated, resampled radar data in dB do.

    Texture can hide the skewness of speckle in dB, and nothing else tells it from Gaussian noise.
    """
    level, spread = median(groups.level) * groups.unit, np.sqrt(median(groups.variance)) * groups.unit
    if not (-45 < level < -3 and 0.7 < spread < 6.5):
        return False
    centred = groups.centred
    return all(
        median(groups.mean(centred * np.roll(centred, lag, axis=0)) / groups.variance) > 0.1 for lag in (1, GROUP)
    )


def _to_logs(groups: Groups, decibels: bool) -> tuple[Floats, Floats]:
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


def _best_exponent(groups: Groups, logs: Floats) -> float:
    """The power of two that matches the skewness of gamma noise, so that intensity and amplitude agree exactly."""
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
    lone = (near > darkest).sum(axis=0) >= 3
    band[rows[lone], columns[lone]] = np.where(near > darkest, near, np.inf).min(axis=0)[lone]
