"""Estimates the noise of an image: the one step that looks at the scene as a whole."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdlimage._lazy import lazy
from mdlimage.segmentation.coding import (
    NEPERS_PER_DECIBEL,
    Floats,
    GaussianCoding,
    PoissonCoding,
    SpeckleCoding,
)
from mdlimage.segmentation.model_choice import ModelChoice, SpeckleForm, log_gamma
from mdlimage.segmentation.noise_model import NoiseModel, coding_of
from mdlimage.segmentation.pixels import Pixels
from mdlimage.segmentation.sample import Sample, departures, median, quantile, take_sample
from mdlimage.segmentation.variogram import LAGS, Variogram, correlation_length, is_noiseless, measure_variogram

# Noise under this share of the image's spread counts as none. Rounding in sums of squares is not far below it.
_LEAST_NOISE = 1e-4
_LEAST_BAND_NOISE = 0.01  # the share of a band's noise variance that is taken to be its own
_PRECISION = 1 / 64  # of a typical difference between pixels, to which values that are not rounded are sent
_LEAST_USUAL_INDEPENDENCE = 0.1
_EVEN_SCATTER = 0.06  # of the cells' log spreads: about what sampling alone leaves
_SHADING = 0.2  # of a smooth image's standard deviation
_SMALLEST_MEAN = 1e-9


def estimate_noise(windows: Sequence[Pixels], model: NoiseModel) -> NoiseModel:
    """Fill in what `model` leaves open, from one image or from windows of one scene.

    Raises ValueError if the values cannot have that kind of noise.
    """
    band_count = windows[0].values.shape[2]
    if model.kind == "poisson" and (lowest := _lowest(windows)) < 0:
        raise ValueError(f"model 'poisson' needs values of at least 0, got {lowest:g} in image")
    if model.coding is not None:
        if model.coding.band_count != band_count:
            raise ValueError(f"model was estimated for {model.coding.band_count} bands, got an image with {band_count}")
        return model

    sample = take_sample(windows)
    scale = model.scale
    if windows[0].was_complex:
        if scale not in (None, "amplitude"):
            raise ValueError(f"model must have the scale 'amplitude' for a complex image, got {scale!r}")
        scale = "amplitude"
    noiseless = is_noiseless(sample.cells)
    choice: SpeckleForm | str | None = model.kind
    if model.kind == "auto":
        choice = "gaussian" if noiseless else ModelChoice(sample).best(scale)
        if choice == "poisson" and _lowest(windows) < 0:
            choice = "gaussian"
    elif model.kind == "speckle":
        choice = ModelChoice(sample).speckle_form(scale)
        if choice is None:
            low, high = (sample.ordered[:, [0, -1]] * sample.unit[:, None]).T
            raise ValueError(
                f"model 'speckle' needs {scale or 'intensity, amplitude or dB'} values, "
                f"got values from {low.min():g} to {high.max():g} in image"
            )
    fit = _Fit(sample, model, band_count, noiseless)
    if choice == "gaussian":
        return fit.gaussian()
    # Only the Gaussian model allows for shading, and it will do for noise that is no more skewed than counts are.
    mild = not isinstance(choice, SpeckleForm) or (not choice.decibels and min(choice.exponents) > 2)
    if model.kind == "auto" and mild and fit.variogram.is_smooth:
        return fit.gaussian()
    found = fit.speckle(choice, scale) if isinstance(choice, SpeckleForm) else fit.poisson()
    # Among tiny regions the choice saw the spread of their means, not the noise.
    coding = coding_of(found)
    is_doubtful = model.kind == "auto" and (coding.is_intricate or coding.independence < _LEAST_USUAL_INDEPENDENCE)
    return fit.gaussian() if is_doubtful and fit.has_even_noise_between_edges() else found


def _lowest(windows: Sequence[Pixels]) -> float:
    return min(window.band_range(band)[0] for window in windows for band in range(window.values.shape[2]))


class _Fit:
    """Fits each kind of noise to a sample, in the sample's unit."""

    def __init__(self, sample: Sample, given: NoiseModel, band_count: int, noiseless: bool) -> None:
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
        self.precision = np.maximum(self.step, _PRECISION * np.fmax(difference, _LEAST_NOISE * spread))

    @lazy
    def variogram(self) -> Variogram:
        return measure_variogram(self.sample.cells)

    def has_even_noise_between_edges(self) -> bool:
        return self.variogram.is_mosaic and bool(median(departures(self.variogram.variance).ravel()) < _EVEN_SCATTER)

    def gaussian(self) -> NoiseModel:
        variogram = self.variogram
        correlation, independence = self._correlation(variogram.correlation)
        rounding = np.maximum(self.step**2 / 12, np.square(_LEAST_NOISE * self.spread))
        noise = np.sqrt(rounding if self.noiseless else np.fmax(self._variance(variogram, self.sample.cells), rounding))
        identity = np.eye(len(noise))
        between = identity if self.noiseless else variogram.band_correlation
        # Cholesky's factor leaves independent bands as they are, and splits colours into brightness and the rest.
        whitening = np.linalg.inv(np.linalg.cholesky(between + _LEAST_BAND_NOISE * (identity - between)))
        mixing = np.square(whitening)
        shading = np.zeros(len(noise))
        if variogram.is_smooth and not self.noiseless:
            values = np.clip((self.sample.cells - _per_band(self.centre)) / _per_band(self.spread), -10, 10)
            whitened = (whitening * self.spread / noise) @ values.reshape(len(noise), -1)
            shading = _SHADING**2 * np.nanvar(whitened, axis=1)
        log_unit = np.log(noise / self.precision / whitening.diagonal())
        coding = GaussianCoding(
            "gaussian",
            **self._shared_fields(self.centre, noise, independence, variogram),
            weight=np.full(len(noise), independence),
            floor=np.maximum(mixing @ (rounding / noise**2), 1e-6),
            shading=shading,
            pixel_cost=independence * float(np.sum(log_unit + 0.5 * np.log(2 * np.pi * np.e))),
            whitening=whitening,
            spread=np.maximum(mixing @ np.square(self.spread / noise), 1),
            region_cost=np.zeros(len(noise)),
        )
        return NoiseModel("gaussian", correlation=correlation).with_coding(coding)

    def speckle(self, form: SpeckleForm, scale: str | None) -> NoiseModel:
        sample, cells = self.sample, self.sample.cells
        exponent = np.array(form.exponents)
        scale = scale or ("dB" if form.decibels else "amplitude" if exponent.min() >= 2 else "intensity")
        to_power = 2 if scale == "amplitude" else 1
        if self.given.looks is not None:
            exponent[:] = to_power
        if form.decibels:
            offset, unit, log_slope = self.centre, 1 / sample.unit, np.log(sample.unit * NEPERS_PER_DECIBEL)
            logs = (cells - _per_band(offset)) * _per_band(np.exp(log_slope))
        else:
            unit = np.where(self.centre > 0, self.centre, np.where(sample.ordered[:, -1] > 0, sample.ordered[:, -1], 1))
            offset, log_slope = np.zeros(len(cells)), -np.log(unit)
            logs = np.log(np.where(cells > 0, cells, np.nan) / _per_band(unit))
        # Speckle hides the blur of its edges, which is that of the speckle itself.
        variogram = replace(measure_variogram(logs), is_blurred=False)
        log_variance = np.clip(self._variance(variogram, logs), 1e-6, 1e4)
        if self.given.looks is None:
            shape = _settled(np.array([_inverse_trigamma(value) for value in (log_variance * exponent**2).tolist()]))
            looks = _inverse_trigamma(float(np.exp(np.log(log_variance).mean())) * to_power**2)
        else:
            shape, looks = np.full(len(cells), float(self.given.looks)), self.given.looks
        # Logarithms are less correlated than the gamma variables themselves.
        boost = np.clip(np.mean(shape * log_variance * exponent**2) - 1, 0, 1)
        in_logs = variogram.correlation
        correlation, independence = self._correlation(in_logs * (1 + boost * (1 - in_logs)))
        share = independence * _settled(_band_shares(variogram))
        constant = log_gamma(shape) + shape * (1 - np.log(shape)) - np.log(exponent * self.precision) - log_slope
        dark = exponent * quantile(
            median(logs[:, ::4, ::4].reshape(len(logs), -1, logs.shape[-1]).swapaxes(1, 2)), 0.02
        )
        dark = np.floor(np.nan_to_num(dark) - np.maximum(5 * exponent * np.sqrt(log_variance), 3))
        coding = SpeckleCoding(
            "speckle",
            **self._shared_fields(offset, unit, independence, variogram),
            weight=share * shape,
            floor=np.full(len(cells), _SMALLEST_MEAN),
            pixel_cost=float(share @ constant),
            decibels=form.decibels,
            exponent=exponent,
            darkest=np.exp(np.clip(dark, np.log(_SMALLEST_MEAN), 0)),
            log_weight=share * ((0 if form.decibels else 1 / exponent) - shape),
        )
        return NoiseModel("speckle", scale, min(max(looks, 0.01), 1e6), correlation).with_coding(coding)

    def poisson(self) -> NoiseModel:
        sample, variogram = self.sample, self.variogram
        cells = variogram.cells
        correlation, independence = self._correlation(variogram.correlation)
        means = np.fmax(cells, 0).sum(axis=(1, 2)) / (cells == cells).sum(axis=(1, 2))
        means[means == 0] = np.nan
        unit = np.nan_to_num(median(means), nan=1.0)
        if self.given.gain is None:
            gain = np.fmax(median(variogram.variance / means), np.fmax(_LEAST_NOISE * unit, self.step / 1e3))
            gain = np.where(np.abs(gain - self.step) < 0.2 * self.step, self.step, gain)  # whole counts
        else:
            gain = np.clip(self.given.gain / sample.unit, 1e-12 * unit, 1e12 * unit)
        share = independence * _settled(_band_shares(variogram))
        coding = PoissonCoding(
            "poisson",
            **self._shared_fields(np.zeros(len(cells)), unit, independence, variogram),
            weight=share * unit / gain,
            floor=np.full(len(cells), _SMALLEST_MEAN),
            pixel_cost=float(share @ np.log(gain / self.precision)),
            typical=unit / gain,
        )
        reported = self.given.gain or float(median(gain * sample.unit))
        return NoiseModel("poisson", correlation=correlation, gain=reported).with_coding(coding)

    def _shared_fields(self, offset: Floats, unit: Floats, independence: float, variogram: Variogram) -> dict[str, Any]:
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
    def _variance(variogram: Variogram, cells: Floats) -> Floats:
        """The typical cell's variance, or that of all values if too few of them are neighbours."""
        variance = median(variogram.variance)
        for band in np.flatnonzero(np.isnan(variance)):
            values = cells[band][~np.isnan(cells[band])]
            variance[band] = values.var() if len(values) else 0
        return variance

    def _correlation(self, measured: Floats) -> tuple[tuple[float, float], float]:
        """The correlation at lag 1, and the share of pixels that count as independent."""
        if self.given.correlation is not None:
            measured = np.reshape(self.given.correlation, (2, 1)) ** (LAGS**2)  # as a Gaussian blur leaves it
        elif self.noiseless:
            measured = np.zeros_like(measured)
        return (float(measured[0, 0]), float(measured[1, 0])), float(_settled(1 / correlation_length(measured).prod()))


def _boundary_scale(independence: float, bands: int, is_smooth: bool) -> float:
    """Texture is correlated over all distances, so boundaries through it are dearer than through noise.

    Its bands are mostly colours of one pattern, which add fewer slivers than independent bands do.
    """
    return math.sqrt(independence / min(bands, 3)) if is_smooth else math.pow(independence, 0.75)


def _per_band(values: Floats) -> Floats:
    return values[:, None, None, None]


def _settled(values: Floats) -> Floats:
    """Rounded to 4%, about their uncertainty, so that changing a few pixels usually changes no weight."""
    return np.asarray(np.exp2(np.round(16 * np.log2(values)) / 16))


def _band_shares(variogram: Variogram) -> Floats:
    """How much each band counts, given how much of its noise the others repeat."""
    return np.asarray(1 / np.where(variogram.band_correlation > 0.05, variogram.band_correlation, 0).sum(axis=1))


def _inverse_trigamma(variance: float) -> float:
    """The shape of the gamma distribution whose logarithm has this variance."""
    shape = 0.5 + 1 / variance
    for _ in range(6):
        y = shape + 2
        trigamma = 1 / shape**2 + 1 / (shape + 1) ** 2 + (1 + (0.5 + 1 / (6 * y)) / y) / y
        shape = shape * (trigamma / variance) ** ((shape + 0.5) / (shape + 1))
    return shape
