"""Odd but ordinary input, bad input, limits, and calls that are interrupted, threaded or forked."""

import multiprocessing
import signal
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import affinity

import mdlimage as mi
from mdlimage.datasets import lobed_outline
from shapes.shape_cases import error, grid

TRUTH = shapely.Polygon(lobed_outline() + np.array([6, -4]))
UV = grid(15)
SAMPLES, VARIANCE = mi.simulate(TRUTH, UV, snr_db=35, rng=0)
CIRCLE = mi.Contour([[0, 0], [1, 0], [0, 1]])
ESTIMATORS = pytest.mark.parametrize("estimate", [mi.fit_shape, mi.sweep_orders])


def scaled(shape, factor):
    return affinity.scale(shape, factor, factor, origin=(0, 0))


@pytest.fixture(scope="module")
def reference():
    return mi.fit_shape(UV, SAMPLES)


@settings(max_examples=10)
@given(length=st.floats(-12, 9), signal=st.floats(-100, 100), phase=st.floats(0, 6.3))
def test_a_change_of_unit_changes_nothing(reference, length, signal, phase):
    fit = mi.fit_shape(UV / 10**length, SAMPLES * 10**signal * np.exp(1j * phase))
    assert error(fit, scaled(reference.geometry, 10**length)) < 1e-3
    assert fit.area_std == pytest.approx(reference.area_std * 100**length, rel=0.01)
    assert fit.description_length - SAMPLES.size * signal * np.log(100) == pytest.approx(
        reference.description_length, abs=0.1
    )


@settings(max_examples=10)
@given(angle=st.floats(0, 6.3), x=st.floats(-8, 8), y=st.floats(-8, 8))
def test_a_moved_object_moves_the_outline(reference, angle, x, y):
    uv = UV @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    fit = mi.fit_shape(uv, SAMPLES * np.exp(-2j * np.pi * uv @ [x, y]))
    turned = affinity.rotate(reference.geometry, angle, origin=(0, 0), use_radians=True)
    assert error(fit, affinity.translate(turned, x, y)) < 3e-3


@ESTIMATORS
@pytest.mark.parametrize("length", [1e-3, 1e-9])
def test_single_precision_in_small_units(estimate, length):
    uv, samples = (UV / length).astype(">f4"), (SAMPLES * 1e-9).astype(np.complex64)
    assert error(estimate(uv, samples, intensity=1e-9 / length**2), scaled(TRUTH, length)) < 0.03


FLAT_UV, FLAT = UV.reshape(-1, 2), SAMPLES.ravel()
CHOICES = {
    "reversed": slice(None, None, -1),
    "half plane": FLAT_UV[:, 1] >= 0,
    "repeated": np.r_[: len(FLAT), 100:130],
    "no centre": np.hypot(*FLAT_UV.T) > 0.015,
}


@ESTIMATORS
@pytest.mark.parametrize("choice", CHOICES)
def test_odd_samplings(estimate, choice):
    uv, samples = np.asfortranarray(FLAT_UV[CHOICES[choice]]), FLAT[CHOICES[choice]]
    uv.flags.writeable = samples.flags.writeable = False
    assert error(estimate(uv, samples), TRUTH) < 0.03


def spokes(count, cells):
    angles = np.arange(count) * np.pi / count
    return np.stack([np.cos(angles), np.sin(angles)], -1)[:, None] * (np.arange(cells) - cells // 2)[:, None] * 0.01


SPIRAL = (lambda t: np.stack([t * np.cos(2 * np.pi * t), t * np.sin(2 * np.pi * t)], -1) * 0.01)(np.linspace(0, 9, 900))


@pytest.mark.parametrize(
    "uv",
    [spokes(120, 20), SPIRAL, mi.fft_uv((14, 40), spacing=(7, 5)), grid(41, 0.002)],
    ids=["dense spokes", "spiral", "oblong grid", "wide view"],
)
def test_the_field_of_view_follows_the_sampling(uv):
    fit = mi.fit_shape(uv, mi.simulate(TRUTH, uv, snr_db=35, rng=0)[0])
    assert len(fit.contours) == 1
    assert error(fit, TRUTH) < 0.04


@pytest.mark.parametrize("truth", [TRUTH, shapely.box(-20, -10, 15, 12), mi.Contour([[1, 2], [20, 4], [0, 9]])])
def test_no_noise(truth):
    samples, _ = mi.simulate(truth, UV, snr_db=np.inf)
    fit = mi.fit_shape(UV, samples)
    assert (fit.ok, len(fit.contours)) == (True, 1)
    assert error(fit, truth) < 0.005
    assert error(mi.sweep_orders(UV, samples, max_order=8), truth) < 0.03


@pytest.mark.parametrize("gain", [1, 2 - 1j])
def test_the_fft_of_a_real_image_counts_its_noise_once(gain):
    uv = mi.fft_uv((21, 21), spacing=100 / 21)
    noise = np.fft.fft2(np.random.default_rng(0).normal(size=(21, 21)))
    samples = gain * (mi.simulate(TRUTH, uv, snr_db=np.inf)[0] + noise)
    half = uv @ [1, 1e-3] >= 0
    whole, once = mi.fit_shape(uv, samples), mi.fit_shape(uv[half], samples[half])
    assert whole.area_std == pytest.approx(once.area_std, rel=0.02)
    assert len(whole.contours) == 1


def test_no_signal():
    zeros, noise = np.zeros(UV.shape[:-1]), SAMPLES - mi.simulate(TRUTH, UV, snr_db=np.inf)[0]
    assert mi.fit_shape(UV, zeros).contours == ()
    assert all(mi.sweep_orders(UV, samples).contour.area < 3 for samples in (zeros, noise))


@ESTIMATORS
@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({"uv": FLAT_UV.T, "samples": FLAT}, ValueError, r"uv .*\(2, 225\).*transposed.*\(225,\)"),
        ({"samples": SAMPLES[1:]}, ValueError, r"\(14, 15\).*\(15, 15, 2\)"),
        ({"samples": np.stack([SAMPLES] * 3)}, ValueError, r"\(3, 15, 15\).*coil_axis"),
        ({"samples": np.where(SAMPLES.real > 99, np.nan, SAMPLES)}, ValueError, "samples must be finite"),
        ({"samples": SAMPLES.astype(str)}, TypeError, "samples must hold numbers"),
        ({"uv": UV + 0j}, TypeError, "uv must hold real"),
        ({"uv": FLAT_UV[:5], "samples": FLAT[:5]}, ValueError, "at least 8 distinct"),
        ({"uv": FLAT_UV[:0], "samples": FLAT[:0]}, ValueError, "at least 8 distinct"),
        ({"uv": UV[7], "samples": SAMPLES[7]}, ValueError, "uv must span two dimensions"),
        ({"noise_variance": 0}, ValueError, "noise_variance must be positive, got 0"),
        ({"noise_variance": np.ones(15)}, ValueError, r"noise_variance .*\(15,\)"),
        ({"intensity": "1"}, TypeError, "intensity must be a number"),
        ({"intensity": 0}, ValueError, "intensity must differ"),
        ({"intensity": lambda x, y: np.ones(3)}, ValueError, r"intensity\(x, y\) must return one value per point"),
        ({"background": 1.0}, ValueError, "fov must be given"),
        ({"fov": -1}, ValueError, "fov must be positive"),
        ({"fov": 1e9, "uv": UV + np.sin(UV * 999) / 999}, ValueError, "cycles per fov"),
        ({"start": shapely.Point(0, 0)}, TypeError, "start must be a polygon"),
        ({"start": scaled(TRUTH, 1e3)}, ValueError, "start must lie"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
    ],
)
def test_bad_input_is_refused(estimate, changes, kind, message):
    with pytest.raises(kind, match=message):
        estimate(**{"uv": UV, "samples": SAMPLES, **changes})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mi.fit_shape(UV, np.stack([SAMPLES] * 3), coil_axis=1), r"coil_axis=1.*\(3, 15, 15\).*\(15, 15, 2\)"),
        (lambda: mi.fit_shape(UV, SAMPLES, coil_axis=0), r"coil_axis=0.*\(15, 15\)"),
        (lambda: mi.fit_shape(UV, np.stack([SAMPLES] * 3), coil_axis=0, intensity=1), "3 coils"),
        (lambda: mi.sweep_orders(UV[6:9, 6:9], SAMPLES[6:9, 6:9], max_order=8), "max_order=8 needs"),
        (lambda: mi.Contour(np.ones((4, 2))), r"coefficients .*\(4, 2\)"),
        (lambda: mi.Contour.from_points([[0, 0], [1, 1], [2, 2]], 3), "xy must enclose an area"),
        (lambda: mi.Raster(np.ones((2, 2)), (0, 0, 0, 1)), "extent must be"),
        (lambda: mi.simulate(CIRCLE, UV, snr_db=np.nan), "snr_db must be finite"),
        (lambda: mi.tomia(np.ones((2, 5)), CIRCLE), r"a must be .*\(2, 5\)"),
    ],
)
def test_other_bad_values_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def huge(*shape):
    return np.broadcast_to(0.1, shape)


@pytest.mark.parametrize(
    "call",
    [
        lambda: mi.fit_shape(huge(10**9, 2), huge(10**9)),
        lambda: mi.fit_shape(UV, huge(10**7, 15, 15), coil_axis=0),
        lambda: mi.fit_shape(UV, SAMPLES, noise_variance=huge(10**10)),
        lambda: mi.sweep_orders(UV, SAMPLES, max_order=10**9),
        lambda: mi.Contour.from_points(lobed_outline(), 10**9),
        lambda: mi.Raster(huge(10**5, 10**5), (0, 1, 0, 1)),
        lambda: CIRCLE.points(10**10),
        lambda: CIRCLE.transform(huge(10**10, 2)),
        lambda: CIRCLE.transform([1e300, 0]),
        lambda: CIRCLE.transform([3e3, 0], intensity=lambda x, y: x),
        lambda: mi.simulate(TRUTH, [1e9, 0], snr_db=0),
    ],
)
def test_limits_are_refused_before_allocating(call):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="at most|too high"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def coefficients(threads=1):
    return mi.fit_shape(UV, SAMPLES, threads=threads).contours[0].coefficients


def test_python_threads_and_forks_agree_exactly():
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(coefficients, (1, 2, 3)))
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply_async(coefficients, (2,)).get(60))
    assert all(np.array_equal(result, coefficients()) for result in results)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_a_signal_stops_the_kernel():
    uv = np.random.default_rng(0).normal(0, 1e4, (10**6, 2))  # minutes of work
    start = time.process_time()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            CIRCLE.transform(uv, threads=2)
        assert time.process_time() - start < 10  # a kernel that ran to its end would be interrupted afterwards
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
