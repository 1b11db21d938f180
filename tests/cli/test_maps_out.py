"""Crops, masks and outputs that stay on the map."""

import json
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio import Affine
from rasterio.control import GroundControlPoint

import mdlimage as mi

HALVES = np.float32(np.random.default_rng(0).normal(60, 4, (64, 64)) + 60 * (np.arange(64) >= 32))
ROTATED_POLE = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39.25 +lon_0=18 +datum=WGS84"


def test_a_box_crops_the_labels_and_the_means(command, write_raster):
    write_raster("a.tif", [HALVES, -HALVES], {"descriptions": ["VV", "VH"]})
    line = "segment a.tif --bbox 500100 3999500 500555 3999950 -o labels.tif --means means.tif --model gaussian"
    assert command(line)[0] == 0
    with rasterio.open("labels.tif") as labels, rasterio.open("means.tif") as means:
        assert labels.bounds == means.bounds == (500_100, 3_999_500, 500_560, 3_999_950)
        assert (means.crs, means.descriptions) == ("EPSG:32633", ("VV", "VH"))
        left, right = HALVES[5:50, 10:32].mean(), HALVES[5:50, 32:56].mean()
        assert_allclose(means.read(2), -np.tile(np.repeat([left, right], [22, 24]), (45, 1)), 1e-6)


@pytest.mark.parametrize("name", ["farm.gpkg", "farm.geojson", "farm.shp"])
def test_polygons_in_another_system_mask(command, write_raster, name):
    write_raster("a.tif", HALVES)
    geopandas.GeoSeries([shapely.box(500_100, 3_999_500, 500_560, 3_999_950)], crs=32633).to_crs(4326).to_file(name)
    assert command(f"segment a.tif --mask {name} -o labels.npy")[0] == 0
    assert_array_equal(np.load("labels.npy") > 0, np.pad(np.ones((45, 46)), ((5, 14), (10, 8))))
    assert_array_equal(mi.segment("a.tif", mask=name).labels, np.load("labels.npy"))


@pytest.mark.parametrize("crs", [ROTATED_POLE, "IAU_2015:49910", "+proj=eqearth +datum=WGS84", "EPSG:32633+5773"])
def test_outputs_keep_any_system_and_lose_the_old_one(command, write_raster, crs):
    write_raster("a.tif", HALVES, crs=crs, transform=Affine(0.01, 0, 1, 0, -0.01, 2))
    assert command("segment a.tif -o labels.tif --polygons a.gpkg")[0] == 0
    with rasterio.open("a.tif") as image, rasterio.open("labels.tif") as labels:
        assert labels.crs == image.crs == rasterio.CRS.from_user_input(geopandas.read_file("a.gpkg").crs)
    assert command("segment -o labels.tif", write_raster("b.tif", HALVES))[0] == 0
    with rasterio.open("labels.tif") as labels:
        assert labels.crs == "EPSG:32633"


def test_replaced_labels_lose_their_overviews(command, write_raster):
    command("segment -o labels.tif", write_raster("a.tif", HALVES))
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open("labels.tif", "r+") as labels:
        labels.build_overviews([2])
    command("segment -o labels.tif", write_raster("b.tif", HALVES.T))
    with rasterio.open("labels.tif") as labels:
        assert_array_equal(labels.read(1, out_shape=(32, 32)), labels.read(1)[::2, ::2])


def test_nothing_that_an_input_needs_is_replaced(refused, write_raster):
    write_raster("0.tif", HALVES)
    for name, source in (("1.vrt", "0.tif"), ("2.vrt", "1.vrt"), ("3.vrt", "2.vrt")):
        Path(name).write_text(
            '<VRTDataset rasterXSize="64" rasterYSize="64"><VRTRasterBand dataType="Float32" band="1"><SimpleSource>'
            f'<SourceFilename relativeToVRT="1">{source}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>'
        )
    assert "0.tif is an input" in refused("segment 3.vrt -o 0.tif")
    np.save("a.npy", HALVES)
    assert "0.tif is an input" in refused("segment a.npy --mask 3.vrt -o b.tif --means 0.tif")
    with pytest.raises(ValueError, match="0.tif is an input"):
        mi.io.write_labels("0.tif", mi.segment("3.vrt"))


def test_pixels_on_the_poles_stay_on_the_globe(command, write_raster):
    write_raster("a.tif", HALVES[:61, :60], crs="EPSG:4326", transform=Affine(6, 0, -180, 0, -3, 91.5))
    assert command("segment a.tif -o labels.tif --polygons a.geojson")[0] == 0
    assert_allclose(geopandas.read_file("a.geojson").total_bounds, [-180, -90, 180, 90])


def test_two_control_points_give_no_area(write_raster):
    points = [GroundControlPoint(at, at, 5e5 + 10 * at, 5e6 - 10 * at) for at in (0, 64)]
    assert "area_m2" not in mi.segment(write_raster("a.tif", HALVES, transform=None, gcps=points)).regions


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson"])
def test_polygons_written_strip_by_strip_are_those_made_at_once(command, write_raster, monkeypatch, name):
    path = write_raster("a.tif", mi.datasets.speckled_fields(128, rng=0)[0])
    expected = mi.segment(path).to_geopandas()
    monkeypatch.setattr("mdlimage.geo.polygons.STRIP_PIXELS", 1)
    monkeypatch.setattr("mdlimage.io.polygons._BYTES_PER_BATCH", 9000)
    assert command(f"segment a.tif -o labels.tif --polygons {name}")[0] == 0
    layer = geopandas.read_file(name).to_crs(32633)
    assert_array_equal(layer["size"], expected["size"])
    assert layer.symmetric_difference(expected).area.max() < 0.1
    assert name.endswith("gpkg") or len(json.loads(Path(name).read_text())["features"]) == len(expected)


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson"])
def test_a_users_own_columns_keep_their_kinds(tmp_path, name):
    columns = {
        "crop": pd.Categorical(["rye", None]),
        "note": ["é", None],
        "count": pd.array([None, 3], "Int64"),
        "sown": pd.to_datetime(["2024-03-01", None]),
    }
    layer = geopandas.GeoDataFrame(columns, geometry=[shapely.box(0, 0, 1, 1), None], crs=4326)
    mi.io.write_polygons(tmp_path / name, layer)
    written = geopandas.read_file(tmp_path / name)
    assert_array_equal(written.isna(), layer.isna())
    assert (written.crop[0], written.note[0], written["count"][1], written.sown[0].month) == ("rye", "é", 3, 3)


def test_forty_long_names_give_short_columns_and_a_small_picture(command, write_raster):
    dates = pd.date_range("2024-01-01", periods=40, freq="12D").strftime("%Y%m%dT084748Z")
    rng = np.random.default_rng(0)
    paths = [
        write_raster(f"OPERA_L2_RTC-S1_T009-019294-IW2_{date}_{date}_S1A_30_v1.0_VH.tif", rng.normal(HALVES, 9))
        for date in dates
    ]
    assert command("segment -o labels.tif --table t.csv --plot a.png", *paths)[0] == 0
    assert [name for name in pd.read_csv("t.csv") if name.startswith("mean")] == [f"mean_{date}" for date in dates]
    with Image.open("a.png") as picture:
        assert max(picture.size) < 2000
        # The noise shows, which the means would hide.
        assert np.asarray(picture.convert("L"))[500:1000, 200:600].std() > 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--looks 0", "--looks must be positive"),
        ("--bbox -20 -20 -10 -10", "must overlap the image, whose left, bottom, right and top are 0 0 640 640"),
        ("--polygons a.geojson", "write a .gpkg"),
        ("--means a.nii", "cannot hold the image's georeferencing"),
        ("--frame 2", "no time points or pages for --frame"),
    ],
)
def test_a_mistake_names_its_cause(refused, write_raster, options, cause):
    write_raster("mars.tif", HALVES, crs="IAU_2015:49910", transform=Affine(10, 0, 0, 0, -10, 640))
    assert cause in refused(f"segment mars.tif -o labels.tif {options}")


@pytest.mark.parametrize("name", ["done!b.gpkg", "a;b.gpkg", "!maps/b.gpkg"])
def test_polygons_go_to_and_come_from_the_file_that_was_named(command, write_raster, name):
    write_raster("a.tif", np.where(HALVES > 90, HALVES, np.nan))
    write_raster("whole.tif", HALVES)
    Path("!maps").mkdir()
    Path("b.gpkg").write_text("another file")
    assert command(f"segment a.tif -o labels.npy --polygons {name}")[0] == 0
    assert Path("b.gpkg").read_text() == "another file"
    assert command(f"segment whole.tif -o labels.npy --mask {name}")[0] == 0
    assert_array_equal(np.load("labels.npy"), HALVES > 90)


def test_a_suffix_in_capitals_sets_the_format_too(command, write_raster):
    assert command("segment -o LABELS.ZARR", write_raster("a.tif", HALVES))[0] == 0
    assert Path("LABELS.ZARR", ".zgroup").is_file()
