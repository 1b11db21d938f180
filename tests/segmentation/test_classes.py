import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import mdlimage as mi
from segmentation.helpers import assert_sound
from yardstick import wide

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def crops(looks=4):
    """Radar fields of three crops, 3 dB apart, and each pixel's crop."""
    fields = mi.datasets.speckled_fields(256, rng=0)[1]
    crop = np.random.default_rng(1).integers(1, 4, fields.max() + 1)[fields]
    return 2.0**crop * np.random.default_rng(2).gamma(looks, 1 / looks, crop.shape), crop


# The bounds are the errors of the tuned peer in bench/yardstick/wide_peers.py on these scenes.
@pytest.mark.parametrize(
    ("kind", "seed", "peer"),
    [("foam", 1, 0.036), ("foam", 6, 0.101), ("phases", 2, 0.079), ("phases", 4, 0.216), ("volume", 1, 0.086)],
)
def test_auto_finds_the_count_and_beats_the_peer(kind, seed, peer):
    case = wide.scene(kind, seed)
    result = mi.segment(case.image, classes="auto", volume=kind == "volume")
    assert_sound(result)
    assert result.classes.max() == case.classes.max()
    assert wide.class_error(result.classes, case) < peer


@pytest.mark.parametrize("classes", [3, "auto"])
@pytest.mark.parametrize("to_scale", [np.positive, np.sqrt, lambda power: 10 * np.log10(power)])
def test_crops_in_radar_come_darkest_first(classes, to_scale):
    power, crop = crops()
    result = mi.segment(to_scale(power), classes=classes)
    assert np.mean(result.classes == crop) > 0.99
    assert_allclose(result.class_table["mean_1"], to_scale(np.array([2.0, 4, 8])), rtol=0.02)


def test_the_tables_agree_with_the_image_of_classes():
    case = wide.scene("phases", 2)
    image = np.where(np.indices(case.image.shape)[0] > 20, case.image, np.nan)
    for result in (
        first := mi.segment(image, classes=4),
        first.coarsen(20),
        mi.segment(image, classes=4, min_size=200),
    ):
        classes, table = result.classes, result.class_table
        assert_array_equal(classes == 0, np.isnan(image))
        assert_array_equal(result.paint(result.regions["class"]), classes)
        assert_array_equal(table["size"], np.bincount(classes.ravel())[1:])
        assert_allclose(table["share"], table["size"] / np.isfinite(image).sum())
        assert_allclose(table["mean_1"], ndimage.mean(image, classes, table["class"]))
        assert table["regions"].sum() == result.n_regions
        assert (np.diff(table["mean_1"]) > 0).all()


def test_classes_that_differ_in_one_band_of_several_with_gaps():
    _, crop = crops()
    image = np.random.default_rng(0).normal(size=(3, *crop.shape)) + 2.0 * np.array([crop == 2, crop == 3, crop > 1])
    image[2, 100:] = np.nan
    found = mi.segment(image, channel_axis=0, classes=3).classes
    assert wide.class_error(found, wide.Case(image, crop, crop)) < 0.02


@pytest.mark.parametrize("kind", ["foam", "crops"])
def test_tiles_give_the_same_classes(kind):
    image, count = (wide.scene("foam", 3).image, 2) if kind == "foam" else (crops()[0], 3)
    whole, tiled = (mi.segment(image, classes=count, tile=tile) for tile in (None, 100))
    assert_sound(tiled)
    assert np.mean(whole.classes == tiled.classes) > 0.995
    touching = tiled.adjacency.tocoo()
    assert (tiled.regions["class"][touching.row] != tiled.regions["class"][touching.col]).all()


def test_zones_cut_the_regions_but_not_the_classes():
    power, _ = crops()
    zones = 1 + (np.indices(power.shape)[1] > 100)
    plain, zoned = (mi.segment(power, classes=3, within=within) for within in (None, zones))
    assert_array_equal(zoned.classes, plain.classes)
    assert_array_equal(zoned.paint(zoned.regions["zone"]), zones)


def test_fill_has_no_class():
    power, crop = crops()
    power[:40] = -9999
    classes = mi.segment(power, classes=3).classes
    assert not classes[:40].any()
    assert np.mean(classes[40:] == crop[40:]) > 0.99


def test_classes_that_the_image_lacks_are_empty():
    noise = np.random.default_rng(0).normal(size=(90, 90))
    assert_array_equal(mi.segment(noise, classes="auto").class_table["share"], [1])
    assert_array_equal(mi.segment(noise, classes=3).class_table["share"], [1, 0, 0])


@pytest.mark.parametrize(
    ("classes", "error"), [(0, ValueError), (65, ValueError), ("two", ValueError), (2.5, TypeError)]
)
def test_a_bad_count_is_named(classes, error):
    with pytest.raises(error, match="classes"):
        mi.segment(np.eye(9), classes=classes)


def test_a_result_without_classes_says_how_to_get_them():
    with pytest.raises(AttributeError, match="`classes` to segment"):
        _ = mi.segment(np.eye(9)).class_table
