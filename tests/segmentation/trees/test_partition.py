import functools
import math

import numpy as np
import pytest
from scipy import stats

import mdlimage as mi
from segmentation.helpers import assert_sound, blurred_noise, same_regions
from segmentation.trees import reference
from yardstick import real, scenes

METHODS = ("wddp", "arp", "cart")
# Rows and columns, and the share of invalid pixels. The widest has blocks larger than the kernel's tiles.
SHAPES = {"square": (16, 16, 0), "odd": (13, 19, 0), "holes": (17, 14, 0.2), "wide": (6, 70, 0.02)}


def small_image(name, model, bands=None):
    rows, columns, invalid = SHAPES[name]
    rng = np.random.default_rng([rows, columns])
    y, x = np.indices((rows, columns))
    level = (1 + 7 * (2 * y + 3 > x) + 30 * ((y > rows // 2) & (x > 0.6 * columns))).astype(float)
    level = level if bands is None else np.stack([level, level[::-1]], axis=-1)
    if model == "speckle":
        image = level * rng.gamma(4, 1 / 4, level.shape)
    elif model == "poisson":
        image = rng.poisson(30 * level).astype(float)
    else:
        image = level + np.where(x < 4, 0.1, 1.0).reshape(rows, columns, *[1] * bool(bands)) * rng.normal(
            size=level.shape
        )
    image[rng.random((rows, columns)) < invalid] = np.nan
    return image


def reference_code(model, method, coding):
    """The code of a leaf, on values in units of the noise for the Gaussian models. Constants per pixel are left out."""
    if method == "cart":
        return reference.Code(lambda x: 0.5 * np.sum((x - x.mean()) ** 2), 2)
    if model == "speckle":
        return reference.Code(lambda x: 4 * len(x) * math.log(x.mean()), 1)
    if model == "poisson":
        return reference.Code(lambda x: -x.sum() * math.log(x.mean()), 1)

    def length(values):
        bands = values.reshape(len(values), -1).T
        if len(values) < 3:
            return len(values) / 2 * np.log(2 * np.pi * np.e * coding.spread).sum()
        return sum(reference.sphere_code(band, floor=floor) for band, floor in zip(bands, coding.least_variance))

    return reference.Code(length, 2 * len(coding.bands), fewest=3)


def fixed_model(model):
    fixed = {"speckle": {"scale": "intensity", "looks": 4}, "poisson": {"gain": 1}}.get(model, {})
    return mi.NoiseModel(model, correlation=0, **fixed)


@functools.cache
def brute_force(name, model, method, bands):
    """The reference's labels, and the nats that it saves over a single leaf."""
    image = small_image(name, model, bands)
    coding = mi.partition(image, method=method, model=fixed_model(model), channel_axis=bands and -1).model.coding
    if model == "gaussian":
        image = ((np.atleast_3d(image) / coding.unit) @ coding.whitening.T).reshape(image.shape)
    if method == "cart":
        image = image / np.sqrt(coding.grain.variance)
    code = reference_code(model, method, coding)
    labels, length = (reference.arp if method == "arp" else reference.wddp)(image, code)
    return labels, code.length(image[labels > 0]) + code.parameters / 2 * math.log((labels > 0).sum()) - length


CASES = [(name, "gaussian", method, None) for name in SHAPES for method in METHODS]
CASES += [
    (name, model, method, None)
    for name in ("odd", "wide")
    for model in ("speckle", "poisson")
    for method in METHODS[:2]
]
CASES += [("holes", "gaussian", method, 2) for method in METHODS[:2]]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("name", "model", "method", "bands"), CASES)
def test_matches_brute_force(kernels, name, model, method, bands, threads):
    labels, saving = brute_force(name, model, method, bands)
    image = small_image(name, model, bands)
    result = mi.partition(image, method=method, model=fixed_model(model), channel_axis=bands and -1, threads=threads)
    assert result.n_regions > 2
    assert same_regions(result.labels, labels)
    tree = result.tree
    root = tree["length_whole"][0]
    if method == "arp":  # its columns leave out the root's own parameters, and each split's descendants
        splits = tree["split"] != "leaf"
        found = np.sum(
            tree["length_whole"][splits] - np.minimum(tree["length_two_way"], tree["length_four_way"])[splits]
        )
    else:
        found = root - min(tree["length_two_way"][0], tree["length_four_way"][0])
    assert found == pytest.approx(saving, rel=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("method", ["wddp", "arp"])
def test_published_length_is_equation_4(kernels, method, threads):
    image = 2 * small_image("square", "gaussian")
    code = reference.Code(lambda x: reference.sphere_code(x, published=True) if len(x) > 2 else np.inf, 2, fewest=3)
    labels, length = getattr(reference, method)(image, code)
    result = mi.partition(image, method=method, model="published", threads=threads)
    assert same_regions(result.labels, labels)
    assert result.description_length == pytest.approx(length, rel=1e-6)


@pytest.mark.parametrize("method", ["wddp", "arp"])
def test_length_of_counts_is_their_likelihood(method):
    counts = np.random.default_rng(0).poisson(40, (32, 32))
    result = mi.partition(counts, method=method, model=mi.NoiseModel(gain=1, correlation=0))
    expected = -stats.poisson.logpmf(counts, counts.mean()).sum() + 0.5 * math.log(counts.size)
    assert result.description_length == pytest.approx(expected, rel=1e-4)


def test_wedge_over_large_blocks_is_found_exactly():
    rows, columns = np.indices((1024, 1000)) + 0.5
    below = (1024 - 256) * (columns - 0) - (768 - 0) * (rows - 256) < 0
    result = mi.partition(5.0 * below + np.random.default_rng(0).normal(size=below.shape))
    assert same_regions(result.labels, below.astype(int))
    assert [result.tree[f"wedge_{name}"][0] for name in ("row0", "column0", "row1", "column1")] == [256, 0, 1024, 768]


def test_dictionary_has_80_wedges():
    assert [len(reference.wedge_masks(side)) for side in (2, 4, 8, 64)] == [16, 80, 80, 80]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("unit", "offset"), [(1e-30, 0), (1000, 0), (1e200, 0), (1, 1e6), (-3, 17)])
def test_unit_and_offset_change_nothing(method, unit, offset):
    image = mi.datasets.two_patches(96, rng=1)[0].astype(float)
    plain, changed = mi.partition(image, method=method), mi.partition(image * unit + offset, method=method)
    np.testing.assert_array_equal(changed.labels, plain.labels)
    assert changed.description_length == pytest.approx(plain.description_length, rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise", [100, 1000, "2 rounded", "0.3 rounded", 0])
def test_featureless_image_is_one_leaf(method, noise):
    image = 50 + float(str(noise).split()[0]) * np.random.default_rng(2).normal(size=(256, 256))
    assert mi.partition(image.round() if isinstance(noise, str) else image, method=method).n_regions == 1


def test_published_code_depends_on_the_unit():
    noise = np.random.default_rng(0).normal(size=(64, 64))
    assert mi.partition(noise, model="published").n_regions == 1
    assert mi.partition(1000 * noise, model="published").n_regions > 500


@pytest.mark.parametrize("seed", [1, 2])
def test_only_cart_misses_the_variance_patch(seed):
    image, truth = scenes.scene("paper", seed)
    overlap = {
        method: real.class_iou(mi.partition(image, method=method).labels, truth, 2) for method in ("arp", "wddp")
    }
    assert min(overlap.values()) > 0.85
    assert real.class_iou(mi.partition(image, method="cart").labels, truth, 2) < 0.5


@pytest.mark.parametrize("method", METHODS)
def test_tree_describes_the_labels(method):
    image = mi.datasets.two_patches(100, rng=0)[0][:, :83]
    result = mi.partition(image, method=method)
    assert_sound(result, connected=False)
    tree = result.tree
    boxes = np.stack([tree[name] for name in ("top", "left", "bottom", "right")], axis=1)
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    assert tree["parent"][0] == -1
    assert (tree["parent"] < np.arange(len(areas))).all()
    inner = tree["label"] == 0
    np.testing.assert_array_equal(np.bincount(tree["parent"][1:], areas[1:], len(areas))[inner], areas[inner])
    for (top, left, bottom, right), label, split in zip(boxes[~inner], tree["label"][~inner], tree["split"][~inner]):
        assert set(result.labels[top:bottom, left:right].ravel()) == {label, label + (split == "wedge")}


def test_arp_follows_hundreds_of_stripes():
    stripes = np.repeat(np.arange(600) % 2, 3)[:, None] * np.ones(24)
    result = mi.partition(100 * stripes + np.random.default_rng(0).normal(size=stripes.shape), method="arp")
    assert result.regions["std_1"].max() < 10  # a leaf with pixels of two stripes would have more
    assert result.n_regions >= 600


def test_cart_pools_the_variance_of_quiet_and_rough_parts():
    deviation = np.where(np.arange(256) < 176, 1.0, 8.0)
    steps = 500 * (np.arange(256)[:, None] // 41 % 2)
    result = mi.partition(steps + deviation * np.random.default_rng(0).normal(size=(256, 256)), method="cart")
    assert result.model.deviation[0] == pytest.approx(np.sqrt(np.mean(deviation**2)), rel=0.25)


def best_splits(image, code, box):
    """The shortest two-way and four-way code of a box, less its code as a leaf, from running sums."""
    block = image[box[0] : box[2], box[1] : box[3]]
    rows, columns = block.shape
    sums = np.pad(np.stack([np.ones_like(block), block]).cumsum(1).cumsum(2), [(0, 0), (1, 0), (1, 0)])
    above, left, total = sums[:, :, -1:], sums[:, -1:], sums[:, -1:, -1:]
    costs = sum(map(code, (sums, above - sums, left - sums, total - above - left + sums))) - code(total)
    down, across, statistics = math.log(max(rows - 1, 1)), math.log(max(columns - 1, 1)), 0.5 * math.log(block.size)
    horizontal, vertical = costs[1:-1, -1].min(initial=np.inf) + down, costs[-1, 1:-1].min(initial=np.inf) + across
    return min(horizontal, vertical) + statistics, costs[1:-1, 1:-1].min(
        initial=np.inf
    ) + down + across + 3 * statistics


def test_arp_prunes_no_better_split_of_a_large_block(kernels):
    image = mi.datasets.speckled_fields(300, rng=3)[0].astype(float)

    def code(sums):
        with np.errstate(all="ignore"):
            return np.where(sums[0] > 0, 4 * sums[0] * np.log(sums[1] / sums[0]), 0)

    tree = mi.partition(image, method="arp", model=fixed_model("speckle")).tree
    boxes = np.stack([tree[name] for name in ("top", "left", "bottom", "right")], axis=1)
    expected = np.array([best_splits(image, code, box) for box in boxes]).min(axis=1, initial=0)
    found = np.minimum(np.minimum(tree["length_two_way"], tree["length_four_way"]) - tree["length_whole"], 0)
    assert set(tree["split"]) == {"leaf", "horizontal", "vertical", "four-way"}
    np.testing.assert_allclose(found, expected, atol=0.01, rtol=1e-5)


def test_cart_refuses_other_models():
    with pytest.raises(ValueError, match="model.*cart.*speckle"):
        mi.partition(np.ones((8, 8)), method="cart", model="speckle")


@pytest.mark.parametrize("method", ["arp", "wddp"])
def test_crowded_edges_are_not_taken_for_correlated_noise(method):
    rng = np.random.default_rng(0)
    image = np.kron(rng.uniform(0, 200, (64, 64)), np.ones((4, 4))) + rng.standard_normal((256, 256))
    result = mi.partition(image, method=method)
    assert result.model.correlation == (0, 0)
    assert result.n_regions > 0.9 * 64**2


def test_skewed_noise_shows_its_correlation():
    rng = np.random.default_rng(0)
    image = sum(blurred_noise(rng, (256, 256), 1.5) ** 2 for _ in range(2))
    # The squares of Gaussian noise have the square of its correlation, which is exp(-1 / (4 sigma²)).
    np.testing.assert_allclose(mi.partition(image).model.correlation, np.exp(-1 / (2 * 1.5**2)), atol=0.15)
