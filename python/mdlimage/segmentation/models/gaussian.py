"""Gaussian noise, with a mean and a variance for each region."""

from dataclasses import dataclass

import numpy as np

from mdlimage._types import Floats
from mdlimage.segmentation.models.coding import LARGEST_DEVIATION, Coding, KernelModel, Planes
from mdlimage.segmentation.models.pixel_model import Offer, PixelModel
from mdlimage.segmentation.noise.evidence import LEAST_NOISE, Evidence, Properties, per_band
from mdlimage.segmentation.noise.groups import GroupCode, Groups, SampleGroups

_LEAST_BAND_NOISE = 0.01  # the share of a band's noise variance that is taken to be its own
_SHADING = 0.2  # of a smooth image's standard deviation


@dataclass(frozen=True)
class GaussianCoding(Coding):
    """Values in units of the noise, decorrelated between bands."""

    whitening: Floats
    shading: Floats  # variance that any region may have at no cost, so that gentle slopes are not cut into terraces
    spread: Floats
    region_cost: Floats

    def kernel_model(self, *, for_regions: bool = True) -> KernelModel:
        name, bands = super().kernel_model()
        bands["spread"], bands["region_cost"] = self.spread, self.region_cost
        if for_regions:
            bands["prior"], bands["floor"] = 1, self.floor + self.shading
        return name, bands

    def _transform(self, values: Floats, out: Planes) -> None:
        out[...] = values
        np.clip(out, -LARGEST_DEVIATION, LARGEST_DEVIATION, out=out)
        if len(out) > 1:
            out[...] = np.tensordot(self.whitening, out, 1)


class Gaussian(PixelModel):
    kind = "gaussian"

    def offers(self, groups: SampleGroups, scale: str | None, rival_scatter: float) -> list[Offer]:
        return [Offer(self, [_group_code(band) for band in groups.bands])]

    def estimate(self, evidence: Evidence, form: None = None) -> tuple[Properties, Coding]:
        variogram = evidence.variogram
        correlation, independence = evidence.correlation(variogram.correlation)
        rounding = np.maximum(evidence.step**2 / 12, np.square(LEAST_NOISE * evidence.spread))
        noise = np.sqrt(
            rounding if evidence.noiseless else np.fmax(evidence.variance(variogram, evidence.sample.cells), rounding)
        )
        identity = np.eye(len(noise))
        between = identity if evidence.noiseless else variogram.band_correlation
        # Cholesky's factor leaves independent bands as they are, and splits colours into brightness and the rest.
        whitening = np.linalg.inv(np.linalg.cholesky(between + _LEAST_BAND_NOISE * (identity - between)))
        mixing = np.square(whitening)
        shading = np.zeros(len(noise))
        if variogram.is_smooth and not evidence.noiseless:
            values = np.clip((evidence.sample.cells - per_band(evidence.centre)) / per_band(evidence.spread), -10, 10)
            whitened = (whitening * evidence.spread / noise) @ values.reshape(len(noise), -1)
            shading = _SHADING**2 * np.nanvar(whitened, axis=1)
        log_unit = np.log(noise / evidence.precision / whitening.diagonal())
        coding = GaussianCoding(
            self.kind,
            **evidence.shared_fields(evidence.centre, noise, independence, variogram),
            weight=np.full(len(noise), independence),
            floor=np.maximum(mixing @ (rounding / noise**2), 1e-6),
            shading=shading,
            pixel_cost=independence * float(np.sum(log_unit + 0.5 * np.log(2 * np.pi * np.e))),
            whitening=whitening,
            spread=np.maximum(mixing @ np.square(evidence.spread / noise), 1),
            region_cost=np.zeros(len(noise)),
        )
        return Properties(correlation=correlation), coding


MODEL = Gaussian()


def _group_code(groups: Groups) -> GroupCode:
    variance = groups.variance + groups.step**2 / 12
    return GroupCode(0.5 * groups.count * np.log(2 * np.pi * np.e * variance), variance)
