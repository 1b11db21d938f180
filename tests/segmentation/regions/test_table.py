import dask.array
import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops

import mdlimage as mi
from mdlimage.images.source import open_source
from mdlimage.segmentation.regions.geometry import geometry_table
from mdlimage.segmentation.regions.table import RegionSums, measure_regions
from mdlimage.segmentation.results import Regions


def regions_of(labels, values, **options):
    sums = measure_regions(values[..., None], np.asarray(labels), int(labels.max()), None, 2)
    origin = open_source(values, volume=labels.ndim == 3, **options).origin
    return Regions(description_length=0, model=mi.NoiseModel("gaussian"), _labels=labels, _sums=sums, _origin=origin)


def blobs(shape):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)
    return ndimage.label(field > field.std())[0], field


@pytest.mark.parametrize(("shape", "spacing"), [((300, 280), (0.5, 2)), ((50, 44, 60), (3, 0.5, 1))])
def test_table_matches_scikit_image(kernels, shape, spacing):
    labels, values = blobs(shape)
    table = regions_of(labels, values, spacing=spacing).regions
    axes, box = ["slice", "row", "column"], ["front", "top", "left", "back", "bottom", "right"]
    if len(shape) == 2:
        axes, box = axes[1:], box[1:3] + box[4:]
    for row, expected in enumerate(regionprops(labels, values, spacing=spacing)):
        found = {name: column[row] for name, column in table.items()}
        assert tuple(found[name] for name in box) == expected.bbox
        np.testing.assert_allclose(np.multiply([found[f"centroid_{a}"] for a in axes], spacing), expected.centroid)
        assert found["area" if len(shape) == 2 else "volume"] == pytest.approx(expected.area)
        assert found["integrated_1"] == pytest.approx(values[labels == row + 1].sum())
        if found["size"] > 50:
            assert found["major_axis_length"] == pytest.approx(expected.axis_major_length)
            assert found["minor_axis_length"] == pytest.approx(expected.axis_minor_length, abs=1e-5)


@pytest.mark.parametrize("spacing", [(1, 1), (0.3, 1), (1, 1, 1), (2, 0.5, 0.7)])
def test_a_ball_has_its_true_boundary(spacing):
    radius, rank = 20.3, len(spacing)
    axes = np.meshgrid(*(np.arange(-24, 24, side) + 0.17 for side in spacing), indexing="ij")
    ball = (np.linalg.norm(axes, axis=0) < radius).astype(np.int32)
    table = regions_of(ball, ball * 1.0, spacing=spacing).regions
    name, expected = ("perimeter", 2 * np.pi * radius) if rank == 2 else ("surface_area", 4 * np.pi * radius**2)
    assert table[name][0] == pytest.approx(expected, rel=0.01)
    assert table["minor_axis_length"][0] == pytest.approx(2 * radius, rel=0.01)


def test_perimeter_matches_scikit_image():
    labels, values = blobs((90, 70))
    expected = [region.perimeter_crofton for region in regionprops(labels)]
    np.testing.assert_allclose(regions_of(labels, values).regions["perimeter"], expected)


@pytest.mark.parametrize("shape", [(90, 70), (30, 24, 20)])
def test_lazy_labels_give_the_same_answers(monkeypatch, shape):
    monkeypatch.setattr("mdlimage.images.strips.STRIP_ROWS", 7)
    labels, values = blobs(shape)
    whole, lazy = regions_of(labels, values), regions_of(dask.array.from_array(labels, 16), values)
    for table in (lazy.regions, lazy.summarize(values)):
        for name, column in table.items():
            np.testing.assert_allclose(column, whole.regions[name], atol=1e-6, err_msg=name)
    np.testing.assert_array_equal(lazy.mean_image(), np.r_[np.nan, whole.regions["mean_1"]][labels])
    assert lazy.paint(np.ones((lazy.n_regions, 2))).compute().shape == (*shape, 2)
    assert " x ".join(map(str, shape)) in repr(lazy)


def test_blocks_of_a_volume_add_up():
    labels, values = np.random.default_rng(0).integers(0, 4, (8, 9, 10), np.int32), blobs((8, 9, 10))[1][..., None]
    parts = [
        measure_regions(values[at].copy(), labels[at], 3, None, 1).shifted(*corner)
        for at, corner in ((np.s_[:3], (0, 0, 0)), (np.s_[3:, :, :6], (3, 0, 0)), (np.s_[3:, :, 6:], (3, 0, 6)))
    ]
    joined = RegionSums.concatenate(parts).regroup(np.array([0] + [1, 2, 3] * 3))
    for name, column in measure_regions(values, labels, 3, None, 1).table().items():
        np.testing.assert_allclose(joined.table()[name], column)


def test_spacing_survives_tiles_and_coarsening():
    image = mi.datasets.speckled_fields(200, rng=0)[0]
    result = mi.segment(dask.array.from_array(image), tile=64, spacing=0.5).coarsen(30)
    labels = np.asarray(result.labels)
    in_pixels = geometry_table(labels, measure_regions(image[..., None], labels, result.n_regions, None, 1), None)
    np.testing.assert_allclose(result.regions["perimeter"], in_pixels["perimeter"] / 2)
    np.testing.assert_allclose(result.regions["area"], np.bincount(labels.ravel())[1:] / 4)
    with pytest.raises(ValueError, match="spacing"):
        mi.segment(image, spacing=(1, 2, 3))
