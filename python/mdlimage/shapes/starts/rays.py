"""First outlines, cut from images of a sinogram."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mdlimage._polygons import filled, ring_area, rings_of
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.conics import Conic
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.forward.parameters import Parameters
from mdlimage.shapes.forward.rays.calibration import HARDENING, Material, Scanner
from mdlimage.shapes.forward.rays.detector import WIDE_GAP
from mdlimage.shapes.forward.rays.imaging import Reconstruction
from mdlimage.shapes.forward.rays.model import MAX_CURVES, RayModel
from mdlimage.shapes.starts.silhouettes import Silhouettes, noise_of
from mdlimage.shapes.starts.sketch import Sketch

_IMAGE_RAYS = 6000
_STIFFNESS = 8.0  # see `Reconstruction`
_TV_WEIGHT = 0.06  # at the least; it rises with the noise
_GRADED_STEPS, _BINARY_STEPS = 20, 60
_MOST_SHARPENING = 0.12
_DENSER = 1.4  # than the main material
_LEAST_INSERT = 12  # pixels
_SMALL = 4.0  # pixels of radius, below which an image says too little of a shape to start from more than a circle
_ENVELOPE_WIDTH = 0.006  # of the largest reading


class Start(NamedTuple):
    """First outlines, with the attenuation and the scanner that they were drawn under."""

    kind: str
    curves: Sequence[Curve]
    attenuation: float
    scanner: Scanner


class Sketcher:
    """Images within the silhouettes' hull, each under whatever is known of the scanner by then.

    Where a wide range of directions is missing, the hull is open along them. If a circle or an ellipse casts the
    same shadows, it is the simplest way to close it, and the images are drawn within that.
    """

    def __init__(self, band: RayModel, silhouettes: Silhouettes, axis: float, may_close: bool = True) -> None:
        import shapely

        self.band, self.axis, self._silhouettes, pitch = band, axis, silhouettes, band.views.pitch
        self.conic = silhouettes.conic(axis) if may_close else None
        self.is_closed = self.conic is not None and band.views.widest_gap > WIDE_GAP
        self._support = silhouettes.hull(axis, 1.5 * pitch)
        if self.conic is not None and self.is_closed:
            self._support = shapely.Polygon(descriptors.points_of(self.conic, 256))
        elif self._support.area < (2 * pitch) ** 2:  # the shadows contradict each other
            self._support = shapely.Point(0, 0).buffer(0.5)
        canvas = Canvas.around(shapely.get_coordinates(self._support), 0, pitch)
        self.canvas = canvas._replace(size=int(np.clip(np.ceil(canvas.side / pitch), 8, 192)))
        self._views = band.views.thinned(max(_IMAGE_RAYS // self.canvas.size, 1))
        inside = shapely.contains_xy(self._support, *self.canvas.points.T).reshape(self.canvas.size, -1)
        self._solver = Reconstruction(self._views, axis, self.canvas, inside, _STIFFNESS)

    def first_starts(self, scanner: Scanner) -> Iterator[Start]:
        """Yield starts for a scanner of which only the axis is known, the most promising first."""
        if self.conic is not None and self.is_closed:
            level, hardened = envelope(self.band, scanner, self.conic)
            yield self._start("image in conic", self.binary(hardened, level), hardened)
            return
        graded = self.graded(scanner)
        yield self._start("image", graded, scanner)
        yield from self._layered(graded, scanner)
        yield from self._shell(scanner)

    def later_starts(self, scanner: Scanner, level: float) -> Iterator[Start]:
        """Yield starts under a fitted scanner and attenuation."""
        if self.is_closed:
            yield self._start("binary image", self.binary(scanner, level), scanner)
            return
        graded = self.graded(scanner)
        yield self._start("binary image", self.binary(scanner, graded.level, graded), scanner)
        yield from self._layered(graded, scanner)

    def _start(self, kind: str, sketch: Sketch, scanner: Scanner) -> Start:
        import shapely

        if self.conic is None or not self.is_closed:
            return Start(kind, curves_along(sketch.rings(), sketch.canvas.pixel), sketch.level, scanner)
        inside = shapely.contains_xy(self._support.buffer(-1.5 * self.canvas.pixel), *self.canvas.points.T)
        hollow = sketch._replace(image=(np.float32(sketch.level) - sketch.image) * inside.reshape(sketch.image.shape))
        holes = curves_along([ring[::-1] for ring in hollow.rings()], sketch.canvas.pixel)
        body = Conic.like(Curve.of(self.conic), bool(self.conic[1, 0] == self.conic[2, 1]))
        return Start(kind, [body, *holes[: MAX_CURVES - 1]], sketch.level, scanner)

    def _layered(self, graded: Sketch, scanner: Scanner) -> Iterator[Start]:
        """Yield the outlines of the main material together with those of what is much denser."""
        dense = graded.image[graded.image > _DENSER * graded.level]
        if dense.size > _LEAST_INSERT:
            step = float(np.median(dense)) / graded.level - 1
            rings = graded.canvas.rings(graded.image, graded.level * (1 + step / 2))
            rings = [ring for ring in rings if ring_area(ring) > _LEAST_INSERT * graded.canvas.pixel**2]
            inserts = [curve_along(ring, graded.canvas.pixel, step, True) for ring in rings]
            curves = [*curves_along(graded.rings(), graded.canvas.pixel), *inserts][:MAX_CURVES]
            yield Start("layers", curves, graded.level, scanner)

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
            outer = [rings_of(hull)[0] if self.conic is None else descriptors.points_of(self.conic)]
            inner = rings_of(filled(outer[0]).buffer(-2 * pixel))
            curves = [
                Curve.from_ring(ring, sign, order=4) for rings, sign in ((outer, 1), (inner, -1)) for ring in rings
            ]
            yield Start("shell", curves, float(np.median(middles)) / (4 * pixel), scanner)

    def _weights(self, level: float, steps: int) -> Floats:
        noise = noise_of(self._views) / (level * self.canvas.pixel)
        return np.full(steps, _TV_WEIGHT * max(1.0, noise))

    def graded(self, scanner: Scanner) -> Sketch:
        """Return an image with no ceiling, and the level of its commonest material."""
        integrals = scanner.linearised(self._views.values)
        level, image = 1 / self.canvas.side, np.zeros((self.canvas.size,) * 2, np.float32)
        for _ in range(2):
            weights = self._weights(level, _GRADED_STEPS)
            image = self._solver.solve(integrals / level, weights, 0 * weights, start=image)
            change = _main_level(image)
            image, level = image / np.float32(change), level * change
        return Sketch(image * np.float32(level), self.canvas, level)

    def binary(self, scanner: Scanner, level: float, start: Sketch | None = None) -> Sketch:
        """Return an image pushed ever harder towards zero or the level, which fills in unseen directions."""
        integrals, weights = scanner.linearised(self._views.values) / level, self._weights(level, _BINARY_STEPS)
        first = None if start is None else np.minimum(start.image / np.float32(level), 1)
        image = self._solver.solve(integrals, weights, np.linspace(0, _MOST_SHARPENING, len(weights)), 1.0, first)
        return Sketch(image * np.float32(level), self.canvas, level)


def _main_level(image: np.ndarray) -> float:
    """Return the median of the bright pixels, found from below so that a dense insert does not set it."""
    level = float(image[image > 0].mean()) if image.any() else 1.0
    for _ in range(6):
        level = float(np.median(image[image >= min(level / 2, image.max())])) or 1.0
    return level


def envelope(band: RayModel, scanner: Scanner, outline: Floats) -> tuple[float, Scanner]:
    """Return the attenuation and the hardening under which the outline, filled, is the readings' upper envelope.

    Rays that graze a body miss its holes, so the envelope is followed from the short chords to the long ones.
    """
    solid = Parameters((Curve.of(outline),), Material(), scanner, False)
    chords = (band.render(solid, band.first_noise()).residual + band.views.values - scanner.air)[band.views.valid]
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
    return Conic.like(curve, True) if order == 1 and curve.radius < _SMALL * pixel else curve
