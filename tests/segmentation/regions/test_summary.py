import dask.array
import numpy as np
import pytest
from scipy import ndimage

import mdlimage as mi


@pytest.fixture(scope="module")
def power():
    return mi.datasets.speckled_fields(300, rng=0)[0]


@pytest.fixture(scope="module", params=["whole", "lazy"])
def result(request, power):
    return mi.segment(power) if request.param == "whole" else mi.segment(dask.array.from_array(power), tile=128)


def means(values, result):
    return ndimage.mean(values, np.asarray(result.labels), np.arange(1, result.n_regions + 1))


@pytest.mark.parametrize("to_scale", [np.positive, np.sqrt, lambda power: 10 * np.log10(power)])
def test_radar_is_averaged_over_power(power, result, to_scale):
    other = to_scale(power)
    np.testing.assert_allclose(result.summarize(other)["mean_1"], to_scale(means(power, result)), rtol=1e-5)
    np.testing.assert_allclose(result.summarize(other, scale="intensity")["mean_1"], means(other, result), rtol=1e-5)


def test_a_small_patch_of_radar_is_still_radar(power, result):
    other = np.full(power.shape, np.nan)
    other[200:260, 200:260] = 10 * np.log10(power[200:260, 200:260])
    np.testing.assert_equal(result.summarize(other), result.summarize(other, scale="dB"))


def test_anything_else_is_averaged_plainly(power, result):
    rng = np.random.default_rng(0)
    hills = 300 + 900 * ndimage.gaussian_filter(rng.normal(size=power.shape), 8)
    for other in (hills, hills.round(), hills + rng.normal(size=hills.shape), hills > 300, np.ones(hills.shape)):
        np.testing.assert_allclose(result.summarize(other)["mean_1"], means(other, result))
    assert np.isnan(result.summarize(hills * np.nan)["mean_1"]).all()


def test_categories_give_the_majority_and_the_shares(power, result, monkeypatch):
    monkeypatch.setattr("mdlimage.images.strips.STRIP_ROWS", 70)
    labels = np.asarray(result.labels)
    crops = np.random.default_rng(0).choice([-2, 0, 311], labels.shape)
    table = result.summarize(crops, categorical=True)
    shares = np.array([means(crops == value, result) for value in (-2, 0, 311)])
    np.testing.assert_allclose([table["share_-2"], table["share_0"], table["share_311"]], shares)
    np.testing.assert_array_equal(table["majority"], np.array([-2, 0, 311])[shares.argmax(axis=0)], strict=True)
    np.testing.assert_allclose(table["majority_share"], shares.max(axis=0))

    gappy = np.ma.masked_array([crops, labels], [(labels == 1) | (crops != 311), labels < 0])
    table = result.summarize(gappy, channel_axis=0, categorical=True)
    np.testing.assert_array_equal(table["majority_1"], np.where(table["label"] == 1, np.nan, 311))
    np.testing.assert_array_equal(table["share_1_311"], np.where(table["label"] == 1, np.nan, 1))
    np.testing.assert_array_equal(table["majority_2"], table["label"])


def test_categories_that_are_many_or_missing_get_no_shares(power, result):
    for other in (np.arange(power.size).reshape(power.shape), power * np.nan):
        assert list(result.summarize(other, categorical=True)) == ["label", "majority", "majority_share"]


def test_bad_summaries_name_the_argument(power, result):
    with pytest.raises(ValueError, match="other must hold whole numbers"):
        result.summarize(power, categorical=True)
    with pytest.raises(ValueError, match="scale"):
        result.summarize(power > 0.1, categorical=True, scale="dB")
