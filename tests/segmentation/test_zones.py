import dask.array
import geopandas
import numpy as np
import pytest
import shapely
from skimage.measure import label

import mdlimage as mi
from yardstick import wide


def parcels(shape):
    """Slanted strips of no relation to the image, with a thin one and a part outside."""
    rows, columns = np.indices(shape)
    zones = 10 * ((rows + 2 * columns) // 150 + 1)
    zones[40:42], zones[100:130, :90] = -7, 0
    return zones


def check(result, zones):
    labels = np.asarray(result.labels)
    np.testing.assert_array_equal(result.paint(result.regions["zone"]), zones)
    np.testing.assert_array_equal(labels == 0, zones == 0)
    assert label(labels, connectivity=1).max() == result.n_regions
    shared = np.zeros((result.n_regions + 1,) * 2, int)
    for one, other in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        np.add.at(shared, (one[one != other], other[one != other]), 1)
    np.testing.assert_array_equal(result.adjacency.toarray(), (shared + shared.T)[1:, 1:])


def speckle_with_fill_and_outliers():
    image = mi.datasets.speckled_fields(200, rng=0)[0]
    image[20:60, 100:180] = -9999
    image[np.random.default_rng(0).random(image.shape) < 0.002] = 1e4
    return image


@pytest.mark.parametrize("make", [speckle_with_fill_and_outliers, lambda: wide.scene("sloped", 1).image[:200, :200]])
@pytest.mark.parametrize("way", ["whole", "tiles", "lazy"])
def test_no_region_crosses_a_zone(make, way):
    image = make()
    zones = parcels(image.shape)
    as_given = dask.array.from_array if way == "lazy" else np.asarray
    result = mi.segment(as_given(image), within=as_given(zones), tile=None if way == "whole" else 64, min_size=500)
    check(result, zones)
    check(result.coarsen(20), zones)


@pytest.mark.parametrize("tile", [None, 64])
def test_zones_of_plain_noise_are_its_regions(tile):
    zones = np.delete(parcels((200, 180)), [40, 41], axis=0)
    result = mi.segment(np.random.default_rng(0).normal(size=zones.shape), within=zones, tile=tile)
    assert result.n_regions == label(zones, connectivity=1).max()


@pytest.mark.parametrize("tile", [None, 64])
def test_polygons_in_another_system_name_the_zones(write_raster, tmp_path, tile):
    path = write_raster("scene.tif", mi.datasets.speckled_fields(128, rng=0)[0])
    boxes = [shapely.box(500_100, 3_999_000, 500_600, 3_999_900), shapely.box(500_600, 3_999_000, 501_200, 3_999_500)]
    farms = geopandas.GeoDataFrame({"name": ["west", "east"]}, geometry=boxes, crs=32633).to_crs(4326)
    farms.to_file(tmp_path / "farms.gpkg")
    expected = np.full((128, 128), "", "U4")
    expected[10:100, 10:60], expected[50:100, 60:120] = "west", "east"
    for within in (farms, tmp_path / "farms.gpkg"):
        result = mi.segment(path, within=within, tile=tile)
        np.testing.assert_array_equal(result.paint(result.regions["zone"]), expected)
    with pytest.raises(ValueError, match="farms.gpkg"):
        mi.io.write_polygons(tmp_path / "farms.gpkg", result)


@pytest.mark.parametrize("tile", [None, 32])
def test_zones_without_a_valid_pixel_are_refused(tile):
    image, zones = np.ones((64, 64)), np.tri(64, dtype=int)
    with pytest.raises(ValueError, match="within"):
        mi.segment(image, mask=zones == 0, within=zones, tile=tile)
