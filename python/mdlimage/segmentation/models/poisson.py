"""Counts, with a rate for each region."""

from dataclasses import dataclass

import numpy as np

from mdlimage._types import Floats
from mdlimage.segmentation.models.coding import POWER_RANGE, SMALLEST_MEAN, Coding, Planes, weighted_total
from mdlimage.segmentation.models.pixel_model import Offer, PixelModel
from mdlimage.segmentation.noise.evidence import LEAST_NOISE, Evidence, Properties, band_shares, rounded_coarsely
from mdlimage.segmentation.noise.groups import GroupCode, Groups, SampleGroups, scatter
from mdlimage.segmentation.noise.sample import departures, median

_MOST_SCATTER_OVER_RIVAL = 1.25  # beyond it the code cannot win, and is not worth computing


@dataclass(frozen=True)
class PoissonCoding(Coding):
    """Counts in units of a typical count."""

    typical: Floats

    def _transform(self, values: Floats, out: Planes) -> None:
        np.clip(values, 0, POWER_RANGE[1], out=out)

    def _value_cost(self, values: Planes) -> float:
        counts = values * self.typical[:, None].astype(np.float32)
        stirling = counts * np.log(np.maximum(values, POWER_RANGE[0])) + 0.5 * np.log1p(2 * np.pi * counts)
        return weighted_total(self.weight / self.typical, stirling)


class Poisson(PixelModel):
    kind = "poisson"
    properties = ("gain",)
    least_value = 0

    def excludes_rivals(self, groups: SampleGroups) -> bool:
        """A density is no fair rival for whole counts."""
        return _may_be_counts(groups) and all(map(_are_whole_counts, groups.bands))

    def offers(self, groups: SampleGroups, scale: str | None, rival_scatter: float) -> list[Offer]:
        if not _may_be_counts(groups):
            return []
        if (
            not scatter([departures(band.dispersion) for band in groups.bands])
            < _MOST_SCATTER_OVER_RIVAL * rival_scatter
        ):
            return []
        return [Offer(self, [_group_code(band) for band in groups.bands])]

    def estimate(self, evidence: Evidence, form: None = None) -> tuple[Properties, Coding]:
        sample, variogram = evidence.sample, evidence.variogram
        cells = variogram.cells
        correlation, independence = evidence.correlation(variogram.correlation)
        means = np.fmax(cells, 0).sum(axis=(1, 2)) / (cells == cells).sum(axis=(1, 2))
        means[means == 0] = np.nan
        unit = np.nan_to_num(median(means), nan=1.0)
        if evidence.given.gain is None:
            gain = np.fmax(median(variogram.variance / means), np.fmax(LEAST_NOISE * unit, evidence.step / 1e3))
            gain = np.where(np.abs(gain - evidence.step) < 0.2 * evidence.step, evidence.step, gain)  # whole counts
        else:
            gain = np.clip(evidence.given.gain / sample.unit, 1e-12 * unit, 1e12 * unit)
        share = independence * rounded_coarsely(band_shares(variogram))
        coding = PoissonCoding(
            self.kind,
            **evidence.shared_fields(np.zeros(len(cells)), unit, independence, variogram),
            weight=share * unit / gain,
            floor=np.full(len(cells), SMALLEST_MEAN),
            pixel_cost=float(share @ np.log(gain / evidence.precision)),
            typical=unit / gain,
        )
        reported = evidence.given.gain or float(median(gain * sample.unit))
        return Properties(correlation=correlation, gain=reported), coding


MODEL = Poisson()


def _may_be_counts(groups: SampleGroups) -> bool:
    return bool(groups.sample.ordered[:, 0].min() >= 0)


def _group_code(groups: Groups) -> GroupCode:
    dispersion = groups.dispersion
    gain = np.maximum(dispersion, groups.step)
    counts = groups.values / gain
    stirling = counts * np.log(np.maximum(groups.values / groups.level, 1e-300)) + 0.5 * np.log1p(2 * np.pi * counts)
    return GroupCode(groups.count * (groups.mean(stirling) + np.log(gain)), dispersion)


def _are_whole_counts(groups: Groups) -> bool:
    dispersion = groups.dispersion
    return bool(0.7 < median(dispersion) / groups.step < 1.4 and median(departures(dispersion)) < 0.15)
