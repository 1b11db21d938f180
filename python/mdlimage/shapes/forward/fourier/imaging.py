"""Coarse images of the samples, from which outlines are first drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import shapes as kernels
from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.canvas import Canvas, Image
from mdlimage.shapes.forward.fourier.intensities import Intensities
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.fourier.waves import back_projection
from mdlimage.shapes.forward.model import Preview

_MOST_SAMPLES = 2**16
PIXELS_PER_CYCLE = 2.5  # of the highest frequency that goes into an image
# Samples are of half a plane if one lies this near to k = 0, in cycles across the view, and they cover less than this
# share of what they do with their mirror images.
_AT_ORIGIN, _HALF_COVERAGE = 0.25, 0.6
# Power iterations find the blur's largest eigenvalue, from a probe with this mean. The step has this much to spare.
_POWER_STEPS, _PROBE_MEAN, _STEP_SAFETY = 4, 0.1, 1.25
_DENOISING_STEPS, _LEAST_WEIGHT = 2, 1e-20


def density_weights(uv: Floats, weights: Floats, side: float) -> Floats:
    """Return the weights divided by their sum over each neighbourhood 1 / side wide, mirror images included."""
    cells = np.concatenate([uv, -uv]) * side
    corners = np.floor(cells)
    fractions = cells - corners
    corners = (corners - corners.min(axis=0)).astype(np.intp)
    width = corners[:, 0].max() + 2
    index = (corners[:, 1] * width + corners[:, 0]) + np.array([0, 1, width, width + 1])[:, None]
    along_x, along_y = (np.stack([1 - fraction, fraction]) for fraction in fractions.T)
    shares = (along_y[:, None] * along_x).reshape(4, -1)
    totals = np.bincount(index.ravel(), (shares * np.tile(weights, 2)).ravel())
    return np.asarray(weights / ((totals[index] * shares).sum(axis=0) / (shares**2).sum(axis=0))[: len(uv)])


@dataclass(frozen=True)
class Imager:
    """Images in one canvas from the samples that its pixels resolve."""

    source: FourierSamples
    canvas: Canvas

    @cached_property
    def data(self) -> FourierSamples:
        """The samples used."""
        return self.source.below(1 / PIXELS_PER_CYCLE / self.canvas.pixel).lowest(_MOST_SAMPLES)

    @cached_property
    def weights(self) -> Floats:
        """A weight per sample that evens out the density of sampling."""
        return density_weights(self.data.uv, self.data.weights.mean(axis=0), self.canvas.side)

    @cached_property
    def visible(self) -> NDArray[np.bool_]:
        """Which pixels lie in the field of view."""
        return self.canvas.within(self.data.cell)

    def zero_filled(self, samples: Complexes, taper: Floats | float = 1.0) -> Complexes:
        """Return the weighted back-projection, (coils, y, x), of samples at the source's frequencies."""
        values = samples[:, : len(self.data)] * (self.weights * taper)
        return back_projection(self.data.frequencies, values, *self.canvas.axes) * self.visible

    @cached_property
    def _spectrum(self) -> NDArray[np.float32]:
        """The transform of the point-spread function on a doubled grid, which makes AᴴWA a convolution."""
        from scipy import fft

        size, pixel = self.canvas.size, self.canvas.pixel
        lags = np.linspace(1 - size, size - 1, 2 * size - 1, dtype=np.float64) * pixel
        weights = self.weights[None].astype(np.complex128)
        half = back_projection(self.data.frequencies, weights, lags, lags[size - 1 :])[0]
        spread = np.zeros((size + 1, 2 * size), np.complex64)
        spread[:size, :size], spread[:size, size + 1 :] = half[:, size - 1 :], half[:, : size - 1]
        return np.asarray(fft.hfft(fft.fft(spread * np.float32(pixel**2), axis=1), 2 * size, axis=0))

    @cached_property
    def _even_spectrum(self) -> NDArray[np.float32]:
        """The transform of the point-spread function's real part, as `rfft2` lays it out."""
        mirrored = np.roll(self._spectrum[::-1, ::-1], 1, axis=(0, 1))
        return np.asarray((self._spectrum + mirrored)[:, : self.canvas.size + 1] / 2)

    def blur(self, image: NDArray[Any]) -> NDArray[Any]:
        """Return the zero-filled image of an image's own samples; of a real image, only the real part."""
        from scipy import fft

        size = self.canvas.size
        if np.iscomplexobj(image):
            return np.asarray(fft.ifft2(fft.fft2(image, (2 * size, 2 * size)) * self._spectrum)[..., :size, :size])
        spectrum = fft.fft(fft.rfft(image, 2 * size), 2 * size, axis=0, overwrite_x=True)
        spectrum *= self._even_spectrum
        return np.asarray(fft.irfft(fft.ifft(spectrum, axis=0, overwrite_x=True)[:size])[:, :size])


def preview(data: FourierSamples, outlines: Sequence[Floats]) -> tuple[Floats, tuple[float, float, float, float]]:
    """Return the magnitude of the zero-filled image round the outlines, and its extent, in the caller's lengths."""
    canvas = Canvas.for_preview(outlines, data.length_unit, 0.5 / data.highest)
    # The density of sampling is judged over the whole field of view, however small the canvas.
    weights = density_weights(data.uv, data.weights.mean(axis=0), 1.0)
    images = back_projection(data.frequencies, data.samples * weights, *canvas.axes)
    if data.radii[0] < _AT_ORIGIN and data.coverage(mirrored=False) < _HALF_COVERAGE * data.coverage():
        # Half a plane gives an image its Hilbert transform as an imaginary part, which smears the edges.
        images = (images * np.exp(-1j * np.angle(data.samples[:, :1, None]))).real.clip(0)
    return np.linalg.norm(images, axis=0), canvas.extent(data.length_unit)


def preview_of(data: FourierSamples) -> Preview:
    """Return `preview` of the lowest samples, without the scene, whose functions might not pickle."""
    return partial(preview, replace(data.lowest(_MOST_SAMPLES), scene=Intensities((), None)).copied())


class Reconstruction:
    """A total-variation image x ≥ 0 of samples modelled as the transform of step · x, refined by FISTA."""

    def __init__(self, imager: Imager, step: Complexes | complex) -> None:
        size = imager.canvas.size
        self._imager = imager
        peak = float(np.abs(step).max()) or 1.0
        self._step = (np.asarray(step) / peak).astype(np.complex64) if np.ndim(step) else None
        self._conjugate = np.conj(step) / peak / peak
        self._target: Image = np.zeros((size, size), np.float32)
        self._outside = np.where(imager.visible, 0, np.inf).astype(np.float32)
        self._dual = np.zeros((2, size + 1, size + 1), np.float32)
        self.image: Image = np.zeros((size, size), np.float32)

        probe = np.cos(np.arange(size * size, dtype=np.float32) ** 2).reshape(size, size) + np.float32(_PROBE_MEAN)
        for _ in range(_POWER_STEPS):
            probe = self._blur(probe / np.linalg.norm(probe))
        self._rate = 1 / (_STEP_SAFETY * float(np.linalg.norm(probe)) or 1.0)
        # The deviation, in one gradient step, of noise with the variance that the samples' weights state.
        variances = 1 / imager.data.weights.mean(axis=0)
        self.noise = float(np.sqrt(imager.weights**2 @ variances / 2)) * self._rate / peak

    def _blur(self, image: Image) -> Image:
        if self._step is None:
            return self._imager.blur(image)
        return np.asarray((self._step.conj() * self._imager.blur(self._step * image)).real)

    def aim_at(self, zero_filled: Complexes) -> None:
        """Set the samples to be explained, by their zero-filled image."""
        self._target = (self._conjugate * zero_filled).real.astype(np.float32)

    @property
    def rough_level(self) -> float:
        """The peak after one step, as a scale before there is any image."""
        return float(self._target.max()) * self._rate

    def refine(self, steps: int, weight: float, ceiling: float = np.inf, sharpen: float = 0.0) -> None:
        """Take steps with this TV weight. `sharpen` pushes values away from half the ceiling."""
        from scipy.ndimage import uniform_filter

        ahead, pace, weight = self.image, 1.0, max(weight, _LEAST_WEIGHT)
        offset = self._rate * self._target - self._outside
        for _ in range(steps):
            target = ahead - self._rate * self._blur(ahead) + offset
            if sharpen:  # the neighbourhood's mean decides, so that no single pixel gets stuck
                target += np.float32(sharpen) * (uniform_filter(ahead, 3) - np.float32(ceiling / 2))
            image = kernels.denoise_total_variation(target, weight, ceiling, _DENOISING_STEPS, self._dual)
            next_pace = (1 + (1 + 4 * pace * pace) ** 0.5) / 2
            ahead = image + (pace - 1) / next_pace * (image - self.image)
            self.image, pace = image, next_pace
