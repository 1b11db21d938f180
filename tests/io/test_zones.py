import pickle

import dask.array as da
import geopandas
import numpy as np
import pytest
import rioxarray
import shapely
from numpy.testing import assert_array_equal

from mdlimage.images.grid import Grid
from mdlimage.io import open_image
from mdlimage.io.zones import read_zones

ZONES = np.zeros((20, 30), np.int32)
ZONES[2:10, 3:12], ZONES[8:18, 10:25] = 1, 2
BOXES = [shapely.box(500_030, 3_999_900, 500_120, 3_999_980), shapely.box(500_100, 3_999_820, 500_250, 3_999_920)]


@pytest.fixture
def grid(write_raster):
    return open_image(write_raster("image.tif", ZONES)).grid


@pytest.mark.parametrize("form", ["array", "dask", "masked", "file", "data array"])
def test_a_label_image_names_its_zones_by_their_values(form, grid, write_raster):
    stored = np.array([0, -7, 10**12])[ZONES]
    path = write_raster("zones.tif", np.where(ZONES, stored, 5), nodata=5)
    within = {
        "array": stored,
        "dask": da.from_array(stored, chunks=7),
        "masked": np.ma.masked_equal(np.where(ZONES, stored, 5), 5),
        "file": path,
        "data array": rioxarray.open_rasterio(path),
    }[form]
    zones = read_zones(within, grid)
    assert zones.names.tolist() == [-7, 10**12]
    assert_array_equal(zones[:], ZONES)
    assert_array_equal(zones[5:12, 9:], ZONES[5:12, 9:])


@pytest.mark.parametrize("name", [None, "a.gpkg", "a.geojson", "a.shp"])
def test_polygons_in_another_system_keep_their_names(name, grid, tmp_path):
    within = geopandas.GeoDataFrame({"Name": ["north", "south"]}, geometry=BOXES, crs=32633).to_crs(4326)
    if name:
        within.to_file(tmp_path / name)
    zones = pickle.loads(pickle.dumps(read_zones(tmp_path / name if name else within, grid)))
    assert zones.names.tolist() == ["north", "south"]
    assert_array_equal(zones[:], ZONES)
    assert_array_equal(zones[5:12, 9:], ZONES[5:12, 9:])


def test_bare_polygons_are_in_pixels_and_reach_through_a_volume():
    zones = read_zones([shapely.box(3, 2, 12, 10), shapely.box(10, 8, 25, 18)], Grid((2, 20, 30)))
    assert zones.names.tolist() == [1, 2]
    assert_array_equal(zones[:], [ZONES, ZONES])


@pytest.mark.parametrize(
    ("within", "cause"),
    [
        (ZONES / 4, "whole numbers, got 0.25"),
        (ZONES.T, r"shape \(20, 30\)"),
        (0 * ZONES, "have a zone"),
        (shapely.box(0, 0, 1, 1), "none of the 1 polygons"),
        (shapely.Point(500_030, 3_999_900), "points or lines"),
    ],
)
def test_a_mistake_names_the_argument(within, cause, grid):
    with pytest.raises(ValueError, match=f"within.*{cause}"):
        read_zones(within, grid)
