"""Holes and inserts, the verdict on each curve, and starts that keep every curve."""

import numpy as np
import pytest

import mdlimage as mi
from shapes.shape_cases import UV, disc, scan

BODY = disc(0, 0, 40)
PARTS = (BODY, 1), (disc(-15, 12, 14), -0.75), (disc(18, 8, 11), -1), (disc(0, -20, 9), 0.8)


@pytest.fixture(scope="module")
def fit():
    return mi.fit_shape(UV, scan(*PARTS, snr_db=40)[0])


def test_only_an_empty_curve_is_a_hole(fit):
    assert fit.objects["kind"].tolist() == ["object", "dark", "hole", "bright"]
    assert fit.objects["is_hole"].tolist() == [False, False, True, False]
    assert fit.area == pytest.approx(np.pi * (40**2 - 11**2), rel=0.01)
    assert fit.geometry.area == pytest.approx(fit.area, rel=1e-4)


def test_summary_and_plot_tell_the_kinds_apart(fit):
    assert "1 object, 1 hole, 1 dark insert and 1 bright insert" in fit.summary()
    ax = fit.plot()
    assert [text.get_text() for text in ax.texts] == ["0", "1", "2", "3"]
    assert len({line.get_color() for line in ax.lines}) == 4


@pytest.mark.parametrize("form", [lambda fit: fit, lambda fit: list(fit.contours[::-1])], ids=["fit", "contours"])
def test_a_start_keeps_every_curve(fit, form):
    again = mi.fit_shape(UV, 2j * scan(*PARTS, snr_db=40, seed=1)[0], start=form(fit), fixed_topology=True)
    assert again.ok
    assert again.objects["kind"].tolist() == fit.objects["kind"].tolist()
    assert again.objects["diameter"] == pytest.approx([80, 28, 22, 18], rel=0.01)
