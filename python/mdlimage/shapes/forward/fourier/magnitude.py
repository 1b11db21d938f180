"""Samples of a scan's magnitude image, for full scans whose phase is too rough to model."""

from dataclasses import replace

import numpy as np

from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.forward.fourier.imaging import Imager
from mdlimage.shapes.forward.fourier.model import FourierModel

_LARGEST_SIZE = 256
_LEAST_CYCLES = 40  # across the view, in a scan that makes a usable image
_LEAST_COVERAGE = 0.8
_LEVEL_PHASE = 0.98  # the share of the bright pixels' magnitude that adds up in phase, if that does not vary
_FLOOR_QUANTILE, _FLOOR_PER_QUANTILE = 0.1, 1.5  # of the image, from which the magnitude of noise is judged


def shows_phase(data: FourierModel) -> bool:
    """Return whether the samples fill k-space, so that their image has no artefacts, and its phase varies."""
    if data.highest < _LEAST_CYCLES or data.below(32).coverage(mirrored=False) < _LEAST_COVERAGE:
        return False
    images = Imager(data, Canvas(128)).zero_filled(data.samples).reshape(len(data.samples), -1)
    magnitude = np.linalg.norm(images, axis=0)
    bright = magnitude > magnitude.max() / 4
    return bool(np.linalg.norm(images[:, bright] @ magnitude[bright]) < _LEVEL_PHASE * (magnitude[bright] ** 2).sum())


def magnitude_samples(data: FourierModel) -> FourierModel:
    """Return half of the Fourier plane of the root sum of squares of the coils' images."""
    size = int(min(2.5 * data.highest, _LARGEST_SIZE)) // 2 * 2
    imager = Imager(data, Canvas(size))
    used = imager.data
    reach = min(
        np.sqrt(used.sampled_area(used.highest, mirrored=False) / np.pi), used.highest
    )  # of a disc as large as what is sampled
    weight_per_area = imager.weights.sum() / (np.pi * reach**2)
    image = np.linalg.norm(imager.zero_filled(data.samples), axis=0) / weight_per_area
    # Noise has a positive magnitude, which would pass for a faint object.
    floor = np.quantile(image[imager.visible], _FLOOR_QUANTILE) * _FLOOR_PER_QUANTILE
    image -= imager.visible * floor * np.exp(-((image / (4 * floor + 1e-300)) ** 2))

    v, u = np.meshgrid(np.fft.fftfreq(size, 1 / size), np.fft.rfftfreq(size, 1 / size), indexing="ij")
    samples = np.fft.rfft2(image) * np.exp(1j * np.pi * (u + v) * (size - 1) / size) / size**2
    radii = np.hypot(u, v)
    kept = np.flatnonzero((radii <= 0.9 * reach) & ((u > 0) | (v >= 0)))
    kept = kept[np.argsort(radii.ravel()[kept], kind="stable")]
    return replace(
        data,
        uv=np.stack([u.ravel()[kept], v.ravel()[kept]], axis=-1),
        samples=samples.reshape(1, -1)[:, kept],
        weights=np.ones((1, len(kept))),
        noise_known=False,
        noise_bound=data.noise_bound * float(np.sqrt(np.mean(1 / data.weights))),
    )
