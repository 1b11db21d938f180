"""The model of a scanner's readings, against finite differences and dense linear algebra."""

from dataclasses import replace

import numpy as np
import pytest

import mdlimage as mi
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.forward.parameters import Parameters
from mdlimage.shapes.forward.rays.calibration import Material, Scanner
from mdlimage.shapes.forward.rays.detector import Views
from mdlimage.shapes.forward.rays.model import RayModel
from mdlimage.shapes.forward.rays.noise import RayNoise

CURVES = (
    Curve.from_ring(mi.datasets.lobed_outline() / 100, 1, order=5),
    Curve.from_ring(descriptors.circle(np.array([0.03, 0.02]), 0.06), -0.4, True, order=2),
)


def model(binning=1, cells=96):
    rng = np.random.default_rng(0)
    readings = rng.uniform(0, 1, (7, cells))
    readings[2, 10:14] = np.nan
    views = Views.of(readings, np.ones(1), rng.uniform(0, 6, 7), 1 / cells, 0.3)
    return RayModel(views.binned(binning, 0), views, 1.0, 1.0, None, 1)


@pytest.mark.parametrize("binning", [1, 2])
def test_gradient_and_normal_matrix(binning):
    rng, data = np.random.default_rng(1), model(binning)
    scanner = Scanner.ideal(48.3, 5, 0, 1)
    scanner = scanner.moved(0.3 * np.minimum(scanner.deviations, 1))
    parameters = Parameters(CURVES, Material(1.7), scanner, is_complex=False)
    noise, layout = RayNoise(data, 0.01, growth=1.0, edge=0.01, rings=0.004), parameters.layout
    rendering = data.render(parameters, noise)
    singles = [slice(index, index + 1) for index in range(layout.contrasts.start, layout.size)]
    for block in (*layout.curves, *singles):
        step = np.zeros(layout.size)
        step[block] = 1e-6 * rng.normal(size=block.stop - block.start)
        ahead, behind = (data.render(parameters.moved(sign * step), noise) for sign in (1, -1))
        change = (ahead.residual - behind.residual) / 2
        energy = np.vdot(change, noise.weighted(change))
        slope = (ahead.misfit(noise) - behind.misfit(noise)) / 2
        assert rendering.gradient(noise) @ step == pytest.approx(slope, abs=0.5 * np.sqrt(energy))
        assert step @ rendering.normal(noise) @ step == pytest.approx(energy, rel=0.06, abs=0)


def test_ring_offsets_are_integrated_out_exactly():
    data = model(cells=20)
    noise, valid = RayNoise(data, 0.01, growth=1.0, edge=0.01, rings=0.004), data.views.valid
    cell = np.nonzero(valid)[1]
    covariance = np.diag(noise.roots[valid] ** -2) + 0.004 * (cell[:, None] == cell)
    residual = data.views.values
    assert noise.weighted(residual)[valid] == pytest.approx(np.linalg.solve(covariance, residual[valid]))
    assert noise.nats == pytest.approx(np.linalg.slogdet(2 * np.pi * covariance)[1] / 2)


def test_noise_is_recovered_from_a_draw_of_it():
    rng = np.random.default_rng(2)
    views = Views.of(rng.uniform(0, 1, (60, 400)), np.ones(1), np.arange(60) / 20, 1 / 400, 0)
    data = replace(model(), views=views, whole=views)
    residual = rng.normal(0, 0.01 * np.exp(views.values)) + rng.normal(0, 0.005, 400)
    noise = data.first_noise()
    for _ in range(4):
        noise = noise.refitted(residual, 0, with_rings=True)
    assert [noise.level, noise.growth] == pytest.approx([1e-4, 2], rel=0.1)
    assert noise.rings == pytest.approx(0.005**2, rel=0.3)
