"""A DataArray means what the CF conventions and rioxarray say."""

import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

import mdlimage as mi
from mdlimage.images.source import open_source

NAN = np.nan
SQUARE = np.random.default_rng(0).normal(60, 4, (96, 96)).astype(np.float32)
SQUARE[48:80, 48:80] += 60
DATES = np.array(["2024-01-05", "2024-01-17", "2024-01-29"], "M8[ns]")


def values_of(image, **options):
    pixels = open_source(image, **options).pixels()
    return pixels.values if pixels.valid is None else np.where(pixels.valid[..., None], pixels.values, NAN)


def place_of_square(image):
    table = mi.segment(image).regions
    return [table[name][table["mean_1"].argmax()] for name in ("x", "y")]


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ({"scale_factor": 0.5, "add_offset": 3, "_FillValue": -2}, [NAN, 3, 5, 7]),
        ({"scales": (2,), "offsets": (1,), "nodatavals": (4,)}, [-3, 1, NAN, 17]),
        ({"missing_value": [0, 8]}, [-2, NAN, 4, NAN]),
        ({"nodata": 4.0}, [-2, 0, NAN, 8]),
        ({"nodata": None, "nodatavals": (None,)}, [-2, 0, 4, 8]),
        ({"valid_range": [0, 4], "scale_factor": 10}, [NAN, 0, 40, NAN]),
        ({"valid_min": 1}, [NAN, NAN, 4, 8]),
        ({"_Unsigned": "true"}, [254, 0, 4, 8]),
        ({"_Unsigned": "true", "_FillValue": -2}, [NAN, 0, 4, 8]),
    ],
)
@pytest.mark.parametrize("is_lazy", [False, True])
def test_packing_and_every_spelling_of_nodata(attrs, expected, is_lazy):
    image = xr.DataArray(np.int8([[-2, 0], [4, 8]]), dims=("y", "x"), attrs=attrs)
    assert_array_equal(values_of(image.chunk(1) if is_lazy else image).ravel(), expected)


@pytest.mark.parametrize("options", [{}, {"masked": True}, {"mask_and_scale": True}])
def test_rioxarray_gives_the_values_of_the_file(write_raster, options):
    stored = np.int16([[[1, 2], [-99, 4]], [[5, 6], [7, 8]]])
    path = write_raster("a.tif", stored, {"scales": [0.01] * 2, "offsets": [-18] * 2}, nodata=-99)
    expected = np.where([[[1], [1]], [[0], [1]]], 0.01 * np.moveaxis(stored, 0, -1) - 18, NAN)
    found = open_source(rioxarray.open_rasterio(path, **options)).pixels().values
    assert_allclose(found[..., 0], expected[..., 0], 1e-6)


def test_each_band_keeps_its_scale_after_a_choice_of_bands(write_raster):
    path = write_raster("a.tif", np.ones((3, 2, 2), np.int16), {"scales": [1, 2, 3], "descriptions": list("abc")})
    source = open_source(rioxarray.open_rasterio(path).sel(band=[3, 1]))
    assert source.origin.band_names == ("c", "a")
    assert_array_equal(source.pixels().values[0, 0], [3, 1])


def test_a_crs_in_the_attributes_and_degrees_without_one():
    y, x = 50 - 0.1 * np.arange(96), 10 + 0.1 * np.arange(96)
    degrees = {"lat": ("lat", y, {"units": "degrees_north"}), "lon": ("lon", x, {"units": "degrees_east"})}
    for image in xr.DataArray(SQUARE, degrees), xr.DataArray(SQUARE, {"y": y, "x": x}, attrs={"crs": "EPSG:4326"}):
        result = mi.segment(image)
        assert result.to_geopandas().crs.to_epsg() == 4326
        # On a sphere, from 42.05° to 45.25° north over 3.2° of longitude.
        area = 6.371e6**2 * np.radians(3.2) * np.ptp(np.sin(np.radians([42.05, 45.25])))
        assert result.regions["area_m2"].min() == pytest.approx(area, rel=0.005)


@pytest.mark.parametrize("transform", [(10, 0, 5e5, 0, -10, 4e6), (8, 6, 5e5, 6, -8, 4e6)])
@pytest.mark.parametrize("window", [np.s_[:, 32:, 16:], np.s_[:, ::-1, :], np.s_[:, ::2, 1::2]])
def test_a_crop_or_a_stride_stays_in_place(write_raster, transform, window):
    transform = rasterio.Affine(*transform)
    image = rioxarray.open_rasterio(write_raster("a.tif", SQUARE, transform=transform))[window]
    rows, columns = np.indices((1, 96, 96))[1:][:, *window][:, image.values > 90] + 0.5
    assert_allclose(place_of_square(image), rasterio.transform.xy(transform, rows.mean(), columns.mean(), offset="ul"))


def test_cropped_control_points_are_placed_rightly_or_refused(write_raster):
    points = [GroundControlPoint(r, c, 5e5 + 10 * c, 5e6 - 10 * r) for r in (0, 96) for c in (0, 96)]
    image = rioxarray.open_rasterio(write_raster("a.tif", SQUARE, transform=None, gcps=points))
    assert_allclose(place_of_square(image), [500_640, 4_999_360])
    counted = image.assign_coords(x=np.arange(96) + 0.5, y=np.arange(96) + 0.5)
    assert_allclose(place_of_square(counted[:, 32:, 16:]), [500_640, 4_999_360])
    with pytest.raises(ValueError, match="control points"):
        mi.segment(counted.drop_vars(["x", "y"])[:, 32:, 32:])


@pytest.mark.parametrize("order", [("time", "band", "y", "x"), ("y", "time", "x", "band")])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_dates_and_bands_are_named_after_both_and_go_back(order, is_lazy):
    levels = 100 * np.arange(6).reshape(3, 2, 1, 1)
    noise = np.random.default_rng(1).normal(0, 4, (3, 2, 96, 96))
    coords = {"time": DATES, "band": ["VV", "VH"], "y": -np.arange(96.0), "x": np.arange(96.0)}
    image = xr.DataArray(60 * (SQUARE > 90) + noise + levels, coords).transpose(*order)
    result = mi.segment(image.chunk(50) if is_lazy else image)
    assert result.band_names[:3] == ("2024-01-05_VV", "2024-01-05_VH", "2024-01-17_VV")
    assert_allclose(np.sort(result.regions["mean_2024-01-29_VH"]), [500, 560], atol=0.5)
    means = result.mean_image()
    assert means.dims == order
    xr.testing.assert_allclose(means.mean(["y", "x"]), image.mean(["y", "x"]))
    assert_allclose(result.summarize(image)["mean_2024-01-29_VH"], result.regions["mean_2024-01-29_VH"])


def test_dates_are_bands_unless_a_volume_is_asked_for():
    image = xr.DataArray(np.zeros((3, 4, 5)), {"time": DATES}, ("time", "y", "x"))
    assert open_source(image).origin.band_names == ("2024-01-05", "2024-01-17", "2024-01-29")
    assert open_source(image, volume=True).shape == (3, 4, 5)


def test_a_z_axis_makes_a_volume_with_its_spacing():
    coords = {dim: (dim, step * np.arange(4), {"units": "micrometer"}) for dim, step in zip("yzx", (0.5, 2, 0.5))}
    values = np.arange(64).reshape(4, 4, 4)
    source = open_source(xr.DataArray(values, coords))
    assert (source.origin.grid.spacing, source.origin.grid.unit) == ((2, 0.5, 0.5), "µm")
    assert_array_equal(source.pixels().values[..., 0], values.swapaxes(0, 1))


def test_a_dataset_is_its_variables_and_painting_keeps_the_coordinates(write_raster):
    image = rioxarray.open_rasterio(write_raster("a.tif", SQUARE))[0]
    result = mi.segment(xr.Dataset({"red": image, "nir": 2 * image.T.copy(data=SQUARE[::-1, ::-1].T)}))
    assert (result.band_names, result.n_regions) == (("red", "nir"), 3)
    for painted in result.paint(result.regions["size"]), result.mean_image().sel(band="nir"):
        assert (painted.rio.crs, painted.rio.transform()) == (image.rio.crs, image.rio.transform())


def test_a_mask_may_keep_its_one_band_and_the_file_is_not_replaced(write_raster):
    image = rioxarray.open_rasterio(path := write_raster("a.tif", SQUARE))
    result = mi.segment(image, mask=image > 90)
    assert_array_equal(result.labels, SQUARE > 90)
    with pytest.raises(ValueError, match="a.tif is an input"):
        mi.io.write_labels(path, result)
