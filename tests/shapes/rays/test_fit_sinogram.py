"""Fits of simulated parts, whose chords are exact and share nothing with the model."""

import pickle

import numpy as np
import pytest
import shapely

import mdlimage as mi
from sinograms import porous
from yardstick import parts

PLATE = parts.make("plate", 0)
SINOGRAM, ANGLES = parts.scan(PLATE)


def assert_right(fit, part, curves, error=0.02):
    assert fit.problems == ()
    assert len(fit.contours) == curves
    assert parts.error(fit.geometry, part) < error


@pytest.mark.parametrize(
    ("kind", "seed", "curves"),
    [("plate", 1, 4), ("square", 0, 2), ("gear", 1, 2), ("crack2", 0, 1), ("three", 1, 4), ("pores100", 0, 101)],
)
def test_parts_on_a_faulty_scanner(kind, seed, curves):
    case = parts.case(kind, seed)
    fit = mi.fit_sinogram(case.sinogram, case.angles, **case.geometry)
    assert_right(fit, case.part, curves)
    assert np.abs(parts.z_scores(fit.objects, case.part)).max(initial=0) < 4
    for name, truth in [("center", 71.5 + case.faults["axis_offset"]), ("air", case.faults["air"])]:
        assert fit.calibration[name].value == pytest.approx(truth, abs=4 * fit.calibration[name].std + 0.02)


def test_holes_far_smaller_than_the_bins_of_the_search():
    holes = [parts.disc(*hole) for hole in [(100, 50, 4), (-200, 30, 3), (0, -300, 5), (-100, -100, 80)]]
    part = parts.Part([(parts.disc(0, 0, 900).difference(shapely.union_all(holes)), 1)])
    fit = mi.fit_sinogram(*parts.scan(part, 90, 1024, photons=1e5, mu=0.002))
    assert_right(fit, part, 5, error=1e-3)
    assert fit.objects["diameter"] == pytest.approx([900, 80, 5, 4, 3], abs=0.7)


def test_a_hole_that_crosses_the_rim_leaves_a_notch_and_a_wall_of_zero():
    part = parts.make("crack1", 2)
    fit = mi.fit_sinogram(*parts.scan(part, 25, 128, 2))
    assert_right(fit, part, 2, error=0.003)
    assert not fit.geometry.interiors
    assert (fit.objects["wall"] == 0).all()
    assert (fit.objects["wall_std"] < 3).all()


def test_nearly_three_hundred_pores():
    part = porous(280)
    assert_right(mi.fit_sinogram(*parts.scan(part, 65, 214, photons=5e4, mu=0.015)), part, 281)


def test_the_table_measures_a_part():
    outer, bore, insert = parts.disc(0, 0, 90), parts.disc(20, 0, 30), shapely.box(-30, -8, -14, 8)
    sinogram, angles = parts.scan(parts.Part([(outer.difference(bore), 1), (insert, 1.5)]), views=24, sigma=0.2)
    table = mi.fit_sinogram(sinogram, angles, spacing=0.5).objects
    assert table["attenuation"] == pytest.approx([2, 0, 5], abs=0.1)
    assert table["wall"] == pytest.approx([5, 5, (45 - np.hypot(30, 8)) / 2], abs=0.3)
    assert table["roundness"] == pytest.approx([0, 0, 4 * (2**0.5 - 1)], abs=0.3)


@pytest.mark.parametrize(
    ("where", "value", "count"),
    [(([2, 7, 11], [30, 60, 120]), [300, -80, 1e4], 3), (np.s_[:, 50:52], 0, 24), (np.s_[:, 70], 300, 12), (5, 0, 128)],
    ids=["stray hits", "dead cells", "stuck cell", "dropped frame"],
)
def test_faulty_readings_are_left_out(where, value, count):
    damaged = SINOGRAM.copy()
    damaged[where] = value
    fit = mi.fit_sinogram(damaged, ANGLES)
    assert_right(fit, PLATE, 4)
    assert fit.calibration["faulty"].value == count
    assert not np.isnan(damaged).any()


def test_a_thin_wire_is_no_fault():
    wire = parts.disc(10, 5, 0.8)
    fit = mi.fit_sinogram(*parts.scan(parts.Part([(parts.disc(0, 0, 60), 1), (wire, 60)])))
    assert fit.calibration["faulty"].value == 0
    assert (fit.objects["centroid_x"][-1], fit.objects["centroid_y"][-1]) == pytest.approx((10, 5), abs=0.1)


def test_noise_of_a_sixth_of_the_largest_reading():
    assert_right(mi.fit_sinogram(*parts.scan(PLATE, views=60, sigma=15)), PLATE, 4, 0.03)


def test_views_cut_off_at_both_sides():
    assert_right(mi.fit_sinogram(*parts.scan(PLATE, cells=84)), PLATE, 4, 0.04)


def test_axis_near_the_edge_of_the_detector():
    fit = mi.fit_sinogram(
        *parts.scan(PLATE, views=31, cells=72, axis_offset=-25, span=2 * np.pi, source=400),
        source_origin=400,
        source_detector=400,
    )
    assert_right(fit, PLATE, 4)
    assert fit.calibration["center"].value == pytest.approx(10.5, abs=0.1)


def test_order_units_masks_and_threads_change_nothing():
    gaps = SINOGRAM.copy()
    gaps[3, 40], gaps[5, 60] = np.nan, np.inf
    first = mi.fit_sinogram(gaps, ANGLES, threads=1)
    masked = np.ma.masked_array(np.nan_to_num(gaps, nan=7, posinf=7), ~np.isfinite(gaps))
    second = mi.fit_sinogram(masked[::-1] * 2.0**-20, ANGLES[::-1], spacing=4, threads=2)
    assert second.objects["diameter"] == pytest.approx(4 * first.objects["diameter"], rel=1e-9)
    assert_right(pickle.loads(pickle.dumps(first)), PLATE, 4)
    assert first.plot().images[0].get_array().max() == pytest.approx(1.3, abs=0.5)


def test_what_the_caller_knows_is_used():
    fit = mi.fit_sinogram(SINOGRAM, ANGLES, center=63.5, noise_variance=0.25, start=PLATE.solid, fixed_topology=True)
    assert_right(fit, PLATE, 4)
    assert fit.calibration["center"] == pytest.approx((63.5, 0), abs=1e-4)
    assert fit.noise_variance == pytest.approx(0.25)
    assert [p.code for p in mi.fit_sinogram(SINOGRAM, ANGLES, noise_variance=0.02).problems] == ["excess_noise"]


@pytest.mark.parametrize("sigma", [0, 1])
def test_an_empty_scan_has_no_curves(sigma):
    fit = mi.fit_sinogram(np.random.default_rng(0).normal(0, sigma, SINOGRAM.shape), ANGLES)
    assert (fit.contours, fit.ok) == ((), True)
    assert "0 objects" in fit.summary()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sinogram": SINOGRAM.T}, "transposed"),
        (dict(zip(("sinogram", "angles"), map(np.transpose, parts.scan(PLATE, views=128)))), "transposed"),
        ({"angles": np.degrees(ANGLES)}, "degrees"),
        ({"sinogram": np.exp(-0.02 * SINOGRAM)}, "logarithm"),
        ({"sinogram": np.rint(4e4 * np.exp(-0.002 * SINOGRAM)).astype(np.uint16)}, "logarithm"),
        ({"sinogram": SINOGRAM * np.nan}, "finite readings"),
        ({"source_origin": 400}, "together"),
        ({"source_origin": 400, "source_detector": 150}, "from the source"),
        ({"source_origin": 0.4, "source_detector": 0.6}, "one unit"),
        ({"center": 200}, "cell's index"),
        ({"noise_variance": 0}, "positive"),
        ({"noise_variance": np.ones(5)}, "broadcast"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        mi.fit_sinogram(**{"sinogram": SINOGRAM, "angles": ANGLES, **changes})


def test_a_wall_as_thin_as_a_cell_keeps_its_area():
    pipe = parts.make("pipe1", 2)
    fit = mi.fit_sinogram(*parts.scan(pipe, seed=2))
    assert abs(fit.area - pipe.solid.area) < 3 * fit.area_std < pipe.solid.area / 2
    assert "imprecise" in [problem.code for problem in fit.problems]


def test_the_made_up_flange_is_measured_within_its_error_bars():
    scan = mi.datasets.flange_scan(rng=1)
    fit = mi.fit_sinogram(scan.sinogram, scan.angles, **scan.geometry)
    scores = parts.z_scores(fit.objects, parts.Part([], scan.circles.tolist()))
    assert (fit.ok, len(fit.contours), len(scores)) == (True, 9, 9)
    assert np.abs(scores).max() < 3.5
