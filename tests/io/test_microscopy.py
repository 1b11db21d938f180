"""Stacks keep their axes and pixel sizes, on the way in and on the way out."""

import pickle
import subprocess
import sys

import mrcfile
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import mdlimage as mi
from mdlimage.io import open_image
from mdlimage.io.images.formats import writer_for
from mdlimage.io.images.painting import Painting

STACK = np.random.default_rng(0).integers(0, 999, (3, 5, 2, 6, 7), np.uint16)  # time, z, channels, y, x
VOLUME = STACK[0, :, 0]
AFFINE = np.array([[0, -0.25, 0, 9], [0.5, 0, 0, -4], [0, 0, 2, 1], [0, 0, 0, 1]])


def write_imagej(path, values, axes):
    notes = {"axes": axes, "spacing": 2, "unit": "um"}
    tifffile.imwrite(path, values, imagej=True, resolution=(2, 4), metadata=notes)


def write_ome(path, values, axes):
    notes = {
        "axes": axes,
        "PhysicalSizeX": 0.5,
        "PhysicalSizeY": 0.25,
        "PhysicalSizeZ": 2000,
        "PhysicalSizeZUnit": "nm",
    }
    tifffile.imwrite(path, values, ome=True, metadata=notes, photometric="minisblack", compression="zlib")


def write_zarr(path, values, axes, version=2):
    kinds, sizes = {"T": "time", "C": "channel"}, {"X": 0.5, "Y": 0.25, "Z": 2}
    pyramid = {
        "axes": [
            {"name": a.lower(), "type": kinds.get(a, "space")} | ({} if a in kinds else {"unit": "micrometer"})
            for a in axes
        ],
        "datasets": [
            {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [sizes.get(a, 1) for a in axes]}]}
        ],
    }
    notes = {"multiscales": [pyramid]}
    group = zarr.create_group(path, zarr_format=version, attributes=notes if version == 2 else {"ome": notes})
    group.create_array("s0", data=values)


def write_nifti(path, values, axes):
    image = nibabel.Nifti1Image(values.T, AFFINE)
    image.header.set_xyzt_units("micron")
    image.to_filename(path)


def write_mrc(path, values, axes):
    mrcfile.write(path, values, voxel_size=(5000, 2500, 20000))


WRITERS = {
    "imagej.tif": write_imagej,
    "a.ome.tif": write_ome,
    "old.zarr": write_zarr,
    "new.zarr": lambda *arguments: write_zarr(*arguments, version=3),
    "a.nii.gz": write_nifti,
    "a.nii": write_nifti,
    "a.mrc": write_mrc,
    "a.map.gz": write_mrc,
}


def micrometres(grid):
    return np.array(grid.spacing) * {"µm": 1, "Å": 1e-4, "mm": 1e3}[grid.unit]


def write_volume(path, grid):
    writer_for(path, grid)(
        path, Painting(VOLUME[:, : grid.shape[1], : grid.shape[2]], np.r_[:999][None].astype("u2"), grid)
    )
    return path


@pytest.mark.parametrize("name", WRITERS)
def test_a_volume_keeps_its_slices_and_its_voxel(tmp_path, name):
    WRITERS[name](tmp_path / name, VOLUME, "ZYX")
    scene = pickle.loads(pickle.dumps(open_image(tmp_path / name)))
    assert_array_equal(scene[:][..., 0], VOLUME)
    assert_array_equal(scene[1:3, 2:, :4][..., 0], VOLUME[1:3, 2:, :4])
    assert_allclose(micrometres(scene.grid), [2, 0.25, 0.5])
    assert_array_equal(open_image(tmp_path / name, frame=4)[:][..., 0], VOLUME[3])


@pytest.mark.parametrize("source", WRITERS)
@pytest.mark.parametrize("name", ["out.tif", "out.ome.tif", "out.zarr", "out.nii.gz", "out.mrc", "out.nc"])
def test_a_volume_goes_out_in_any_kind_with_its_voxel(tmp_path, source, name):
    WRITERS[source](tmp_path / source, VOLUME, "ZYX")
    written = open_image(write_volume(tmp_path / name, open_image(tmp_path / source).grid))
    assert_array_equal(np.nan_to_num(written[:][..., 0]), VOLUME)
    assert_allclose(micrometres(written.grid), [2, 0.25, 0.5], 1e-6)


def test_other_programs_find_the_labels_where_the_image_is(tmp_path):
    write_nifti(tmp_path / "a.nii", VOLUME, "ZYX")
    grid = open_image(tmp_path / "a.nii", bbox=(2, 1, 7, 6)).grid
    cropped = nibabel.load(tmp_path / "a.nii").slicer[2:, 1:]
    assert_allclose(nibabel.load(write_volume(tmp_path / "out.nii", grid)).affine, cropped.affine)
    with tifffile.TiffFile(write_volume(tmp_path / "out.tif", grid)) as tiff:
        assert (tiff.series[0].axes, tiff.imagej_metadata["spacing"], tiff.pages[0].resolution) == ("ZYX", 2, (2, 4))
    assert mrcfile.validate(write_volume(tmp_path / "out.mrc", grid))


@pytest.mark.parametrize("name", ["imagej.tif", "a.ome.tif", "old.zarr"])
def test_channels_are_bands_and_time_must_be_chosen(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, STACK, "TZCYX")
    with pytest.raises(ValueError, match="3 time points × 5 slices × 2 bands .*`frame` picks one"):
        open_image(path)
    assert_array_equal(open_image(path, frame=2)[:], np.moveaxis(STACK[1], 1, -1))
    assert_array_equal(open_image(path, frame=3, bands=[2])[:][..., 0], STACK[2, :, 1])
    assert open_image(path, channel_axis=0).shape == (5, 6, 7, 6)


@pytest.mark.parametrize("program", ["tifffile", "appended", "pillow"])
def test_pages_that_say_nothing_are_not_dropped(tmp_path, program):
    path = tmp_path / "pages.tif"
    if program == "pillow":
        first, *rest = map(Image.fromarray, VOLUME)
        first.save(path, save_all=True, append_images=rest)
    else:
        for part in VOLUME if program == "appended" else [VOLUME]:
            tifffile.imwrite(path, part, append=True)
    with pytest.raises(ValueError, match="channel_axis.*`volume`"):
        open_image(path)
    assert_array_equal(open_image(path, volume=True)[:][..., 0], VOLUME)
    assert_array_equal(open_image(path, channel_axis=0)[:], np.moveaxis(VOLUME, 0, -1))
    assert_array_equal(open_image(path, frame=2)[:][..., 0], VOLUME[1])


def test_georeferenced_pages_are_not_dropped(tmp_path, write_raster):
    write_raster("a.tif", VOLUME[0])
    path = write_raster("a.tif", VOLUME[1], APPEND_SUBDATASET="YES")
    with pytest.raises(ValueError, match="2 images.*`series`"):
        open_image(path)
    assert_array_equal(open_image(path, series=2)[:][..., 0], VOLUME[1])


def test_separate_images_are_listed_and_a_pyramid_is_one(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(VOLUME[0], subifds=1, metadata={"Name": "well A"})
        tiff.write(VOLUME[0, ::2, ::2], subfiletype=1)
        tiff.write(VOLUME[1], metadata={"Name": "well B", "Channel": {"Name": ["DAPI"]}})
    with pytest.raises(ValueError, match="2 images .1: well A.*2: well B"):
        open_image(tmp_path / "a.ome.tif")
    scene = open_image(tmp_path / "a.ome.tif", series=2)
    assert scene.band_names == ("DAPI",)
    assert_array_equal(scene[:][..., 0], VOLUME[1])


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_large_tiff_is_read_by_windows(tmp_path, monkeypatch, compression):
    monkeypatch.setattr("mdlimage.io.images.tiff._MOST_KEPT_BYTES", 0)
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], imagej=True, metadata={"axes": "ZCYX"}, compression=compression)
    assert_array_equal(open_image(tmp_path / "a.tif")[1:4, 2:5], np.moveaxis(STACK[0], 1, -1)[1:4, 2:5])


def test_a_file_for_each_slice(tmp_path):
    for index, plane in enumerate(VOLUME):
        Image.fromarray(plane).save(tmp_path / f"{index}.png")
    assert_array_equal(open_image(*sorted(tmp_path.iterdir()), volume=True)[:][..., 0], VOLUME)


def test_one_nifti_slice_keeps_its_thickness(tmp_path):
    write_nifti(tmp_path / "a.nii", VOLUME[:1], "ZYX")
    mi.io.write_labels(tmp_path / "out.nii", mi.segment(tmp_path / "a.nii"))
    header = nibabel.load(tmp_path / "out.nii").header
    assert (header.get_data_shape(), header.get_zooms()) == ((7, 6, 1), (0.5, 0.25, 2))


def test_a_geotiff_has_its_slices_as_bands(write_raster, tmp_path):
    scene = open_image(write_raster("a.tif", VOLUME), volume=True)
    assert_array_equal(scene[1:4, 2:][..., 0], VOLUME[1:4, 2:])
    with rasterio.open(write_volume(tmp_path / "out.tif", scene.grid)) as written:
        assert_array_equal(written.read(), VOLUME)
    with pytest.raises(ValueError, match="must have slices"):
        open_image(write_raster("b.tif", VOLUME[0]), volume=True)


def test_nifti_applies_its_scale(tmp_path):
    image = nibabel.Nifti1Image(VOLUME.T, np.eye(4))
    image.header.set_slope_inter(0.5, -3)
    image.to_filename(tmp_path / "a.nii")
    assert_array_equal(open_image(tmp_path / "a.nii")[:][..., 0], 0.5 * VOLUME - 3)


@pytest.mark.parametrize("name", ["imagej.tif", "a.ome.tif", "a.nii", "a.nii.gz", "a.mrc"])
@pytest.mark.parametrize("share", [0, 0.002, 0.1, 0.9])
def test_a_cut_off_stack_is_named_with_its_cause(tmp_path, name, share):
    path = tmp_path / name
    WRITERS[name](path, np.random.default_rng(0).integers(0, 999, (5, 60, 70), np.uint16), "ZYX")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"{name}: cannot be read .*(cut off|empty|damaged|corrupted|enough bytes)"):
        open_image(path)[:]


@pytest.mark.parametrize("name", ["out.tif", "out.ome.tif", "out.zarr", "out.nii", "out.mrc"])
def test_flat_labels_and_means_keep_the_pixel_size(tmp_path, name):
    image = np.random.default_rng(0).normal(60, 4, (2, 40, 50)) + 60 * (np.arange(50) > 20)
    write_imagej(tmp_path / "a.tif", image.astype(np.float32), "CYX")
    result = mi.segment(tmp_path / "a.tif")
    mi.io.write_labels(tmp_path / name, result)
    labels = open_image(tmp_path / name)
    assert_array_equal(labels[:][..., 0], result.labels)
    assert_allclose(micrometres(labels.grid), [0.25, 0.5])
    mi.io.write_means(tmp_path / name, result)
    axis = {"out.nii": 3, "out.mrc": 0}.get(name)
    assert_allclose(open_image(tmp_path / name, channel_axis=axis)[:], result.mean_image(), 1e-6)


def test_a_png_or_tiff_needs_no_extra(tmp_path):
    Image.fromarray(VOLUME[0]).save(tmp_path / "a.png")
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['rasterio', 'xarray', 'pyproj', 'dask', 'zarr', 'pandas']))\n"
        "from mdlimage.cli import main\n"
        "sys.exit(main('segment a.png -o a.tif'.split()) or main('segment a.tif -o b.tif --table t.csv'.split()))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert tifffile.imread(tmp_path / "b.tif").shape == VOLUME[0].shape


@pytest.mark.parametrize("name", ["labels.tif", "labels.zarr", "labels.mrc", "labels.nii", "labels.npy"])
def test_a_lazy_volume_is_written_a_slab_at_a_time(tmp_path, monkeypatch, name):
    import dask.array

    monkeypatch.setattr("mdlimage.images.strips._SLAB_VOXELS", 7 * 40**2)
    result = mi.segment(dask.array.from_array(mi.datasets.porous_rock(40, rng=0)[0]), volume=True, tile=32)
    mi.io.write_labels(tmp_path / name, result)
    written = np.asarray(mi.io.open_image(tmp_path / name, volume=True))[..., 0]
    np.testing.assert_array_equal(written, result.labels)


@pytest.mark.parametrize("name", ["{}.png", "rock_z{}_c1.png"])
def test_numbered_slices_go_by_their_numbers_unless_the_user_ordered_them(tmp_path, name):
    paths = [tmp_path / name.format(number) for number in range(12)]
    for number, path in enumerate(paths):
        Image.fromarray(np.full((2, 3), number, np.uint8)).save(path)
    assert_array_equal(open_image(*sorted(paths), volume=True)[:][:, 0, 0, 0], np.arange(12))
    assert_array_equal(open_image(*paths[::-1], volume=True)[:][:, 0, 0, 0], np.arange(12)[::-1])


@pytest.mark.parametrize(("dots", "spacing"), [(28.35, None), (118.11, None), (20_000, (0.5, 0.5))])
def test_dots_per_centimetre_are_a_pixel_size_unless_they_are_a_printers(tmp_path, dots, spacing):
    Image.fromarray(VOLUME[0]).save(tmp_path / "a.tif", resolution_unit=3, x_resolution=dots, y_resolution=dots)
    assert open_image(tmp_path / "a.tif").grid.spacing == spacing
