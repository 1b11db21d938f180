import numpy as np
import pytest
from scipy import ndimage

import mdlimage as mi
from mdlimage._native import segmentation as kernels
from segmentation.helpers import assert_sound, blurred_noise
from yardstick import scenes, wide

SHAPE = (256, 256)


def texture(rng):
    """A field of unit variance with as much power at each scale."""
    return sum(blurred_noise(rng, SHAPE, width) for width in (0.7, 1.5, 3, 6, 12)) / np.sqrt(5)


def textured_squares(seed):
    """Nine slanted squares, each with its own level and its own amount of texture."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(SHAPE)
    truth = 3 * np.digitize(rows + 0.1 * columns, (95, 185)) + np.digitize(columns - 0.1 * rows, (70, 160))
    levels, amounts = 20 * np.array([0, 3, 1, 4, 6, 5, 2, 0, 3]), rng.permutation(np.geomspace(0.5, 5, 9))
    clean = ndimage.gaussian_filter(levels[truth] + amounts[truth] * texture(rng), 0.7)
    return clean + rng.standard_normal(SHAPE), truth + 1


@pytest.mark.parametrize("seed", range(3))
def test_texture_is_no_boundary(seed):
    image, truth = textured_squares(seed)
    result, plain = mi.segment(image), mi.segment(image, model=mi.NoiseModel(texture=0))
    assert_sound(result)
    assert result.model.texture > 0.5
    assert "texture" in str(result.model)
    errors = [scenes.scores(found.labels, truth)["vi"] for found in (result, plain)]
    assert errors[0] < 0.5 * errors[1]


@pytest.mark.parametrize("kind", ["phases", "shaded", "sloped", "cells"])
def test_noise_is_no_texture(kind):
    assert mi.segment(wide.scene(kind, 11).image).model.texture == 0


def test_dim_objects_stay_beside_textured_ones():
    rng = np.random.default_rng(0)
    rows, columns = np.indices(SHAPE)
    clean, rough, dim = np.zeros(SHAPE), 8 * texture(rng), []
    for row, column in np.ndindex(5, 5):
        distance = np.hypot(rows - 25 - 51 * row, columns - 25 - 51 * column)
        if (row + column) % 2:
            clean += (distance < 22) * (60 + rough)
        else:
            dim.append(distance < 8)
            clean += 5 * dim[-1]
    result = mi.segment(ndimage.gaussian_filter(clean, 1) + rng.standard_normal(SHAPE))
    assert result.model.texture == 1
    for disc in dim:
        found = result.labels == np.bincount(result.labels[disc]).argmax()
        assert (found & disc).sum() > 0.75 * (found | disc).sum()


def test_coarseness_is_coarsen():
    image, _ = textured_squares(0)
    result = mi.segment(image)
    for coarseness in (3, 100):
        np.testing.assert_array_equal(
            mi.segment(image, coarseness=coarseness).labels, result.coarsen(coarseness).labels
        )
    assert mi.segment(image, coarseness=0.3).n_regions > result.n_regions


def test_zones_gaps_threads_and_tiles():
    image, _ = textured_squares(3)
    image[100:120, 30:200] = np.nan
    whole = mi.segment(image, threads=1)
    assert_sound(whole, np.isfinite(image))
    np.testing.assert_array_equal(mi.segment(image, threads=2).labels, whole.labels)
    assert scenes.scores(mi.segment(image, tile=128, model=whole.model).labels, whole.labels)["ari"] > 0.95
    zones = np.broadcast_to(1 + (np.arange(256) >= 120), SHAPE)
    labels = mi.segment(image, within=zones, model=whole.model).labels
    assert np.intersect1d(labels[zones == 1], labels[zones == 2]).tolist() == [0]


@pytest.mark.parametrize("image", [np.zeros((1, 1)), np.arange(9.0)[None], np.array([[1, np.nan], [np.nan, 2]])])
def test_texture_may_be_given_for_any_image(image):
    model = mi.segment(textured_squares(0)[0]).model
    assert_sound(mi.segment(image, model=model), np.isfinite(image))


def test_bad_texture_is_refused():
    with pytest.raises(ValueError, match="texture must be from 0 to 1"):
        mi.NoiseModel(texture=2)
    with pytest.raises(ValueError, match="no texture for a volume"):
        mi.segment(np.random.default_rng(0).random((8, 8, 8)), volume=True, model=mi.NoiseModel(texture=1))


@pytest.mark.parametrize("lag", [1, 3, 20])
def test_contrast_matches_numpy(lag):
    rng = np.random.default_rng(0)
    values, variances = rng.standard_normal((2, 13, 19)).astype(np.float32), np.array([0.5, 3])
    values[rng.random(values.shape) < 0.1] = np.nan
    padded = np.pad(values, ((0, 0), (lag, lag), (lag, lag)), constant_values=np.nan)
    shifted = np.array([np.roll(padded, step, axis) for step in (lag, -lag) for axis in (1, 2)])
    squares = np.square(shifted[..., lag:-lag, lag:-lag] - values) / variances[:, None, None]
    mean = np.nansum(squares, axis=(0, 1)) / np.isfinite(squares).sum(axis=(0, 1)).clip(1)
    found = kernels.log_contrast(values, variances.tolist(), lag, 1)
    np.testing.assert_allclose(found, 0.5 * np.log(mean + 0.02), atol=1e-5)


@pytest.mark.usefixtures("data_dir")
def test_measured_fields():
    (case,) = wide.measured("fields")
    tuned_watershed = 0.996
    assert wide.score("fields", mi.segment(case.image, channel_axis=-1).labels, case) < tuned_watershed
