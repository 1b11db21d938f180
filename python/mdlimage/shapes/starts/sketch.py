"""Outlines cut from an image of the scene. Rings that run clockwise are holes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdlimage._polygons import filled, ring_area
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.canvas import Canvas, Image
from mdlimage.shapes.curves.curve import Curve

_LAYER_CUTS = np.linspace(0.15, 1, 30) ** 2  # of the peak
_LEAST_CUTS = 3  # an edge needs this many thresholds in a row with about the same outline
# These are in pixels.
_THINNEST = 0.8  # the half-width of the thinnest layer
_SAME_EDGE, _SAME_CENTRE = 0.7, 2  # how far the outline of one edge, and its centre, may move between thresholds
_ENVELOPE = 1.5  # a ring this near to smaller ones only wraps round them
_FOLLOWED_SHARE = 1 / 3  # such a ring passes its step on to those that it follows for this share of their length
# Seeds are discs put in the dark spots of a blurred image.
_SEED_BLUR = 1 / 45  # as a share of the outline's width
_SEED_DARKNESS = 0.55  # as a share of the level
_SEED_RADII, _SEED_SPACING = (0.7, 3.4), 5.8  # as multiples of the blur
_LEVEL_PASSES = 8
_FEW_RINGS, _ORDER_OF_FEW, _ORDER_OF_MANY = 2, 14, 8


class Sketch(NamedTuple):
    """An image in which objects have about the value `level`."""

    image: Image
    canvas: Canvas
    level: float

    def rings(self, share: float = 0.5) -> list[Floats]:
        """Return the outlines at a share of the level, or of the peak if that is lower, less any specks."""
        height = min(self.level, float(self.image.max()))
        found = self.canvas.rings(self.image, share * height) if height > 0 else []
        return [ring for ring in found if abs(ring_area(ring)) > self.canvas.pixel**2]


def commonest_level(image: Image, guess: float) -> float:
    """Return the median of the bright pixels. It is sought from a low guess, so that a few brighter do not set it."""
    level = guess
    for _ in range(_LEVEL_PASSES):
        level = float(np.median(image[image >= min(level / 2, float(image.max()))]))
    return level


def layers(sketch: Sketch) -> list[tuple[Floats, float]]:
    """Return the edges of an image of several levels, each as a ring and the step across it.

    An edge shows as a run of thresholds whose outlines nearly coincide.
    """
    canvas, peak = sketch.canvas, float(sketch.image.max())
    thresholds = peak * _LAYER_CUTS
    runs: list[list[tuple[Floats, float, float]]] = []  # of ring, area and threshold step
    growing: list[list[tuple[Floats, float, float]]] = []
    for threshold, step in zip(thresholds, np.diff(thresholds)):
        reached = []
        for ring in canvas.rings(sketch.image, threshold) if peak > 0 else []:
            area, margin = ring_area(ring), canvas.pixel * np.hypot(*np.diff(ring, axis=0).T).sum()
            if abs(area) < _THINNEST * margin:  # too thin to be more than a ripple
                continue
            for run in growing:
                last_ring, last_area, _ = run[-1]
                is_near = np.hypot(*(last_ring.mean(axis=0) - ring.mean(axis=0))) < _SAME_CENTRE * canvas.pixel
                if last_area * area > 0 and abs(last_area - area) < _SAME_EDGE * margin and is_near:
                    break
            else:
                runs.append(run := [])
            run.append((ring, area, step))
            reached.append(run)
        growing = reached
    edges = [
        (run[len(run) // 2][0], np.sign(run[0][1]) * sum(cut[2] for cut in run))
        for run in runs
        if len(run) >= _LEAST_CUTS
    ]
    return _without_envelopes(edges, _ENVELOPE * canvas.pixel)


def _without_envelopes(edges: list[tuple[Floats, float]], near: float) -> list[tuple[Floats, float]]:
    """Drop the rings that mostly follow smaller ones, as those round touching objects do, and pass their steps on."""
    from scipy.spatial import KDTree

    kept: list[tuple[Floats, float]] = []
    for ring, step in sorted(edges, key=lambda edge: abs(ring_area(edge[0]))):
        follows = [(np.asarray(KDTree(other).query(ring)[0]) < near) & (step * own > 0) for other, own in kept]
        if kept and np.any(follows, axis=0).mean() > 0.5:
            kept = [
                (other, own + step * (close.sum() > _FOLLOWED_SHARE * len(other)))
                for (other, own), close in zip(kept, follows)
            ]
        else:
            kept.append((ring, step))
    return kept


def seeded_holes(sketch: Sketch) -> list[Floats]:
    """Return the largest outline, and a disc in each dark spot within it.

    Few views blur thin walls away, so that holes run together at any one threshold. Their centres still show.
    """
    from scipy import ndimage

    if not (rings := sketch.rings()):
        return []
    outer, canvas = max(rings, key=ring_area), sketch.canvas
    blur, points = np.ptp(outer, axis=0).max() * _SEED_BLUR, canvas.points
    smooth = ndimage.gaussian_filter(sketch.image / sketch.level, blur / canvas.pixel)
    inside = canvas.inside(filled(outer).convex_hull)
    room = np.ravel(ndimage.distance_transform_edt((smooth < _SEED_DARKNESS) & inside)) * canvas.pixel
    darkness = np.where(
        (room > _SEED_RADII[0] * blur) & (ndimage.minimum_filter(smooth, 3) == smooth).ravel(), 1 - smooth.ravel(), 0
    )
    rings = [outer]
    while darkness[spot := darkness.argmax()] > 0:
        radius = min(room[spot], _SEED_RADII[1] * blur)
        rings.append(descriptors.circle(points[spot], radius)[::-1])
        darkness[np.hypot(*(points - points[spot]).T) < _SEED_SPACING * blur] = 0
    return rings


def largest_rings(rings: Sequence[Floats], most: int) -> list[Floats]:
    """Return at most so many of the rings, the largest first."""
    return sorted(rings, key=lambda ring: -abs(ring_area(ring)))[:most]


def curves_from(rings: Sequence[Floats], most: int) -> list[Curve]:
    """Return a curve of the common contrast for each of the largest rings; those that run clockwise are holes."""
    order = _ORDER_OF_FEW if len(rings) <= _FEW_RINGS else _ORDER_OF_MANY
    return [Curve.from_ring(ring, np.sign(ring_area(ring)), order=order) for ring in largest_rings(rings, most)]


def layered_curves(edges: Sequence[tuple[Floats, float]], most: int) -> list[Curve]:
    """Return curves for rings and their steps. The largest sets the gain; the others have contrasts of their own."""
    largest = sorted(edges, key=lambda edge: -abs(ring_area(edge[0])))[:most]
    return [
        Curve.from_ring(ring, step / largest[0][1], rank > 0, _ORDER_OF_MANY)
        for rank, (ring, step) in enumerate(largest)
    ]
