"""Every reader of sinograms must give back the line integrals and the geometry that went in."""

import h5py
import numpy as np
import pytest
import scipy.io

from mdlimage.io import read_scan
from yardstick import helsinki

DEGREES = np.arange(12) * 15.0
STACK = np.random.default_rng(0).uniform(0, 2, (12, 3, 20))  # views, rows, cells


@pytest.fixture
def exchange(tmp_path):
    def write(attributes=None, **changes):
        white = np.linspace(900, 1100, 60).reshape(1, 3, 20)
        arrays = {"data": 50 + white * np.exp(-STACK), "data_white": 50 + white, "theta": DEGREES}
        with h5py.File(tmp_path / "scan.h5", "w") as file:
            for name, array in ({"data_dark": np.full((2, 3, 20), 50, "u2"), **arrays} | changes).items():
                if array is not None:
                    file[f"exchange/{name}"] = array(arrays[name]) if callable(array) else array
                    file[f"exchange/{name}"].attrs.update((attributes or {}).get(name, {}))
        return tmp_path / "scan.h5"

    return write


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"theta": np.radians},
        {"theta": np.radians, "attributes": {"theta": {"units": np.bytes_("rad")}}},
        {"data": lambda data: data.swapaxes(0, 1), "attributes": {"data": {"axes": "y:theta:x"}}},
        {"data_white": np.squeeze},
    ],
)
def test_data_exchange(exchange, changes):
    frames = read_scan(exchange(**changes), rows=[2, 0], spacing=0.5).frames
    assert [(frame.name, frame.geometry) for frame in frames] == [("2", {"spacing": 0.5}), ("0", {"spacing": 0.5})]
    np.testing.assert_allclose(frames[0].sinogram, STACK[:, 2])
    np.testing.assert_allclose(frames[0].angles, np.radians(DEGREES))


def test_readings_below_the_dark_field_are_left_out(exchange):
    frames = read_scan(exchange(data=lambda data: np.where(STACK > 1.9, 40, data).astype("u2"))).frames
    np.testing.assert_array_equal([np.isnan(frame.sinogram) for frame in frames], STACK.swapaxes(0, 1) > 1.9)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"data_white": None}, {}, "flat fields"),
        ({"theta": DEGREES[1:]}, {}, "one entry per view"),
        ({}, {"rows": [3]}, "rows must be at most 2"),
        ({}, {"coil_axis": 0}, "does not apply"),
        ({}, {"source_origin": 100}, "together"),
    ],
)
def test_faults_of_data_exchange_are_named(exchange, changes, options, message):
    with pytest.raises(ValueError, match=f"scan.h5.*{message}"):
        read_scan(exchange(**changes), **options)


def test_fan_beam_in_named_arrays(tmp_path):
    arrays = {"sinogram": STACK, "angles": np.radians(DEGREES), "noise_variance": STACK + 1, "frame_axis": 1}
    np.savez(tmp_path / "scan.npz", source_origin=100, source_detector=150, **arrays)
    (frame,) = read_scan(tmp_path / "scan.npz", rows=[1], source_detector=160).frames
    assert frame.geometry == {"source_origin": 100, "source_detector": 160}
    np.testing.assert_array_equal([frame.sinogram, frame.reading_variance], [STACK[:, 1], STACK[:, 1] + 1])
    with pytest.raises(ValueError, match="fan beam"):
        _ = frame.uv


def test_the_struct_of_the_helsinki_challenge(tmp_path):
    parameters = {"angles": DEGREES.astype("u1"), "pixelSizePost": 0.2, "distanceUnit": "cm"}
    parameters |= {"distanceSourceOrigin": 41, "distanceSourceDetector": 55}
    scipy.io.savemat(tmp_path / "scan.mat", {"CtDataFull": {"sinogram": STACK[:, 0], "parameters": parameters}})
    scan = read_scan(tmp_path / "scan.mat")
    assert (scan.unit, scan.frames[0].geometry) == ("cm", {"spacing": 0.2, "source_origin": 41, "source_detector": 55})
    np.testing.assert_allclose(scan.frames[0].angles, np.radians(DEGREES))


def test_a_file_of_the_challenge_itself(data_dir):
    (frame,), known = read_scan(data_dir / "helsinki/htc2022_07a_limited.mat").frames, helsinki.load("07a")
    assert frame.geometry == helsinki.GEOMETRY
    np.testing.assert_allclose(frame.sinogram, known.sinogram, atol=1e-6)
    np.testing.assert_allclose(frame.angles, known.angles, atol=1e-6)
