import pickle

import dask.array
import numpy as np
import pytest
import xarray
from scipy import ndimage

import mdlimage as mi
import object_scenes
from mdlimage._native import segmentation as native
from yardstick import wide


def balls(shape, *rows, spacing=1):
    """Labels from rows of a centre and a radius."""
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    reach = np.array([np.linalg.norm(places - centre, axis=-1) - radius for *centre, radius in rows])
    return np.where(reach.min(axis=0) < 0, reach.argmin(axis=0) + 1, 0)


def noisy(clean, deviation=0.1):
    return np.random.default_rng(0).normal(clean, deviation)


def assert_found(result, truth, overlap=0.85):
    assert result.n_regions == truth.max()
    labels = np.asarray(result.labels)
    for k in range(1, truth.max() + 1):
        found = labels == np.bincount(labels[truth == k]).argmax()
        assert np.sum(found & (truth == k)) > overlap * np.sum(found | (truth == k)), k


DISCS = balls((120, 150), (35, 35, 18), (35, 68, 18), (85, 110, 22), (90, 30, 6), (0, 120, 15))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("deviation", [0, 0.1, 0.5])
def test_discs_are_split_and_filled(kernels, sign, deviation):
    holed = (DISCS > 0) & (balls(DISCS.shape, (88, 112, 7)) == 0)
    assert_found(mi.segment(noisy(sign * holed, deviation)).separate_objects(), DISCS, 0.8)


@pytest.mark.parametrize("shape", ["disc", "square", "rod", "ring"])
@pytest.mark.parametrize("size", [24, 400])
def test_one_clean_object_is_found_exactly(shape, size):
    y, x = 2 * (np.indices((size, size)) + 0.5) / size - 1
    truth = {"square": (abs(x) < 0.8) & (abs(y) < 0.8), "rod": (abs(x) < 0.8) & (abs(y) < 0.15)}.get(
        shape, np.hypot(x, y) < 0.7
    )
    image = truth & (np.hypot(x, y) > 0.45) if shape == "ring" else truth
    np.testing.assert_array_equal(mi.segment(image).separate_objects().labels, truth)


@pytest.mark.parametrize("name", ["cells", "large, dim, dark spots", "large, bright spots, glow", "crowded", "small"])
def test_made_up_cultures(name):
    (case,) = object_scenes.sets(range(7, 8))[name]()
    assert wide.score("nuclei", mi.segment(case.image).separate_objects().labels, case) <= 0.12


def test_measured_nuclei(data_dir):
    cases = wide.measured("nuclei")
    assert np.mean([wide.score("nuclei", mi.segment(c.image).separate_objects().labels, c) for c in cases]) <= 0.12


@pytest.mark.parametrize(("spacing", "deviation"), [((1, 1, 1), 1), ((2, 1, 1), 0.3)])
def test_spheres_in_a_volume(spacing, deviation):
    shape = (48 // spacing[0], 48, 64)
    truth = balls(shape, (15, 15, 15, 10), (15, 15, 33, 10), (33, 33, 48, 11), (35, 34, 14, 7), spacing=spacing)
    result = mi.segment(noisy(-1.0 * (truth > 0), deviation), volume=True, spacing=spacing).separate_objects()
    assert_found(result, truth, 0.8)
    assert result.regions["volume"].sum() == pytest.approx(np.count_nonzero(truth) * spacing[0], rel=0.05)


def test_the_table_and_graph_describe_the_objects():
    image = noisy(DISCS > 0)
    result = pickle.loads(pickle.dumps(mi.segment(image))).separate_objects()
    labels, table = result.labels, result.regions
    np.testing.assert_allclose(table["integrated_1"], ndimage.sum_labels(image, labels, table["label"]))
    np.testing.assert_array_equal(table["size"], np.bincount(labels.ravel())[1:])
    assert np.transpose(result.adjacency.nonzero()).tolist() == [[1, 2], [2, 1]]
    assert result.description_length == pytest.approx(mi.description_length(image, labels))
    assert result.coarsen(5).n_regions == 4
    assert result.separate_objects() is result


def test_masks_zones_classes_and_min_size_carry_over():
    image, valid = noisy(DISCS > 0), np.random.default_rng(1).random(DISCS.shape) > 0.03
    valid[:, 125:] = False
    assert_found(mi.segment(image, mask=valid).separate_objects(), DISCS * valid)
    assert mi.segment(image, min_size=150).separate_objects().n_regions == 4
    assert mi.segment(image, classes=2).separate_objects().regions["class"].tolist() == [2] * 5
    zones = np.where(np.indices(DISCS.shape)[0] < 85, 4, 9)
    result = mi.segment(image, within=zones).separate_objects()
    np.testing.assert_array_equal(result.paint(result.regions["zone"]), zones * (result.labels > 0))


def test_fill_is_no_object_but_may_be_the_background():
    image = noisy(5 - (DISCS > 0))
    image[100:, 50:85] = -9999
    assert_found(mi.segment(image).separate_objects(), DISCS)
    assert_found(mi.segment(noisy(DISCS > 0) * (DISCS > 0)).separate_objects(), DISCS)


def test_lazy_images_and_coordinates():
    image = xarray.DataArray(dask.array.from_array(noisy(DISCS > 0), 50), dims=("y", "x"))
    result = mi.segment(image, tile=64).separate_objects()
    assert_found(result, DISCS)
    assert result.labels.dims == ("y", "x")


def test_band_and_bright_choose_the_objects():
    other = balls(DISCS.shape, (90, 60, 14), (40, 120, 12))
    result = mi.segment(noisy([DISCS > 0, 0.7 * (other > 0), 0 * DISCS]), channel_axis=0)
    assert_found(result.separate_objects(band=0), DISCS)
    assert_found(result.separate_objects(band=1), other)
    both = mi.segment(noisy(1.0 * (DISCS > 0) - (other > 0)))
    assert_found(both.separate_objects(bright=True), DISCS)
    assert_found(both.separate_objects(bright=False), other)


@pytest.mark.parametrize(
    "image", [noisy(np.zeros((90, 90))), np.ones((20, 20)), np.ones((1, 1)), noisy(np.ones((20,) * 3))]
)
def test_a_featureless_image_has_no_objects(image, tmp_path):
    result = mi.segment(image, volume=image.ndim == 3).separate_objects()
    assert not result.labels.any()
    assert {len(column) for column in (result.regions | result.summarize(image)).values()} == {0}
    assert len(result.summarize(result.labels, categorical=True)["majority"]) == 0
    assert np.isnan(result.mean_image()).all()
    assert result.coarsen(3).adjacency.shape == (0, 0)
    result.plot()
    mi.io.write_means(tmp_path / "means.tif", result)
    if image.ndim == 2:
        assert len(result.to_geopandas()) == 0
        mi.io.write_polygons(tmp_path / "objects.gpkg", result)


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (2, 3)])
def test_thin_images(shape):
    image = np.arange(np.prod(shape)).reshape(shape) // 2 % 10 == 1
    assert mi.segment(image).separate_objects().labels.shape == shape


def test_bad_input_is_named(monkeypatch):
    image = noisy(DISCS > 0)
    result = mi.segment(image)
    with pytest.raises(ValueError, match="band"):
        result.separate_objects(band=1)
    with pytest.raises(TypeError, match="bright"):
        result.separate_objects(bright="dark")
    image[:] = image[::-1].copy()
    with pytest.raises(ValueError, match="image must not change"):
        result.separate_objects()
    monkeypatch.setattr("mdlimage.segmentation.objects.description.MOST_PIXELS", 1000)
    with pytest.raises(ValueError, match="at most 1,000 pixels"):
        result.separate_objects()


@pytest.mark.parametrize("spacing", [[1, 1], [1, 2.5], [3, 1, 0.7]])
def test_depth_matches_scipy(kernels, spacing):
    inside = ndimage.gaussian_filter(noisy(np.zeros((31,) * len(spacing))), 2) > -0.005
    expected = ndimage.distance_transform_edt(inside, spacing)
    np.testing.assert_allclose(native.measure_depth(inside, spacing, 2), expected, rtol=1e-6)
