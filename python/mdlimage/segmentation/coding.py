"""Turns pixel values into what the kernels code, the same way for every part of a scene."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage.segmentation.pixels import Pixels

Floats = NDArray[np.float64]
Planes = NDArray[np.float32]
BoundaryCosts = tuple[float, float, float]
KernelModel = tuple[str, NDArray[np.void]]

# Standardised values are clipped, so that an outlier cannot swamp the running sums of its neighbours.
_LARGEST_DEVIATION = 1e7
_POWER_RANGE = (1e-9, 1e9)
NEPERS_PER_DECIBEL = float(np.log(10) / 10)

# The boundary code, in nats. bench/segmentation_accuracy.py scores a change to any of these on every data set.
_CORNER_COST = 5.0
_LENGTH_COST = 1.0
_SMOOTHING_COST = 1.25
# Pixels along a boundary are mixed in every band, and each band that shows a sliver adds to the case for keeping it.
_MIXING_EXPONENT = 1.2
_MOST_MIXED_BANDS = 3


def boundary_costs(scale: float, bands: int, coarseness: float = 1.0) -> BoundaryCosts:
    """In nats: for each corner, for each unit of length, and for each unit of length while smoothing."""
    discount = min(coarseness, 1)
    mixing = min(bands, _MOST_MIXED_BANDS) ** _MIXING_EXPONENT
    return (
        _CORNER_COST * scale ** (1 / 3) * discount,
        _LENGTH_COST * scale * mixing * discount,
        _SMOOTHING_COST * scale * discount,
    )


@dataclass(frozen=True)
class Coding:
    """Everything that the noise estimate fixes. Arrays have an entry for each band in `bands`."""

    kernel: str  # the name of the C++ pixel model
    band_count: int  # of the image
    bands: NDArray[np.intp]  # those that are neither constant nor copies
    offset: Floats
    unit: Floats
    independence: float  # the share of pixels that count as independent
    boundary_scale: float  # correlated noise hides detail, so boundaries are sent more coarsely
    is_intricate: bool  # whether regions of a few pixels are likely, and worth a slower search
    is_blurred: bool  # whether strong edges are spread over several pixels
    weight: Floats
    floor: Floats
    pixel_cost: float  # nats a pixel that no labelling changes

    def boundary_costs(self, coarseness: float) -> BoundaryCosts:
        return boundary_costs(self.boundary_scale, len(self.bands), coarseness)

    def kernel_model(self, *, for_regions: bool = True) -> KernelModel:
        """The pixel model as the kernels take it, for `segment`'s regions or for the paper's leaves."""
        bands = np.zeros(len(self.bands), kernels.BAND)
        bands["weight"], bands["floor"] = self.weight, self.floor
        return self.kernel, bands

    def standardize(self, pixels: Pixels, threads: int = 1) -> tuple[Planes, float]:
        """Return (bands, rows, columns) with NaN at invalid pixels, and the nats that no labelling changes."""
        planes = np.empty((len(self.bands), *pixels.values.shape[:2]), np.float32)

        def fill(rows: slice) -> float:
            strip = planes[:, rows]
            values = np.empty(strip.shape)
            with np.errstate(all="ignore"):  # values under the mask may be anything
                for out, band, offset, unit in zip(values, self.bands, self.offset, self.unit):
                    out[...] = pixels.values[rows, :, band]
                    if offset:
                        out -= offset
                    out *= 1 / unit
                if pixels.valid is not None:
                    np.copyto(values, np.nan, where=~pixels.valid[rows])
                self._transform(values, strip)
            if pixels.valid is None:
                return self._value_cost(strip.reshape(len(strip), -1))
            return self._value_cost(strip.reshape(len(strip), -1).compress(pixels.valid[rows].ravel(), axis=1))

        return planes, self.pixel_cost * pixels.count + sum(pixels.map_strips(fill, threads))

    def _transform(self, values: Floats, out: Planes) -> None:
        raise NotImplementedError

    def _value_cost(self, values: Planes) -> float:
        """The part of the code of (bands, pixels) that depends on their values but not on their regions."""
        return 0.0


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
        np.clip(out, -_LARGEST_DEVIATION, _LARGEST_DEVIATION, out=out)
        if len(out) > 1:
            out[...] = np.tensordot(self.whitening, out, 1)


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
            if not darkest < band.min() <= band.max() < _POWER_RANGE[1]:
                np.clip(band, darkest, _POWER_RANGE[1], out=band)
                _fill_dropouts(band, np.float32(darkest))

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


def _weighted_total(weights: Floats, values: NDArray[Any]) -> float:
    return float(weights @ values.sum(axis=1))
