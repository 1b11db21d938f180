"""fit_shape on measured CT and MRI."""

import numpy as np
import pytest

import mdlimage as mi
from paper_shapes import tumour_scan
from shapes.shape_cases import error, read_bart
from yardstick import real


@pytest.mark.parametrize(("name", "views", "holes"), [("ta", 10, 8), ("tb", 6, 12), ("td", 6, 4)])
def test_ct_discs_from_few_views(data_dir, name, views, holes):
    sinogram, angles, spacing, truth = real.ct_views(name, views)
    fit = mi.fit_shape(*mi.sinogram_to_fourier(sinogram, angles, spacing=spacing))
    assert (fit.ok, fit.objects["is_hole"].sum()) == (True, holes)
    assert real.mcc(real.rasterize(fit.geometry, 512, spacing, 255.5), truth) > 0.98


def test_too_few_views_are_right_or_not_ok(data_dir):
    sinogram, angles, spacing, truth = real.ct_views("tc", 3)
    fit = mi.fit_shape(*mi.sinogram_to_fourier(sinogram, angles, spacing=spacing))
    assert not fit.ok or real.mcc(real.rasterize(fit.geometry, 512, spacing, 255.5), truth) > 0.97


def test_mri_bottle_from_the_centre_of_k_space(data_dir):
    uv, samples, fov, truth = real.bottle()
    fit = mi.fit_shape(uv, samples, coil_axis=0)
    assert (fit.ok, fit.interior, len(fit.contours)) == (True, "smooth", 1)
    assert (real.rasterize(fit.geometry, 256, fov / 256, 128) != truth).sum() < 0.06 * truth.sum()


def test_walls_below_the_resolution_are_not_ok(data_dir):
    assert not mi.fit_shape(*read_bart(data_dir, "tubes_radial")).ok
    assert mi.fit_shape(*read_bart(data_dir, "star_radial")).ok


def test_shepp_logan_has_a_dark_brain_and_two_holes(data_dir):
    (frame,) = mi.io.read_scan(data_dir / "bart" / "shepp_cart32.cfl").frames
    fit = mi.fit_shape(frame.uv, frame.samples)
    assert fit.objects["kind"][:5].tolist() == ["object", "dark", "hole", "bright", "hole"]
    assert fit.objects["ok"][:5].all()
    assert fit.area == pytest.approx(np.pi / 4 * (0.69 * 0.92 - 0.11 * 0.31 - 0.16 * 0.41), rel=0.01)


def test_tumour_on_a_raster_background(data_dir):
    uv, samples, variance, background, truth = tumour_scan(data_dir, seed=0)
    fit = mi.fit_shape(uv, samples, intensity=1, background=background, noise_variance=variance)
    assert error(fit, truth) < 0.07  # the difference image is 11% off at its best threshold
