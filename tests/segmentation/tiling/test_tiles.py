import multiprocessing
import pickle
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from skimage.measure import label

import mdlimage as mi
from large_scene import seam_boundary
from segmentation.tiling.dying_worker import DieMidway
from yardstick import scenes

IMAGE, TRUTH = (array[:300] for array in mi.datasets.speckled_fields(400, rng=3))


@pytest.mark.parametrize("kind", ["speckle4", "dualpol"])
def test_tiles_agree_with_the_whole_and_leave_no_seams(kind):
    image, _ = scenes.scene(kind, 1, 2048)
    run = partial(mi.segment, image, channel_axis=-1 if image.ndim == 3 else None)
    whole, tiled = run().labels, run(tile=512).labels
    assert scenes.scores(tiled, whole)["ari"] >= 0.97
    assert seam_boundary(tiled, 512) <= 1.2 * seam_boundary(whole, 512)


@pytest.mark.parametrize("tile", [33, 100, 299, 1000])
def test_tiled_labels_and_tables_are_sound(tile):
    mask = np.ones(IMAGE.shape, bool)
    mask[:140, :140] = mask[199] = False
    result = mi.segment(IMAGE, mask=mask, tile=tile)
    labels, table = result.labels, result.regions
    assert_array_equal(labels > 0, mask)
    assert str(result.model) == str(mi.segment(IMAGE, mask=mask).model)
    assert label(labels, connectivity=1).max() == labels.max() == result.n_regions
    assert scenes.scores(labels, TRUTH * mask)["ari"] > 0.95
    assert_allclose(table["mean_1"], [IMAGE[labels == k].mean(dtype=float) for k in table["label"]])
    assert_allclose(table["centroid_column"], [np.nonzero(labels == k)[1].mean() for k in table["label"]])
    assert result.description_length == pytest.approx(
        mi.description_length(IMAGE, labels, mask=mask, model=result.model)
    )


def test_a_dask_array_gives_lazy_labels_that_do_all_that_others_do(monkeypatch):
    monkeypatch.setattr("mdlimage.images.strips.STRIP_ROWS", 70)
    bands = np.stack([IMAGE, IMAGE[::-1]])
    eager = mi.segment(bands, channel_axis=0, mask=TRUTH != 9, tile=128)
    lazy = mi.segment(da.from_array(bands, (1, 90, 70)), channel_axis=0, mask=da.from_array(TRUTH != 9), tile=128)
    lazy = pickle.loads(pickle.dumps(lazy))
    assert isinstance(lazy.labels, da.Array)
    assert_array_equal(lazy.labels, eager.labels)
    assert_array_equal(lazy.mean_image(), eager.mean_image())
    assert_array_equal(lazy.adjacency.toarray(), eager.adjacency.toarray())
    assert lazy.coarsen(20).labels.max().compute() == lazy.coarsen(20).n_regions < lazy.n_regions
    other = np.where(np.indices(IMAGE.shape)[0] < 75, np.nan, IMAGE)
    for column, values in lazy.summarize(da.from_array(other, 64)).items():
        assert_allclose(values, eager.summarize(other)[column])
    assert lazy.plot().images


@pytest.mark.parametrize("layout", [{"tiled": True}, {"compress": "deflate"}])
def test_a_large_file_is_tiled_without_being_asked(write_raster, tmp_path, monkeypatch, layout):
    monkeypatch.setattr("mdlimage.segmentation.tiling.plan.MEMORY_BUDGET", 2**22)
    result = mi.segment(mi.io.open_image(write_raster("large.tif", IMAGE, **layout)))
    assert result.labels.numblocks == (3, 4)
    mi.io.write_labels(tmp_path / "labels.tif", result)
    written = np.nan_to_num(mi.io.open_image(tmp_path / "labels.tif")[:][..., 0])
    assert_array_equal(written, mi.segment(IMAGE, tile=128).labels)


@pytest.mark.parametrize("fill", [np.nan, 0])
def test_one_small_island_of_data_is_found(fill):
    image = np.full((2000, 1500), fill, np.float32)
    image[1900:, :112] = IMAGE[:100, :112]
    assert scenes.scores(mi.segment(image, tile=256).labels[1900:, :112], TRUTH[:100, :112])["ari"] > 0.95


def test_a_class_that_lies_between_the_sampled_windows_is_found(monkeypatch):
    monkeypatch.setattr("mdlimage.segmentation.tiling.sampling._CLASS_WINDOWS", 4)  # one in each corner
    truth = np.tile(np.repeat([2, 3], 60), (600, 5))
    truth[260:330, 250:340] = 1
    result = mi.segment(np.random.default_rng(0).normal(4 * truth), classes=3, tile=256)
    assert np.mean(result.classes == truth) > 0.999


def test_a_band_that_is_constant_in_the_sampled_windows_still_counts():
    bands = np.random.default_rng(0).normal(50, 4, (2, 1200, 1200))
    patch = np.pad(np.ones((60, 70), bool), ((80, 1060), (80, 1050)))
    bands[1] *= patch
    assert_array_equal(mi.segment(bands, channel_axis=0, tile=512).labels == 2, patch)


def test_featureless_and_empty_scenes():
    assert mi.segment(np.random.default_rng(0).gamma(1, size=(500, 500)), tile=64).n_regions == 1
    assert mi.segment(da.ones((300, 200)), tile=64).n_regions == 1
    with pytest.raises(ValueError, match="valid pixel"):
        mi.segment(da.full((300, 200), np.nan), tile=64)
    with pytest.raises(ValueError, match="at most 131,072 tiles"):
        mi.segment(da.ones((10**7, 10**7), chunks=10**6))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_cluster_survives_the_death_of_a_worker(write_raster, tmp_path):
    scene, marker = mi.io.open_image(write_raster("scene.tif", IMAGE)), tmp_path / "killed"
    expected = mi.segment(scene, tile=64).labels
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, local_directory=tmp_path) as cluster, Client(cluster) as client:
        client.register_plugin(DieMidway(marker))
        assert_array_equal(mi.segment(scene, tile=64).labels, expected)
        assert marker.exists()
        assert_array_equal(mi.segment(da.from_array(IMAGE, 150), tile=64).labels.compute(), expected)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", ["threads", *multiprocessing.get_all_start_methods()])
def test_chips_and_slices_run_through_any_executor(start):
    uv = mi.fft_uv((13, 13), spacing=100 / 13)
    samples, _ = mi.simulate(mi.datasets.lobed_outline(), uv, snr_db=25, rng=0)
    calls = [partial(mi.segment, IMAGE, tile=tile, threads=2) for tile in (None, 128)]
    calls += [partial(mi.partition, IMAGE), partial(mi.fit_shape, uv, samples), partial(mi.sweep_orders, uv, samples)]
    expected = [call() for call in calls]  # first, so that a fork inherits whatever they leave behind
    pool = ThreadPoolExecutor(3) if start == "threads" else ProcessPoolExecutor(2, multiprocessing.get_context(start))
    with pool:
        *images, fit, sweep = (future.result(120) for future in [pool.submit(call) for call in calls])
    for result, wanted in zip(images, expected):
        assert_array_equal(result.labels, wanted.labels)
    assert (fit.area, sweep.contour.area) == (expected[3].area, expected[4].contour.area)
