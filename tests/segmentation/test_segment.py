import numpy as np
import pytest
from scipy import ndimage

import mdlimage as mi
from segmentation.helpers import assert_sound, blurred_noise, same_regions, three_regions
from yardstick import real, scenes

KINDS = {"paper": "gaussian", "fields": "gaussian", "texture": "gaussian", "photons": "poisson"}


def test_beats_the_tuned_peers():
    ratios = {}
    for kind, peer in scenes.BEST_PEER.items():
        image, truth = scenes.scene(kind, 1)
        result = mi.segment(image, channel_axis=-1 if image.ndim == 3 else None)
        assert result.model.kind == KINDS.get(kind, "speckle")
        assert_sound(result)
        ratios[kind] = scenes.scores(result.labels, truth)["vi"] / peer
    assert max(ratios.values()) < 1, ratios
    assert np.exp(np.log(list(ratios.values())).mean()) < 0.7, ratios


def test_arp_seeds_reach_the_same_regions():
    image, truth = mi.datasets.speckled_fields(192, rng=0)
    assert scenes.scores(mi.segment(image, method="arp").labels, truth)["ari"] > 0.97


def speckle(rng, shape, blur):
    return blurred_noise(rng, shape, blur) ** 2 + blurred_noise(rng, shape, blur) ** 2


FEATURELESS = {
    "white": lambda rng, shape: rng.normal(size=shape),
    "rounded": lambda rng, shape: rng.normal(9, 0.4, shape).round(),
    "uniform": lambda rng, shape: rng.random(shape),
    "blurred": lambda rng, shape: blurred_noise(rng, shape, 1.5),
    "blurred down": lambda rng, shape: blurred_noise(rng, shape, (1.5, 0)),
    "enlarged": lambda rng, shape: np.kron(rng.normal(size=shape), np.ones((2, 2))),
    "speckle": lambda rng, shape: rng.exponential(size=shape),
    "correlated speckle": lambda rng, shape: speckle(rng, shape, 0.92),
    "speckle correlated across": lambda rng, shape: speckle(rng, shape, (0, 1.2)),
    "interpolated speckle": lambda rng, shape: ndimage.zoom(rng.exponential(size=shape), 2, order=1),
    "noise-subtracted speckle": lambda rng, shape: rng.gamma(2, 1, shape) - 0.2,
    "counts": lambda rng, shape: rng.poisson(3, shape),
    "sparse counts": lambda rng, shape: rng.poisson(0.02, shape),
    "enlarged sparse counts": lambda rng, shape: np.kron(rng.poisson(0.1, shape), np.ones((2, 2))),
}


@pytest.mark.parametrize("name", FEATURELESS)
def test_featureless_image_is_one_region(name):
    assert mi.segment(FEATURELESS[name](np.random.default_rng(5), (200, 231))).n_regions == 1


@pytest.mark.parametrize("contrast", [30, 1e3, 1e6, np.inf])
def test_clear_boundaries_are_exact(contrast):
    truth = three_regions(150)
    image = truth + np.random.default_rng(0).normal(size=truth.shape) / contrast
    assert same_regions(mi.segment(image).labels, truth)


def test_straight_boundary_comes_out_straight():
    rows, columns = np.indices((200, 200))
    truth = rows > 60 + 0.37 * columns
    labels = mi.segment(truth + np.random.default_rng(0).normal(size=truth.shape)).labels
    height = (labels == labels[0, 0]).sum(axis=0)
    assert np.abs(height - np.polyval(np.polyfit(columns[0], height, 1), columns[0])).max() < 1
    assert np.abs(height - (~truth).sum(axis=0)).mean() < 0.5


@pytest.mark.parametrize(("side", "contrast"), [(8, 10), (12, 5), (24, 3)])
def test_small_regions_are_not_taken_for_correlated_noise(side, contrast):
    rows, columns = (np.indices((144, 144)) + np.array([3, 5])[:, None, None]) // side
    result = mi.segment(contrast * ((rows + columns) % 2) + np.random.default_rng(0).normal(size=rows.shape))
    assert result.model.correlation == (0, 0)
    assert scenes.scores(result.labels, rows * 100 + columns)["ari"] > 0.8


@pytest.mark.parametrize("contrast", [10, 50])
def test_blurred_edge_is_one_boundary(contrast):
    truth = three_regions(192)
    image = ndimage.gaussian_filter(1.0 * contrast * truth, 1.5) + np.random.default_rng(0).normal(size=truth.shape)
    result = mi.segment(image)
    assert_sound(result)
    assert result.n_regions == 3
    assert scenes.scores(result.labels, truth)["ari"] > 0.93


def test_thin_region_is_kept_where_other_edges_are_sharp():
    truth = np.repeat([0, 1, 2, 4, 6], [50, 3, 35, 30, 42]) * np.ones((100, 1), int)
    assert same_regions(mi.segment(20 * truth + np.random.default_rng(0).normal(size=truth.shape)).labels, truth)


def test_shading_is_not_cut_into_many_terraces():
    rows, columns = np.indices((256, 256))
    disc = np.hypot(rows - 100, columns - 120) < 50
    result = mi.segment(columns + 0.3 * rows + 400 * disc + np.random.default_rng(0).normal(size=disc.shape))
    assert result.n_regions < 20
    assert real.class_iou(result.labels, disc.astype(int), 1) > 0.99


@pytest.mark.parametrize("kind", ["speckle1", "correlated", "dualpol"])
def test_scale_of_speckle_changes_nothing(kind):
    intensity = scenes.scene(kind, 2, 256)[0]
    phase = np.exp(2j * np.pi * np.random.default_rng(0).random(intensity.shape))
    axis = -1 if intensity.ndim == 3 else None
    expected = mi.segment(intensity, channel_axis=axis)
    amplitude = np.sqrt(intensity)
    for scale, image in (("amplitude", amplitude), ("dB", 10 * np.log10(intensity)), ("amplitude", amplitude * phase)):
        result = mi.segment(image, channel_axis=axis)
        assert result.model.scale == scale
        assert result.model.looks == pytest.approx(expected.model.looks, rel=0.01)
        assert scenes.scores(result.labels, expected.labels)["ari"] > 0.99


def test_zero_and_negative_intensities_are_ordinary():
    image, truth = mi.datasets.speckled_fields(192, rng=3)
    spoiled = np.random.default_rng(0).choice([1, 0, -0.01], image.shape, p=[0.99, 0.005, 0.005]) * image
    result = mi.segment(spoiled)
    assert result.model.kind == "speckle"
    assert result.n_regions == truth.max()


@pytest.mark.parametrize("kind", ["fields", "speckle4", "photons"])
@pytest.mark.parametrize("extra", ["constant", "repeated", "scaled", "nearly identical"])
def test_redundant_band_changes_nothing(kind, extra):
    image = scenes.scene(kind, 1, 160)[0].astype(float)
    jitter = 1 + 0.002 * np.random.default_rng(0).normal(size=image.shape)
    band = {"constant": np.full_like(image, 7), "repeated": image, "scaled": 40 * image}.get(extra, image * jitter)
    np.testing.assert_array_equal(mi.segment([image, band], channel_axis=0).labels, mi.segment(image).labels)


def test_bands_with_shared_noise_reveal_their_difference():
    rng = np.random.default_rng(0)
    truth = three_regions(128)
    shared = 5 * rng.normal(size=truth.shape)
    image = np.stack([shared + truth, shared - truth], axis=-1) + rng.normal(size=(*truth.shape, 2))
    assert scenes.scores(mi.segment(image, channel_axis=-1).labels, truth)["ari"] > 0.97


@pytest.mark.parametrize("kind", ["fields", "speckle4", "photons"])
@pytest.mark.parametrize("fill", [0, -9999, 1e5])
def test_constant_area_is_one_region_and_spoils_no_other(kind, fill):
    image, truth = scenes.scene(kind, 1)
    image = image.astype(float)
    image[:, :300] = fill
    labels = mi.segment(image).labels
    assert np.ptp(labels[:, :300]) == 0
    assert scenes.scores(labels[:, 300:], truth[:, 300:])["ari"] > 0.98


def test_small_object_in_a_large_flat_image_is_found():
    image = np.zeros((1500, 1500), np.uint8)
    image[700:709, 333:340] = 200
    assert same_regions(mi.segment(image).labels, image)


def test_every_instruction_set_and_thread_count_agrees(kernels, usual_result):
    image, expected = usual_result
    for threads in (1, 3):
        result = mi.segment(image, channel_axis=-1, threads=threads)
        np.testing.assert_array_equal(result.labels, expected.labels)
        assert result.description_length == expected.description_length


@pytest.fixture(scope="module")
def usual_result():
    image = scenes.scene("dualpol", 0, 750)[0]
    image[100:140, 200:] = np.nan
    return image, mi.segment(image, channel_axis=-1, threads=2)


def test_coarseness_cuts_one_sequence_of_merges():
    image = scenes.scene("speckle4", 0, 256)[0]
    finest = previous = mi.segment(image)
    for coarseness in (1, 3, 10, 40, 1e9):
        result, direct = previous.coarsen(coarseness), mi.segment(image, coarseness=coarseness)
        assert_sound(result)
        np.testing.assert_array_equal(result.labels, direct.labels)
        assert len(np.unique(previous.labels * 1000 + result.labels)) == previous.n_regions
        assert result.description_length == pytest.approx(mi.description_length(image, result.labels), rel=1e-9)
        previous = result
    assert previous.n_regions == 1
    np.testing.assert_array_equal(previous.coarsen(1).labels, finest.labels)


def test_low_coarseness_finds_fainter_regions():
    truth = three_regions(96)
    image = 0.25 * truth + np.random.default_rng(0).normal(size=truth.shape)
    assert mi.segment(image, coarseness=0.2).n_regions > mi.segment(image).n_regions
    with pytest.raises(ValueError, match="coarseness.*0.5"):
        mi.segment(image).coarsen(0.5)


def test_min_size_absorbs_only_small_regions():
    image = 20.0 * three_regions(96) + np.random.default_rng(0).normal(size=(96, 96))
    image[80:84, 10:14] += 50
    assert mi.segment(image).n_regions == 4
    assert same_regions(mi.segment(image, min_size=17).labels, three_regions(96))
