"""What is known of the noise before its kind is."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdlimage._types import Floats
from mdlimage.segmentation.boundary_code import MOST_MIXED_BANDS
from mdlimage.segmentation.noise.sample import Sample, departures, median
from mdlimage.segmentation.noise.variogram import LAGS, Variogram, correlation_length, measure_variogram

# Noise under this share of the image's spread counts as none. Rounding in sums of squares is not far below it.
LEAST_NOISE = 1e-4
_PRECISION = 1 / 64  # of a typical difference between pixels, to which values that are not rounded are sent
_EVEN_SCATTER = 0.06  # of the cells' log spreads: about what sampling alone leaves


class Properties(NamedTuple):
    """The fields of a `NoiseModel`, but for its kind. None is unknown, or does not apply."""

    scale: str | None = None
    looks: float | None = None
    correlation: tuple[float, float] | float | None = None
    gain: float | None = None


class Evidence:
    """A sample, and the measurements of it that every kind of noise starts from, in the sample's unit."""

    def __init__(self, sample: Sample, given: Properties, band_count: int, noiseless: bool) -> None:
        self.sample, self.given, self.band_count, self.noiseless = sample, given, band_count, noiseless
        self.step = np.zeros(len(sample.bands)) if noiseless else sample.step
        self.centre = sample.quantile(0.5)
        # A middle range, unless most values are equal. A fill value far from the rest must not set it.
        spread = np.ones(len(sample.bands))
        for tail in (1e-9, 0.01, 0.25):
            width = sample.quantile(1 - tail) - sample.quantile(tail)
            spread = np.where(width > 0, width, spread)
        self.spread = spread
        difference = median(np.abs(np.diff(sample.cells[:, ::5, ::5], axis=2)).reshape(len(spread), -1))
        self.precision = np.maximum(self.step, _PRECISION * np.fmax(difference, LEAST_NOISE * spread))

    @cached_property
    def variogram(self) -> Variogram:
        return measure_variogram(self.sample.cells)

    def has_even_noise_between_edges(self) -> bool:
        return self.variogram.is_mosaic and bool(median(departures(self.variogram.variance).ravel()) < _EVEN_SCATTER)

    def shared_fields(self, offset: Floats, unit: Floats, independence: float, variogram: Variogram) -> dict[str, Any]:
        return {
            "band_count": self.band_count,
            "bands": self.sample.bands,
            "offset": offset * self.sample.unit,
            "unit": np.maximum(unit * self.sample.unit, np.finfo(np.float64).tiny),
            "independence": independence,
            "boundary_scale": _boundary_scale(independence, len(self.sample.bands), variogram.is_smooth),
            "is_blurred": variogram.is_blurred and not self.noiseless,
            "is_intricate": self.noiseless or variogram.is_mosaic,
        }

    @staticmethod
    def variance(variogram: Variogram, cells: Floats) -> Floats:
        """The typical cell's variance, or that of all values if too few of them are neighbours."""
        variance = median(variogram.variance)
        for band in np.flatnonzero(np.isnan(variance)):
            values = cells[band][~np.isnan(cells[band])]
            variance[band] = values.var() if len(values) else 0
        return variance

    def correlation(self, measured: Floats) -> tuple[tuple[float, float], float]:
        """The correlation at lag 1, and the share of pixels that count as independent."""
        if self.given.correlation is not None:
            measured = np.reshape(self.given.correlation, (2, 1)) ** (LAGS**2)  # as a Gaussian blur leaves it
        elif self.noiseless:
            measured = np.zeros_like(measured)
        return (float(measured[0, 0]), float(measured[1, 0])), float(
            rounded_coarsely(1 / correlation_length(measured).prod())
        )


def _boundary_scale(independence: float, bands: int, is_smooth: bool) -> float:
    """Texture is correlated over all distances, so boundaries through it are dearer than through noise.

    Its bands are mostly colours of one pattern, which add fewer slivers than independent bands do.
    """
    return math.sqrt(independence / min(bands, MOST_MIXED_BANDS)) if is_smooth else math.pow(independence, 0.75)


def per_band(values: Floats) -> Floats:
    return values[:, None, None, None]


def rounded_coarsely(values: Floats) -> Floats:
    """Rounded to 4%, about their uncertainty, so that changing a few pixels usually changes no weight."""
    return np.asarray(np.exp2(np.round(16 * np.log2(values)) / 16))


def band_shares(variogram: Variogram) -> Floats:
    """How much each band counts, given how much of its noise the others repeat."""
    return np.asarray(1 / np.where(variogram.band_correlation > 0.05, variogram.band_correlation, 0).sum(axis=1))
