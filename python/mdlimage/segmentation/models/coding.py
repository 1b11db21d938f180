"""Turns pixel values into what the kernels code, the same way for every part of a scene."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats
from mdlimage.images.pixels import Pixels
from mdlimage.images.windows import Window
from mdlimage.segmentation.boundary_code import BoundaryCosts, boundary_costs

Planes = NDArray[np.float32]
KernelModel = tuple[str, NDArray[np.void]]

# Standardised values are clipped, so that an outlier cannot swamp the running sums of its neighbours.
LARGEST_DEVIATION = 1e7
POWER_RANGE = (1e-9, 1e9)
SMALLEST_MEAN = 1e-9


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

    def standardize(self, pixels: Pixels, threads: int = 1, counted: Window = np.s_[:, :]) -> tuple[Planes, float]:
        """Return (bands, rows, columns), NaN where invalid, and the nats in `counted` that no labelling changes."""
        top, bottom, _ = counted[0].indices(len(pixels.values))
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
            inside = slice(max(rows.start, top), min(rows.stop, bottom)), counted[1]
            coded = planes[:, *inside].reshape(len(planes), -1)
            if pixels.valid is not None:
                coded = coded.compress(pixels.valid[inside].ravel(), axis=1)
            return self.pixel_cost * coded.shape[1] + self._value_cost(coded)

        return planes, sum(pixels.map_strips(fill, threads))

    def _transform(self, values: Floats, out: Planes) -> None:
        raise NotImplementedError

    def _value_cost(self, values: Planes) -> float:
        """The part of the code of (bands, pixels) that depends on their values but not on their regions."""
        return 0.0


def weighted_total(weights: Floats, values: NDArray[Any]) -> float:
    """The sum of (bands, pixels), with a weight for each band."""
    return float(weights @ values.sum(axis=1))
