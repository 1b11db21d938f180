"""Views that span a narrow range of angles, simulated and measured."""

from itertools import islice

import numpy as np
import pytest
import shapely

import mdlimage as mi
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.forward.rays.detector import Views
from mdlimage.shapes.search import rays
from mdlimage.shapes.starts.chains import Chains
from yardstick import helsinki, parts


def fitted(part, degrees):
    return mi.fit_sinogram(*parts.scan(part, views=31, span=np.radians(degrees), photons=5e4, hardening=0.3))


@pytest.mark.parametrize(
    ("kind", "degrees", "curves"), [("plate", 40, 4), ("square", 50, 2), ("fibres10", 90, 10), ("three", 90, 4)]
)
def test_parts_from_a_wedge_of_views(kind, degrees, curves):
    part = parts.make(kind, 1)
    fit = fitted(part, degrees)
    assert (fit.problems, len(fit.contours)) == ((), curves)
    assert parts.error(fit.geometry, part) < 0.015


def test_free_outlines_of_two_materials_are_in_doubt():
    assert "ambiguous" in [problem.code for problem in fitted(parts.make("touching", 1), 80).problems]


def test_chains_find_an_image_from_three_views_on_any_number_of_threads():
    angles, canvas = np.radians([0.0, 20, 40]), Canvas(40, 40.0)
    discs = parts.disc(-8, 4, 14).union(parts.disc(9, -6, 11))
    lengths = parts.chords(discs, angles, np.arange(48) - 23.5)
    views = Views.of(lengths, np.ones(1), angles, 1.0, 0.0)
    problem = views, 0, 23.5, canvas, np.ones((40, 40), bool), lengths, 0 * lengths, 0 * lengths[None]
    one, three = (list(islice(Chains(*problem, threads).generations(3), 3))[-1] for threads in (1, 3))
    assert np.array_equal(one, three)
    assert not np.array_equal(one[0], one[1])
    x, y = canvas.points.T
    truth = (np.hypot(x + 8, y - 4) < 7) | (np.hypot(x - 9, y + 6) < 5.5)
    assert ((one.mean(axis=(0, 1)).ravel() > 0.5) != truth).sum() < 0.1 * truth.sum()


@pytest.mark.parametrize("name", ["02a", "04a", "06a"])
def test_helsinki_scans_beat_the_winner(data_dir, name):
    scan = helsinki.load(name)
    fit = mi.fit_sinogram(scan.sinogram, scan.angles, **helsinki.GEOMETRY)
    assert fit.ok
    assert 1 - helsinki.score(fit.geometry, scan) < 0.6 * (1 - helsinki.WINNER[name])


def test_a_crowded_part_from_ten_degrees_is_in_doubt(monkeypatch):
    monkeypatch.setattr(rays, "STUDY", rays.STUDY._replace(pixels=64, groups=2, generations=2))
    holes = [parts.disc(x, y, 17) for x in (-20, 0, 20) for y in (-20, 0, 20)]
    part = parts.Part([(parts.disc(0, 0, 90).difference(shapely.union_all(holes)), 1)])
    fit = mi.fit_sinogram(*parts.scan(part, views=6, span=np.radians(12), sigma=1))
    assert "ambiguous" in [problem.code for problem in fit.problems]
    assert not fit.objects["ok"].all()
