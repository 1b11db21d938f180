import numpy as np
import pytest
import xarray

import mdlimage as mi


def clouds(shape, share, seed=0):
    """Square gaps on each date."""
    dates, rows, columns = shape
    return (
        np.kron(np.random.default_rng(seed).random((dates, rows // 16, columns // 16)) < share, np.ones((16, 16))) > 0
    )


@pytest.mark.parametrize("tile", [None, 64])
def test_the_edge_of_a_gap_is_no_boundary(tile):
    rng = np.random.default_rng(0)
    halves = np.indices((96, 96))[1] >= 40
    series = rng.normal(rng.uniform(0, 50, (12, 1, 1)) + rng.normal(0, 1, (12, 1, 1)) * halves)
    series[clouds(series.shape, 0.3)] = np.nan
    series[3, halves] = series[:, 0, 0] = np.nan
    result = mi.segment(series, channel_axis=0, tile=tile)
    assert result.n_regions == 2
    assert np.argwhere(result.labels == 0).tolist() == [[0, 0]]
    assert np.mean(result.labels == 1 + halves) > 0.99
    np.testing.assert_allclose(result.regions["mean_4"], [np.nanmean(series[3, result.labels == 1]), np.nan])


def test_more_dates_give_more_detail():
    series, crops = mi.datasets.crop_seasons(160, rng=0)
    purities = []
    for count in (1, 3, 8):
        result = mi.segment(series[:count], channel_axis=0)
        purities.append(np.mean(result.paint(result.summarize(crops, categorical=True)["majority"]) == crops))
    assert purities[0] < purities[1] < purities[2] > 0.97


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_change_on_one_date_of_many_is_a_region(gaps):
    series = np.random.default_rng(0).gamma(4, 0.025, (30, 96, 96))
    hidden = clouds(series.shape, gaps)
    series[17, 40:50, 30:40] /= 10
    hidden[17, 40:50, 30:40] = False
    labels = mi.segment(np.ma.masked_array(series, hidden), channel_axis=0).labels
    assert labels.max() == 2
    assert np.count_nonzero(labels[40:50, 30:40] == 2) > 0.75 * max(np.count_nonzero(labels == 2), 100)


def test_dates_and_bands_of_a_data_array_may_have_gaps():
    series, _ = mi.datasets.crop_seasons(96, rng=0)
    series[clouds(series.shape, 0.1)] = np.nan
    dates = np.arange("2024-04-01", "2024-05-19", 12, "datetime64[D]")
    array = xarray.DataArray(
        series.reshape(4, 2, 96, 96), {"time": dates, "band": ["VV", "VH"]}, ("time", "band", "y", "x")
    )
    result, plain = mi.segment(array), mi.segment(series, channel_axis=0)
    np.testing.assert_array_equal(result.labels, plain.labels)
    np.testing.assert_array_equal(result.regions["mean_2024-04-13_VH"], plain.regions["mean_4"])


def test_measured_clouds_cost_no_pixel(data_dir):
    with np.load(data_dir / "series" / "ndvi_with_clouds.npz") as file:
        series = np.where(file["cloud"], np.nan, file["ndvi"])[file["cloud"].mean(axis=(1, 2)) < 0.3]
    few, many = (mi.segment(series[:dates], channel_axis=0) for dates in (10, 40))
    assert many.labels.all()
    assert many.n_regions > few.n_regions > 50
    complete = np.isfinite(series).all(axis=0)
    np.testing.assert_array_equal(mi.segment(series, channel_axis=0, mask=complete).labels > 0, complete)
