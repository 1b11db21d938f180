"""Samples of a scan's magnitude image, for full scans whose phase is too rough to model."""

from dataclasses import replace

import numpy as np

from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.forward.fourier.imaging import PIXELS_PER_CYCLE, Imager
from mdlimage.shapes.forward.fourier.model import FourierModel

_LARGEST_SIZE = 256
# A scan makes a usable image if it reaches this many cycles across the view, and nearly fills the centre of k-space.
_LEAST_CYCLES = 40
_CENTRE_CYCLES, _LEAST_COVERAGE = 32, 0.8
_PHASE_IMAGE_SIZE = 128
_BRIGHT_SHARE = 1 / 4  # of the peak
_LEVEL_PHASE = 0.98  # the phase is level if this share of the bright pixels' magnitude adds up in phase
_FLOOR_QUANTILE, _FLOOR_PER_QUANTILE = 0.1, 1.5  # the magnitude of noise is this multiple of a quantile of the image
_FLOOR_REACH = 4  # the floor is taken off the pixels that are up to about this many times as bright
_KEPT_REACH = 0.9  # the share of the sampled radius in k-space that is kept


def shows_phase(data: FourierModel) -> bool:
    """Return whether the samples fill k-space, so that their image has no artefacts, and its phase varies."""
    if data.highest < _LEAST_CYCLES or data.below(_CENTRE_CYCLES).coverage(mirrored=False) < _LEAST_COVERAGE:
        return False
    images = Imager(data, Canvas(_PHASE_IMAGE_SIZE)).zero_filled(data.samples).reshape(len(data.samples), -1)
    magnitude = np.linalg.norm(images, axis=0)
    bright = magnitude > _BRIGHT_SHARE * magnitude.max()
    return bool(np.linalg.norm(images[:, bright] @ magnitude[bright]) < _LEVEL_PHASE * (magnitude[bright] ** 2).sum())


def magnitude_samples(data: FourierModel) -> FourierModel:
    """Return half of the Fourier plane of the root sum of squares of the coils' images."""
    size = int(min(PIXELS_PER_CYCLE * data.highest, _LARGEST_SIZE)) // 2 * 2
    imager = Imager(data, Canvas(size))
    used = imager.data
    # This is the radius of a disc as large as the sampled part of k-space.
    reach = min(np.sqrt(used.sampled_area(used.highest, mirrored=False) / np.pi), used.highest)
    weight_per_area = imager.weights.sum() / (np.pi * reach**2)
    image = np.linalg.norm(imager.zero_filled(data.samples), axis=0) / weight_per_area
    # Noise has a positive magnitude, which would pass for a faint object.
    floor = np.quantile(image[imager.visible], _FLOOR_QUANTILE) * _FLOOR_PER_QUANTILE
    image -= imager.visible * floor * np.exp(-((image / (_FLOOR_REACH * floor + 1e-300)) ** 2))

    v, u = np.meshgrid(np.fft.fftfreq(size, 1 / size), np.fft.rfftfreq(size, 1 / size), indexing="ij")
    samples = np.fft.rfft2(image) * np.exp(1j * np.pi * (u + v) * (size - 1) / size) / size**2
    radii = np.hypot(u, v)
    kept = np.flatnonzero((radii <= _KEPT_REACH * reach) & ((u > 0) | (v >= 0)))
    kept = kept[np.argsort(radii.ravel()[kept], kind="stable")]
    return replace(
        data,
        uv=np.stack([u.ravel()[kept], v.ravel()[kept]], axis=-1),
        samples=samples.reshape(1, -1)[:, kept],
        weights=np.ones((1, len(kept))),
        noise_known=False,
        noise_bound=data.noise_bound * float(np.sqrt(np.mean(1 / data.weights))),
    )
