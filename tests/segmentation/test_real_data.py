import numpy as np
import pytest
import rasterio
from skimage import io, segmentation

import mdlimage as mi
from segmentation.helpers import assert_sound
from segmentation_accuracy import SHIFTS
from yardstick import real, scenes

pytestmark = [pytest.mark.usefixtures("data_dir"), pytest.mark.filterwarnings("ignore:Dataset has no geotransform")]


def read(path):
    with rasterio.open(path) as file:
        return file.read()


def test_flevoland():
    image, truth = real.flevoland()
    labels = mi.segment(image, channel_axis=-1).labels
    assert real.covering(labels, truth) >= 0.72
    assert scenes.scores(labels, truth)["vi"] <= 1.45
    # One band's score moves between 0.52 and 0.59 with the crop, so six are averaged.
    crops = [np.s_[top:, left:] for top, left in SHIFTS]
    assert np.mean([real.covering(mi.segment(image[crop][..., 0]).labels, truth[crop]) for crop in crops]) >= 0.56


def test_mstar(data_dir):
    overlaps = []
    for path in sorted((data_dir / "mstar").glob("BMP2*[0-9]")):
        amplitude, classes = real.mstar(path)
        result = mi.segment(amplitude)
        assert (result.model.scale, result.n_regions <= 8) == ("amplitude", True)
        overlaps.append([real.class_iou(result.labels, classes, wanted) for wanted in (1, 2)])
    assert (np.mean(overlaps, axis=0) >= [0.62, 0.55]).all()


@pytest.mark.parametrize("chip", ["India_900498", "Spain_7370579", "Sri-Lanka_534068"])
def test_floods(data_dir, chip):
    image, (water,) = (read(data_dir / "sentinel1" / f"{chip}_{name}Hand.tif") for name in ("S1", "Label"))
    result = mi.segment(image, channel_axis=0)
    assert (result.model.scale, result.n_regions < 1500) == ("dB", True)
    rarer = int((water == 1).sum() < (water == 0).sum())
    cells = segmentation.slic(np.nan_to_num(image, nan=-20), result.n_regions, 0.1, sigma=2, channel_axis=0)
    assert real.class_iou(result.labels, water, rarer) > real.class_iou(cells, water, rarer)
    for factor in (10, 20):
        assert scenes.scores(mi.segment(10 ** (image / factor), channel_axis=0).labels, result.labels)["ari"] >= 0.95


@pytest.mark.parametrize("name", ["226043.jpg", "259060.jpg", "dsb2018_img2d.tif"])
def test_optical_images_have_no_terraces(data_dir, name):
    path = data_dir / "optical" / name
    result = mi.segment(np.moveaxis(io.imread(path), -1, 0) if path.suffix == ".jpg" else read(path), channel_axis=0)
    assert_sound(result)
    assert 20 < result.n_regions < 500


def test_water_in_a_multispectral_chip(data_dir):
    image = read(data_dir / "optical" / "Spain_7370579_S2Hand.tif")
    (water,) = read(data_dir / "sentinel1" / "Spain_7370579_LabelHand.tif")
    result = mi.segment(image, channel_axis=0)
    assert np.median(result.regions["size"]) > 20
    cells = segmentation.slic(np.log(image + 1.0), result.n_regions, 0.1, channel_axis=0)
    assert real.class_iou(result.labels, water, 1) > real.class_iou(cells, water, 1)
