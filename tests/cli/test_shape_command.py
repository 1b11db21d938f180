import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely

import mdlimage as mi
from yardstick import parts, real, shapes

RING = shapely.Point(4, -3).buffer(24, 64).difference(shapely.Point(9, 2).buffer(9, 64))
UV = mi.fft_uv((17, 17), spacing=100 / 17)


def error(path, truth):
    return mi.tomia(mi.io.read_outline(path), truth) / truth.area


@pytest.fixture
def scan(tmp_path):
    samples, _ = mi.simulate(RING, UV, snr_db=30, intensity=2 - 1j, rng=0)
    np.savez(tmp_path / "scan.npz", uv=UV, samples=samples)
    return samples


@pytest.mark.parametrize("kind", ["csv", "geojson"])
def test_every_output_of_a_ring(command, scan, kind):
    line = f"shape scan.npz -o outline.{kind} --band band.{kind} --table objects.csv --summary fit.json --plot fit.svg"
    status, output, errors = command(line)
    assert (status, errors) == (0, "")
    assert "cycles per unit length" in output
    assert error(f"outline.{kind}", RING) < 0.02
    band = mi.io.read_outline(f"band.{kind}")
    assert band.intersection(RING.boundary).length > 0.7 * RING.length
    assert band.area < 0.1 * RING.area
    objects = pd.read_csv("objects.csv")
    assert objects.is_hole.tolist() == [False, True]
    np.testing.assert_allclose(objects.diameter, [48, 18], rtol=0.02)
    assert objects.contrast_real[0] + 1j * objects.contrast_imag[0] == pytest.approx(2 - 1j, rel=0.02)
    (frame,) = json.loads(Path("fit.json").read_text())["frames"]
    assert frame["ok"]
    assert frame["area"] == pytest.approx(RING.area, rel=0.02)
    assert "<svg" in Path("fit.svg").read_text()
    assert command(f"shape scan.npz -o again.csv --start outline.{kind} --fixed-topology --intensity 2-1j")[0] == 0
    assert error("again.csv", RING) < 0.02


def test_a_failed_frame_is_marked_and_the_others_are_kept(command, scan):
    np.savez("cine.npz", uv=UV, samples=[scan, scan * np.nan, scan])
    status, _, errors = command("shape cine.npz --frame-axis 0 --follow -o out.geojson --table out.csv --plot out.pdf")
    assert status == 0
    assert "1 of 3" in errors
    table = pd.read_csv("out.csv")
    assert table[["frame", "ok"]].to_numpy().tolist() == [[0, True], [0, True], [1, False], [2, True], [2, True]]
    assert "NaN" in table.problems[2]
    features = json.loads(Path("out.geojson").read_text())["features"]
    assert [feature["geometry"] is None for feature in features] == [False, True, False]


def test_the_published_estimator_on_a_table_whose_frame_name_stays_text(command):
    problem = shapes.problem("grid", 1)
    columns = dict(zip("uv", problem.uv.T), real=problem.samples.real, imag=problem.samples.imag)
    pd.DataFrame(columns).assign(frame="=$x^$").to_csv("$a^$.csv", sep=";", decimal=",", index=False)
    assert command("shape $a^$.csv --sweep --max-order 8 -o out.csv --table objects.csv --plot out.png")[0] == 0
    assert error("out.csv", shapely.Polygon(problem.truth)) < 0.06
    assert pd.read_csv("objects.csv").frame.tolist() == ["'=$x^$"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.npz -o out.csv", "missing.npz: No such file"),
        ("scan.npz -o out.shp", "must end in .csv"),
        ("scan.npz -o nowhere/out.csv", "nowhere/out.csv: cannot be written"),
        ("scan.npz -o out.csv --table out.csv", "two outputs"),
        ("scan.npz -o out.csv --coil-axis 5", "--coil-axis must be at most 1"),
        ("scan.npz -o out.csv --noise-variance -1", "--noise-variance must be positive"),
        ("scan.npz -o out.csv --intensity bright", "--intensity must be a number"),
        ("scan.npz -o out.csv --trajectory-unit cycles/m", "does not apply"),
        ("scan.npz", "required: -o"),
    ],
)
def test_a_mistake_gets_one_line(refused, scan, line, cause):
    assert cause in refused(f"shape {line}")


def test_output_that_lacks_some_symbols_does_not_stop_the_fit(command, scan, monkeypatch):
    monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert command("shape scan.npz -o out.csv")[0] == 0
    assert b"1 object and 1 hole" in pipe.buffer.getvalue()


def test_measured_bart_star_in_millimetres(command, data_dir):
    folder = data_dir / "bart"
    line = "shape -o star.csv --fov 200 --trajectory"
    assert command(line, folder / "traj_radial.cfl", folder / "star_radial.cfl")[0] == 0
    star = [(1, 1), (0, 0.6), (-1, 1), (-0.6, 0), (-1, -1), (0, -0.6), (1, -1), (0.6, 0)]
    assert error("star.csv", shapely.Polygon(50 * np.array(star))) < 0.03


def test_measured_sinogram(command, data_dir):
    sinogram, angles, spacing, truth = real.ct_views("ta", 10)
    np.savez("disc.npz", sinogram=sinogram, angles=angles, spacing=spacing)
    assert command("shape disc.npz -o disc.geojson")[0] == 0
    assert real.mcc(real.rasterize(mi.io.read_outline("disc.geojson"), 512, spacing, 255.5), truth) > 0.98


def test_fan_beam_sinogram(command):
    case = parts.case("plate", 1)
    np.savez("part.npz", sinogram=case.sinogram, angles=case.angles)
    distances = [word for name, value in case.geometry.items() for word in (f"--{name.replace('_', '-')}", value)]
    status, output, _ = command("shape part.npz -o part.csv --summary s.json --table t.csv --plot p.png", *distances)
    assert (status, "fan beam" in output) == (0, True)
    assert parts.error(mi.io.read_outline("part.csv"), case.part) < 0.01
    (frame,) = json.loads(Path("s.json").read_text())["frames"]
    assert frame["calibration"]["center"]["value"] == pytest.approx(71.5 + case.faults["axis_offset"], abs=0.1)
    assert "fan beam" in command("shape part.npz -o part.csv --sweep", *distances)[2]


def test_transmission_is_refused_with_the_reason(refused):
    case = parts.case("plate", 0)
    np.savez("part.npz", sinogram=np.exp(-0.02 * case.sinogram), angles=case.angles)
    assert "logarithm" in refused("shape part.npz -o part.csv")
