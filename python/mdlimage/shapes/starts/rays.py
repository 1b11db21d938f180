"""First outlines, cut from images of a sinogram."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdlimage._polygons import filled, ring_area, rings_of
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.canvas import Canvas, Image
from mdlimage.shapes.curves.conics import Conic
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.forward.rays.calibration import Scanner
from mdlimage.shapes.forward.rays.imaging import Reconstruction
from mdlimage.shapes.forward.rays.model import MAX_CURVES, RayModel
from mdlimage.shapes.starts.silhouettes import Silhouettes, reading_noise
from mdlimage.shapes.starts.sketch import Sketch, commonest_level, largest_rings

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_IMAGE_RAYS = 6000
_STIFFNESS, _TV_WEIGHT = 8.0, 0.06  # see `Reconstruction`; their product rises with the noise
_LEAST_SIZE, _MOST_SIZE = 8, 192
_HARMLESS_NOISE = 1.0  # stronger noise in a pixel raises both
_CALM_SHARE = 0.2  # this share of the readings shows the noise, even where fine structure covers the others
_GRADED_STEPS, _BINARY_STEPS = 20, 60
_MOST_SHARPENING = 0.12

_DENSER = 1.25  # the least ratio of two materials that an image tells apart
_FAINTEST_PART = 20  # a material has at least the peak over this
_LEVEL_BINS, _BELOW_PEAK, _ABOVE_PEAK = 120, 3.3, 0.3  # the histogram of the levels' logarithms
_LEAST_INSERT = 12  # pixels
_RIM, _RIM_QUANTILE = (1, 3), 0.75  # a body's level is this quantile of the pixels at these depths within it

_HOLLOW = 0.6  # a hull is hollow if the rays through its middle read less than this share of the largest
_SHELL_WIDTH, _SHELL_ORDER = 2, 4  # the first wall's width in pixels, and the order of its curves

# A curve keeps the harmonics that move it by more than this many pixels, and a few more.
_FOLLOWED, _SPARE_ORDER, _MOST_ORDER = 0.25, 2, 64
# An image says little about the shape of a small ring. One with a radius below the first, which is within the second of
# an ellipse, starts as a circle. Both are in pixels.
_SMALL, _ROUND = 4.0, 0.5


class RayStart(NamedTuple):
    """First outlines, with the attenuation and the scanner that they were drawn under."""

    kind: str
    curves: Sequence[Curve]
    attenuation: float
    scanner: Scanner


class Sketcher:
    """Images within a support, by default the silhouettes' hull, under whatever is known of the scanner by then.

    `zoom` allows that many times the usual pixels along each side.
    """

    def __init__(
        self,
        band: RayModel,
        silhouettes: Silhouettes,
        axis: float,
        support: BaseGeometry | None = None,
        zoom: float = 1.0,
    ) -> None:
        import shapely

        self.axis, self._silhouettes, pitch = axis, silhouettes, band.views.pitch
        self._support = silhouettes.support(axis, pitch) if support is None else support
        canvas = Canvas.around(shapely.get_coordinates(self._support), 0, pitch)
        self.canvas = canvas._replace(size=int(np.clip(np.ceil(canvas.side / pitch), _LEAST_SIZE, _MOST_SIZE * zoom)))
        self._views = band.views.thinned(max(int(_IMAGE_RAYS * zoom**2) // self.canvas.size, 1))
        inside = self.canvas.inside(self._support)
        # The noise that one pixel gathers from all views, against a body that is solid from side to side.
        noise = reading_noise(self._views, _CALM_SHARE) * self.canvas.size * len(self._views.angles) ** 0.5
        smoothing = max(noise / _HARMLESS_NOISE, 1.0) ** 0.5
        self._weight = _TV_WEIGHT * smoothing
        self._solver = Reconstruction(self._views, axis, self.canvas, inside, _STIFFNESS * smoothing, band.threads)

    def first_starts(self, scanner: Scanner) -> Iterator[RayStart]:
        """Yield starts for a scanner of which only the axis is known, the most promising first."""
        graded = self.graded(scanner)
        yield from self._layered(graded, scanner)
        yield self._start("image", graded, scanner)
        yield from self._shell(scanner)

    def later_starts(self, scanner: Scanner, is_mixed: bool) -> Iterator[RayStart]:
        """Yield starts under a fitted scanner, for a part that has proved to be of one material or of several."""
        graded = self.graded(scanner)
        if not is_mixed:
            yield self._start("binary image", self.binary(scanner, graded.level, graded), scanner)
        yield from self._layered(graded, scanner)

    def _start(self, kind: str, sketch: Sketch, scanner: Scanner) -> RayStart:
        return RayStart(kind, curves_along(sketch.rings(), sketch.canvas.pixel), sketch.level, scanner)

    def _layered(self, graded: Sketch, scanner: Scanner) -> Iterator[RayStart]:
        """Yield the outlines of each material together with all that are denser, if the image shows several."""
        if len(levels := _plateaus(graded.image)) > 1:
            yield _layers(graded, levels, scanner)

    def _shell(self, scanner: Scanner) -> Iterator[RayStart]:
        """Yield the hull as a thin wall if it is hollow, since an image from few views shows such a wall in pieces."""
        hull, pixel, views = self._silhouettes.hull(self.axis), self.canvas.pixel, self._views
        if not hull.buffer(-_SHELL_WIDTH * pixel).area:
            return
        centre, cells = np.array(hull.centroid.coords), np.arange(views.cells)
        middles = [
            np.interp(views.places(view, centre, self.axis), cells, row) for view, row in enumerate(views.values)
        ]
        if np.median(middles) < _HOLLOW * np.median(views.values.max(axis=1)):
            conic = self._silhouettes.conic(self.axis)
            outer = [rings_of(hull)[0] if conic is None else descriptors.points_of(conic)]
            inner = rings_of(filled(outer[0]).buffer(-_SHELL_WIDTH * pixel))
            curves = [
                Curve.from_ring(ring, sign, order=_SHELL_ORDER)
                for rings, sign in ((outer, 1), (inner, -1))
                for ring in rings
            ]
            yield RayStart("shell", curves, float(np.median(middles)) / (2 * _SHELL_WIDTH * pixel), scanner)

    def graded(self, scanner: Scanner) -> Sketch:
        """Return an image with no ceiling, and the level of its commonest material."""
        integrals = scanner.linearised(self._views.values)
        level, image = 1 / self.canvas.side, np.zeros((self.canvas.size,) * 2, np.float32)
        for _ in range(2):
            weights = np.full(_GRADED_STEPS, self._weight)
            image = self._solver.solve(integrals / level, weights, 0 * weights, start=image)
            change = commonest_level(image, float(image[image > 0].mean())) if image.any() else 1.0
            image, level = image / np.float32(change), level * change
        return Sketch(image * np.float32(level), self.canvas, level)

    def binary(self, scanner: Scanner, level: float, start: Sketch | None = None) -> Sketch:
        """Return an image pushed ever harder towards zero or the level, which fills in unseen directions."""
        integrals, weights = scanner.linearised(self._views.values) / level, np.full(_BINARY_STEPS, self._weight)
        first = None if start is None else np.minimum(start.image / np.float32(level), 1)
        image = self._solver.solve(integrals, weights, np.linspace(0, _MOST_SHARPENING, len(weights)), 1.0, first)
        return Sketch(image * np.float32(level), self.canvas, level)


def inserts_within(body: Curve, band: RayModel, silhouettes: Silhouettes, scanner: Scanner) -> RayStart | None:
    """Return a body of known outline with its holes and inserts, if an image shows any that are denser than its rim."""
    outline = filled(body.vertices)
    graded = Sketcher(band, silhouettes, scanner.axis, outline.buffer(band.views.pitch / 2)).graded(scanner)
    outer, inner = (outline.buffer(-depth * graded.canvas.pixel) for depth in _RIM)
    on_rim = graded.canvas.inside(outer.difference(inner))
    # Directions that no view looks along dim the rim, so its brighter part has the true level.
    rim = float(np.quantile(graded.image[on_rim], _RIM_QUANTILE)) if on_rim.any() else 0.0
    denser = [level for level in _plateaus(graded.image) if level > _DENSER * rim > 0]
    if not denser:
        return None
    start = _layers(graded, [rim, *denser], scanner)
    return start._replace(kind="layers in conic", curves=[body, *start.curves[1:]])


def _layers(graded: Sketch, levels: Sequence[float], scanner: Scanner) -> RayStart:
    pixel = graded.canvas.pixel
    curves = curves_along(graded._replace(level=levels[0]).rings(), pixel)
    for lower, upper in pairwise(levels):
        for ring in graded.canvas.rings(graded.image, (lower + upper) / 2):
            if abs(area := ring_area(ring)) > _LEAST_INSERT * pixel**2:
                curves.append(curve_along(ring, pixel, np.sign(area) * (upper - lower) / levels[0], True))
    return RayStart("layers", curves[:MAX_CURVES], levels[0], scanner)


def _plateaus(image: Image) -> list[float]:
    """Return the levels, rising, at which an image is flat over some area."""
    from scipy import ndimage

    least = np.maximum(ndimage.maximum_filter(image, 3) / _DENSER, image.max() / _FAINTEST_PART)
    flat = ndimage.minimum_filter(image, 3) > least
    if not flat.any():
        return []
    logs = np.log(image[flat])
    peak = float(logs.max())
    counts, edges = np.histogram(logs.astype(np.float64), _LEVEL_BINS, (peak - _BELOW_PEAK, peak + _ABOVE_PEAK))
    apart = round(np.log(_DENSER) / (edges[1] - edges[0]))
    smooth = ndimage.gaussian_filter1d(counts.astype(np.float64), apart / 3)
    is_peak = (smooth == ndimage.maximum_filter1d(smooth, 2 * apart + 1)) & (smooth * apart > _LEAST_INSERT)
    return [float(level) for level in np.exp(edges[1:] / 2 + edges[:-1] / 2)[is_peak]]


def curves_along(rings: Sequence[Floats], pixel: float) -> list[Curve]:
    """Return a curve of the common contrast for each of the largest rings; those that run clockwise are holes."""
    return [curve_along(ring, pixel, np.sign(ring_area(ring))) for ring in largest_rings(rings, MAX_CURVES)]


def curve_along(ring: Floats, pixel: float, contrast: float, own_contrast: bool = False) -> Curve:
    """Return the curve with the fewest harmonics that follows a ring to a fraction of a pixel."""
    coefficients = descriptors.from_polygon(ring, _MOST_ORDER)
    left_out = np.sqrt(np.cumsum((coefficients[1:] ** 2).reshape(-1, 4).sum(axis=1)[::-1])[::-1] / 2)
    order = max(int(np.count_nonzero(left_out > _FOLLOWED * pixel)), 1)
    curve = Curve.of(descriptors.with_order(coefficients, order + _SPARE_ORDER), contrast, own_contrast)
    is_round = curve.radius < _SMALL * pixel and left_out[1] < _ROUND * pixel
    return Conic.like(curve, True) if is_round else curve
