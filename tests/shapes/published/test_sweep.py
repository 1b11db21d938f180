"""The published estimator."""

import pickle

import numpy as np
import pytest
import shapely
from skimage.measure import find_contours

import mdlimage as mi
from mdlimage.datasets import lobed_outline
from paper_shapes import tumour_scan
from shapes.shape_cases import error, grid, read_bart
from yardstick import shapes as yardstick


def order_six(rng):
    """A non-convex curve of radius about 20 whose sixth harmonic is 6% of its first."""
    t = np.arange(64) * 2 * np.pi / 64
    depths = [*rng.uniform(0.03, 0.15, 3), 0.12]  # a ripple of n lobes puts half its depth into harmonic n + 1
    radius = 20 * (1 + np.cos(np.outer(t, [2, 3, 4, 5]) + rng.uniform(0, 2 * np.pi, 4)) @ depths)
    basis = np.stack([np.cos(np.outer(t, range(7))), np.sin(np.outer(t, range(7)))], -1).reshape(64, -1)
    points = radius[:, None] * basis[:, 2:4] + rng.uniform(-4, 4, 2)
    return mi.Contour(np.linalg.lstsq(np.delete(basis, 1, axis=1), points, rcond=None)[0])


def test_picks_the_true_order():
    rng, uv, picked = np.random.default_rng(0), grid(21), []
    for _ in range(100):
        samples, _ = mi.simulate(order_six(rng), uv, snr_db=30, rng=rng)
        picked.append(mi.sweep_orders(uv, samples, max_order=8).order)
    assert picked.count(6) >= 98


@pytest.mark.parametrize("kind", yardstick.KINDS[1:])
def test_area_error_on_the_yardstick(kind):
    problems = [yardstick.problem(kind, seed) for seed in range(3)]
    sweeps = [mi.sweep_orders(p.uv, p.samples) for p in problems]
    assert np.mean([error(sweep, p.truth) for sweep, p in zip(sweeps, problems)]) < 0.055


def test_no_curve_crosses_itself_at_any_order():
    p = yardstick.problem("airplane")
    sweep = mi.sweep_orders(p.uv, p.samples, noise_variance=p.noise_variance, max_order=14)
    assert all(shapely.LinearRing(sweep.contour_at(order).points(20_000)).is_simple for order in sweep.orders)


def test_description_length_is_the_papers(kernels):
    p = yardstick.problem("grid")
    sweep = mi.sweep_orders(p.uv, p.samples, noise_variance=p.noise_variance, max_order=4)
    assert sweep.orders.tolist() == [1, 2, 3, 4]
    for order, length in zip(sweep.orders, sweep.description_lengths):
        contour, count = sweep.contour_at(order), len(p.uv)
        misfit = np.sum(np.abs(p.samples - yardstick.transform(contour.points(8000), p.uv)) ** 2) / p.noise_variance
        expected = misfit + count * np.log(np.pi * p.noise_variance) + (4 * order + 1) / 2 * np.log(2 * count)
        assert length == pytest.approx(expected, abs=0.05)
        assert contour.coefficients[2, 0] == pytest.approx(contour.coefficients[1, 1])


def test_the_default_sweep_reaches_high_orders():
    t = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    radius = 22 + np.cos(np.outer(t, [7, 15, 22])).sum(axis=1) * 0.7
    uv = grid(25, 0.018)
    samples, _ = mi.simulate(radius[:, None] * np.c_[np.cos(t), np.sin(t)], uv, snr_db=45, rng=0)
    assert mi.sweep_orders(uv, samples).order >= 23


def test_known_functions_inside_and_outside():
    scene = {"intensity": lambda x, y: np.exp(0.03j * x) * (2 + y / 50), "background": 0.5, "fov": 100}
    truth, uv = lobed_outline(), grid(15)
    samples, _ = mi.simulate(truth, uv, snr_db=40, rng=0, **scene)
    assert error(mi.sweep_orders(uv, samples, max_order=7, **scene), truth) < 0.03


def test_result_pickles_and_plots():
    p = yardstick.problem("grid")
    sweep = pickle.loads(pickle.dumps(mi.sweep_orders(p.uv, p.samples, max_order=5, start=p.truth)))
    assert sweep.plot().lines[0].get_xdata().tolist() == sweep.orders.tolist()
    assert not sweep.description_lengths.flags.writeable
    with pytest.raises(ValueError, match="order must be one of"):
        sweep.contour_at(9)


def test_barts_star(data_dir):
    corners = [(0.25, 0.25), (0, 0.15), (-0.25, 0.25), (-0.15, 0), (-0.25, -0.25), (0, -0.15), (0.25, -0.25), (0.15, 0)]
    assert error(mi.sweep_orders(*read_bart(data_dir, "star_radial")), np.array(corners)) < 0.03


def test_tumour_on_a_known_background_beats_the_difference_image(data_dir):
    uv, samples, _, background, truth = tumour_scan(data_dir, seed=0)
    empty, _ = mi.simulate(shapely.Polygon(), uv, snr_db=np.inf, background=background)
    x = np.linspace(-25, 25, 256)
    along_x, along_y = (np.exp(2j * np.pi * np.outer(k, x)) for k in uv.T)
    image = ((along_y.T * (samples - empty)) @ along_x).real
    cuts = [max(find_contours(image, level * image.max()), key=len) for level in np.arange(0.2, 0.8, 0.01)]
    best_cut = min(error(cut[:, ::-1] * (50 / 255) - 25, truth) for cut in cuts)
    assert error(mi.sweep_orders(uv, samples, background=background), truth) < best_cut
