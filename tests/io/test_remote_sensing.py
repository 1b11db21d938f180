"""Polarimetric folders, variables, footprints and MSTAR."""

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import shapely
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine

import mdlimage as mi
from mdlimage.io import open_image

VALUES = np.float32(np.random.default_rng(0).normal(60, 4, (2, 40, 50)) + 60 * (np.arange(40) > 9)[:, None])
LATITUDE = ("lat", 50 - 0.1 * np.arange(40), {"units": "degrees_north"})
LONGITUDE = ("lon", 10 + 0.1 * np.arange(50), {"units": "degrees_east"})


@pytest.mark.parametrize("letter", "TC")
def test_a_polarimetric_folder_gives_the_pauli_diagonal(tmp_path, letter):
    hh, hv, vv = np.random.default_rng(0).normal(size=(3, 4, 5, 2)) @ [1, 1j]
    pauli = np.array([hh + vv, hh - vv, 2 * hv]) / np.sqrt(2)
    vector = pauli if letter == "T" else [hh, np.sqrt(2) * hv, vv]
    (tmp_path / "config.txt").write_text("Nrow\n4\n---------\nNcol\n5\n---------\nPolarCase\nmonostatic\n")
    for row, column in zip(*np.triu_indices(3)):
        term = vector[row] * vector[column].conj()
        for end, part in {"": term.real}.items() if row == column else [("_real", term.real), ("_imag", term.imag)]:
            part.astype("<f4").tofile(tmp_path / f"{letter}{row + 1}{column + 1}{end}.bin")
    scene = open_image(tmp_path)
    assert scene.band_names == ("T11", "T22", "T33")
    assert_allclose(scene[:], np.moveaxis(np.abs(pauli) ** 2, 0, -1), atol=1e-5)
    (tmp_path / f"{letter}22.bin").unlink()
    with pytest.raises(ValueError, match=f"lacks {letter}22"):
        open_image(tmp_path)


@pytest.fixture(params=["classic.nc", "hdf.nc", "a.zarr"])
def save(request, tmp_path):
    def save(dataset):
        path = tmp_path / request.param
        if path.suffix == ".zarr":
            dataset.to_zarr(path, zarr_format=2)
        else:
            dataset.to_netcdf(path, engine="scipy" if path.stem == "classic" else "netcdf4")
        return path

    return save


def test_variables_are_bands_by_name_and_unpacked(save):
    dataset = xr.Dataset(
        {"sst": (("lat", "lon"), VALUES[0]), "ice": (("lon", "lat"), VALUES[1].T)}, {"lat": LATITUDE, "lon": LONGITUDE}
    ).isel(lat=slice(None, None, -1))
    dataset["sst"] = dataset.sst.where(dataset.lon > 10)
    dataset.sst.encoding = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 90, "_FillValue": -9999}
    path = save(dataset)
    assert set(open_image(path).band_names) == {"sst", "ice"}
    scene = open_image(path, bands=["ice", "sst"])
    assert_array_equal(scene[:][..., 0], VALUES[1])
    assert_allclose(scene[:][..., 1], np.where(np.arange(50), VALUES[0], np.nan), atol=0.0051)
    assert rasterio.CRS.from_wkt(scene.grid.crs).to_epsg() == 4326
    assert_allclose(scene.grid.transform, [0.1, 0, 9.95, 0, -0.1, 50.05])


def test_dates_are_bands_and_other_grids_must_be_chosen(save):
    dates = np.array(["2024-01-05", "2024-01-17"], "M8[ns]")
    variables = {"vv": (("time", "lat", "lon"), VALUES), "angle": (("row", "column"), VALUES[0, ::4])}
    path = save(xr.Dataset(variables, {"time": dates, "lat": LATITUDE, "lon": LONGITUDE}))
    with pytest.raises(ValueError, match="several grids.*`bands`"):
        open_image(path)
    assert open_image(path, bands=["vv"]).band_names == ("vv_2024-01-05", "vv_2024-01-17")
    assert_array_equal(open_image(path, bands=["vv_2024-01-17"])[:][..., 0], VALUES[1])
    assert_array_equal(open_image(path, bands=["vv"], frame=2)[:], VALUES[1, ..., None])


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_groups_are_listed_and_inherit_their_coordinates(tmp_path, name):
    months = ("time", [3], {"units": "months since 2000-01-01"})
    groups = {
        "/": xr.Dataset({"sst": (("lat", "lon"), VALUES[0])}, {"lat": LATITUDE, "lon": LONGITUDE, "time": months}),
        "/polar": xr.Dataset({"ice": (("time", "lat", "lon"), VALUES[1:])}),
    }
    for path, group in groups.items():
        (group.to_netcdf if name == "a.nc" else group.to_zarr)(tmp_path / name, group=path, mode="a")
    with pytest.raises(ValueError, match="1: / with sst; 2: /polar with ice.*`series`"):
        open_image(tmp_path / name)
    for scene in open_image(tmp_path / name, series=2), open_image(tmp_path / name, bands=["ice"]):
        assert_array_equal(scene[:][..., 0], VALUES[1])
        assert_allclose(scene.grid.transform, [0.1, 0, 9.95, 0, -0.1, 50.05])


@pytest.mark.parametrize(("name", "driver"), [("a.nc", "netCDF"), ("a.zarr", "Zarr")])
def test_variables_that_gdal_wrote_lie_where_it_says(write_raster, tmp_path, name, driver):
    rasterio.shutil.copy(write_raster("a.tif", VALUES[0]), tmp_path / name, driver=driver)
    scene = open_image(tmp_path / name)
    assert_array_equal(scene[:][..., 0], VALUES[0])
    assert (rasterio.CRS.from_wkt(scene.grid.crs), scene.grid.transform) == ("EPSG:32633", (10, 0, 5e5, 0, -10, 4e6))


def test_metres_without_a_crs_stay_a_map(tmp_path):
    coords = {dim: (dim, 105 + 10.0 * np.arange(size), {"units": "m"}) for dim, size in (("y", 40), ("x", 50))}
    xr.DataArray(VALUES[0], coords, name="v").to_netcdf(tmp_path / "a.nc")
    mi.io.write_means(tmp_path / "means.tif", mi.segment(tmp_path / "a.nc", model="gaussian"))
    with rasterio.open(tmp_path / "means.tif") as means:
        assert means.bounds == (100, 100, 600, 500)
        assert_allclose(list(means.sample([(105, 195), (105, 205)])), [[60], [120]], atol=1)


def test_degrees_need_no_grid_mapping_under_gdals_name_for_a_variable(tmp_path):
    xr.DataArray(VALUES[0], {"lat": LATITUDE, "lon": LONGITUDE}, name="v").to_netcdf(tmp_path / "a.nc")
    assert rasterio.CRS.from_wkt(open_image(f'NETCDF:"{tmp_path}/a.nc":v').grid.crs) == "EPSG:4326"


@pytest.mark.parametrize("name", ["labels.nc", "labels.zarr"])
def test_labels_as_variables_lie_on_the_image(write_raster, tmp_path, name):
    path = write_raster("a.tif", VALUES)
    result = mi.segment(path)
    for _ in range(2):
        mi.io.write_labels(tmp_path / name, result)
    with xr.open_dataset(tmp_path / name, decode_coords="all") as dataset, rioxarray.open_rasterio(path) as image:
        assert (dataset.rio.crs, dataset.rio.transform()) == (image.rio.crs, image.rio.transform())
        assert_array_equal(dataset["regions"], result.labels)


def test_dates_whose_footprints_differ_share_their_overlap(write_raster):
    first = write_raster("a.tif", VALUES[0, :30, 5:], transform=Affine(10, 0, 500_050, 0, -10, 4_000_000))
    second = write_raster("b.tif", VALUES[1, 3:, :44], transform=Affine(10, 0, 500_000, 0, -10, 3_999_970))
    scene = open_image(first, second)
    assert scene.grid.transform == (10, 0, 500_050, 0, -10, 3_999_970)
    assert_array_equal(scene[:], np.moveaxis(VALUES[:, 3:30, 5:44], 0, -1))


def test_one_system_in_two_spellings_and_bands_of_two_types(write_raster, tmp_path):
    rasterio.shutil.copy(write_raster("a.tif", VALUES[0], crs="EPSG:3035"), tmp_path / "a.asc", driver="AAIGrid")
    assert open_image(tmp_path / "a.tif", tmp_path / "a.asc").shape == (40, 50, 2)
    band = (
        '<VRTRasterBand dataType="{}" band="{}"><SimpleSource>'
        '<SourceFilename relativeToVRT="1">a.tif</SourceFilename></SimpleSource></VRTRasterBand>'
    )
    bands = band.format("UInt16", 1) + band.format("Float32", 2)
    (tmp_path / "a.vrt").write_text(f'<VRTDataset rasterXSize="50" rasterYSize="40">{bands}</VRTDataset>')
    assert_array_equal(open_image(tmp_path / "a.vrt")[:], np.dstack([np.rint(VALUES[0]), VALUES[0]]))


def test_an_mstar_full_scene_is_16_bit_after_a_second_header(tmp_path):
    header = (
        b"\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= 00160\nnative_header_length= 512\n"
        b"NumberOfColumns= 3\nNumberOfRows= 2\n[EndofPhoenixHeader]\n"
    )
    (tmp_path / "HB06159").write_bytes(header.ljust(160 + 512) + (1000 * np.arange(12)).astype(">u2").tobytes())
    assert_array_equal(open_image(tmp_path / "HB06159")[:][..., 0], [[0, 1000, 2000], [3000, 4000, 5000]])


def test_the_longitudes_and_latitudes_of_a_swath_are_no_bands(tmp_path):
    places = {name: (("y", "x"), VALUES[1], attrs) for name, _, attrs in (LATITUDE, LONGITUDE)}
    xr.Dataset({"sst": (("y", "x"), VALUES[0]), **places}).to_netcdf(tmp_path / "a.nc")
    assert open_image(tmp_path / "a.nc").band_names == ("sst",)


def test_a_variable_with_a_short_last_axis_does_not_hide_the_others(tmp_path):
    variables = {"no2": (("line", "pixel"), VALUES[0]), "corners": (("line", "pixel", "corner"), np.ones((40, 50, 4)))}
    xr.Dataset(variables).to_netcdf(tmp_path / "a.nc")
    assert_array_equal(open_image(tmp_path / "a.nc", bands=["no2"])[:][..., 0], VALUES[0])


def test_polygons_west_of_greenwich_lie_on_a_grid_that_runs_to_360(write_raster):
    path = write_raster("a.tif", VALUES[0, :18, :36], crs="EPSG:4326", transform=Affine(10, 0, 0, 0, -10, 90))
    europe = geopandas.GeoSeries([shapely.box(-20, 30, 30, 60), None], crs=4326)
    rows, columns = np.nonzero(np.isfinite(open_image(path, mask=europe)[:][..., 0]))
    assert (set(rows), set(columns)) == ({3, 4, 5}, {34, 35, 0, 1, 2})
