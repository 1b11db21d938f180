"""Lesions against an earlier image that has another scale, place and contrast."""

import json

import numpy as np
import pytest
import shapely
from scipy import ndimage

import mdlimage as mi
from mdlimage._head_scans import SIDE, coil_gains, head, imaged, places, scanned
from mdlimage.cli import main
from shapes.shape_cases import disc, error
from yardstick import anatomy

Z = places(512)
OVAL = shapely.affinity.scale(disc(35, 25, 14), 1, 1.4)
OVER_A_VENTRICLE = disc(-14, -12, 15)


def scans(*lesions, coils=1, shift=1 - 1j, degrees=1.0, earlier=None):
    """The arguments of a fit of (shape, level) pairs in a head."""
    random, scene = np.random.default_rng(0), head((Z - shift) * np.exp(-1j * np.radians(degrees)))
    for shape, level in lesions:
        scene = np.where(shapely.contains_xy(shape, Z.real, Z.imag), level, scene)
    uv, samples = scanned(scene, coil_gains(Z, coils), random)
    background = imaged(head(Z) if earlier is None else earlier, random)
    return {"uv": uv, "samples": samples, "coil_axis": 0, "background": background}


def test_registration_and_gains_are_reported():
    scan = mi.datasets.follow_up_scan(rng=0)
    samples = np.concatenate([scan.samples, 2j * scan.samples[:1]])  # a copy has a gain too
    fit = mi.fit_shape(scan.uv, samples, coil_axis=0, background=scan.earlier)
    assert (fit.ok, fit.interior, len(fit.contours)) == (True, "lesion", 1)
    assert error(fit, scan.lesion) < 0.04
    assert abs(fit.area - scan.lesion.area) < 4 * fit.area_std < 0.1 * fit.area
    shift, rotation, gains = (fit.calibration[name] for name in ("shift", "rotation", "gains"))
    assert (np.abs(shift.value - [3, -2]) < 4 * shift.std).all() and (shift.std < 0.05).all()
    assert abs(rotation.value - np.radians(2)) < 4 * rotation.std < 0.004
    z = places(gains.value.shape[-1])
    expected, in_brain = coil_gains(z, 4) / 800, np.abs(z) < 70
    misses = np.abs(gains.value - np.concatenate([expected, 2j * expected[:1]]))[:, in_brain]
    assert misses.max() < 0.05 * np.abs(expected).max()
    assert 0.2 < np.median(misses / gains.std[:, in_brain]) < 3


@pytest.mark.parametrize(
    "options",
    [
        {"shift": 9 - 7j, "degrees": -8},
        {"earlier": head(Z) ** 1.3},
        {"earlier": ndimage.gaussian_filter(head(Z), 3)},
    ],
    ids=["far moved", "other contrast", "blurred"],
)
def test_an_earlier_image_that_is_off(options):
    fit = mi.fit_shape(**scans((OVAL, 1.3), **options))
    assert (fit.ok, len(fit.contours)) == (True, 1)
    assert error(fit, OVAL) < 0.05


def test_a_bright_and_a_dark_lesion():
    fit = mi.fit_shape(**scans((OVAL, 0.2), (OVER_A_VENTRICLE, 1.2), coils=2))
    assert (fit.ok, len(fit.contours)) == (True, 2)
    assert error(fit, OVAL.union(OVER_A_VENTRICLE)) < 0.05


def test_a_lesion_with_a_core():
    rim = disc(30, 30, 24)
    fit = mi.fit_shape(**scans((rim, 1.4), (disc(32, 30, 11), 0.2), coils=2))
    assert fit.objects["parent"].tolist() == [-1, 0]
    assert error(fit.contours[0], rim) < 0.03 and error(fit.contours[1], disc(32, 30, 11)) < 0.1


def test_a_healthy_head_has_no_outline():
    fit = mi.fit_shape(**scans(coils=2))
    assert fit.ok and not fit.contours
    assert fit.calibration["shift"].value == pytest.approx([1, -1], abs=0.1)


def test_another_head_is_not_ok():
    assert not mi.fit_shape(**scans((OVAL, 1.3), earlier=head(1j * Z))).ok


def test_a_known_level_and_a_start():
    fit = mi.fit_shape(**scans((OVAL, 1.3), coils=2), intensity=1.3 * 800, start=disc(33, 22, 15), fixed_topology=True)
    assert (fit.ok, fit.interior) == (True, "given")
    assert error(fit, OVAL) < 0.03


def test_an_exact_background_is_used_as_it_is():
    background = mi.Raster(head(places(64)), np.array([-1, 1, -1, 1]) * SIDE / 2)
    uv = mi.fft_uv((21, 21), spacing=SIDE / 21)
    samples, _ = mi.simulate(OVAL, uv, snr_db=40, intensity=1.5, background=background, rng=0)
    fit = mi.fit_shape(uv, samples, background=background)
    assert (fit.ok, fit.interior, fit.calibration) == (True, "constant", {})
    assert error(fit, OVAL) < 0.04


@pytest.mark.parametrize("scale", [1e-6, 1 / 800])
def test_a_faint_or_nearly_right_scale(scale):
    options = scans((OVAL, 1.3))
    options["background"] = mi.Raster(scale * options["background"].values, options["background"].extent)
    fit = mi.fit_shape(**options)
    assert fit.ok and error(fit, OVAL) < 0.05


def test_the_command_writes_the_calibration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = scans((OVAL, 1.3), coils=2)
    np.savez("scan.npz", uv=options["uv"], samples=options["samples"], coil_axis=0)
    np.savez("earlier.npz", values=options["background"].values, extent=options["background"].extent)
    assert main(["shape", "scan.npz", "--background", "earlier.npz", "-o", "o.csv", "--summary", "s.json"]) == 0
    calibration = json.loads((tmp_path / "s.json").read_text())["frames"][0]["calibration"]
    assert calibration["shift"]["value"] == pytest.approx([1, -1], abs=0.1)
    assert np.shape(calibration["gains"]["value_imag"]) == (2, 16, 16)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_real_brain(data_dir, seed):
    case = anatomy.case(seed)
    background = mi.Raster(case.prior, case.extent)
    fit = mi.fit_shape(case.uv, case.samples, coil_axis=0, background=background, fov=case.fov)
    assert fit.ok and anatomy.error(fit.geometry, case) < 0.07  # the difference image is 8.1% and 8.6% off
