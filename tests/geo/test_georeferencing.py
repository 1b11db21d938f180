import pickle

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import rioxarray
import shapely
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine, features
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from skimage import measure

import mdlimage as mi
from mdlimage.geo.areas import ground_areas
from mdlimage.geo.polygons import polygon_frames
from mdlimage.images.grid import Grid

IMAGE = mi.datasets.speckled_fields(180, rng=1)[0][:150]
IMAGE[:20, :30] = IMAGE[70:74, 60:90] = np.nan
ROTATED = Affine(8, 6, 500_000, 6, -8, 4_000_000)


def bent(column, row, west=10):
    """Longitude and latitude on a swath that no affine transform fits."""
    return west + 1e-3 * column + 2e-7 * row**2, 50 - 1e-3 * row + 3e-4 * column


def control_points(west):
    longitude = lambda x: (x + 180) % 360 - 180  # noqa: E731
    places = [(row, column, *bent(column, row, west)) for row in range(0, 151, 25) for column in range(0, 181, 30)]
    return [GroundControlPoint(row, column, longitude(x), y) for row, column, x, y in places]


def linear_rpcs():
    """Longitude 10 + (sample − 90) / 1000 at the mean height, and latitude 50 − (line − 75) / 1000."""
    one, longitude, latitude, height = np.eye(20)[:4]
    return RPC(
        height_off=700, height_scale=500, lat_off=50, lat_scale=0.075, long_off=10, long_scale=0.09,
        line_off=75, line_scale=75, line_num_coeff=list(-latitude), line_den_coeff=list(one),
        samp_off=90, samp_scale=90, samp_num_coeff=list(longitude + 0.1 * height), samp_den_coeff=list(one),
    )  # fmt: skip


@pytest.mark.parametrize("name", ["regions.gpkg", "regions.geojson"])
@pytest.mark.parametrize("transform", [ROTATED, Affine(10, 0, 500_000, 0, 10, 4_000_000)])
def test_polygons_cover_exactly_the_labels_in_the_written_files(write_raster, tmp_path, name, transform):
    result = mi.segment(mi.io.open_image(write_raster("in.tif", IMAGE, transform=transform)))
    mi.io.write_labels(tmp_path / "labels.tif", result)
    mi.io.write_polygons(tmp_path / name, result.to_geopandas())
    layer = geopandas.read_file(tmp_path / name)
    assert layer.crs == ("EPSG:32633" if name.endswith("gpkg") else "EPSG:4326")
    assert layer.is_valid.all() and layer.exterior.is_ccw.all()
    with rasterio.open(tmp_path / "labels.tif") as labels:
        assert (labels.crs, labels.transform, labels.nodata) == ("EPSG:32633", transform, 0)
        assert labels.compression is not None
        layer = layer.to_crs(labels.crs)
        burnt = features.rasterize(zip(layer.geometry, layer.label), labels.shape, transform=transform)
        assert_array_equal(burnt, labels.read(1))
    assert_array_equal(burnt, result.labels)
    assert_allclose(layer.area, 100 * layer["size"], rtol=1e-6)
    assert_allclose(layer[["x", "y"]], layer.centroid.get_coordinates(), atol=1e-2, rtol=0)
    assert_allclose(layer.area_m2, layer.area / 0.9996**2, rtol=1e-5)  # UTM's scale on its central meridian


@pytest.mark.parametrize("simplify", [0, 1.5, 6])
@pytest.mark.parametrize("rows", [3, 40])
def test_polygons_of_tangled_regions_are_valid_and_leave_no_gaps(simplify, rows, monkeypatch):
    monkeypatch.setattr("mdlimage.geo.polygons.STRIP_PIXELS", 90 * rows)
    monkeypatch.setattr("mdlimage.geo.polygons._FEWEST_ROWS", 1)
    labels = measure.label(np.random.default_rng(0).choice(4, (40, 90), p=[0.05, 0.55, 0.2, 0.2]), connectivity=1)
    table = {"label": np.arange(1, labels.max() + 1)}
    layer = pd.concat(polygon_frames(labels, Grid(labels.shape), table, simplify)).sort_index()
    assert_array_equal(layer.label, table["label"])
    polygons = np.array(layer.geometry)
    assert shapely.is_valid(polygons).all()
    assert shapely.coverage_is_valid(polygons)
    assert shapely.area(polygons).sum() == pytest.approx(np.count_nonzero(labels))
    assert shapely.union_all(polygons).area == pytest.approx(np.count_nonzero(labels))


@pytest.mark.parametrize("seed", range(10))
def test_a_region_in_any_number_of_parts_is_the_union_of_its_pixels(seed, monkeypatch):
    monkeypatch.setattr("mdlimage.geo.polygons.STRIP_PIXELS", 1)
    monkeypatch.setattr("mdlimage.geo.polygons._FEWEST_ROWS", 1 + seed)
    raw = np.random.default_rng(seed).choice(3, (20, 23), p=[0.15, 0.6, 0.25])
    labels = measure.label(raw, connectivity=1) if seed % 2 else raw
    layer = pd.concat(polygon_frames(labels, Grid(labels.shape), {"label": np.arange(1, labels.max() + 1)}))
    assert layer.is_valid.all() and len(layer) == labels.max()
    for label, polygon in zip(layer.label, layer.geometry):
        y, x = np.nonzero(labels == label)
        assert polygon.equals(shapely.union_all(shapely.box(x, y, x + 1, y + 1)))


def test_simplified_fields_have_far_fewer_vertices():
    result = mi.segment(IMAGE)
    exact, simple = (result.to_geopandas(simplify=pixels).geometry for pixels in (0, 1.5))
    assert simple.count_coordinates().sum() < exact.count_coordinates().sum() / 2
    assert exact.hausdorff_distance(simple).max() < 3


def test_a_leaf_that_a_mask_cuts_is_one_multipolygon():
    image = np.random.default_rng(0).normal(size=(16, 16))
    image[:, 7] = np.nan
    (geometry,) = mi.partition(image).to_geopandas().geometry
    assert geometry.equals(shapely.box(0, 0, 7, 16).union(shapely.box(8, 0, 16, 16)))


@pytest.mark.parametrize("west", [10, 179.9])
def test_control_points_place_the_regions_and_stay_in_the_labels(write_raster, tmp_path, west):
    path = write_raster("in.tif", IMAGE, crs="EPSG:4326", transform=None, gcps=control_points(west))
    result = pickle.loads(pickle.dumps(mi.segment(mi.io.open_image(path))))
    layer = result.to_geopandas()
    places = np.array(bent(*np.indices(IMAGE.shape)[::-1] + 0.5, west))
    expected = np.transpose([places[:, result.labels == label].mean(axis=1) for label in layer.label])
    assert_allclose(shapely.get_coordinates(shapely.centroid(layer.geometry.array)).T, expected, atol=1e-4, rtol=0)
    geodesic = [pyproj.Geod(ellps="WGS84").geometry_area_perimeter(polygon)[0] for polygon in layer.geometry]
    assert_allclose(layer.area_m2, geodesic, rtol=1e-3)
    mi.io.write_labels(tmp_path / "labels.tif", result)
    with rasterio.open(tmp_path / "labels.tif") as labels, rasterio.open(path) as source:
        assert [point.asdict() for point in labels.gcps[0]] == [point.asdict() for point in source.gcps[0]]
        assert labels.gcps[1] == "EPSG:4326"


def test_rational_polynomials_place_the_regions_and_stay_in_the_labels(write_raster, tmp_path):
    result = mi.segment(mi.io.open_image(write_raster("in.tif", IMAGE, crs=None, transform=None, rpcs=linear_rpcs())))
    layer = result.to_geopandas()
    # RPCs count from the centre of the first pixel, as the centroids do.
    expected = 10 + (layer.centroid_column - 90) / 1000, 50 - (layer.centroid_row - 75) / 1000
    assert_allclose(shapely.get_coordinates(shapely.centroid(layer.geometry.array)).T, expected, atol=1e-6, rtol=0)
    mi.io.write_labels(tmp_path / "labels.tif", result)
    with rasterio.open(tmp_path / "labels.tif") as labels:
        assert labels.rpcs.samp_num_coeff == linear_rpcs().samp_num_coeff


def test_areas_on_a_globe_in_degrees_match_the_closed_form():
    labels = np.ones((1800, 720), np.int32)
    labels[300:], labels[300:, 180:] = 2, 3  # north of 60°, then a quarter and three quarters of the rest
    grid = Grid(labels.shape, pyproj.CRS("+proj=longlat +R=1000").to_wkt(), (0.5, 0, -180, 0, -0.1, 90))
    cap = (1 - np.sin(np.pi / 3)) / 2
    assert_allclose(ground_areas(labels, 3, grid), 4e6 * np.pi * np.array([cap, (1 - cap) / 4, 0.75 * (1 - cap)]), 1e-4)


@pytest.mark.parametrize("chunks", [None, 64])
def test_a_data_array_gives_what_its_file_gives(write_raster, chunks):
    bands = np.nan_to_num([IMAGE, IMAGE[::-1]], nan=-1)
    path = write_raster("in.tif", bands, {"descriptions": ["VV", "VH"]}, nodata=-1)
    image = rioxarray.open_rasterio(path, chunks=chunks)
    result, expected = mi.segment(image), mi.segment(mi.io.open_image(path))
    assert result.labels.dims == ("y", "x")
    xr.testing.assert_identical(result.labels.x, image.x)
    assert result.labels.rio.crs == result.to_geopandas().crs == "EPSG:32633"
    assert_array_equal(result.labels, expected.labels)
    for column in ("mean_VH", "x", "area_m2"):
        assert_allclose(result.regions[column], expected.regions[column])
    assert_allclose(result.summarize(image.transpose("x", "band", "y"))["mean_VV"], expected.regions["mean_VV"])
    assert_array_equal(pickle.loads(pickle.dumps(result)).coarsen(3).labels.y, image.y)


def test_a_data_array_with_x_first_and_named_bands():
    x, y = 100 + 2.0 * np.arange(150), 50 - 3.0 * np.arange(180)
    image = xr.DataArray(IMAGE[..., None], {"x": x, "y": y, "polarisation": ["HH"]})
    result = mi.segment(image, channel_axis="polarisation", mask=(image[..., 0].x < 380) & (image[..., 0].y < 99))
    table = result.regions
    assert "mean_HH" in table
    assert not result.labels.sel(x=380).any()
    assert_allclose([table["x"], table["y"]], [100 + 2 * table["centroid_row"], 50 - 3 * table["centroid_column"]])
    with pytest.raises(ValueError, match="x coordinates"):
        result.summarize(image[::-1, :, 0])
