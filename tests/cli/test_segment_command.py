import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal

import mdlimage as mi
from yardstick import scenes

IMAGE, TRUTH = mi.datasets.speckled_fields(168, rng=2)
PROGRAM = [sys.executable, "-m", "mdlimage"]


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1)


@pytest.fixture(autouse=True)
def scene(write_raster):
    return write_raster("vv.tif", IMAGE)


def test_every_output_of_a_stack(command, write_raster):
    write_raster("=$vh^$.tif", IMAGE * np.random.default_rng(0).gamma(50, 0.02, IMAGE.shape))
    write_raster("dem.tif", np.indices(IMAGE.shape)[0].astype(np.int16))
    outputs = "-o labels.tif --table t.csv --polygons p.gpkg --simplify --plot f.png"
    status, output, errors = command(f"segment vv.tif =$vh^$.tif --stats dem.tif {outputs}")
    assert (status, errors) == (0, "")
    assert "speckle" in output
    labels, table = read("labels.tif"), pd.read_csv("t.csv")
    assert scenes.scores(labels, TRUTH)["ari"] > 0.97
    assert_array_equal(table["size"], np.bincount(labels.ravel())[1:])
    assert_allclose(table.mean_vv, [IMAGE[labels == label].mean(dtype=float) for label in table.label])
    assert_allclose(table.mean_dem, table.centroid_row)
    assert list(geopandas.read_file("p.gpkg")) == [*table, "geometry"]
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ("--method arp --coarseness 30", lambda: mi.segment(IMAGE, method="arp", coarseness=30)),
        ("--min-size 3000 --threads 1", lambda: mi.segment(IMAGE, min_size=3000)),
        ("--model speckle --looks 0.1", lambda: mi.segment(IMAGE, model=mi.NoiseModel("speckle", looks=0.1))),
        ("--leaves --method cart", lambda: mi.partition(IMAGE, method="cart")),
        ("--tile 64 --workers 2 --progress", lambda: mi.segment(IMAGE, tile=64)),
        ("--mask mask.npy --bands 1", lambda: mi.segment(IMAGE, mask=TRUTH > 2)),
    ],
)
def test_options_reach_the_python_call(command, options, call):
    np.save("mask.npy", TRUTH > 2)
    assert command(f"segment vv.tif -o labels.npy {options}")[0] == 0
    assert_array_equal(np.load("labels.npy"), call().labels)


def test_a_batch_goes_on_past_a_bad_file(command, write_raster):
    write_raster("empty.tif", IMAGE * np.nan)
    write_raster("small.tif", IMAGE[:50])
    status, _, errors = command("segment missing.tif vv.tif empty.tif small.tif --each -o out --table {name}.csv")
    assert status == 1
    assert [line.split(": ")[2] for line in errors.splitlines()] == ["missing.tif", "empty.tif"]
    assert sorted(path.name for path in Path("out").iterdir()) == ["small_regions.tif", "vv_regions.tif"]
    assert pd.read_csv("small.csv")["size"].sum() == 50 * 168


@pytest.mark.parametrize("scale", ["amplitude", "intensity"])
def test_a_border_of_undeclared_zeros_leaves_the_regions_alone(command, write_raster, scale):
    values = np.rint(1000 * np.sqrt(IMAGE) if scale == "amplitude" else 1e4 * IMAGE).astype(np.uint16)
    write_raster("border.tif", np.pad(values, ((5, 40), (70, 0))))
    assert command("segment border.tif -o labels.tif")[0] == 0
    labels, plain = read("labels.tif"), mi.segment(values)
    assert scenes.scores(labels[5:-40, 70:], plain.labels)["ari"] > 0.98
    assert labels.max() == plain.n_regions + 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.tif -o out.tif", "missing.tif"),
        ("vv.tif -o vv.tif", "vv.tif is an input"),
        ("vv.tif -o link.tif", "link.tif is an input"),
        ("part.vrt -o vv.tif", "vv.tif is an input"),
        ("vv.tif -o out.tif --table nowhere/t.csv", "nowhere/t.csv: cannot be written: its folder does not exist"),
        ("vv.tif -o {name}_labels.tif", "{name} in --output goes with --each"),
        ("vv.tif -o out.tif --stats project.gpkg --table t.csv", "take rasters"),
        ("vv.tif -o out.tif --threads 0", "--threads must be at least 1"),
        ("--bands 1 vv.tif -o out.tif", "goes before any option that takes a list"),
        ("vv.tif -o out.jpg", "must end in .tif"),
        ("vv.tif -o out.tif --bands VH", "bands must be among"),
        ("vv.tif -o out.tif --stats other.tif --table t.csv", "other.tif is not on the grid of vv.tif"),
        ("vv.tif -o out.tif --min-size 0", "--min-size must be at least 1"),
        ("vv.tif -o out.tif --polygons project.gpkg", "would lose its layers roads"),
        ("vv.tif small.tif --each -o out.tif", "must be a folder or contain {name}"),
        ("small.tif -o out.tif", "small.tif: image must have a valid pixel"),
        ("vv.tif -o out.tif --method quadtree", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(refused, write_raster, line, cause):
    write_raster("small.tif", np.zeros((4, 4), np.uint8), nodata=0)
    write_raster("other.tif", IMAGE, crs="EPSG:32634")
    Path("link.tif").symlink_to("vv.tif")
    rasterio.shutil.copy("vv.tif", "part.vrt", driver="VRT")
    geopandas.GeoSeries.from_xy([0], [0], crs=4326).to_file("project.gpkg", layer="roads")
    assert cause in refused(f"segment {line}")


def test_a_missing_extra_is_named(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    assert "mdlimage[geo]" in refused("segment vv.tif -o out.tif")


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
@pytest.mark.parametrize(("limit", "failing"), [(500, "out.tif"), (20_000, "out.gpkg")])
def test_a_full_disk_leaves_the_old_outputs(tmp_path, limit, failing):
    (tmp_path / "out.tif").write_text("old")
    line = ["prlimit", f"--fsize={limit}", *PROGRAM, "segment", "vv.tif", "-o", "out.tif", "--polygons", "out.gpkg"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, f"mdlimage: error: {failing}: File too large\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.tif", "vv.tif"]
    assert (tmp_path / "out.tif").read_text() == "old"


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(tmp_path, stop):
    np.save(tmp_path / "large.npy", np.tile(IMAGE, (20, 20)))
    line = [*PROGRAM, "segment", "large.npy", "-o", "out.npy", "--tile", "512", "--threads", "1"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=restore) as process:
        while not list(tmp_path.glob(".mdlimage-*")) and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.1)
        process.send_signal(stop)
        assert (process.communicate()[1], process.returncode) == ("mdlimage: interrupted\n", 130)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["large.npy", "vv.tif"]


def test_the_demo_draws_both_jobs(command):
    status, output, _ = command("demo -o pictures")
    assert status == 0
    assert "16 regions" in output
    assert sorted(path.name for path in Path("pictures").iterdir()) == ["segmentation.png", "shape.png"]


def test_importing_loads_no_heavy_library():
    heavy = {"scipy", "matplotlib", "shapely", "tqdm", "rasterio", "dask", "xarray", "finufft"}
    code = f"import sys, mdlimage.cli; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    "name",
    "RGB.byte RGBA.uint16 byte cint16 cog_gcps cog_scale float_nan rotated test_rpcs".split(),  # noqa: SIM905
)
def test_measured_formats(command, data_dir, name):
    path = data_dir / "formats" / f"{name}.tif"
    assert command("segment -o labels.tif --polygons regions.gpkg", path)[0] == 0
    layer, labels = geopandas.read_file("regions.gpkg"), read("labels.tif")
    assert layer.is_valid.all()
    assert len(layer) == labels.max()
    with rasterio.open(path) as source, rasterio.open("labels.tif") as written:
        assert (written.transform, written.crs, len(written.gcps[0])) == (
            source.transform,
            source.crs,
            len(source.gcps[0]),
        )
        assert_array_equal(labels > 0, source.read(1) != 0 if name == "cint16" else source.dataset_mask() > 0)


def test_a_batch_of_files_with_one_name_is_named_by_their_folders(command):
    for folder in ("may", "june"):
        Path(folder).mkdir()
        shutil.copy("vv.tif", folder)
    assert command("segment may/vv.tif june/vv.tif --each -o run.1/")[0] == 0
    assert sorted(path.name for path in Path("run.1").iterdir()) == ["june_vv_regions.tif", "may_vv_regions.tif"]


def test_the_bare_command_prints_its_help(command):
    status, _, errors = command("")
    assert (status, "mdlimage demo" in errors) == (2, True)
