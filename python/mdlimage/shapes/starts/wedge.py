"""First outlines where a wide wedge of directions is missing, and how far other outlines would fit as well."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._polygons import filled
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.canvas import Canvas, Image
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.rings import nearest_rings
from mdlimage.shapes.forward.parameters import Parameters
from mdlimage.shapes.forward.problem import Problem
from mdlimage.shapes.forward.rays.calibration import HARDENING, LEAST_STEEPNESS, Material, Scanner
from mdlimage.shapes.forward.rays.model import MAX_CURVES, RayModel
from mdlimage.shapes.starts.chains import Chains
from mdlimage.shapes.starts.rays import RayStart, curves_along
from mdlimage.shapes.starts.silhouettes import MOST_VIEWS, reading_noise
from mdlimage.shapes.starts.sketch import Sketch

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_MOST_VIEWS = 22
_SMEAR = 3.0  # see `Views.binned`
_LOST = 0.013  # if the chains disagree on more than this share of the solid area, a fit seldom mends their errors
_MOST_OWN_DISAGREEMENT = 0.03  # a curve is in doubt if they disagree on this share of its area
_EDGE_BLUR = 0.25  # what a pixel may differ by where two chains draw the same edge
_SHARED_ERROR = 0.5  # each way in which the calibration may be off changes the longest path by this many pixels
_BODY_POINTS = 256
_RIM = 1.5  # pixels inside a body's outline in which no hole is sought
_LEAST_INTEGRAL = 1e-9

# The envelope is what a solid body would read for each length of chord. Chords here are shares of the longest.
_ENVELOPE_WIDTH = 0.006  # how far a solid's readings stray from it, as a share of the largest
_SHORTEST, _SHORT = 0.15, 0.4  # the chords between these give the first attenuation
_SOLID_QUANTILE = 0.7  # as this quantile of their readings per length
_REACHES = np.r_[np.repeat(np.linspace(_SHORT, 1, 7), 3), 1, 1, 1]  # the longest chord used in each step
_OUTLIER_WIDTHS = 3  # a reading further above the envelope pulls no harder
_ENVELOPE_READINGS = 300  # the readings count as this many independent ones against the prior


class Effort(NamedTuple):
    """The side of the image in pixels, the groups of chains, the most generations, and the disagreement accepted."""

    pixels: int
    groups: int
    generations: int
    tolerance: float


# A glance is one short run. A study breeds several groups for many generations, which draws them together even where
# all are wrong, so they must agree more closely.
GLANCE, STUDY = Effort(96, 1, 1, _LOST), Effort(128, 4, 20, 0.004)


class Consensus(NamedTuple):
    """The outlines of the chains' mean image, and for each pixel the chance that a chain contradicts that image."""

    start: RayStart
    doubt: Image
    canvas: Canvas
    disagreement: float  # the sum of the doubt, over the solid area
    is_ambiguous: bool

    @property
    def is_lost(self) -> bool:
        return self.disagreement > _LOST

    def problems(self, curves: Sequence[Curve]) -> Iterator[Problem]:
        """Name the curves that lie nearest to the pixels in doubt, if there are many of those."""
        if not self.is_ambiguous or not curves:
            return
        owners = nearest_rings([curve.vertices for curve in curves], self.canvas.points)
        areas = np.bincount(owners, self.doubt.ravel(), len(curves)) * self.canvas.pixel**2
        yield Problem(
            "ambiguous",
            f"the views miss a wide range of directions, and outlines that differ by {self.disagreement:.1%} of the "
            "area fit them as well",
            np.flatnonzero(areas > _MOST_OWN_DISAGREEMENT * np.array([curve.area for curve in curves])),
        )


def calibrated_on(body: Curve, data: RayModel, scanner: Scanner) -> RayStart:
    """Return a body of known outline with the attenuation and hardening that its rim shows."""
    band = _band_over(filled(body.vertices), data, GLANCE.pixels)[0]
    return RayStart("conic", [body], *_envelope(band, scanner, _chords(band, body, scanner)))


def consensus_within(solid: RayStart, data: RayModel, effort: Effort, advance: Callable[[], object]) -> Consensus:
    """Return the holes in the body that is the first of some curves."""
    body = solid.curves[0]
    outline = filled(descriptors.points_of(body.coefficients, _BODY_POINTS))
    band, canvas = _band_over(outline, data, effort.pixels)
    support, chords = canvas.inside(outline.buffer(-_RIM * canvas.pixel)), _chords(band, body, solid.scanner)
    chains = _chains(band, solid, canvas, support, chords)
    hollow, doubt, disagreement = _mean_image(chains, effort, support, advance)
    holes = curves_along([ring[::-1] for ring in Sketch(hollow, canvas, 1.0).rings()], canvas.pixel)
    start = solid._replace(kind="chains in conic", curves=[body, *holes[: MAX_CURVES - 1]])
    return Consensus(start, doubt, canvas, disagreement, disagreement >= effort.tolerance)


def consensus_under(
    hull: BaseGeometry, fitted: RayStart, data: RayModel, effort: Effort, advance: Callable[[], object]
) -> Consensus:
    """Return the outlines of any solid within a hull, under a scanner and an attenuation that have been fitted."""
    band, canvas = _band_over(hull, data, effort.pixels)
    chains = _chains(band, fitted, canvas, canvas.inside(hull), None)
    solid, doubt, disagreement = _mean_image(chains, effort, None, advance)
    curves = curves_along(Sketch(solid, canvas, 1.0).rings(), canvas.pixel)
    return Consensus(
        fitted._replace(kind="chains", curves=curves), doubt, canvas, disagreement, disagreement >= effort.tolerance
    )


def _chords(band: RayModel, body: Curve, scanner: Scanner) -> Floats:
    return band.render(Parameters((body,), Material(), scanner, False), band.first_noise()).lengths


def _band_over(region: BaseGeometry, data: RayModel, pixels: int) -> tuple[RayModel, Canvas]:
    """Return a canvas round a region, and readings whose cells are about as wide as its pixels."""
    canvas = Canvas.around(np.reshape(region.bounds, (2, 2)), pixels, region.length / (np.pi * pixels))
    cells = max(round(canvas.pixel / data.whole.pitch), 1)
    return replace(data, views=data.whole.binned(cells, _SMEAR)), canvas


def _chains(
    band: RayModel, known: RayStart, canvas: Canvas, support: NDArray[np.bool_], chords: Floats | None
) -> Chains:
    """Return chains that seek the holes in a body of these chords, or else a solid."""
    scanner, level = known.scanner, known.attenuation
    merged = len(band.whole.angles) / len(band.views.angles)
    turn = float(np.median(np.diff(band.views.angles))) * (1 - merged**-2) ** 0.5 if len(band.views.angles) > 1 else 0
    few = replace(band, views=band.views.thinned(_MOST_VIEWS))
    views, integrals = few.views, scanner.corrected(few.views.values, few.views.halo, few.progress)
    lengths, shares = integrals / level, integrals / max(integrals.max(), _LEAST_INTEGRAL)
    deviations = reading_noise(band.whole.thinned(MOST_VIEWS)) / np.sqrt(np.where(views.valid, views.weights, 1))
    deviations /= level * np.maximum(scanner.hardened(integrals)[1], LEAST_STEEPNESS)
    doubts = _SHARED_ERROR * canvas.pixel * np.stack([shares / 2, shares**2, shares**4, shares * few.progress[:, None]])
    if chords is not None:
        lengths = chords[np.isin(band.views.angles, views.angles)] - lengths
    return Chains(views, turn, scanner.axis, canvas, support, lengths, deviations, doubts, band.threads)


def _mean_image(
    chains: Chains, effort: Effort, body: NDArray[np.bool_] | None, advance: Callable[[], object]
) -> tuple[Image, Image, float]:
    """Return the chains' mean, doubt and disagreement. Their images are of the holes in a body, or else of a solid."""
    for images in islice(chains.generations(effort.groups), effort.generations):
        advance()
        mean = images.mean(axis=(0, 1))
        doubt = np.maximum(np.abs(images - mean) - _EDGE_BLUR, 0).mean(axis=(0, 1)) / np.float32(1 - _EDGE_BLUR)
        disagreement = float(doubt.sum() / max(mean.sum() if body is None else body.sum() - mean.sum(), 1))
        if disagreement < effort.tolerance:
            break
    return mean, doubt.astype(np.float32), disagreement


def _envelope(band: RayModel, scanner: Scanner, lengths: Floats) -> tuple[float, Scanner]:
    """Return the attenuation and the hardening under which a body's chords give the readings' upper envelope.

    Rays that graze a body miss its holes, so the envelope is followed from the short chords to the long ones.
    """
    chords = lengths[band.views.valid]
    readings, longest = band.views.values[band.views.valid] - scanner.air, chords.max()
    width = max(_ENVELOPE_WIDTH, reading_noise(band.views))
    short = (chords > _SHORTEST * longest) & (chords < _SHORT * longest)
    if not short.any():
        return 1 / longest, scanner
    level = float(np.quantile(readings[short] / chords[short], _SOLID_QUANTILE))
    precisions = np.r_[level**-2, scanner.deviations[HARDENING] ** -2]
    for reach in _REACHES:
        used = (chords > _SHORTEST * longest) & (chords <= reach * longest)
        predicted, steepness = scanner.hardened(level * chords[used])
        misses = (readings[used] - predicted) / width
        weights = np.where(misses > 0, 1 / np.maximum(misses / _OUTLIER_WIDTHS, 1), np.exp(-(misses**2) / 2))
        weights = weights * _ENVELOPE_READINGS / used.sum()
        slopes = np.stack([steepness * chords[used], *scanner.hardening_slopes(level * chords[used])]) / width
        pull = slopes @ (weights * misses) - precisions * np.r_[0, scanner.values[HARDENING]]
        step = np.linalg.solve((slopes * weights) @ slopes.T + np.diag(precisions), pull)
        level, scanner = level + float(step[0]), scanner.with_values(HARDENING, scanner.values[HARDENING] + step[1:])
    return level, scanner
