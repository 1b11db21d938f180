import csv
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
import tifffile

import mdlimage as mi


def read_table(name):
    with Path(name).open(newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array(rows).T))


def test_nuclei_are_counted_and_measured(command):
    image, truth = mi.datasets.nuclei(160, rng=1)
    np.save("cells.npy", [np.random.default_rng(0).poisson(99, image.shape), 300 - image])
    line = "segment cells.npy --channel-axis 0 --objects --spacing 0.5 -o out.tif --table out.csv --plot out.png"
    status, printed, _ = command(line + " --object-band 2 --object-shade dark --polygons out.gpkg")
    assert (status, f"{truth.max()} objects" in printed) == (0, True)
    assert read_table("out.csv")["area"].astype(float).sum() == pytest.approx(np.count_nonzero(truth) / 4, rel=0.05)
    assert np.mean((tifffile.imread("out.tif") > 0) == (truth > 0)) > 0.98


def test_porosity_of_a_volume(command):
    volume, pores = mi.datasets.porous_rock(48, rng=0)
    np.save("rock.npy", volume)
    line = "segment rock.npy --volume --spacing 2 2 2 --classes 2 --objects -o pores.tif --table pores.csv"
    status, printed, _ = command(line + " --class-map classes.tif --class-table classes.csv --plot rock.png")
    share = read_table("classes.csv")["share"].astype(float)[0]
    assert (status, f"{share:.2%}" in printed) == (0, True)
    assert share == pytest.approx(np.mean(pores > 0), abs=0.01)
    assert np.mean(tifffile.imread("classes.tif") == 1) == pytest.approx(share)
    assert mi.io.open_image("pores.tif").grid.spacing == (2, 2, 2)
    assert len(read_table("pores.csv")["surface_area"]) == pores.max()


def test_zones_and_categories(command, refused, write_raster):
    write_raster("scene.tif", mi.datasets.speckled_fields(128, rng=0)[0])
    write_raster("crops.tif", np.where(np.indices((128, 128))[1] < 60, 3, 7).astype(np.uint8))
    boxes = [shapely.box(500_100, 3_999_000, 500_600, 3_999_900), shapely.box(500_600, 3_999_000, 501_200, 3_999_500)]
    geopandas.GeoDataFrame({"name": ["west", "east"]}, geometry=boxes, crs=32633).to_crs(4326).to_file("farms.geojson")
    line = "segment scene.tif --within farms.geojson -o out.tif"
    assert command(line + " --tile 64 --categories crops.tif --table out.csv --polygons out.gpkg")[0] == 0
    table = read_table("out.csv")
    assert set(zip(table["zone"], table["crops_majority"], table["crops_share_3"])) == {
        ("west", "3", "1.0"),
        ("east", "7", "0.0"),
    }
    assert geopandas.read_file("out.gpkg")["zone"].tolist() == table["zone"].tolist()
    assert "farms.geojson" in refused(line + " --polygons farms.geojson")
    assert "--categories scene.tif" in refused(line + " --categories scene.tif --table out.csv")


def test_a_batch_names_its_class_outputs(command):
    np.save("a.npy", mi.datasets.two_patches(64, rng=0)[0])
    assert command("segment a.npy --each --classes auto -o out --class-map out --class-table out")[0] == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["a_classes.csv", "a_classes.tif", "a_regions.tif"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--classes many", "--classes"),
        ("--classes 0", "--classes"),
        ("--class-map map.tif", "--class-map goes with --classes"),
        ("--spacing 1 2 3", "--spacing"),
        ("--spacing 0", "--spacing"),
        ("--objects --leaves", "--objects"),
        ("--objects --object-band 2", "--object-band"),
        ("--object-band 0", "--object-band goes with --objects"),
        ("--within absent.gpkg", "absent.gpkg"),
        ("--within image.npy", "within must hold whole numbers"),
        ("--categories image.npy", "--categories goes with"),
        ("--volume", "--volume"),
    ],
)
def test_bad_options_are_named(refused, options, named):
    np.save("image.npy", mi.datasets.two_patches(32, rng=0)[0])
    assert named in refused(f"segment image.npy -o out.tif {options}")
