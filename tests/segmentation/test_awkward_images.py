"""Blur, shading and the marks that cameras and file formats leave. None may change the regions."""

import numpy as np
import pytest
from scipy import ndimage

import mdlimage as mi
from segmentation.helpers import assert_sound
from yardstick import real, scenes, wide
from yardstick.awkward import COUNTS, FIELDS, SPECKLE, blurred_discs, count_regions, is_near, noise


def agreement(one, other):
    return scenes.scores(one, other)["ari"]


@pytest.mark.parametrize("name", COUNTS)
def test_the_count_of_regions_is_near_the_truth(name):
    make, count = COUNTS[name]
    assert is_near(count_regions(make()), count)


def test_blurred_discs_can_be_measured():
    result = mi.segment(blurred_discs(2, 5))
    assert result.model.blur == pytest.approx(2, rel=0.1)
    assert result.model.deviation == pytest.approx([5], rel=0.05)
    np.testing.assert_allclose(np.sort(result.regions["size"])[:-1], [437] * 16, rtol=0.04)


def test_stray_fill_stays_out_of_the_means():
    image = np.where(np.random.default_rng(0).random(SPECKLE.shape) < 0.003, -9999, SPECKLE)
    result = mi.segment(image)
    assert_sound(result)
    assert result.model.fill == (-9999,)
    assert result.regions["mean_1"][result.regions["size"] > 100].min() > 0


@pytest.mark.parametrize("width", [7, 8])
def test_a_narrow_road_up_a_slope(width):
    x = np.indices((256, 256))[1]
    assert mi.segment(0.7 * x + noise(x.shape), mask=(x >= 100) & (x < 100 + width)).n_regions <= 3


def test_models_that_act_differently_are_not_equal():
    image = mi.datasets.two_patches(128, rng=0)[0]
    assert mi.segment(image).model == mi.segment(image.copy()).model != mi.segment(image * 1024).model


def with_hot_pixels(image):
    return np.where(np.random.default_rng(0).random(image.shape) < 0.001, image.max() + 3 * np.ptp(image), image)


CHANGES = {
    "transposed": lambda image: mi.segment(image.T).labels.T,
    "offset": lambda image: mi.segment(image + 5 * np.ptp(image)).labels,
    "8 bits": lambda image: mi.segment(np.uint8((image - image.min()) / np.ptp(image) * 255 + 0.5)).labels,
    "border": lambda image: mi.segment(np.pad(image, 19, constant_values=image.min() - 3)).labels[19:-19, 19:-19],
    "float's lowest": lambda image: mi.segment(np.pad(image, 9, constant_values=-3.4e38)).labels[9:-9, 9:-9],
    "hot pixels": lambda image: mi.segment(with_hot_pixels(image)).labels,
    "tiles": lambda image: mi.segment(image, tile=150).labels,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", ["phases", "shaded", "sloped", "cells"])
def test_no_cliffs(kind, change):
    case = wide.scene(kind, 11)
    before, after = (
        scenes.scores(labels, np.maximum(case.truth, 1))["vi"]
        for labels in (mi.segment(case.image).labels, CHANGES[change](np.float64(case.image)))
    )
    assert after < 1.25 * before + 0.06


def test_filtered_radar_gives_the_same_regions_on_every_scale():
    power = ndimage.uniform_filter(SPECKLE, 5)
    first, *others = (mi.segment(image).labels for image in (power, np.sqrt(power), 10 * np.log10(power)))
    assert agreement(first, FIELDS) > 0.93
    assert min(agreement(first, other) for other in others) > 0.97


# The bounds are the errors of the tuned peers in bench/yardstick/wide_peers.py on these scenes.
@pytest.mark.parametrize(
    ("kind", "peer"),
    [("phases", 0.64), ("parcels", 0.15), ("shaded", 0.56), ("sloped", 0.78), ("filtered", 0.44), ("dates", 0.41)],
)
def test_beats_the_tuned_peer(kind, peer):
    case = wide.scene(kind, 2)
    assert wide.score(kind, mi.segment(case.image, channel_axis=case.channel_axis).labels, case) < peer


def test_a_change_on_one_date_of_many_is_a_region(data_dir):
    stack = np.load(data_dir / "series" / "opera_21_dates.npz")["image"]
    for row, column in (15, 65), (30, 80), (50, 45):
        patch = np.zeros((100, 100), int)
        patch[row : row + 10, column : column + 10] = 1
        changed = stack.copy()
        changed[-2:, patch > 0] *= 0.1
        assert real.class_iou(mi.segment(changed, channel_axis=0).labels, patch, 1) > 0.5
