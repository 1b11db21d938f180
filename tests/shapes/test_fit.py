"""What fit_shape finds in simulated samples, and how sure it says it is."""

import pickle

import numpy as np
import pytest
import shapely
from shapely import affinity

import mdlimage as mi
from mdlimage.datasets import lobed_outline
from mdlimage.shapes.forward.fourier.magnitude import magnitude_samples, shows_phase
from mdlimage.shapes.forward.fourier.measurements import measure
from shapes.shape_cases import UV, disc, error, grid, scan, white
from yardstick import shape_peers
from yardstick import shapes as yardstick

LOBED = shapely.Polygon(lobed_outline())


def given(p, **options):
    return mi.fit_shape(p.uv, p.samples, noise_variance=p.noise_variance, intensity=1, **options)


def test_beats_tuned_total_variation(kernels):
    p = yardstick.problem("random", 1)
    assert error(given(p), p.truth) < 0.9 * error(shape_peers.total_variation(p), p.truth)


@pytest.mark.parametrize("kind", yardstick.KINDS[1:])
def test_gain_phase_and_noise_are_estimated(kind):
    problems, gain = [yardstick.problem(kind, seed) for seed in (5, 6)], 3e4 * np.exp(2j)
    fits = [mi.fit_shape(p.uv, gain * p.samples) for p in problems]
    for fit, p in zip(fits, problems):
        assert fit.ok
        assert abs(fit.objects["contrast"][0] - gain) < 4 * fit.objects["contrast_std"][0] < 0.1 * abs(gain)
        assert fit.noise_variance == pytest.approx(p.noise_variance * abs(gain) ** 2, rel=0.3)
    errors = [[error(f, p.truth) for f in (fit, given(p))] for fit, p in zip(fits, problems)]
    assert np.divide(*np.mean(errors, axis=0)) < 1.15


def test_error_bars_are_calibrated():
    held, scores = [], []
    for p in (yardstick.problem(kind, seed) for kind in yardstick.KINDS[1:] for seed in range(20, 32)):
        fit, truth = given(p), shapely.Polygon(p.truth)
        held.append(fit.band().intersection(truth.exterior).length / truth.length)
        row = {name: column[0] for name, column in fit.objects.items()}
        true = {"area": truth.area, "diameter": 2 * np.sqrt(truth.area / np.pi), "centroid_x": truth.centroid.x}
        scores.append([(fit.area - truth.area) / fit.area_std, *((row[n] - true[n]) / row[f"{n}_std"] for n in true)])
    assert 0.90 < np.mean(held) < 0.99
    assert all(0.7 < rms < 1.4 for rms in np.sqrt(np.mean(np.square(scores), axis=0)))


def test_objects_holes_and_islands():
    truth = shapely.union_all([disc(-12, 0, 30).difference(disc(-12, 3, 18)), disc(-12, 3, 8), disc(32, 28, 9)])
    fit = mi.fit_shape(UV, scan((truth, 2j))[0])
    assert fit.ok
    assert error(fit, truth) < 0.02
    assert fit.objects["parent"].tolist() == [-1, 0, -1, 1]
    assert fit.objects["is_hole"].tolist() == [False, True, False, False]
    assert fit.objects["diameter"] == pytest.approx([60, 36, 18, 16], rel=0.01)
    assert fit.objects["contrast"] == pytest.approx([2j, -2j, 2j, 2j], abs=0.05)
    assert fit.area == pytest.approx(fit.geometry.area, rel=1e-4)


def test_each_object_has_its_own_contrast_where_needed():
    parts = (disc(-20, 0, 22), 1), (disc(25, 10, 12), 0.3), (disc(-22, 4, 9), 0.6)
    fit = mi.fit_shape(UV, scan(*parts)[0])
    assert fit.ok
    assert fit.objects["contrast"] == pytest.approx([1, 0.3, 0.6], abs=0.04)
    assert not fit.objects["is_hole"].any()
    assert fit.area == pytest.approx(np.pi * (22**2 + 12**2), rel=0.02)


PAIR = disc(-15, 0, 12).union(disc(15, 0, 12))
BAR = shapely.box(-26, -9, 26, 9)
RING = disc(0, 0, 25).difference(disc(3, 0, 10))


@pytest.mark.parametrize(
    ("truth", "start"),
    [(PAIR, disc(-15, 0, 11)), (disc(-15, 0, 12), PAIR), (PAIR, BAR), (BAR, PAIR), (RING, disc(0, 0, 23))],
    ids=["birth", "death", "split", "merge", "hole"],
)
def test_a_start_of_the_wrong_topology_is_mended(truth, start):
    samples, variance = scan((truth, 1))
    options = {"start": start, "noise_variance": variance, "intensity": 1}
    fit, held = mi.fit_shape(UV, samples, **options), mi.fit_shape(UV, samples, fixed_topology=True, **options)
    assert fit.ok
    assert error(fit, truth) < 0.03
    assert len(fit.contours) == len(shapely.get_rings(shapely.get_parts(truth)))
    assert len(held.contours) == len(shapely.get_parts(start))
    assert held.description_length > fit.description_length


def test_one_frame_seeds_the_next():
    moved = affinity.translate(RING, 3, -2)
    first = mi.fit_shape(UV, scan((RING, 1))[0])
    assert error(mi.fit_shape(UV, scan((moved, 1), seed=1)[0], start=first, fixed_topology=True), moved) < 0.02


@pytest.mark.parametrize("options", [{}, {"noise_variance": 1.0, "intensity": 0.01}])
@pytest.mark.parametrize("uv", [UV, yardstick.problem("radial").uv], ids=["grid", "radial"])
def test_pure_noise_gives_no_curve(uv, options):
    for seed in range(6):
        fit = mi.fit_shape(uv, white(uv.shape[:-1], seed), **options)
        assert (fit.contours, fit.area, fit.ok) == ((), 0, True)
    assert fit.geometry.is_empty and fit.band().is_empty
    assert fit.noise_variance == pytest.approx(1, rel=0.2)
    assert "0 objects" in fit.summary() and fit.plot().images


def test_variances_per_sample_are_used():
    clean, variance = scan((LOBED, 1), snr_db=200)[0], scan((LOBED, 1))[1]
    variances = variance * np.where(np.random.default_rng(0).random(clean.shape) < 0.2, 1e4, 1)
    fit = mi.fit_shape(UV, clean + white(clean.shape) * np.sqrt(variances), noise_variance=variances)
    assert fit.ok
    assert error(fit, LOBED) < 0.015


@pytest.mark.parametrize("coils", [3, 12])
def test_coils_with_correlated_noise(coils):
    rng, (clean, _) = np.random.default_rng(0), scan((LOBED, 1), snr_db=200)
    # Most of the noise is common to all coils, so only a fit that whitens it can be this accurate.
    noise = 3 * white((*clean.shape, coils), 1) + 60 * white((*clean.shape, 1), 2)
    fit = mi.fit_shape(UV, clean[..., None] * np.exp(2j * np.pi * rng.random(coils)) + noise, coil_axis=-1)
    assert (fit.ok, fit.interior) == (True, "constant")
    assert error(fit, LOBED) < 0.015
    assert fit.noise_variance == pytest.approx(3**2 + 60**2, rel=0.2)


@pytest.mark.parametrize(
    "interior",
    [lambda x, y: 1 + x / 60, lambda x, y: (1 + y / 80) * np.exp(1j * (x / 12 + (x * y) / 300))],
    ids=["magnitude", "phase"],
)
def test_a_smooth_interior_is_found(interior):
    fit = mi.fit_shape(UV, scan((LOBED, interior))[0])
    assert (fit.ok, fit.interior, len(fit.contours)) == (True, "smooth", 1)
    assert error(fit, LOBED) < 0.02


@pytest.mark.parametrize("intensity", [None, 2.0])
@pytest.mark.parametrize("background", [0.5, lambda x, y: 0.5 + x / 150])
def test_a_known_background(intensity, background):
    samples, _ = mi.simulate(LOBED, UV, snr_db=45, intensity=2, background=background, fov=100, rng=0)
    fit = mi.fit_shape(UV, samples, intensity=intensity, background=background, fov=100)
    assert error(pickle.loads(pickle.dumps(fit)), LOBED) < 0.015
    assert fit.objects["contrast"] == pytest.approx([1.5], abs=0.03)


def test_many_samples_are_all_used():
    uv = grid(128)
    samples, variance = scan((LOBED, 1), uv=uv, snr_db=5)
    few, fit = (mi.fit_shape(uv[part, part], samples[part, part]) for part in (slice(54, 75), slice(None)))
    assert fit.ok
    assert fit.noise_variance == pytest.approx(variance, rel=0.03)
    assert error(fit, LOBED) < min(0.01, error(few, LOBED))


def test_understated_noise_is_not_ok():
    samples, variance = scan((LOBED, 1))
    fit = mi.fit_shape(UV, samples, intensity=1, noise_variance=variance / 10)
    assert not fit.ok
    assert "stated noise" in fit.summary()
    assert error(fit, LOBED) < 0.02


def test_a_texture_is_not_ok():
    cloud = np.random.default_rng(0).normal(size=(16, 16))
    samples, _ = mi.simulate(
        shapely.box(-40, -40, 40, 40), UV, snr_db=40, intensity=mi.Raster(cloud, (-40, 40, -40, 40)), rng=0
    )
    assert not mi.fit_shape(UV, samples, intensity=1).ok


def test_an_object_below_the_resolution_is_not_ok():
    p = yardstick.problem("airplane")
    assert "barely fix" in given(p).problems[0]
    assert not mi.fit_shape(p.uv, p.samples).ok


def test_result_is_immutable_pickles_and_plots(capsys):
    fit = pickle.loads(pickle.dumps(mi.fit_shape(UV, scan((RING, 1))[0], progress=True)))
    assert "fitting" in capsys.readouterr().err
    assert "1 object and 1 hole" in fit.summary()
    assert fit.band(0.99).contains(fit.band(0.5))
    assert len(fit.plot().lines) == 2
    with pytest.raises(AttributeError):
        fit.area = 0
    with pytest.raises(ValueError, match="read-only"):
        fit.objects["area"][0] = 0


def test_cramer_rao_bound_is_attained_by_maximum_likelihood():
    truth, uv = mi.Contour([[2, 1], [22, 3], [3, 12], [3, 0], [1, 4]]), grid(11)[:, 3:]
    scans = [mi.simulate(truth, uv, snr_db=35, rng=seed) for seed in range(150)]
    bound = mi.cramer_rao_bound(truth, uv, noise_variance=scans[0][1])
    found = [mi.sweep_orders(uv, samples, max_order=2, start=truth).contour for samples, _ in scans]
    assert np.std([contour.area for contour in found]) == pytest.approx(bound.area_std, rel=0.15)
    assert np.mean([mi.tomia(contour, truth) for contour in found]) == pytest.approx(bound.tomia, rel=0.1)


def test_cramer_rao_bound_is_huge_where_sampling_is_blind():
    circle, along_u = mi.Contour([[0, 0], [10, 0], [0, 10]]), UV[10]
    full, blind = (mi.cramer_rao_bound(circle, uv, noise_variance=1) for uv in (UV, along_u))
    assert full.boundary_std.max() < 0.1 < 100 < blind.boundary_std.max()
    assert pickle.loads(pickle.dumps(full)).band().contains(shapely.LinearRing(circle.points()))


def test_the_magnitude_of_a_full_scan_is_free_of_its_phase():
    uv = grid(96)
    samples, _ = scan((LOBED, lambda x, y: 2 * np.exp(1j * (x / 3 + y * y / 99))), uv=uv, snr_db=40)
    options = dict.fromkeys(["coil_axis", "noise_variance", "intensity", "background", "fov", "threads"])
    data = measure(uv, samples, **options)
    magnitude = magnitude_samples(data)
    assert shows_phase(data) and not shows_phase(measure(uv, scan((LOBED, 2j), uv=uv)[0], **options))
    expected = 2 * yardstick.transform(lobed_outline(), magnitude.uv / data.length_unit)
    assert np.linalg.norm(magnitude.samples[0] * data.signal_unit - expected) < 0.05 * np.linalg.norm(expected)
