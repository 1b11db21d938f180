import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import measure

from mdlimage._native import segmentation as native

SHAPE = (9, 101, 21)  # two blocks


def model(name="gaussian"):
    return name, np.zeros(1, native.BAND)


def random_labels(most=3):
    return np.random.default_rng(0).integers(0, most + 1, SHAPE, np.int32)


def smoothed(values, widths):
    return ndimage.gaussian_filter(values, widths, truncate=3.2)


@pytest.mark.parametrize("widths", [(0, 0, 0), (1.1, 0.6, 2.0)])
@pytest.mark.parametrize(("name", "even"), [("gaussian", np.positive), ("speckle", np.log)])
def test_residual_matches_scipy(kernels, widths, name, even):
    labels, levels = random_labels(), np.array([1.0, 2, 5, 11])
    values = np.where(labels > 0, np.random.default_rng(1).normal(size=SHAPE), np.nan)
    with np.errstate(invalid="ignore"):
        blurred = smoothed(levels[labels] * (labels > 0), widths) / smoothed(1.0 * (labels > 0), widths)
    found = native.level_residual((values[None], model(name), widths, labels, even(levels)[:, None]), 2)
    assert_allclose(found[0], values - even(blurred), atol=1e-4)


def test_solids_match_scikit_image(kernels):
    given, values = random_labels(), np.random.default_rng(1).normal(size=SHAPE).astype(np.float32)
    surface, prices = ([(1.0, 1.0)], 0, 0, 0, 0, False), (3.0, 5.0, 7.0)
    labels, sums, edges = native.describe_solids(
        values[None], model(), surface, (0, 0, 0), given.copy(), None, (100, prices), 2
    )
    assert_array_equal(labels, measure.label(given, connectivity=1))
    assert_allclose(sums[:, 6], np.bincount(labels.ravel(), values.ravel())[1:], atol=1e-4)
    expected = {}
    for axis, price in enumerate(prices):
        for pair in zip(np.delete(labels, 0, axis).flat, np.delete(labels, -1, axis).flat):
            if 0 < min(pair) < max(pair):
                key = min(pair), max(pair)
                expected[key] = expected.get(key, 100) + price
    assert {(edge["one"], edge["other"]): edge["cost"] for edge in edges} == expected
