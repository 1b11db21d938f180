"""Turns pixel values into what the kernels code, the same way for every part of a scene."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage.segmentation.pixels import Pixels

Floats = NDArray[np.float64]
Planes = NDArray[np.float32]
KernelModel = tuple[str, NDArray[np.void]]

# Standardised values are clipped, so that an outlier cannot swamp the running sums of its neighbours.
_LARGEST_DEVIATION = 1e7
_POWER_RANGE = (1e-9, 1e9)
NEPERS_PER_DECIBEL = float(np.log(10) / 10)


@dataclass(frozen=True)
class Coding:
    """Everything that the noise estimate fixes. Arrays have an entry for each band in `bands`."""

    kernel: str  # the name of the C++ pixel model
    band_count: int  # of the image
    bands: NDArray[np.intp]  # those that are neither constant nor copies
    offset: Floats
    unit: Floats
    independence: float  # the share of pixels that count as independent
    weight: Floats
    floor: Floats
    pixel_cost: float  # nats a pixel that no labelling changes

    @property
    def boundary_scale(self) -> float:
        """Correlated noise hides detail, so boundaries are sent more coarsely."""
        return float(np.sqrt(self.independence))

    def kernel_model(self, *, for_regions: bool = True) -> KernelModel:
        """The pixel model as the kernels take it, for `segment`'s regions or for the paper's leaves."""
        bands = np.zeros(len(self.bands), kernels.BAND)
        bands["weight"], bands["floor"] = self.weight, self.floor
        return self.kernel, bands

    def standardize(self, pixels: Pixels) -> tuple[Planes, float]:
        """Return (bands, rows, columns) with NaN at invalid pixels, and the nats that no labelling changes."""
        planes = np.empty((len(self.bands), *pixels.values.shape[:2]), np.float32)
        base_cost = self.pixel_cost * pixels.count
        with np.errstate(all="ignore"):  # values under the mask may be anything
            for rows in pixels.strips():
                values = np.empty(planes[:, rows].shape)
                for out, band, offset in zip(values, self.bands, self.offset):
                    np.subtract(pixels.values[rows, :, band], offset, out=out, dtype=np.float64)
                values /= self.unit[:, None, None]
                self._transform(values, planes[:, rows])
                if pixels.valid is None:
                    base_cost += self._value_cost(planes[:, rows].reshape(len(planes), -1))
                else:
                    base_cost += self._value_cost(planes[:, rows][:, pixels.valid[rows]])
                    np.copyto(planes[:, rows], np.nan, where=~pixels.valid[rows])
        return planes, base_cost

    def _transform(self, values: Floats, out: Planes) -> None:
        raise NotImplementedError

    def _value_cost(self, values: Planes) -> float:
        """The part of the code of (bands, pixels) that depends on their values but not on their regions."""
        return 0.0


@dataclass(frozen=True)
class GaussianCoding(Coding):
    """Values in units of the noise, decorrelated between bands."""

    whitening: Floats
    prior: float
    spread: Floats
    region_cost: Floats

    def kernel_model(self, *, for_regions: bool = True) -> KernelModel:
        name, bands = super().kernel_model()
        bands["spread"], bands["region_cost"] = self.spread, self.region_cost
        bands["prior"] = self.prior if for_regions else 0
        return name, bands

    def _transform(self, values: Floats, out: Planes) -> None:
        np.clip(values, -_LARGEST_DEVIATION, _LARGEST_DEVIATION, out=values)
        out[...] = values if len(values) == 1 else np.tensordot(self.whitening, values, 1)


@dataclass(frozen=True)
class SpeckleCoding(Coding):
    """Values raised to the power that makes them gamma-distributed, near 1 on average."""

    decibels: bool
    exponent: float
    darkest: Floats  # stands in for zero and negative values
    log_weight: Floats

    def _transform(self, values: Floats, out: Planes) -> None:
        out[...] = values
        if self.decibels:
            np.exp(out * np.float32(self.exponent * NEPERS_PER_DECIBEL), out=out)
        else:
            if not out.min() > 0:
                np.copyto(out, self.darkest[:, None, None], where=out <= 0)
            if self.exponent != 1:
                out **= self.exponent
        np.clip(out, *_POWER_RANGE, out=out)

    def _value_cost(self, values: Planes) -> float:
        return _weighted_total(self.log_weight, np.log(values))


@dataclass(frozen=True)
class PoissonCoding(Coding):
    """Counts in units of a typical count."""

    typical: Floats

    def _transform(self, values: Floats, out: Planes) -> None:
        np.clip(values, 0, _POWER_RANGE[1], out=out)

    def _value_cost(self, values: Planes) -> float:
        counts = values * self.typical[:, None].astype(np.float32)
        stirling = counts * np.log(np.maximum(values, _POWER_RANGE[0])) + 0.5 * np.log1p(2 * np.pi * counts)
        return _weighted_total(self.weight / self.typical, stirling)


def _weighted_total(weights: Floats, values: NDArray[Any]) -> float:
    return float(weights @ values.sum(axis=1))
