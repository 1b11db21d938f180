"""Counts, with a rate for each region. A camera adds a gain, an offset and read noise."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mdlimage._types import Floats
from mdlimage.segmentation.models.coding import POWER_RANGE, Coding, Planes, Properties, shared_fields
from mdlimage.segmentation.models.pixel_model import Offer, PixelModel
from mdlimage.segmentation.noise.bands import band_shares
from mdlimage.segmentation.noise.groups import GroupCode, Groups, SampleGroups
from mdlimage.segmentation.noise.sample import LEAST_NOISE, Sample
from mdlimage.segmentation.noise.statistics import departures, log_sums, median

_MOST_CORRELATION = 0.2  # photons arrive independently, so smoother noise has another cause
# Values are whole counts if the typical group's variance over its mean lies in this range of rounding steps, and if its
# departure (see noise/groups.py) is small.
_WHOLE_DISPERSION, _MOST_WHOLE_DEPARTURE = (0.7, 1.4), 0.15
_GAIN_RANGE = (1e-12, 1e12)  # a gain that the user gives is kept within these multiples of the mean


class PoissonForm(NamedTuple):
    """How values become counts. Read noise acts like further counts, so it only lowers the offset."""

    offsets: tuple[float, ...]  # of the sample's bands
    are_whole: bool  # whether the values' step is one count


@dataclass(frozen=True, eq=False, kw_only=True)
class PoissonCoding(Coding):
    """Counts in units of a typical count. On the even scale their variance is one over that count."""

    def properties(self, given: Properties) -> Properties:
        return super().properties(given)._replace(gain=given.gain or float(median(self.unit * self.grain.variance)))

    def findings(self) -> dict[str, Any]:
        return super().findings() | {"offset": float(median(self.offset))}

    def _transform(self, planes: Planes) -> None:
        planes.clip(0, POWER_RANGE[1], out=planes)

    def _weight(self) -> Floats:
        return self.share / self.grain.variance

    def _pixel_cost(self) -> Floats:
        return self.log_steps + np.log(self.grain.variance)

    def _value_cost(self, values: Planes) -> Floats:
        counts = values / self.grain.variance[:, None].astype(np.float32)
        stirling = np.nansum(counts * np.log(np.maximum(values, POWER_RANGE[0])), axis=1)
        return np.asarray(stirling, np.float64) + 0.5 * log_sums(1 + 2 * np.pi * counts)

    def _log_stretch(self, values: Planes) -> Floats:
        return 0.5 * log_sums(values + self.grain.variance[:, None].astype(np.float32) / 4)


class Poisson(PixelModel):
    kind = "poisson"
    properties = ("gain",)
    least_value = 0

    def offers(self, groups: SampleGroups, scale: str | None) -> list[Offer]:
        offers, none = [], (0.0,) * len(groups.has_groups)
        is_positive = groups.sample.quantile(0).min() >= 0
        are_whole = bool(is_positive and all(map(_are_whole_counts, groups.bands)))
        if not are_whole and min(max(band.correlation) for band in groups.bands) > _MOST_CORRELATION:
            return []
        if is_positive:
            codes = [_group_code(band) for band in groups.bands]
            offers.append(Offer(self, codes, PoissonForm(none, are_whole), excludes_rivals=are_whole))
        offsets = [band.level_without_noise(band.variance) for band in groups.bands]
        if np.isfinite(offsets).all() and not are_whole:
            codes = [_group_code(band.less(offset)) for band, offset in zip(groups.bands, offsets)]
            offers.append(Offer(self, codes, PoissonForm(groups.of_every_band(offsets, 0), False)))
        return offers

    def coding(self, sample: Sample, given: Properties, form: PoissonForm | None = None) -> Coding:
        if form is None:
            groups = SampleGroups(sample)
            are_whole = bool(groups.bands) and all(map(_are_whole_counts, groups.bands))
            form = PoissonForm((0.0,) * len(sample.bands), are_whole)
            # The first offer has no offset, and the second has one.
            offers = self.offers(groups, None) if groups.bands else []
            if len(offers) > 1 and offers[1].beats(offers[0]):
                form = offers[1].form
        offset = np.array(form.offsets)
        means = np.array([values.mean() for values in sample.ordered]) - offset
        unit = np.where(means > 0, means, 1)
        gain = sample.step if form.are_whole else None
        if given.gain is not None:
            gain = np.clip(given.gain / sample.unit, _GAIN_RANGE[0] * unit, _GAIN_RANGE[1] * unit)
        return PoissonCoding(
            kernel=self.kind,
            **shared_fields(sample, offset, unit),
            band_share=band_shares(sample.band_correlation),
            log_steps=np.log(unit / sample.precision),
            least_variance=np.full(len(unit), LEAST_NOISE**2),
            known_variance=None if gain is None else np.maximum(gain / unit, LEAST_NOISE**2),
        )


MODEL = Poisson()


def _group_code(groups: Groups) -> GroupCode:
    dispersion = groups.dispersion
    gain = np.maximum(dispersion, groups.step)
    counts = groups.values / gain
    stirling = counts * np.log(np.maximum(groups.values / groups.level, 1e-300)) + 0.5 * np.log1p(2 * np.pi * counts)
    return GroupCode(groups.count * (groups.mean(stirling) + np.log(gain)), dispersion)


def _are_whole_counts(groups: Groups) -> bool:
    dispersion = groups.dispersion
    low, high = (steps * groups.step for steps in _WHOLE_DISPERSION)
    return bool(low < median(dispersion) < high and median(departures(dispersion)) < _MOST_WHOLE_DEPARTURE)
