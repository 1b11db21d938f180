"""Objects and holes that an explanation has missed, found by a matched filter on its residual."""

from typing import NamedTuple

import numpy as np

from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Floats
from mdlimage.shapes.data.imaging import Window
from mdlimage.shapes.geometry import filled
from mdlimage.shapes.model.curves import Curve
from mdlimage.shapes.model.explanation import NATS_PER_CURVE, Explanation
from mdlimage.shapes.model.interiors import FlatInterior
from mdlimage.shapes.quadrature import grid_sum

_MOST_DISCS = 3


class Disc(NamedTuple):
    """A disc, its best contrast, and the χ² that it would remove, over what noise alone would give."""

    gain: float
    centre: Floats
    radius: float
    contrast: complex

    @property
    def is_glaring(self) -> bool:
        """Whether noise is out of the question."""
        return self.gain > 2


def birth_margin(state: Explanation) -> float:
    """Return the nats by which a new curve must win. A smooth interior leaves ripples that specks would fit."""
    return 0.0 if isinstance(state.interior, FlatInterior) or not state.curves else state.determined / 8


def missing_discs(state: Explanation) -> list[Disc]:
    """Return the strongest few discs, apart from each other, that stand out from the noise."""
    from scipy.special import j1

    window = Window(int(np.clip(2.5 * state.data.highest, 24, 160)))
    count = len(state.data.below(0.5 / window.pixel).lowest(2**15))
    points, adjoint = window.points, -state.noise.adjoint(state.whitened_residual)[:, :count].conj()
    interior = state.interior.at(points)
    power = (np.abs(state.noise.whiten(interior, np.ones(1))) ** 2).sum(axis=0) + 1e-300
    weights, visible = (state.noise.roots[:, :count] ** 2).mean(axis=0), window.within(state.data.cell).ravel()
    # Noise alone reaches about the log of the number of places tried.
    threshold = np.log(min(count, window.size**2)) + NATS_PER_CURVE + birth_margin(state) / 2

    found = []
    for radius in window.pixel * 2.5 ** np.arange(-0.5, np.log(window.size / 8) / np.log(2.5)):
        phases = 2 * np.pi * radius * state.data.radii[:count] + 1e-9
        spectrum = 2 * np.pi * radius**2 * j1(phases) / phases
        images = grid_sum(state.data.uv[:count], adjoint * spectrum, *window.axes).reshape(len(adjoint), -1)
        energy = power * float(weights @ spectrum**2)
        contrasts = (images * interior.conj()).sum(axis=0) / energy
        gains = visible * energy * (np.abs(contrasts) if state.data.contrasts_can_differ else contrasts.real) ** 2
        for _ in range(_MOST_DISCS):
            if not gains[best := gains.argmax()] > threshold:
                break
            found.append(Disc(gains[best] / threshold, points[best], radius, contrasts[best]))
            gains[np.hypot(*(points - points[best]).T) < 2 * radius + window.pixel] = 0

    apart: list[Disc] = []
    for disc in sorted(found, key=lambda disc: -disc.gain):
        if all(np.hypot(*(disc.centre - other.centre)) > disc.radius + other.radius for other in apart):
            apart.append(disc)
    return apart[:_MOST_DISCS]


def newborn_curves(state: Explanation, disc: Disc) -> list[Curve]:
    """Return a curve of the common contrast that holds as much as the disc, and one with the disc's own."""
    import shapely

    level = sum(curve.contrast for curve in state.curves if shapely.contains_xy(filled(curve.vertices), *disc.centre))
    sign, options = -1 if abs(level) > 0.5 else 1, []
    if disc.contrast.real * sign > 0:
        radius = disc.radius * np.sqrt(np.clip(abs(disc.contrast.real), 0.1, 2))
        options.append(Curve.from_ring(descriptors.circle(disc.centre, radius), sign, order=6))
    # Within a smooth interior, an inclusion would mostly mend the interior's own misfit.
    if state.data.contrasts_can_differ and state.curves and (sign > 0 or isinstance(state.interior, FlatInterior)):
        own = Curve.from_ring(descriptors.circle(disc.centre, disc.radius), disc.contrast, True, order=6)
        options.insert(len(options) if abs(disc.contrast) > 0.3 else 0, own)
    return options
