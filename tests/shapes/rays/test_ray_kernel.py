"""The ray kernel against exact chords, ASTRA's projector and finite differences."""

import numpy as np
import pytest
import shapely
from scipy import ndimage

import mdlimage as mi
from mdlimage._native import rays
from yardstick import parts

ANGLES = np.array([0.0, 0.3, np.pi / 2, 2.0, 4.1, -1.0])
LOBED = mi.Contour.from_points(mi.datasets.lobed_outline(), 6)
HOLE = mi.Contour([[3, 2], [6, 1], [-1, 4]])
FAR = mi.Contour([[60, -45], [5, 0], [0, 5]])  # outside most views
CURVES = [LOBED.coefficients, HOLE.coefficients, FAR.coefficients]
CONTRASTS = [1.0, -1.0, 0.5]


def projection(curves=CURVES, contrasts=CONTRASTS, **changes):
    beam = {"angles": ANGLES, "cells": 90, "center": 43.3, "pitch": 1.1, "divergence": 1 / 200, "blur": 0.4}
    return rays.Projection(curves, contrasts, **{"spacing": 0.25, "threads": 1, **beam, **changes})


def lengths(source, cells=90, center=43.3, **changes):
    offsets = (np.arange(cells) - center) * 1.1
    depths = projection(divergence=1 / (source or np.inf), cells=cells, center=center, **changes).depths(0)
    return depths * np.hypot(1, offsets / (source or np.inf))


@pytest.mark.parametrize("source", [None, 150])
@pytest.mark.parametrize(("cells", "center"), [(90, 43.3), (30, 14.5), (50, 2.2)])
@pytest.mark.parametrize("blur", [0, 0.7])
def test_lengths_are_the_exact_chords_averaged_over_each_cell(kernels, source, cells, center, blur):
    steps, margin = 61, 4
    offsets = ((np.arange((cells + 2 * margin) * steps) - steps // 2) / steps - margin - center) * 1.1
    chords = sum(
        contrast * parts.chords(shapely.Polygon(contour.points(2000)), ANGLES, offsets, source)
        for contour, contrast in zip((LOBED, HOLE, FAR), CONTRASTS)
    )
    chords = ndimage.gaussian_filter1d(chords, blur * steps) if blur else chords
    expected = chords.reshape(len(ANGLES), -1, steps).mean(axis=2)[:, margin:-margin]
    assert np.abs(lengths(source, cells, center, blur=blur) - expected).max() < 0.02


@pytest.mark.parametrize("source", [None, 150])
def test_the_geometry_is_astras(source):
    astra = pytest.importorskip("astra")
    pixel, size = 0.1, 1000
    axis = (np.arange(size) - (size - 1) / 2) * pixel
    solid = shapely.Polygon(LOBED.points(1000), [HOLE.points(500)])
    image = shapely.contains_xy(solid, *np.meshgrid(axis, -axis)).astype(np.float32)
    if source:
        beam = astra.create_proj_geom("fanflat", 1.5 * 1.1 / pixel, 90, ANGLES, source / pixel, 0.5 * source / pixel)
    else:
        beam = astra.create_proj_geom("parallel", 1.1 / pixel, 90, ANGLES)
    projector = astra.create_projector("strip_fanflat" if source else "strip", beam, astra.create_vol_geom(size, size))
    expected = astra.create_sino(image, projector)[1] * pixel
    astra.clear()
    found = lengths(source, center=44.5, blur=0, curves=CURVES[:2], contrasts=CONTRASTS[:2])
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.05


def test_derivatives_with_respect_to_the_axis_are_finite_differences(kernels):
    for order in (1, 2):
        above, below = (projection(center=43.3 + step).depths(order - 1) for step in (0.02, -0.02))
        found = projection().depths(order)
        assert np.abs((above - below) / 0.04 - found).max() < 5e-3 * np.abs(found).max()


@pytest.mark.parametrize("merged", [1, 3])
def test_normal_equations_are_those_of_a_jacobian_by_finite_differences(kernels, merged):
    rng = np.random.default_rng(0)
    shape = (len(ANGLES), 90 // merged)
    slopes, others, pooling = rng.uniform(0.5, 1, (len(ANGLES), 90)), rng.normal(size=(*shape, 3)), rng.random(shape)
    pooling /= np.linalg.norm(pooling, axis=0) * 2  # so that the matrix stays positive definite

    def readings(curves, contrasts=CONTRASTS):
        return (projection(curves, contrasts).depths(0) * slopes).reshape(*shape, merged).sum(axis=2)

    columns = []
    for index, curve in enumerate(CURVES):
        for step in 1e-3 * np.eye(curve.size).reshape(-1, *curve.shape):
            above, below = (readings([curve + sign * step], [CONTRASTS[index]]) for sign in (1, -1))
            columns.append((above - below) / 2e-3)
    columns += [readings([curve], [1.0]) for curve in CURVES[1:]]
    jacobian = np.concatenate([np.stack(columns, axis=2), others], axis=2)
    pooled = np.einsum("vc,vci->ci", pooling, jacobian)
    expected = np.einsum("vci,vcj->ij", jacobian, jacobian) - pooled.T @ pooled

    normal = projection().normal_equations(slopes, np.moveaxis(others, 2, 0), pooling, np.array([False, True, True]))
    scales = np.sqrt(expected.diagonal())
    assert np.abs((normal - expected) / np.outer(scales, scales)).max() < 5e-3


def test_results_do_not_depend_on_the_threads():
    angles = np.linspace(0, 6, 700)  # several chunks
    ones = np.ones((700, 90))

    def results(threads):
        beam = projection(angles=angles, threads=threads)
        return beam.depths(0), beam.normal_equations(ones, ones[None], ones, np.ones(3, bool))

    for alone, shared in zip(results(1), results(3)):
        assert np.array_equal(alone, shared)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"curves": [np.full((3, 2), np.nan)], "contrasts": [1.0]}, "finite"),
        ({"curves": [np.ones((4, 2))], "contrasts": [1.0]}, "shape"),
        ({"contrasts": [1.0]}, "one contrast per curve"),
        ({"center": np.inf}, "finite"),
        ({"blur": -1}, "blur"),
        ({"spacing": 1e-9}, "too long"),
    ],
)
def test_the_kernel_refuses_what_it_cannot_trace(changes, words):
    with pytest.raises(ValueError, match=words):
        projection(**changes)
