"""Odd but ordinary images, bad ones, and calls that are interrupted or run side by side."""

import multiprocessing
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import mdlimage as mi
from segmentation.helpers import assert_sound, same_regions, three_regions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CALLS = {
    "segment": mi.segment,
    "segment arp": partial(mi.segment, method="arp"),
    "wddp": mi.partition,
    "arp": partial(mi.partition, method="arp"),
    "cart": partial(mi.partition, method="cart"),
}
EVERY_CALL = pytest.mark.parametrize("call", CALLS)
PICTURE = (60 + 40 * three_regions(70) + 6 * np.random.default_rng(0).normal(size=(70, 70))).round()


def read_only(array):
    array = array.copy()
    array.setflags(write=False)
    return array


FORMS = {
    "uint8": PICTURE.astype(np.uint8),
    "int64": PICTURE.astype(np.int64),
    "float16": PICTURE.astype(np.float16),
    "longdouble": PICTURE.astype(np.longdouble),
    "big-endian": PICTURE.astype(">f4"),
    "Fortran": np.asfortranarray(PICTURE),
    "reversed": PICTURE[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only(PICTURE),
    "list": PICTURE.tolist(),
    "unmasked": np.ma.masked_array(PICTURE),
    "tiny": (PICTURE * 1e-30).astype(np.float32),
    "huge": PICTURE * 1e200,
    "0 to 1": PICTURE / 255,
    "offset": PICTURE + 1e9,
}


@EVERY_CALL
@pytest.mark.parametrize("form", FORMS)
def test_form_of_the_array_changes_nothing(call, form):
    before = np.array(FORMS[form])
    np.testing.assert_array_equal(CALLS[call](FORMS[form]).labels, CALLS[call](PICTURE).labels)
    np.testing.assert_array_equal(FORMS[form], before)


@EVERY_CALL
@pytest.mark.parametrize("model", ["auto", "speckle", "poisson"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 2), (1, 300), (300, 1), (2, 129)])
def test_tiny_and_thin_images(call, model, shape):
    for image in (np.zeros(shape), np.full(shape, 7.0), np.random.default_rng(0).gamma(9, 1, shape)):
        result = CALLS[call](image, model="auto" if call == "cart" else model)
        assert_sound(result, connected="segment" in call)


@pytest.mark.parametrize("shape", [(1, 200), (200, 1)])
def test_step_in_a_single_line(shape):
    truth = (np.arange(200) >= 77).reshape(shape).astype(int)
    assert same_regions(mi.segment(20 * truth + np.random.default_rng(0).normal(size=shape)).labels, truth)


def test_bool_image():
    disc = three_regions() == 1
    assert same_regions(mi.segment(disc).labels, disc.astype(int))


@EVERY_CALL
def test_all_ways_to_mark_invalid_pixels_agree(call):
    valid = np.ones(PICTURE.shape, bool)
    valid[10:30, 40:], valid[::7, ::9] = False, False
    expected = CALLS[call](PICTURE, mask=valid)
    assert_sound(expected, valid, connected="segment" in call)
    for result in (
        CALLS[call](np.where(valid, PICTURE, np.nan)),
        CALLS[call](np.where(valid, PICTURE, -np.inf)),
        CALLS[call](np.ma.masked_array(np.where(valid, PICTURE, 0), ~valid)),
        CALLS[call](np.where(valid, PICTURE, 1e308), mask=valid.astype(np.uint8)),
        CALLS[call](np.where(valid, [PICTURE, np.ones_like(PICTURE)], np.nan).transpose(1, 2, 0), channel_axis=2),
    ):
        np.testing.assert_array_equal(result.labels, expected.labels)
        assert result.description_length == pytest.approx(expected.description_length)


@pytest.mark.parametrize("share", [0.002, 0.3])
def test_each_island_of_a_mask_is_its_own_region(share):
    valid = np.random.default_rng(0).random(PICTURE.shape) < share
    assert_sound(mi.segment(PICTURE, mask=valid, min_size=50), valid)


def test_huge_outlier_spoils_only_its_own_pixel():
    image = PICTURE.copy()
    image[60, 8] = 1e30
    assert same_regions(mi.segment(image).labels, np.where(image > 1e9, 3, three_regions(70)))


@pytest.mark.parametrize("function", [mi.segment, mi.partition, partial(mi.description_length, labels=PICTURE > 0)])
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"image": np.ones(5)}, ValueError, r"image.*\(5,\)"),
        ({"image": np.ones((4, 4, 3))}, ValueError, r"channel_axis.*\(4, 4, 3\)"),
        ({"image": np.ones((0, 4))}, ValueError, r"image.*empty.*\(0, 4\)"),
        ({"image": np.full((4, 4), np.nan)}, ValueError, "image.*valid"),
        ({"image": [[1, 2], [3]]}, ValueError, "image.*rectangular"),
        ({"image": np.array([["a", "b"]])}, TypeError, "image.*U1"),
        ({"image": None}, TypeError, "image.*None"),
        ({"channel_axis": 0}, ValueError, r"channel_axis.*\(70, 70\)"),
        ({"image": np.ones((4, 4, 3)), "channel_axis": 3}, ValueError, "channel_axis.*3"),
        ({"mask": np.ones((3, 3), bool)}, ValueError, r"mask.*\(3, 3\)"),
        ({"mask": np.ones((70, 70))}, TypeError, "mask.*float64"),
        ({"mask": np.zeros((70, 70), bool)}, ValueError, "valid.*mask"),
        ({"model": "gamma"}, ValueError, "model.*gamma"),
        ({"model": 4}, TypeError, "model.*4"),
        ({"threads": 0}, ValueError, "threads.*0"),
        # These take no memory unless they are copied.
        ({"image": np.broadcast_to(np.uint8(0), (10**6, 10**6))}, ValueError, "image.*at most.*pixels"),
        ({"image": np.broadcast_to(0, (9, 9, 10**5)), "channel_axis": 2}, ValueError, "image.*at most.*bands"),
    ],
)
def test_bad_input_is_refused(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(**{"image": PICTURE, **arguments})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (partial(mi.segment, method="cart"), ValueError, "method.*cart"),
        (partial(mi.segment, model="published"), ValueError, "model.*published"),
        (partial(mi.partition, method="slic"), ValueError, "method.*slic"),
        (partial(mi.segment, coarseness=0), ValueError, "coarseness.*0"),
        (partial(mi.segment, coarseness=np.nan), ValueError, "coarseness.*nan"),
        (partial(mi.segment, min_size=2.5), TypeError, "min_size.*2.5"),
        (partial(mi.description_length, labels=PICTURE), TypeError, "labels.*float64"),
        (partial(mi.description_length, labels=np.ones((2, 2), int)), ValueError, r"labels.*\(2, 2\)"),
    ],
)
def test_bad_options_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(PICTURE)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("executor", ["threads", "fork"])
def test_calls_side_by_side_agree(executor):
    if executor == "fork" and "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("no fork here")
    image = np.tile(PICTURE, (6, 6))
    expected = mi.segment(image, threads=2)
    pool = (
        ThreadPoolExecutor(4) if executor == "threads" else ProcessPoolExecutor(2, multiprocessing.get_context("fork"))
    )
    with pool:
        for result in pool.map(partial(mi.segment, threads=2), [image] * 4):
            np.testing.assert_array_equal(result.labels, expected.labels)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_interrupt_stops_a_kernel():
    # Left alone, exact ARP needs a pass over this image for each of its 64,000 stripes: several minutes.
    # The signal is sent once the kernel has been entered, and must come out of the kernel, not of Python after it.
    script = """
import signal, sys
import numpy as np, mdlimage as mi
from mdlimage._native import segmentation

signal.signal(signal.SIGINT, signal.default_int_handler)  # a test run in the background inherits an ignored one
image = np.arange(192_000)[:, None] // 3 % 2 * 50 + np.random.default_rng(0).normal(size=(192_000, 100))
sys.setprofile(lambda frame, event, called: called is segmentation.partition and print(event, flush=True))
mi.partition(image.astype("f4"), method="arp", threads=2)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == b"c_call\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            output, errors = child.communicate(timeout=20)
            assert output == b"c_exception\n"
            assert errors.endswith(b"KeyboardInterrupt\n")
        finally:
            child.kill()
