"""Comparisons that know which differences between labellings are meaningless."""

import numpy as np
from scipy import ndimage
from skimage import measure


def same_regions(one, other):
    """Whether two labellings differ only in how their regions are numbered."""
    pairs = np.unique(one.astype(np.int64) * (other.max() + 1) + other)
    return len(pairs) == len(np.unique(one)) == len(np.unique(other))


def assert_sound(result, valid=None, connected=True):
    """Labels run 1..K without gaps, 0 marks exactly the invalid pixels, and the table agrees."""
    labels = result.labels
    np.testing.assert_array_equal(labels > 0, np.ones(labels.shape, bool) if valid is None else valid)
    sizes = np.bincount(labels.ravel())[1:]
    assert len(sizes) == result.n_regions
    assert sizes.all()
    np.testing.assert_array_equal(result.regions["size"], sizes)
    assert np.isfinite(result.description_length)
    if connected:
        assert measure.label(labels, connectivity=1).max() == result.n_regions


def blurred_noise(rng, shape, sigma):
    """Unit-variance Gaussian noise, correlated by a Gaussian blur."""
    noise = ndimage.gaussian_filter(rng.standard_normal(shape), sigma, mode="wrap")
    return noise / noise.std()


def three_regions(size=64):
    """A disc and a slanted half-plane on a background, as labels 1, 2 and 0."""
    y, x = (np.indices((size, size)) + 0.5) / size
    return np.where(np.hypot(y - 0.35, x - 0.33) < 0.21, 1, 2 * (x + 0.45 * y > 0.98))
