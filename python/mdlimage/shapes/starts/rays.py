"""First outlines, cut from images of a sinogram."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdlimage._polygons import filled, ring_area, rings_of
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.conics import Conic
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.forward.rays.calibration import Scanner
from mdlimage.shapes.forward.rays.imaging import Image, Reconstruction
from mdlimage.shapes.forward.rays.model import MAX_CURVES, RayModel
from mdlimage.shapes.starts.silhouettes import Silhouettes, noise_of
from mdlimage.shapes.starts.sketch import Sketch

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_IMAGE_RAYS = 6000
_STIFFNESS, _TV_WEIGHT = 8.0, 0.06  # see `Reconstruction`; their product rises with the noise
_HARMLESS_NOISE = 1.0
_CALM_SHARE = 0.2  # of the readings, which show the noise even where fine structure covers the others
_GRADED_STEPS, _BINARY_STEPS = 20, 60
_MOST_SHARPENING = 0.12
_DENSER = 1.25  # the least ratio of two materials that an image tells apart
_LEAST_INSERT = 12  # pixels
_ROUND = 0.5  # pixels by which such a ring may differ from an ellipse
_SMALL = 4.0  # pixels of radius, below which an image says too little of a shape to start from more than a circle


class Start(NamedTuple):
    """First outlines, with the attenuation and the scanner that they were drawn under."""

    kind: str
    curves: Sequence[Curve]
    attenuation: float
    scanner: Scanner


class Sketcher:
    """Images within a support, by default the silhouettes' hull, under whatever is known of the scanner by then."""

    def __init__(
        self, band: RayModel, silhouettes: Silhouettes, axis: float, support: BaseGeometry | None = None
    ) -> None:
        import shapely

        self.axis, self._silhouettes, pitch = axis, silhouettes, band.views.pitch
        self._support = silhouettes.support(axis, pitch) if support is None else support
        canvas = Canvas.around(shapely.get_coordinates(self._support), 0, pitch)
        self.canvas = canvas._replace(size=int(np.clip(np.ceil(canvas.side / pitch), 8, 192)))
        self._views = band.views.thinned(max(_IMAGE_RAYS // self.canvas.size, 1))
        inside = shapely.contains_xy(self._support, *self.canvas.points.T).reshape(self.canvas.size, -1)
        # The noise that one pixel gathers from all views, against a body that is solid from side to side.
        noise = noise_of(self._views, _CALM_SHARE) * self.canvas.size * len(self._views.angles) ** 0.5
        smoothing = max(noise / _HARMLESS_NOISE, 1.0) ** 0.5
        self._weight = _TV_WEIGHT * smoothing
        self._solver = Reconstruction(self._views, axis, self.canvas, inside, _STIFFNESS * smoothing)

    def first_starts(self, scanner: Scanner) -> Iterator[Start]:
        """Yield starts for a scanner of which only the axis is known, the most promising first."""
        graded = self.graded(scanner)
        yield from self._layered(graded, scanner)
        yield self._start("image", graded, scanner)
        yield from self._shell(scanner)

    def later_starts(self, scanner: Scanner, is_mixed: bool) -> Iterator[Start]:
        """Yield starts under a fitted scanner, for a part that has proved to be of one material or of several."""
        graded = self.graded(scanner)
        if not is_mixed:
            yield self._start("binary image", self.binary(scanner, graded.level, graded), scanner)
        yield from self._layered(graded, scanner)

    def _start(self, kind: str, sketch: Sketch, scanner: Scanner) -> Start:
        return Start(kind, curves_along(sketch.rings(), sketch.canvas.pixel), sketch.level, scanner)

    def _layered(self, graded: Sketch, scanner: Scanner) -> Iterator[Start]:
        """Yield the outlines of each material together with all that are denser, if the image shows several."""
        if len(levels := _plateaus(graded.image)) > 1:
            yield _layers(graded, levels, scanner)

    def _shell(self, scanner: Scanner) -> Iterator[Start]:
        """Yield the hull as a thin wall if it is hollow: few views leave such a wall in pieces."""
        hull, pixel, views = self._silhouettes.hull(self.axis), self.canvas.pixel, self._views
        if not hull.buffer(-2 * pixel).area:
            return
        centre, cells = np.array(hull.centroid.coords), np.arange(views.cells)
        middles = [
            np.interp(views.places(view, centre, self.axis), cells, row) for view, row in enumerate(views.values)
        ]
        if np.median(middles) < 0.6 * np.median(views.values.max(axis=1)):
            conic = self._silhouettes.conic(self.axis)
            outer = [rings_of(hull)[0] if conic is None else descriptors.points_of(conic)]
            inner = rings_of(filled(outer[0]).buffer(-2 * pixel))
            curves = [
                Curve.from_ring(ring, sign, order=4) for rings, sign in ((outer, 1), (inner, -1)) for ring in rings
            ]
            yield Start("shell", curves, float(np.median(middles)) / (4 * pixel), scanner)

    def graded(self, scanner: Scanner) -> Sketch:
        """Return an image with no ceiling, and the level of its commonest material."""
        integrals = scanner.linearised(self._views.values)
        level, image = 1 / self.canvas.side, np.zeros((self.canvas.size,) * 2, np.float32)
        for _ in range(2):
            weights = np.full(_GRADED_STEPS, self._weight)
            image = self._solver.solve(integrals / level, weights, 0 * weights, start=image)
            change = _main_level(image)
            image, level = image / np.float32(change), level * change
        return Sketch(image * np.float32(level), self.canvas, level)

    def binary(self, scanner: Scanner, level: float, start: Sketch | None = None) -> Sketch:
        """Return an image pushed ever harder towards zero or the level, which fills in unseen directions."""
        integrals, weights = scanner.linearised(self._views.values) / level, np.full(_BINARY_STEPS, self._weight)
        first = None if start is None else np.minimum(start.image / np.float32(level), 1)
        image = self._solver.solve(integrals, weights, np.linspace(0, _MOST_SHARPENING, len(weights)), 1.0, first)
        return Sketch(image * np.float32(level), self.canvas, level)


def inserts_within(body: Curve, band: RayModel, silhouettes: Silhouettes, scanner: Scanner) -> Start | None:
    """Return a body of known outline with its holes and inserts, if an image shows any that are denser than its rim."""
    import shapely

    outline = filled(body.vertices)
    graded = Sketcher(band, silhouettes, scanner.axis, outline.buffer(band.views.pitch / 2)).graded(scanner)
    points, pixel = graded.canvas.points.T, graded.canvas.pixel
    on_rim = shapely.contains_xy(outline.buffer(-pixel).difference(outline.buffer(-3 * pixel)), *points)
    # Directions that no view looks along dim the rim, so its brighter part has the true level.
    rim = float(np.quantile(graded.image.ravel()[on_rim], 0.75)) if on_rim.any() else 0.0
    denser = [level for level in _plateaus(graded.image) if level > _DENSER * rim > 0]
    if not denser:
        return None
    start = _layers(graded, [rim, *denser], scanner)
    return start._replace(kind="layers in conic", curves=[body, *start.curves[1:]])


def _layers(graded: Sketch, levels: Sequence[float], scanner: Scanner) -> Start:
    pixel = graded.canvas.pixel
    curves = curves_along(graded._replace(level=levels[0]).rings(), pixel)
    for lower, upper in pairwise(levels):
        for ring in graded.canvas.rings(graded.image, (lower + upper) / 2):
            if abs(area := ring_area(ring)) > _LEAST_INSERT * pixel**2:
                curves.append(curve_along(ring, pixel, np.sign(area) * (upper - lower) / levels[0], True))
    return Start("layers", curves[:MAX_CURVES], levels[0], scanner)


def _main_level(image: np.ndarray) -> float:
    """Return the median of the bright pixels, found from below so that a dense insert does not set it."""
    level = float(image[image > 0].mean()) if image.any() else 1.0
    for _ in range(6):
        level = float(np.median(image[image >= min(level / 2, image.max())])) or 1.0
    return level


def _plateaus(image: Image) -> list[float]:
    """Return the levels, rising, at which an image is flat over some area."""
    from scipy import ndimage

    flat = ndimage.minimum_filter(image, 3) > np.maximum(ndimage.maximum_filter(image, 3) / _DENSER, image.max() / 20)
    if not flat.any():
        return []
    logs = np.log(image[flat])
    counts, edges = np.histogram(logs.astype(np.float64), 120, (float(logs.max()) - 3.3, float(logs.max()) + 0.3))
    apart = round(np.log(_DENSER) / (edges[1] - edges[0]))
    smooth = ndimage.gaussian_filter1d(counts.astype(np.float64), apart / 3)
    is_peak = (smooth == ndimage.maximum_filter1d(smooth, 2 * apart + 1)) & (smooth * apart > _LEAST_INSERT)
    return [float(level) for level in np.exp(edges[1:] / 2 + edges[:-1] / 2)[is_peak]]


def curves_along(rings: Sequence[Floats], pixel: float) -> list[Curve]:
    """Return a curve of the common contrast for each of the largest rings; those that run clockwise are holes."""
    largest = sorted(rings, key=lambda ring: -abs(ring_area(ring)))[:MAX_CURVES]
    return [curve_along(ring, pixel, np.sign(ring_area(ring))) for ring in largest]


def curve_along(ring: Floats, pixel: float, contrast: float, own_contrast: bool = False) -> Curve:
    """Return the curve with the fewest harmonics that follows a ring to a fraction of a pixel."""
    coefficients = descriptors.from_polygon(ring, 64)
    left_out = np.sqrt(np.cumsum((coefficients[1:] ** 2).reshape(-1, 4).sum(axis=1)[::-1])[::-1] / 2)
    order = max(int(np.count_nonzero(left_out > 0.25 * pixel)), 1)
    curve = Curve.of(descriptors.with_order(coefficients, order + 2), contrast, own_contrast)
    is_round = curve.radius < _SMALL * pixel and left_out[1] < _ROUND * pixel
    return Conic.like(curve, True) if is_round else curve
