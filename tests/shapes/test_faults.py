"""Faults of real scans that must not change the outline, or that the verdict must name."""

import numpy as np
import pytest
import shapely

import mdlimage as mi
from mdlimage.shapes.fit import fitted
from mdlimage.shapes.search.queue import Search
from shapes.shape_cases import UV, disc, error, grid, measured, scan, white
from yardstick import battery, real

RING = disc(6, -4, 22).difference(disc(10, 0, 8))


def assert_right(fit, truth=RING, curves=2):
    assert (fit.ok, len(fit.contours)) == (True, curves)
    assert error(fit, truth) < 0.04


def spiral(count=900):
    t = np.linspace(0, 1, count)
    return (0.11 * t * np.exp(22j * np.pi * t)).view(float).reshape(-1, 2)


def test_unsampled_lines_stored_as_zeros():
    samples, variance = scan((RING, 1), snr_db=25)
    fit = mi.fit_shape(UV, samples * ~np.isin(np.arange(21), [0, 1, 3, 16, 19])[:, None])
    assert_right(fit)
    assert fit.noise_variance == pytest.approx(variance, rel=0.2)


def test_copies_of_a_coil_count_once():
    samples = scan((RING, 1), snr_db=25)[0]
    one, many = mi.fit_shape(UV, samples), mi.fit_shape(UV, [samples, 2j * samples, 0 * samples], coil_axis=0)
    assert_right(many)
    assert many.area_std == pytest.approx(one.area_std, rel=0.01)


def test_the_fft_of_a_mask_without_noise():
    y, x = np.indices((64, 64))
    uv, samples = mi.fft_uv((64, 64)), np.fft.fft2(np.fft.ifftshift(np.hypot(x - 32, y - 32) < 15))
    kept = np.abs(uv).max(axis=-1) < 10.5 / 64
    assert_right(mi.fit_shape(uv[kept], samples[kept]), disc(0, 0, 14.9), curves=1)


def test_an_object_that_wraps_round_the_view_is_whole():
    moved = shapely.affinity.translate(RING, 38, -40)
    assert_right(mi.fit_shape(UV, scan((moved, 1))[0]), moved)


@pytest.mark.parametrize("strength", [0.05, 5])
@pytest.mark.parametrize("uv", [UV.reshape(-1, 2), spiral()], ids=["grid", "spiral"])
def test_a_lone_spike(uv, strength):
    samples = scan((RING, 1), uv=uv)[0]
    samples[300] += strength * np.abs(samples).max()
    assert_right(mi.fit_shape(uv, samples))


@pytest.mark.parametrize("snr_db", [13, 40])
def test_the_view_of_telescope_tracks_is_near_the_size_of_the_scene(data_dir, snr_db):
    uv = np.load(data_dir / "interferometry" / "eht_uv.npz")["uv"][::2]
    for seed in range(4):
        samples = scan((disc(0, 0, 25), 1), uv=uv, snr_db=snr_db, seed=seed)[0]
        samples[7 + 20 * seed] += np.abs(samples).max()
        assert 50 < measured(uv, samples).length_unit < 150


def test_a_halo_is_not_part_of_the_area():
    samples = scan((RING, 1), snr_db=40)[0] * (1 + 0.15 * np.exp(-2 * (np.pi * 10 * np.hypot(*UV.T)) ** 2)).T
    assert mi.fit_shape(UV, samples).area == pytest.approx(RING.area, rel=0.05)


def test_a_grey_area_is_not_dithered_into_holes():
    angles, radii = np.arange(10) * np.pi / 10, np.arange(-30, 30) / 200
    uv = np.outer(np.exp(1j * angles), radii).view(float).reshape(-1, 2)
    fit = mi.fit_shape(uv, scan((disc(0, 0, 38), 1), (disc(0, 0, 31), -0.6), (disc(10, 5, 8), 0.3), uv=uv)[0])
    assert_right(fit, disc(0, 0, 38), curves=3)
    assert fit.objects["kind"].tolist() == ["object", "dark", "bright"]


def test_a_good_curve_is_not_condemned_with_the_rest():
    uv = grid(17)
    patches = [(shapely.box(x, y, x + 4, y + 4), level) for (x, y), level in _random_patches()]
    fit = mi.fit_shape(uv, scan((disc(-27, 0, 14), 1), *patches, uv=uv)[0])
    good = np.argmin(np.hypot(fit.objects["centroid_x"] + 27, fit.objects["centroid_y"]))
    assert not fit.ok and not fit.objects["ok"].all()
    assert fit.objects["ok"][good] and error(fit.contours[good], disc(-27, 0, 14)) < 0.03


def _random_patches():
    corners = [(x, y) for x in range(8, 36, 4) for y in range(-16, 16, 4)]
    return zip(corners, 1 + white((len(corners),)).real)


def test_problems_have_stable_codes():
    samples, variance = scan((RING, 1))
    assert [problem.code for problem in mi.fit_shape(UV, samples, noise_variance=variance / 9).problems] == [
        "excess_noise"
    ]


def test_the_trace_shows_what_was_kept_and_a_kind_can_be_switched_off():
    data, start = measured(UV, scan((RING, 1))[0]), disc(6, -4, 22)
    fit, without = (fitted(data, start, Search(disabled=kinds)) for kinds in ((), ("birth", "inclusion")))
    assert [step.kind for step in fit.trace if step.kept and step.kind in ("birth", "inclusion")]
    assert "kept" in str(fit.trace)
    assert not {"birth", "inclusion"} & {step.kind for step in without.trace}
    assert fit.description_length < without.description_length


def test_a_blurred_slope_is_not_taken_for_inserts():
    scene = battery.scene(57)
    fit = mi.fit_shape(scene.uv, scene.samples, coil_axis=0)
    assert (fit.interior, fit.objects["kind"].tolist()) == ("smooth", 3 * ["object"])
    assert battery.error(fit.geometry, scene) < 0.12


def test_two_scenes_of_each_fault():
    scenes = map(battery.scene, range(1020, 1040))
    fits = [(mi.fit_shape(s.uv, s.samples, coil_axis=0), s) for s in scenes]
    errors = np.array([battery.error(fit.geometry, s) for fit, s in fits if fit.ok])
    assert errors.max() < 0.12 and (errors < 0.08).sum() >= 18


def test_nested_samplings_of_a_scan_agree(data_dir):
    fits = [mi.fit_shape(*real.bottle(half)[:2], coil_axis=0) for half in (6, 10, 16)]
    for fit in fits[:-1]:
        assert abs(fit.area - fits[-1].area) < 3 * np.hypot(fit.area_std, fits[-1].area_std) < 0.1 * fit.area
