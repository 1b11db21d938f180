"""Every block of parameters, against finite differences."""

from dataclasses import replace

import numpy as np
import pytest

import mdlimage as mi
from mdlimage._head_scans import head, places
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.quadrature import Precision
from mdlimage.shapes.forward.anatomy.anatomy import Anatomy
from mdlimage.shapes.forward.anatomy.earlier_image import EarlierImage
from mdlimage.shapes.forward.fourier.calibration import Response
from mdlimage.shapes.forward.fourier.interiors import FlatInterior
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.rendering import FourierRendering
from mdlimage.shapes.forward.fourier.smooth_interior import SmoothInterior
from mdlimage.shapes.forward.parameters import NO_CALIBRATION, Parameters
from shapes.shape_cases import grid, measured

CURVES = (
    Curve.from_ring(mi.datasets.lobed_outline() / 100, 1, order=5),
    Curve.from_ring(descriptors.circle(np.array([0.03, 0.02]), 0.06), -0.4 + 0.2j, True, order=2),
)


def random_samples(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]


def flat():
    data = measured(grid(11), random_samples(3, 11, 11), coil_axis=0)
    return data, FlatInterior.of(data)


def given():
    options = {"intensity": lambda x, y: (1 + x / 50) / 300, "background": 1e-3, "fov": 100}
    data = measured(grid(11), random_samples(11, 11), **options)
    return data, FlatInterior.of(data)


def smooth():
    data = flat()[0]
    return data, SmoothInterior.from_images(np.ones((3, 32, 32), complex), Canvas(32), CURVES, data)


def smooth_off_the_grid():
    uv = np.random.default_rng(0).uniform(-0.05, 0.05, (120, 2))
    data = measured(uv, random_samples(2, 120), coil_axis=0, fov=100, noise_variance=1 + np.arange(240).reshape(2, -1))
    return data, SmoothInterior.from_images(np.ones((2, 32, 32), complex), Canvas(32), CURVES, data)


def lesions():
    data = flat()[0]
    image = mi.Raster(head(places(48)), (-0.5, 0.5, -0.5, 0.5))
    interior = Anatomy.unmoved(EarlierImage.of(image, 1.0), None, np.ones((3, 32, 32), complex), Canvas(32), data)
    return data, replace(interior, is_adjustable=True).with_lesion(CURVES[0], data.highest)


@pytest.mark.parametrize("model", [smooth, smooth_off_the_grid])
def test_a_smooth_interior_has_the_transform_of_its_intensity(model):
    data, interior = model()
    interior = interior.moved(0.1 * np.random.default_rng(1).normal(size=len(interior.prior()[0])))
    expected = mi.Contour(CURVES[0].coefficients).transform(data.uv, intensity=lambda x, y: interior.at(np.c_[x, y])[1])
    found = interior.fill(CURVES[0], data, Precision(1e-4, True)).samples[1]
    assert np.abs(found - expected).max() < 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("calibration", [NO_CALIBRATION, Response(7.0, 100.0, 0.3, -0.5)], ids=["plain", "response"])
@pytest.mark.parametrize("model", [flat, given, smooth, smooth_off_the_grid, lesions])
def test_gradient_and_normal_matrix(model, calibration):
    rng, (data, interior) = np.random.default_rng(1), model()
    interior = interior.moved(0.1 * rng.normal(size=len(interior.prior()[0])))
    parameters = Parameters(CURVES, interior, calibration, is_complex=True)
    mixing = np.eye(len(data.samples)) + 0.2 * random_samples(len(data.samples), len(data.samples))
    noise = replace(BandedNoise(data, np.array([0, 30]), np.array([4.0, 1.5])), mixing=mixing)

    def render(step=0.0):
        moved, precision = parameters.moved(step + np.zeros(layout.size)), Precision(1e-9, True)
        backdrop = moved.interior.backdrop(data.frequencies, precision).samples if model is lesions else 0.0
        return FourierRendering(data, moved, precision, backdrop)

    layout = parameters.layout
    rendering = render()
    before, normal, after = rendering.gradient(noise), rendering.normal(noise), rendering.gradient(noise)
    for block in (*layout.curves, layout.contrasts, layout.interior, layout.calibration, slice(0, layout.size)):
        step = np.zeros(layout.size)
        step[block] = 1e-6 * rng.normal(size=block.stop - block.start)
        ahead, behind = render(step), render(-step)
        slope = (ahead.misfit(noise) - behind.misfit(noise)) / 2
        assert [before @ step, after @ step] == pytest.approx([slope, slope], rel=1e-3, abs=0)
        change = noise.whiten(ahead.residual - behind.residual) / 2
        assert step @ normal @ step == pytest.approx(2 * np.linalg.norm(change) ** 2, rel=0.02, abs=0)
