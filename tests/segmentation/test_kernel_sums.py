"""The kernels that stand in for lines of NumPy and SciPy, against those lines."""

import numpy as np
import pytest
from scipy import ndimage

from mdlimage._native import segmentation as kernels


def with_gaps(shape):
    rng = np.random.default_rng(0)
    return np.where(rng.random(shape) < 0.1, np.nan, rng.gamma(2, 3, shape)).astype(np.float32)


@pytest.mark.parametrize("count", [0, 5, 8, 1003])
def test_log_sum_passes_over_gaps(count):
    values = with_gaps(count)
    assert kernels.log_sum(values) == pytest.approx(np.nansum(np.log(values, dtype=float)), rel=1e-6)


@pytest.mark.parametrize(("down", "across"), [(1, 0), (0, 2), (3, 0)])
def test_step_phases_give_the_characteristic_function(down, across):
    plane = with_gaps((23, 37))
    steps = plane[down:, across:] - plane[: 23 - down, : 37 - across]
    steps = steps[~np.isnan(steps)]
    expected = [len(steps), abs(np.exp(0.2j * steps).mean())]
    assert kernels.step_phases(plane, down, across, 0.2) == pytest.approx(expected, rel=1e-5)


def test_whitened_squares_add_up_by_label():
    planes, whitening = with_gaps((2, 19, 70)), np.array([[0.1, 0.3, 2], [0.4, 0, 0.5]])
    labels = np.random.default_rng(1).integers(0, 5, (19, 14), np.int32).repeat(5, axis=1)
    down, across, precision = whitening.T[..., None, None]
    left = planes[:, 1:] - down * planes[:, :-1]
    squares = precision * (left[..., 1:] - across * left[..., :-1]) ** 2
    inside = [squares[:, labels[1:, 1:] == label] for label in range(5)]
    expected = [[np.nansum(some), np.isfinite(some).sum()] for some in inside]
    np.testing.assert_allclose(kernels.whitened_squares(planes, labels, whitening.tolist()), expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scaled_bands_go_to_their_rows(dtype):
    values = (1e4 + with_gaps((4, 11, 3))).astype(dtype)
    valid, planes = np.indices((4, 11)).sum(axis=0) % 3 > 0, np.zeros((2, 6, 11), np.float32)
    kernels.scale_bands(values, valid, [(2, 1e4, 0.5), (0, 1e4 + 1, 3.0)], planes, 1)
    expected = np.where(valid, [(values[..., 2] - 1e4) * 0.5, (values[..., 0] - 1e4 - 1) * 3], np.nan)
    np.testing.assert_allclose(planes, np.pad(expected, ((0, 0), (1, 1), (0, 0))), rtol=1e-6)


@pytest.mark.parametrize(("shape", "widths"), [((1, 300, 270), [0, 2.5, 1]), ((100, 20, 99), [1.5, 0.7, 3])])
def test_smoothing_in_blocks_equals_scipy(shape, widths):
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    expected = ndimage.gaussian_filter(values, widths, truncate=3.2)
    np.testing.assert_allclose(kernels.smooth(values, widths, 2), expected, atol=1e-5)
