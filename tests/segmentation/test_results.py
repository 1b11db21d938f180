import dataclasses
import pickle

import numpy as np
import pytest
from matplotlib import pyplot as plt
from scipy import ndimage
from sklearn.cluster import AgglomerativeClustering

import mdlimage as mi
from segmentation.helpers import three_regions

BOTH = pytest.mark.parametrize("function", [mi.segment, mi.partition])


@pytest.fixture(scope="module")
def fields():
    image = np.stack([mi.datasets.speckled_fields(170, rng=0, looks=looks)[0] for looks in (4, 6)]).astype(float)
    image[1, 20:30, 40:90] = np.nan
    return image


@pytest.mark.parametrize("coarseness", [1, 30])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e200, 0), (1e-200, 0), (1, 1e7)])
def test_table_matches_scipy(fields, coarseness, unit, offset):
    result = mi.segment(fields * unit + offset, channel_axis=0, coarseness=coarseness)
    table, labels, index = result.regions, result.labels, np.arange(1, result.n_regions + 1)
    np.testing.assert_array_equal(table["label"], index)
    centroids = ndimage.center_of_mass(np.ones(labels.shape), labels, index)
    np.testing.assert_allclose(np.c_[table["centroid_row"], table["centroid_column"]], centroids)
    boxes = [(rows.start, columns.start, rows.stop, columns.stop) for rows, columns in ndimage.find_objects(labels)]
    np.testing.assert_array_equal(np.c_[table["top"], table["left"], table["bottom"], table["right"]], boxes)
    for name, band in zip("12", fields):
        values = [band[labels == k] for k in index]
        np.testing.assert_allclose(table[f"mean_{name}"], [np.nanmean(region) * unit + offset for region in values])
        np.testing.assert_allclose(table[f"std_{name}"], [np.nanstd(region) * unit for region in values], rtol=1e-5)


@pytest.mark.parametrize("to_scale", [np.sqrt, lambda power: 10 * np.log10(power)])
def test_mean_of_speckle_is_taken_over_power(fields, to_scale):
    result = mi.segment(to_scale(fields[0]))
    power = ndimage.mean(fields[0], result.labels, result.regions["label"])
    np.testing.assert_allclose(result.regions["mean_1"], to_scale(power))


@BOTH
def test_mean_image_has_the_shape_of_the_input(fields, function):
    result = function(fields, channel_axis=0)
    means = result.mean_image()
    assert means.shape == fields.shape
    np.testing.assert_array_equal(np.isnan(means[0]), np.isnan(fields).all(axis=0))
    region = result.labels == result.labels[100, 100]
    np.testing.assert_allclose(means[:, 100, 100], np.nanmean(fields[:, region], axis=1))


def test_round_trip_through_scikit_learn(fields):
    result = mi.segment(fields, channel_axis=0)
    features = np.log(result.summarize(fields[0])["mean_1"])[:, None]
    classes = AgglomerativeClustering(3, connectivity=result.adjacency).fit_predict(features)
    painted = result.paint(classes, fill=-1)
    np.testing.assert_array_equal(painted, np.r_[-1, classes][result.labels])
    assert [ndimage.label(painted == k)[1] for k in range(3)] == [1, 1, 1]


def test_adjacency_counts_pixel_edges():
    image = np.zeros((30, 40))
    image[10:, :15], image[10:, 15:] = 1, 2
    np.testing.assert_array_equal(mi.segment(image).adjacency.toarray(), [[0, 15, 25], [15, 0, 20], [25, 20, 0]])


def test_summarize_leaves_out_missing_values():
    truth = three_regions()
    result = mi.segment(truth)
    other = np.ma.masked_array(np.random.default_rng(0).random(truth.shape), truth == 1)
    other[::3, ::5] = np.nan
    expected = [np.nanmean(other.data[result.labels == k]) for k in (1, 2, 3)]
    expected[result.labels[truth == 1][0] - 1] = np.nan
    np.testing.assert_allclose(result.summarize(other)["mean_1"], expected)


def test_paint_takes_rows_and_text():
    result = mi.segment(three_regions())
    assert result.paint(np.eye(3)).shape == (64, 64, 3)
    assert set(result.paint(["sea", "land", "ice"]).ravel()) == {"sea", "land", "ice"}
    with pytest.raises(ValueError, match=r"values.*3 regions.*\(2,\)"):
        result.paint([1, 2])
    with pytest.raises(ValueError, match=r"other.*\(5, 5\)"):
        result.summarize(np.ones((5, 5)))


@BOTH
def test_results_are_immutable_and_pickle(fields, function):
    original = function(fields, channel_axis=0)
    result = pickle.loads(pickle.dumps(original))
    np.testing.assert_array_equal(result.labels, original.labels)
    result.regions["mean_1"][:] = 0
    np.testing.assert_equal(result.regions, original.regions)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.description_length = 0
    with pytest.raises(ValueError, match="read-only"):
        result.labels[0, 0] = 5


@BOTH
@pytest.mark.parametrize("model", ["gaussian", "speckle", "poisson"])
@pytest.mark.parametrize("bands", [1, 2, 3, 13])
def test_plot_draws_means_for_every_model(function, model, bands):
    image = np.random.default_rng(0).poisson(10 + 40 * three_regions(40), (bands, 40, 40))
    result = function(image, channel_axis=0, model=model)
    ax = plt.subplots()[1]
    assert result.plot(ax) is ax
    ax.figure.canvas.draw()
    assert ("dB" in ax.get_title()) == (model == "speckle")
    if bands < 3:
        means = result.mean_image()[0]
        factor = 20 if result.model.scale == "amplitude" else 10
        np.testing.assert_allclose(ax.images[0].get_array(), factor * np.log10(means) if model == "speckle" else means)
    assert result.plot(image=image, band=0).images[0].get_array().shape == (40, 40)


def test_plot_traces_the_boundaries():
    truth = three_regions()
    points = mi.segment(truth).plot().lines[0].get_xydata()
    edges = np.count_nonzero(np.diff(truth, axis=0)) + np.count_nonzero(np.diff(truth, axis=1))
    assert np.nansum(np.abs(np.diff(points, axis=0))) == edges


def test_plot_of_a_tree_draws_its_wedge_lines():
    rows, columns = np.indices((32, 32))
    result = mi.partition(20.0 * (columns < rows) + np.random.default_rng(0).normal(size=rows.shape))
    np.testing.assert_array_equal(result.plot().lines[0].get_xydata()[:2], [[-0.5, -0.5], [31.5, 31.5]])


@pytest.mark.parametrize("make_axes", [lambda: None, lambda: plt.subplots(2)[1][1], lambda: plt.axes((0, 0, 1, 0.5))])
def test_plot_of_a_volume_draws_three_sections(make_axes):
    volume = mi.datasets.porous_rock(40, rng=0)[0][:30, :36]
    result, ax = mi.segment(volume, volume=True, spacing=(2, 1, 1)), make_axes()
    for image, shown in ((None, result.mean_image()), (volume, volume)):
        figure = result.plot(ax, image=image).figure
        figure.canvas.draw()
        panels = [panel for panel in figure.axes if panel.images]
        for panel, section in zip(panels, (shown[15], shown[:, 18], shown[..., 20]), strict=True):
            np.testing.assert_allclose(panel.images[0].get_array(), section)
        assert [panel.get_aspect() for panel in panels] == [1, 2, 2]
        ax = None
