"""Gaussian noise, with a mean and a variance for each region."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.segmentation.models.coding import (
    LARGEST_DEVIATION,
    Coding,
    KernelModel,
    Planes,
    Properties,
    shared_fields,
)
from mdlimage.segmentation.models.pixel_model import Offer, PixelModel
from mdlimage.segmentation.noise.artefacts import Limit, find_limits
from mdlimage.segmentation.noise.bands import are_alike, band_shares, whiten, whitening_of
from mdlimage.segmentation.noise.groups import GroupCode, Groups, SampleGroups
from mdlimage.segmentation.noise.sample import LEAST_NOISE, Sample
from mdlimage.segmentation.noise.statistics import gaussian_entropy

_LEAST_VARIANCE = 1e-6  # in squares of the typical difference between neighbours


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianCoding(Coding):
    """Values in units of about the noise, decorrelated between bands."""

    whitening: Floats
    limits: tuple[Limit, ...]  # in the image's unit
    spread: Floats
    region_cost: Floats

    def kernel_model(self, *, for_regions: bool = True) -> KernelModel:
        name, bands = super().kernel_model()
        bands["floor"], bands["spread"], bands["region_cost"] = self.least_variance, self.spread, self.region_cost
        if for_regions:
            bands["prior"] = self.grain.variance
        return name, bands

    def findings(self) -> dict[str, Any]:
        variance = np.square(np.linalg.inv(self.whitening)) @ self.grain.variance
        return super().findings() | {
            "deviation": tuple((self.unit * np.sqrt(variance)).tolist()),
            "clipped": tuple(dict.fromkeys(limit.value for limit in self.limits)),
        }

    def _finish(self, planes: Planes, originals: Iterable[NDArray[Any]]) -> None:
        # A clipped value gets back some noise. Without it, each run of them would be a region of no variance.
        bands = list(originals) if self.limits else []
        for band, limit, beyond in self.limits:
            is_clipped = (bands[band] == np.float64(limit)) & ~np.isnan(planes[band])
            noise = np.abs(np.random.default_rng(0).standard_normal(np.count_nonzero(is_clipped)))
            planes[band][is_clipped] += beyond / self.unit[band] * noise
        super()._finish(planes, bands)

    def _transform(self, planes: Planes) -> None:
        planes.clip(-LARGEST_DEVIATION, LARGEST_DEVIATION, out=planes)
        if len(planes) > 1:
            whiten(planes, self.whitening)


class Gaussian(PixelModel):
    kind = "gaussian"

    def offers(self, groups: SampleGroups, scale: str | None) -> list[Offer]:
        return [Offer(self, [_group_code(band) for band in groups.bands])]

    def coding(self, sample: Sample, given: Properties, form: None = None) -> Coding:
        noise, identity = sample.difference, np.eye(len(sample.bands))
        rounding = np.maximum(sample.step**2 / 12, np.square(LEAST_NOISE * sample.spread))
        # Whitening lets the edges of one band's gaps show in the others. So bands with gaps get less weight instead,
        # unless they share too much noise for that.
        are_apart = sample.has_gaps and not are_alike(sample.band_correlation)
        is_mixed = (sample.repeats.max(axis=1) == 1) & (not sample.is_noiseless and not are_apart)
        whitening = whitening_of(np.where(np.outer(is_mixed, is_mixed), sample.band_correlation, identity), sample.gaps)
        mixing = np.square(whitening)
        limits = () if sample.is_noiseless else find_limits(sample.ordered, noise * sample.unit)
        return GaussianCoding(
            kernel=self.kind,
            **shared_fields(sample, sample.quantile(0.5), noise),
            band_share=band_shares(sample.band_correlation) if are_apart else np.ones(len(noise)),
            log_steps=np.log(noise / sample.precision / whitening.diagonal()),
            least_variance=np.maximum(mixing @ (rounding / noise**2), _LEAST_VARIANCE),
            whitening=whitening,
            limits=tuple(limit._replace(value=limit.value * float(sample.unit[limit.band])) for limit in limits),
            spread=np.maximum(mixing @ np.square(sample.spread / noise), 1),
            region_cost=np.zeros(len(noise)),
        )


MODEL = Gaussian()


def _group_code(groups: Groups) -> GroupCode:
    variance = groups.variance + groups.step**2 / 12
    return GroupCode(groups.count * gaussian_entropy(variance), variance)
