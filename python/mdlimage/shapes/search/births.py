"""Objects and holes that an explanation has missed, found by a matched filter on its residual."""

from typing import NamedTuple

import numpy as np

from mdlimage._polygons import filled
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.posterior.explanation import NATS_PER_CURVE, Explanation

_MOST_DISCS = 3
# In a smooth interior, a new curve must win by this much for each parameter that the data fix. Where the residual is
# misfit, it must also win by the second for each datum, which is about what any new freedom gains there.
_NATS_PER_DETERMINED, _NATS_PER_MISFIT = 1 / 2, 0.05
_PIXELS_PER_CYCLE, _CANVAS_SIZES = 2.5, (24, 160)
_MOST_SPECK_PIXELS = 800  # across the canvas on which specks are sought, which bounds its memory
_RADIUS_RATIO = 2.5  # from one radius tried to the next
_LARGEST_RADIUS = 1 / 8  # fields of view
_GLARING_GAIN = 2
_AREA_FACTORS = (0.1, 2.0)  # the range by which a disc may shrink or grow to have the common contrast
_FAINT_CONTRAST = 0.3  # for a fainter disc, a curve with its own contrast is tried first
_NEWBORN_ORDER = 6


class Disc(NamedTuple):
    """A disc, its best contrast, and the χ² that it would remove, over what noise alone would give."""

    gain: float
    centre: Floats
    radius: float
    contrast: complex

    @property
    def is_glaring(self) -> bool:
        """Whether it stands out so far that noise cannot have made it."""
        return self.gain > _GLARING_GAIN


def birth_margin(state: Explanation) -> float:
    """Return the nats by which a new curve must win. A smooth interior leaves ripples that specks would fit."""
    if state.interior.is_flat or not state.curves:
        return 0.0
    return _NATS_PER_DETERMINED * state.determined + _NATS_PER_MISFIT * state.data.count * state.chases_misfit


def missing_discs(state: Explanation) -> list[Disc]:
    """Return the strongest few discs, apart from each other, that stand out from the noise."""
    canvas = Canvas(int(np.clip(_PIXELS_PER_CYCLE * state.data.highest, *_CANVAS_SIZES)))
    return _discs(state, canvas, _LARGEST_RADIUS)


def missing_specks(state: Explanation, most_pixels: float) -> list[Disc]:
    """Return such discs of the sizes that are too small for `missing_discs`, from a canvas up to this wide."""
    size = int(min(_PIXELS_PER_CYCLE * state.data.highest, most_pixels, _MOST_SPECK_PIXELS))
    return _discs(state, Canvas(size), 1 / _CANVAS_SIZES[1]) if size > _CANVAS_SIZES[1] else []


def _discs(state: Explanation, canvas: Canvas, largest: float) -> list[Disc]:
    powers = np.arange(-0.5, np.log(canvas.size * largest) / np.log(_RADIUS_RATIO))
    points, radii = canvas.points, canvas.pixel * _RADIUS_RATIO**powers
    # Noise alone reaches about the log of the number of places tried.
    threshold = np.log(min(state.data.count / 2, canvas.size**2)) + NATS_PER_CURVE + birth_margin(state)

    found = []
    for radius, contrasts, energy in zip(radii, *state.rendering.match_discs(state.noise, canvas, radii)):
        gains = energy * (np.abs(contrasts) if state.data.contrasts_can_differ else contrasts.real) ** 2
        for _ in range(_MOST_DISCS):
            if not gains[best := gains.argmax()] > threshold:
                break
            found.append(Disc(gains[best] / threshold, points[best], radius, contrasts[best]))
            gains[np.hypot(*(points - points[best]).T) < 2 * radius + canvas.pixel] = 0

    apart: list[Disc] = []
    for disc in sorted(found, key=lambda disc: -disc.gain):
        if all(np.hypot(*(disc.centre - other.centre)) > disc.radius + other.radius for other in apart):
            apart.append(disc)
    return apart[:_MOST_DISCS]


def encloses(curve: Curve, point: Floats) -> bool:
    import shapely

    return bool(shapely.contains_xy(filled(curve.vertices), *point))


def newborn_curves(state: Explanation, disc: Disc) -> list[Curve]:
    """Return a curve of the common contrast that holds as much as the disc, and one with the disc's own."""
    level = sum(curve.contrast for curve in state.curves if encloses(curve, disc.centre))
    sign, options = -1 if abs(level) > 0.5 else 1, []
    if disc.contrast.real * sign > 0:
        radius = disc.radius * np.sqrt(np.clip(abs(disc.contrast.real), *_AREA_FACTORS))
        options.append(Curve.from_ring(descriptors.circle(disc.centre, radius), sign, order=_NEWBORN_ORDER))
    if state.data.contrasts_can_differ and state.curves:
        own = Curve.from_ring(descriptors.circle(disc.centre, disc.radius), disc.contrast, True, _NEWBORN_ORDER)
        options.insert(len(options) if abs(disc.contrast) > _FAINT_CONTRAST else 0, own)
    return options
