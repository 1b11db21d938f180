import pickle

import h5py
import imagecodecs
import numpy as np
import pytest
import rasterio
import scipy.io
import xarray
from matplotlib import colormaps
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio import Affine
from rasterio.enums import ColorInterp
from rasterio.env import get_gdal_config

import mdlimage as mi
from mdlimage.io import open_image
from yardstick import real

NAN = np.nan
VALUES = np.array([[1, 2, 0], [4, 5, 6]], np.uint8)


def test_nodata_scale_and_offset(write_raster):
    path = write_raster("a.tif", VALUES, {"scales": [1e-4], "offsets": [1000]}, nodata=5)
    assert_array_equal(open_image(path)[:][..., 0], np.array([[1, 2, 0], [4, NAN, 6]]) * 1e-4 + 1000)


@pytest.mark.parametrize("nodata", [None, 5])
def test_alpha_masks_and_is_no_band(write_raster, nodata):
    roles = [ColorInterp.gray, ColorInterp.undefined, ColorInterp.alpha]
    path = write_raster("a.tif", [VALUES, VALUES, 255 * np.sign(VALUES)], {"colorinterp": roles}, nodata=nodata)
    assert_array_equal(open_image(path)[:], np.dstack([[[1, 2, NAN], [4, NAN if nodata else 5, 6]]] * 2))


def test_internal_mask_and_mask_file(write_raster):
    path = write_raster("a.tif", VALUES, nodata=1)
    with rasterio.open(path, "r+") as dataset:
        dataset.write_mask(VALUES != 6)
    scene = open_image(path, mask=write_raster("mask.tif", VALUES, nodata=4))
    assert_array_equal(scene[:][..., 0], [[NAN, 2, NAN], [NAN, 5, NAN]])


def test_a_palette_gives_its_colours(write_raster):
    path = write_raster("a.tif", VALUES % 3, nodata=0)
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {1: (10, 20, 30), 2: (7, 8, 9)})
    assert_array_equal(open_image(path)[:][0], [[10, 20, 30], [7, 8, 9], [NAN] * 3])


def test_an_imaginary_pixel_is_not_nodata(write_raster):
    path = write_raster("a.tif", np.array([[3j, 0, 1 - 2j]], np.complex64), dtype="complex_int16", nodata=0)
    assert_array_equal(open_image(path)[:].ravel(), [3j, NAN, 1 - 2j])


def test_a_stack_keeps_names_and_reads_windows_after_pickling(write_raster, tmp_path):
    np.save(tmp_path / "slope.npy", VALUES + 0.1)
    nearly = Affine(10, 0, 500_000.05, 0, -10, 4_000_000)
    paths = [
        write_raster("a.tif", [VALUES, 2 * VALUES], {"descriptions": ["VV", "VH"]}),
        write_raster("b.tif", 3 * VALUES, {"descriptions": ["VV"]}, transform=nearly),
        tmp_path / "slope.npy",
    ]
    assert open_image(*paths).band_names == ("VV_1", "VH", "VV_3", "slope")
    scene = pickle.loads(pickle.dumps(open_image(*paths, bands=["vh", 4, 1])))
    assert_array_equal(scene[1:, :2], [[[8, 4.1, 4], [10, 5.1, 5]]])


@pytest.mark.parametrize(
    ("values", "profile", "cause"),
    [
        (VALUES[:1], {"crs": None, "transform": None}, "1 × 3 pixels"),
        (VALUES, {"transform": Affine(10, 0, 500_030, 0, -10, 4_000_000)}, "do not overlap"),
        (VALUES, {"crs": "EPSG:32634"}, "EPSG:32634"),
        (VALUES, {"transform": Affine(10, 0, 500_000.2, 0, -10, 4_000_000)}, "0.02 pixels off"),
        (
            VALUES,
            {"transform": Affine(11, 0, 500_000, 0, -10, 4_000_000)},
            "0.3 pixels off, because its pixels are 1.1 times as wide",
        ),
    ],
)
def test_another_grid_is_refused_by_name(write_raster, values, profile, cause):
    with pytest.raises(ValueError, match=f"b.tif is not on the grid of .*a.tif: .*{cause}"):
        open_image(write_raster("a.tif", VALUES), write_raster("b.tif", values, **profile))


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("a.tif", {}),
        ("a.tif", {"compress": "deflate", "tiled": True}),
        ("a.bin", {"driver": "ENVI"}),
        ("a.png", {}),
        ("a.jpg", {}),
        ("a.npy", None),
    ],
)
def test_a_cut_off_file_is_refused_on_opening(write_raster, tmp_path, name, profile):
    values, path = np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8), tmp_path / name
    np.save(path, values) if profile is None else write_raster(name, values, **profile)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match=f"{name}: cannot be read"):
        open_image(path)


def test_an_array_of_three_axes_needs_channel_axis(tmp_path):
    values = np.arange(24).reshape(2, 3, 4)
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(ValueError, match=r"\(2, 3, 4\) needs channel_axis"):
        open_image(tmp_path / "a.npy")
    assert_array_equal(open_image(tmp_path / "a.npy", channel_axis=-1)[:], values)


def test_measured_mstar_and_envi_match_the_yardstick_readers(data_dir):
    chip = data_dir / "mstar" / "BMP2_HB03787.001"
    assert_array_equal(open_image(chip)[:][..., 0], real.mstar(chip)[0])
    scene = open_image(*sorted((data_dir / "flevoland").glob("T??.bin")))
    assert_array_equal(scene[121:702, 308:913], real.flevoland()[0])


@pytest.mark.parametrize("name", ["geo.tif", "plain.tif", "a.png"])
@pytest.mark.parametrize("is_mask", [False, True])
def test_a_fourth_byte_is_a_mask_only_if_it_looks_like_one(write_raster, tmp_path, name, is_mask):
    values = np.random.default_rng(0).integers(1, 255, (20, 30, 4), np.uint8)
    if is_mask:
        values[:, 2:, 3] = 255
    values[:12] = 0  # a blank border, which is no evidence
    path = tmp_path / name
    write_raster(name, np.moveaxis(values, -1, 0)) if name == "geo.tif" else Image.fromarray(values).save(path)
    expected = np.where(values[..., 3:], values[..., :3], NAN) if is_mask else values
    assert_array_equal(open_image(path)[:], expected)
    for alpha in (4, "alpha"):
        assert_array_equal(open_image(path, bands=[1, alpha])[:], values[..., [0, 3]])


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.gif", "geo.tif"])
@pytest.mark.parametrize("table", ["jet", "viridis", "gray_r", "nipy_spectral", "tab20", "shuffled"])
def test_a_ramp_shows_counts_and_another_palette_is_colours(write_raster, tmp_path, name, table):
    colors = colormaps["jet" if table == "shuffled" else table]
    colors = colors(np.arange(256) % colors.N, bytes=True)[:, :3]
    colors = np.random.default_rng(0).permutation(colors) if table == "shuffled" else colors
    counts, path = np.arange(256, dtype=np.uint8).reshape(16, 16), tmp_path / name
    if name == "geo.tif":
        with rasterio.open(write_raster(name, counts), "r+") as dataset:
            dataset.write_colormap(1, dict(enumerate(map(tuple, colors))))
    else:
        picture = Image.fromarray(counts)
        picture.putpalette(colors.tobytes())
        picture.save(path)
    assert_array_equal(open_image(path)[:], colors[counts] if table in ("tab20", "shuffled") else counts[..., None])
    assert_array_equal(open_image(path, palette="colors")[:], colors[counts])
    assert_array_equal(open_image(path, palette="values")[:][..., 0], counts)


def test_a_png_keeps_16_bit_colours(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**16, (5, 6, 3), np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    assert_array_equal(open_image(tmp_path / "a.png")[:], values)


@pytest.mark.parametrize("content", [b"not an array", pickle.dumps([1]), np.array([[None, 1]])])
def test_no_message_advises_loading_pickles(tmp_path, content):
    path = tmp_path / "a.npy"
    path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    with pytest.raises(ValueError, match="a.npy: cannot be read .*(header|Python objects)") as caught:
        open_image(path)
    assert "pickle" not in str(caught.value).replace(str(tmp_path), "")


def test_a_tiled_run_leaves_gdals_cache_as_it_was(write_raster):
    path = write_raster("a.tif", np.random.default_rng(0).normal(size=(128, 128)), tiled=True)
    before = get_gdal_config("GDAL_CACHEMAX")
    assert mi.segment(path, tile=32, threads=4).n_regions == 1
    assert get_gdal_config("GDAL_CACHEMAX") == before


@pytest.mark.parametrize("name", ["a.h5", "a.nc", "a.npz", "a.mat"])
def test_colours_in_a_file_of_arrays_are_not_taken_for_columns(tmp_path, name):
    values, path = np.arange(60.0).reshape(4, 5, 3), tmp_path / name
    if name == "a.h5":
        with h5py.File(path, "w") as file:
            file["photo"] = values
    elif name == "a.nc":
        xarray.DataArray(values, name="photo").to_netcdf(path)
    else:
        scipy.io.savemat(path, {"photo": values, "gain": 2}) if name == "a.mat" else np.savez(path, values, gain=2)
    with pytest.raises(ValueError, match="needs channel_axis"):
        open_image(path)
    assert_array_equal(pickle.loads(pickle.dumps(open_image(path, channel_axis=2)))[1:, :3], values[1:, :3])


def test_a_mask_may_be_painted_in_any_colour(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    Image.fromarray(np.uint8([[(255, 0, 0), (0, 0, 0), (0, 255, 0)], [(0, 0, 9)] * 3])).save(tmp_path / "mask.png")
    assert_array_equal(open_image(tmp_path / "a.npy", mask=tmp_path / "mask.png")[:][..., 0], [[1, NAN, 0], [4, 5, 6]])
    assert_array_equal(mi.segment(VALUES, mask=tmp_path / "mask.png").labels > 0, [[1, 0, 1], [1, 1, 1]])


def test_a_band_may_be_named_by_a_number(write_raster):
    path = write_raster("a.tif", [VALUES, 2 * VALUES], {"descriptions": ["490", "560"]})
    assert_array_equal(open_image(path, bands=560)[:][..., 0], 2 * VALUES)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda path, result: mi.io.write_table(path, result.regions), "must end in .csv"),
        (lambda path, result: mi.io.write_table("t.csv", result), "such as a result's .regions"),
        (lambda path, result: mi.io.write_labels(path, result.labels), "what segment or partition returned"),
        (lambda path, result: mi.io.write_polygons("p.gpkg", result.regions), "a result or a GeoDataFrame"),
        (lambda path, result: result.summarize(path), "pass mdlimage.io.open_image"),
        (lambda path, result: open_image(path, mask=VALUES > 0), "pass an array to segment"),
    ],
)
def test_a_wrong_argument_is_named_and_the_image_is_kept(write_raster, call, cause):
    path = write_raster("a.tif", VALUES)
    with pytest.raises((TypeError, ValueError), match=cause):
        call(path, mi.segment(path))
    assert_array_equal(open_image(path)[:][..., 0], VALUES)
