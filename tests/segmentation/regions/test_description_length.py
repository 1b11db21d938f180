import numpy as np
import pytest
from scipy import stats
from skimage import measure

import mdlimage as mi
from mdlimage.segmentation.regions.graph import trace_edges
from segmentation.helpers import three_regions
from segmentation.trees import reference
from yardstick import scenes

WHITE = mi.NoiseModel("gaussian", correlation=0)


@pytest.mark.parametrize("kind", ["paper", "speckle4", "photons"])
def test_result_reports_the_length_of_its_labels(kind):
    image, truth = scenes.scene(kind, 3, 200)
    result = mi.segment(image)
    for model in ("auto", result.model):
        assert mi.description_length(image, result.labels, model=model) == pytest.approx(result.description_length)
    rows, columns = np.indices(truth.shape)
    true_length = mi.description_length(image, truth)
    for worse in (np.zeros_like(truth), np.roll(truth, 3, axis=1), truth * 1000 + rows // 20 * 20 + columns // 20):
        assert mi.description_length(image, worse) > max(true_length, result.description_length)


def test_numbering_of_labels_does_not_matter():
    truth = three_regions()
    image = truth + np.random.default_rng(0).normal(size=truth.shape)
    lengths = {mi.description_length(image, labels) for labels in (truth, 2 - truth, truth * 2**40 - 7)}
    assert len(lengths) == 1


@pytest.mark.parametrize("kind", ["gaussian", "speckle", "poisson"])
def test_data_cost_is_the_likelihood(kind):
    """Two boundaries of the same shape, between regions of the same sizes, differ only in how well they fit."""
    rng = np.random.default_rng(0)
    rows, columns = np.indices((64, 64))
    mean = np.where(rows < 32, 20.0, 30.0)
    model, image, log_density = {
        "gaussian": (WHITE, rng.normal(mean, 4), lambda x: stats.norm.logpdf(x, x.mean(), x.std())),
        "speckle": (
            mi.NoiseModel(scale="intensity", looks=4, correlation=0),
            rng.gamma(4, mean / 4),
            lambda x: stats.gamma.logpdf(x, 4, scale=x.mean() / 4),
        ),
        "poisson": (
            mi.NoiseModel(gain=1, correlation=0),
            rng.poisson(mean),
            lambda x: stats.poisson.logpmf(x, x.mean()),
        ),
    }[kind]
    right, wrong = (
        (
            mi.description_length(image, half, model=model),
            log_density(image[half]).sum() + log_density(image[~half]).sum(),
        )
        for half in (rows < 32, columns < 32)
    )
    assert wrong[0] - right[0] == pytest.approx(right[1] - wrong[1], rel=2e-3)


@pytest.mark.parametrize("kind", ["speckle1", "photons", "fields"])
def test_true_kind_of_noise_has_the_shortest_code(kind):
    image, truth = scenes.scene(kind, 0, 256)
    names = ("gaussian", "poisson", "speckle")[: 3 if image.min() > 0 else 2]  # a gamma law has no zeros
    lengths = {name: mi.description_length(image, truth, model=name) for name in names}
    assert min(lengths, key=lengths.get) == mi.segment(image).model.kind


@pytest.fixture(scope="module")
def white_model():
    return mi.segment(np.random.default_rng(0).normal(size=(32, 32)), model=WHITE).model


@pytest.mark.parametrize("seed", range(5))
def test_boundary_is_coded_as_its_fewest_straight_segments(white_model, seed):
    rng = np.random.default_rng(seed)
    slopes = np.repeat(rng.uniform(-1.5, 1.5, 5), 12)
    heights = np.floor(100 + np.cumsum(slopes)).astype(int)
    corners = [(heights[0], 0)]
    for column, height in enumerate(heights):
        while corners[-1][0] != height:
            corners.append((corners[-1][0] + np.sign(height - corners[-1][0]), column))
        corners.append((height, column + 1))
    if corners[-1] < corners[0]:  # a boundary is read from the end that comes first
        corners.reverse()
    lengths = reference.straight_segments(np.array(corners))
    per_corner, per_length, _ = white_model.coding.boundary_costs(1)
    expected = per_length * sum(lengths) + per_corner * (len(lengths) + 1)
    (edge,) = trace_edges((1 + (np.arange(200)[:, None] >= heights)).astype(np.int32), white_model)
    assert (edge["length"], edge["cost"]) == (len(corners) - 1, pytest.approx(expected))


@pytest.mark.parametrize("seed", range(5))
def test_every_pixel_edge_is_traced_once(white_model, seed):
    rng = np.random.default_rng(seed)
    labels = measure.label(rng.choice(4, (300, 250), p=[0.05, 0.75, 0.1, 0.1]), connectivity=1).astype(np.int32)
    pairs = np.sort(
        np.c_[np.r_[labels[1:].ravel(), labels[:, 1:].ravel()], np.r_[labels[:-1].ravel(), labels[:, :-1].ravel()]]
    )
    expected, counts = np.unique(pairs[(pairs[:, 0] > 0) & (pairs[:, 0] != pairs[:, 1])], axis=0, return_counts=True)
    edges = np.sort(trace_edges(labels, white_model, threads=3), order=["one", "other"])
    np.testing.assert_array_equal(np.c_[edges["one"], edges["other"], edges["length"]], np.c_[expected, counts])
