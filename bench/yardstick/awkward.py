"""Images with the marks that optics, cameras and file formats leave, each with its true count of regions."""

import numpy as np
from scipy import ndimage
from skimage.data import binary_blobs

import mdlimage as mi

SPECKLE, FIELDS = mi.datasets.speckled_fields(384, rng=0)


def noise(shape, deviation=1.0):
    return np.random.default_rng(0).normal(0, deviation, shape)


def blurred_blobs(blur):
    return ndimage.gaussian_filter(1.0 * binary_blobs(256, 0.05, rng=0), blur) + noise((256, 256), 0.1)


def clipped_at_black():
    rng = np.random.default_rng(0)
    bright = ndimage.gaussian_filter(rng.normal(size=(384, 384)), 12) > 0.02
    return np.clip(60 * bright + rng.normal(-5, 5, bright.shape), 0, 255).round().astype(np.uint8)


def heavy_tails(freedom):
    clean = 20 * np.log10(ndimage.mean(SPECKLE, FIELDS, np.arange(1, 37)))[FIELDS - 1]
    return clean + np.random.default_rng(0).standard_t(freedom, FIELDS.shape)


def saturated(image):
    return np.minimum(image, np.quantile(image, 0.97))


def with_enlarged_band():
    """Three fine bands, and one whose pixels were repeated six times, as in a Sentinel-2 stack."""
    truth, rng = mi.datasets.speckled_fields(192, rng=0)[1], np.random.default_rng(0)

    def band(step):
        means = rng.uniform(0, 8, 99)[truth].reshape(192 // step, step, 192 // step, step).mean((1, 3))
        return (means + rng.normal(100, 1, means.shape)).repeat(step, 0).repeat(step, 1)

    return np.stack([band(step) for step in (1, 1, 1, 6)], axis=-1)


def chequers():
    return 20 * ((np.indices((144, 144)) + 3) // 4).sum(axis=0) % 40 + noise((144, 144))


def blurred_discs(blur, deviation):
    y, x = np.indices((256, 256))
    return (
        100
        + 100 * ndimage.gaussian_filter(1.0 * (np.hypot(y % 64 - 32, x % 64 - 32) < 12), blur)
        + noise(x.shape, deviation)
    )


def count_regions(image):
    return mi.segment(image, channel_axis=-1 if image.ndim == 3 else None, threads=1).n_regions


COUNTS = {
    "blobs under a blur of half a pixel": (lambda: blurred_blobs(0.5), 72),
    "blobs under a blur of a pixel": (lambda: blurred_blobs(1), 72),
    "strong discs under a wide blur": (lambda: blurred_discs(2.5, 1), 17),
    "small chequers": (chequers, 37**2),
    "a border of -9999": (lambda: np.pad(blurred_discs(2, 5), 19, constant_values=-9999), 18),
    "one band enlarged": (with_enlarged_band, 9),
    "a gentle slope": (lambda: noise((384, 384)) + np.linspace(0, 3, 384), 1),
    "a steep slope": (lambda: noise((384, 384)) + np.linspace(0, 20, 384), 1),
    "a border of zeros": (lambda: np.pad(mi.datasets.two_patches(512, rng=0)[0], 20), 4),
    "an offset": (lambda: mi.datasets.two_patches(384, rng=1)[0] - 60, 3),
    "saturation": (lambda: saturated(mi.datasets.two_patches(384, rng=1)[0]), 3),
    "a low noise floor subtracted": (lambda: SPECKLE - 10**-2.5, 36),
    "a high noise floor subtracted": (lambda: SPECKLE - 10**-2.2, 36),
    "a background clipped at black": (clipped_at_black, 29),
    "very heavy tails": (lambda: heavy_tails(3), 36),
    "heavy tails": (lambda: heavy_tails(5), 36),
    "repeated pixels": (lambda: np.kron(SPECKLE[:192, :192], np.ones((4, 4))), 11),
}


def is_near(found: int, count: int) -> bool:
    return 0.75 * count <= found <= 1.25 * count + (count > 1)
