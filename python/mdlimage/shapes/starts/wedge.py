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
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.forward.parameters import Parameters
from mdlimage.shapes.forward.problem import Problem
from mdlimage.shapes.forward.rays.calibration import HARDENING, Material, Scanner
from mdlimage.shapes.forward.rays.imaging import Image
from mdlimage.shapes.forward.rays.model import MAX_CURVES, RayModel
from mdlimage.shapes.starts.chains import Chains
from mdlimage.shapes.starts.rays import Start, curves_along
from mdlimage.shapes.starts.silhouettes import MOST_VIEWS, noise_of
from mdlimage.shapes.starts.sketch import Sketch

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_MOST_VIEWS = 22
_SMEAR = 3.0  # pixels by which the views of one bin may turn the edge of the field
_LOST = 0.013  # the disagreement, as a share of the solid area, beyond which curves seldom mend the chains' errors
_MOST_OWN_DISAGREEMENT = 0.03  # of one curve's area
_EDGE_BLUR = 0.25  # what a pixel may differ by where two chains draw the same edge
_SHARED_ERROR = 0.5  # pixels, in the longest path, from each way in which the calibration may be off
_ENVELOPE_WIDTH = 0.006  # of the largest reading


class Effort(NamedTuple):
    """The side of the image in pixels, the groups of chains, the most generations, and the disagreement accepted."""

    pixels: int
    groups: int
    generations: int
    tolerance: float


# Breeding draws groups together even where all are wrong, so they must agree more closely.
GLANCE, STUDY = Effort(96, 1, 1, _LOST), Effort(128, 4, 20, 0.004)


class Consensus(NamedTuple):
    """The outlines of the chains' mean image, and for each pixel the chance that a chain contradicts that image."""

    start: Start
    doubt: Image
    canvas: Canvas
    disagreement: float  # the sum of the doubt, over the solid area
    is_ambiguous: bool

    @property
    def is_lost(self) -> bool:
        return self.disagreement > _LOST

    def problems(self, curves: Sequence[Curve]) -> Iterator[Problem]:
        """Name the curves that lie nearest to the pixels in doubt, if there are many of those."""
        from scipy.spatial import KDTree

        if not self.is_ambiguous or not curves:
            return
        owners = np.repeat(np.arange(len(curves)), [len(curve.vertices) for curve in curves])
        nearest = KDTree(np.concatenate([curve.vertices for curve in curves])).query(self.canvas.points)[1]
        areas = np.bincount(owners[nearest], self.doubt.ravel(), len(curves)) * self.canvas.pixel**2
        yield Problem(
            "ambiguous",
            f"the views miss a wide range of directions, and outlines that differ by {self.disagreement:.1%} of the "
            "area fit them as well",
            np.flatnonzero(areas > _MOST_OWN_DISAGREEMENT * np.array([curve.area for curve in curves])),
        )


def calibrated_on(body: Curve, data: RayModel, scanner: Scanner) -> Start:
    """Return a body of known outline with the attenuation and hardening that its rim shows."""
    band = _band_over(filled(body.vertices), data, GLANCE.pixels)[0]
    return Start("conic", [body], *_envelope(band, scanner, _chords(band, body, scanner)))


def consensus_within(solid: Start, data: RayModel, effort: Effort, advance: Callable[[], object]) -> Consensus:
    """Return the holes in the body that is the first of some curves."""
    body = solid.curves[0]
    outline = filled(descriptors.points_of(body.coefficients, 256))
    band, canvas = _band_over(outline, data, effort.pixels)
    support, chords = _pixels_in(outline.buffer(-1.5 * canvas.pixel), canvas), _chords(band, body, solid.scanner)
    chains = _chains(band, solid, canvas, support, chords)
    hollow, doubt, disagreement = _mean_image(chains, effort, band.threads, support, advance)
    holes = curves_along([ring[::-1] for ring in Sketch(hollow, canvas, 1.0).rings()], canvas.pixel)
    start = solid._replace(kind="chains in conic", curves=[body, *holes[: MAX_CURVES - 1]])
    return Consensus(start, doubt, canvas, disagreement, disagreement >= effort.tolerance)


def consensus_under(
    hull: BaseGeometry, fitted: Start, data: RayModel, effort: Effort, advance: Callable[[], object]
) -> Consensus:
    """Return the outlines of any solid within a hull, under a scanner and an attenuation that have been fitted."""
    band, canvas = _band_over(hull, data, effort.pixels)
    chains = _chains(band, fitted, canvas, _pixels_in(hull, canvas), None)
    solid, doubt, disagreement = _mean_image(chains, effort, band.threads, None, advance)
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


def _pixels_in(region: BaseGeometry, canvas: Canvas) -> NDArray[np.bool_]:
    import shapely

    return shapely.contains_xy(region, *canvas.points.T).reshape(canvas.size, -1)


def _chains(band: RayModel, known: Start, canvas: Canvas, support: NDArray[np.bool_], chords: Floats | None) -> Chains:
    """Return chains that seek the holes in a body of these chords, or else a solid."""
    scanner, level = known.scanner, known.attenuation
    merged = len(band.whole.angles) / len(band.views.angles)
    turn = float(np.median(np.diff(band.views.angles))) * (1 - merged**-2) ** 0.5 if len(band.views.angles) > 1 else 0
    few = replace(band, views=band.views.thinned(_MOST_VIEWS))
    views, integrals = few.views, scanner.corrected(few.views.values, few.views.halo, few.progress)
    lengths, shares = integrals / level, integrals / max(integrals.max(), 1e-9)
    deviations = noise_of(band.whole.thinned(MOST_VIEWS)) / np.sqrt(np.where(views.valid, views.weights, 1))
    deviations /= level * np.maximum(scanner.hardened(integrals)[1], 0.1)
    doubts = _SHARED_ERROR * canvas.pixel * np.stack([shares / 2, shares**2, shares**4, shares * few.progress[:, None]])
    if chords is not None:
        lengths = chords[np.isin(band.views.angles, views.angles)] - lengths
    return Chains(views, turn, scanner.axis, canvas, support, lengths, deviations, doubts)


def _mean_image(
    chains: Chains, effort: Effort, threads: int, body: NDArray[np.bool_] | None, advance: Callable[[], object]
) -> tuple[Image, Image, float]:
    """Return the chains' mean, doubt and disagreement. Their images are of the holes in a body, or else of a solid."""
    for images in islice(chains.generations(effort.groups, threads), effort.generations):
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
    width = max(_ENVELOPE_WIDTH, noise_of(band.views))
    short = (chords > 0.15 * longest) & (chords < 0.4 * longest)
    if not short.any():
        return 1 / longest, scanner
    level = float(np.quantile(readings[short] / chords[short], 0.7))
    precisions = np.r_[level**-2, scanner.deviations[HARDENING] ** -2]
    for reach in np.r_[np.repeat(np.linspace(0.4, 1, 7), 3), 1, 1, 1]:
        used = (chords > 0.15 * longest) & (chords <= reach * longest)
        predicted, steepness = scanner.hardened(level * chords[used])
        misses = (readings[used] - predicted) / width
        weights = np.where(misses > 0, 1 / np.maximum(misses / 3, 1), np.exp(-(misses**2) / 2)) * 300 / used.sum()
        slopes = np.stack([steepness * chords[used], *scanner.hardening_slopes(level * chords[used])]) / width
        pull = slopes @ (weights * misses) - precisions * np.r_[0, scanner.values[HARDENING]]
        step = np.linalg.solve((slopes * weights) @ slopes.T + np.diag(precisions), pull)
        level, scanner = level + float(step[0]), scanner.with_values(HARDENING, scanner.values[HARDENING] + step[1:])
    return level, scanner
