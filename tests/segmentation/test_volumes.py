import dask.array as da
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, spatial

import mdlimage as mi
from segmentation.helpers import assert_sound, blurred_noise, same_regions
from yardstick import wide

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPE = (44, 52, 70)
BALLS = (((12, 14, 15), 9), ((30, 36, 20), 10), ((22, 24, 50), 12))


def balls(spacing=(1, 1, 1)):
    """Three balls as labels 1 to 3, on a background of 0."""
    points = np.moveaxis(np.mgrid[tuple(slice(0, size, step) for size, step in zip(SHAPE, spacing))], 0, -1)
    return sum((np.linalg.norm(points - centre, axis=-1) < radius) * k for k, (centre, radius) in enumerate(BALLS, 1))


def noisy(clean, deviation=1.0, seed=0):
    return clean + np.random.default_rng(seed).normal(0, deviation, np.shape(clean))


def wrong_share(labels, truth):
    """Of the objects' voxels, after each region has taken its commonest true label."""
    votes = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(votes, (labels, truth), 1)
    return (votes.sum() - votes.max(axis=1).sum()) / np.count_nonzero(truth)


@pytest.mark.parametrize(("deviation", "most_wrong"), [(0, 0), (0.1, 0.001), (1, 0.08), (2, 0.15)])
def test_balls_are_found_even_in_noise_that_hides_them_in_a_slice(deviation, most_wrong):
    truth = balls()
    result = mi.segment(noisy(1.0 * (truth > 0), deviation), volume=True)
    assert_sound(result)
    assert result.n_regions == 4
    assert wrong_share(result.labels, truth) <= most_wrong


@pytest.mark.parametrize("kind", ["white", "correlated", "along slices", "speckle", "poisson", "constant"])
def test_a_featureless_volume_is_one_region(kind):
    rng = np.random.default_rng(1)
    volume = {
        "white": lambda: rng.normal(size=SHAPE),
        "correlated": lambda: blurred_noise(rng, SHAPE, 1.2),
        "along slices": lambda: blurred_noise(rng, SHAPE, (1.5, 0, 0)),
        "speckle": lambda: rng.gamma(1, 1, SHAPE),
        "poisson": lambda: rng.poisson(0.5, SHAPE),
        "constant": lambda: np.ones(SHAPE),
    }[kind]()
    assert mi.segment(volume, volume=True).n_regions == 1


def test_correlation_between_slices_is_measured():
    model = mi.segment(blurred_noise(np.random.default_rng(0), SHAPE, (1, 0, 0)), volume=True).model
    assert model.slice_correlation == pytest.approx(np.exp(-1 / 4), abs=0.04)
    assert model.correlation == (0, 0)


def test_touching_cells_of_many_levels():
    rng = np.random.default_rng(2)
    truth = spatial.KDTree(rng.uniform(0, SHAPE, (12, 3))).query(np.moveaxis(np.indices(SHAPE), 0, -1))[1] + 1
    result = mi.segment(noisy(2.0 * rng.permutation(13)[truth]), volume=True)
    assert result.n_regions == 12
    assert wrong_share(result.labels, truth) < 0.01


@pytest.mark.parametrize("photons", [False, True])
def test_a_blurred_ball_keeps_its_volume(photons):
    truth = balls()
    clean = ndimage.gaussian_filter(np.array([10.0, 100, 200, 150])[truth], (2, 1, 1))
    result = mi.segment(np.random.default_rng(0).poisson(clean) if photons else noisy(clean, 8), volume=True)
    assert (result.model.slice_blur, result.model.blur) == pytest.approx((2, 1), rel=0.25)
    assert_allclose(np.sort(result.regions["size"]), np.sort(np.bincount(truth.ravel())), rtol=0.05)


def test_thick_slices():
    truth = balls((4, 1, 1))
    result = mi.segment(noisy(2.0 * (truth > 0)), volume=True, spacing=(4, 1, 1))
    assert_allclose(np.sort(result.regions["volume"])[:3], [4 / 3 * np.pi * radius**3 for _, radius in BALLS], rtol=0.1)


def test_bands_with_gaps_and_a_mask():
    truth, mask = balls(), np.ones(SHAPE, bool)
    volume = noisy(3.0 * np.stack([truth == 1, truth > 1, truth == 3], axis=1))
    volume[:, 2, :, 45:], mask[:, :3], mask[40:] = np.nan, False, False
    result = mi.segment(volume, volume=True, channel_axis=1, mask=mask)
    assert_sound(result, mask)
    assert result.n_regions == 4
    assert wrong_share(result.labels, truth) < 0.03


def test_a_small_valid_part_and_undeclared_fill():
    truth = np.pad(balls(), ((60, 0), (70, 60), (70, 70)), constant_values=-1)
    volume = noisy(3.0 * (truth > 0) + 50).astype(np.float32)
    assert mi.segment(volume, volume=True, mask=truth >= 0).n_regions == 4
    assert mi.segment(np.where(truth >= 0, volume, -9999), volume=True).n_regions == 5


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 40), (2, 3, 90), (90, 1, 2), (50, 40, 1)])
@pytest.mark.parametrize("classes", [None, 2])
def test_thin_volumes(shape, classes):
    step = np.indices(shape)[np.argmax(shape)] >= max(shape) // 2
    result = mi.segment(noisy(20.0 * step), volume=True, classes=classes)
    assert_sound(result)
    assert same_regions(result.labels, step + 0)


def test_regions_stay_within_zones_and_merge_on_request():
    zones = 1 + (np.indices(SHAPE)[2] >= 50)
    volume = noisy(np.array([0, 4.0, 4, 1.5])[balls()])
    result = mi.segment(volume, volume=True, within=zones)
    assert sorted(result.regions["zone"]) == [1, 1, 1, 1, 2, 2]
    assert_array_equal(result.paint(result.regions["zone"]), zones)
    assert result.coarsen(1e6).n_regions == 2
    assert mi.segment(volume, volume=True, min_size=3500).n_regions == 3


def test_adjacency_counts_faces():
    volume = np.zeros((4, 5, 6))
    volume[2:, :, :2], volume[2:, :, 2:] = 1, 2
    assert_array_equal(mi.segment(volume, volume=True).adjacency.toarray(), [[0, 10, 20], [10, 0, 10], [20, 10, 0]])


def test_threads_and_instruction_sets_change_nothing(kernels):
    volume = noisy(ndimage.gaussian_filter(5.0 * np.tile(balls() > 0, (1, 2, 2)), 0.8))
    one, three = (mi.segment(volume, volume=True, threads=threads) for threads in (1, 3))
    assert one.n_regions == 13
    assert_array_equal(one.labels, three.labels)
    assert one.description_length == three.description_length


@pytest.mark.parametrize("classes", [None, 2])
def test_blocks_leave_no_seams(classes):
    case = wide.scene("volume", 6)
    whole = mi.segment(case.image, volume=True, classes=classes)
    blocks = mi.segment(da.from_array(case.image, 50), volume=True, classes=classes, tile=48)
    labels = blocks.labels.compute()
    assert blocks.model == whole.model
    assert_array_equal(np.bincount(labels.ravel())[1:], blocks.regions["size"])
    assert wide.score("volume", labels, case) < 1.05 * wide.score("volume", whole.labels, case)
    for axis in range(3):
        changes = np.count_nonzero(np.diff(np.moveaxis(labels, axis, 0), axis=0), axis=(1, 2))
        assert changes[47] < 1.3 * changes[[46, 48]].mean()


def test_the_truth_has_a_short_description():
    truth = balls()
    volume = noisy(2.0 * (truth > 0))
    right, none, shifted = (
        mi.description_length(volume, labels, volume=True) for labels in (truth, 0 * truth, np.roll(truth, 1, 0))
    )
    assert right < shifted < none


def test_a_model_is_for_volumes_or_for_flat_images():
    volume = noisy(2.0 * (balls() > 0))
    result = mi.segment(volume, volume=True)
    again = mi.segment(volume, volume=True, model=result.model)
    assert again.model == result.model
    assert_array_equal(again.labels, result.labels)
    with pytest.raises(ValueError, match="model was estimated for a volume, got a flat image"):
        mi.segment(volume[0], model=result.model)
    with pytest.raises(ValueError, match="model was estimated for a flat image, got a volume"):
        mi.segment(volume, volume=True, model=mi.segment(volume[0]).model)
    with pytest.raises(ValueError, match="model must have no slope"):
        mi.segment(volume, volume=True, model=mi.NoiseModel(slope=1))


def test_too_large_a_volume_is_refused_at_once():
    with pytest.raises(ValueError, match="at most 131,072 tiles"):
        mi.segment(da.zeros((20_000,) * 3, chunks=2000), volume=True)


def test_fibres_in_a_measured_scan(data_dir):
    volume = tifffile.imread(data_dir / "optical" / "100_fiberform.tif")
    fibres = mi.segment(volume, classes=2, volume=True).classes == 2
    assert np.mean(fibres[volume > 170]) > 0.97
    assert np.mean(fibres[volume < 80]) < 0.01


def test_dark_pores_do_not_pass_for_speckle_in_decibels():
    pores = mi.datasets.porous_rock(64, rng=1)[1] > 0
    result = mi.segment(noisy(np.where(pores, 0, 50), 5), volume=True, classes=2)
    assert result.model.kind == "gaussian"
    assert_allclose(result.class_table["mean_1"], [0, 50], atol=0.1)


def test_slices_finer_than_the_pixels():
    truth = balls((1, 3, 3))
    result = mi.segment(noisy(3.0 * (truth > 0)), volume=True, spacing=(1, 3, 3))
    assert result.n_regions == 4
    assert wrong_share(result.labels, truth) < 0.06
