"""First outlines, cut from images of the samples. Rings that run clockwise are holes."""

from typing import NamedTuple

import numpy as np

from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.data.imaging import Image, Imager, Reconstruction, Window, density_weights
from mdlimage.shapes.data.measurements import Measurements
from mdlimage.shapes.geometry import filled, ring_area
from mdlimage.shapes.quadrature import point_transform

_COARSE_SIZE = 32
_COARSE_STEPS = 20
_FINE_STEPS = 250
# TV weights: a share of the noise in one gradient step, plus a share of the object's level.
_NOISE_WEIGHT = 0.5
_COARSE_WEIGHT = 0.01
_FINE_WEIGHT = 0.001


class Sketch(NamedTuple):
    """An image in which objects have about the value `level`."""

    image: Image
    window: Window
    level: float

    def rings(self, share: float = 0.5) -> list[Floats]:
        """Return the outlines at a share of the level, or of the peak if that is lower, less any specks."""
        height = min(self.level, float(self.image.max()))
        found = self.window.rings(self.image, share * height) if height > 0 else []
        return [ring for ring in found if abs(ring_area(ring)) > self.window.pixel**2]


def window_for(data: Measurements, rings: list[Floats]) -> Window:
    """Return a window round the rings, as fine as the samples allow within reason."""
    window = Window.around(np.concatenate(rings), 0, 0.1) if rings else Window(0)
    window = window if window.side < 0.85 else Window(0)
    return window._replace(size=int(np.clip(16 * np.ceil(window.side * data.highest / 4), 48, 128)))


def _unit_gains(gains: Complexes) -> Complexes:
    norm = np.linalg.norm(gains)
    return np.asarray(gains / norm if norm else np.eye(len(gains))[0] + 0j)


class Sketcher:
    """Total-variation images of one window, each carrying on from the last."""

    def __init__(self, data: Measurements, window: Window, steps: int, weight: float) -> None:
        self._data, self._window, self._steps, self._weight = data, window, steps, weight
        imager = Imager(data, window)
        self._zero_filled = imager.zero_filled(data.samples)
        step: Complexes | complex = 1.0
        if data.intensity_known and data.scene.is_uniform:
            step = data.scene.constant_step
        elif data.intensity_known:
            step = data.scene.step_at(window.points).reshape(window.size, -1)
        self._solver = Reconstruction(imager, step)
        self._solver.aim_at(self._zero_filled[0])
        self._noise = _NOISE_WEIGHT * data.noise_bound * self._solver.noise

    @classmethod
    def fine(cls, data: Measurements, window: Window) -> "Sketcher":
        return cls(data, window, _FINE_STEPS, _FINE_WEIGHT)

    def _refine(self, steps: int, level: float, ceiling: float, sharpen: float = 0.0) -> Sketch:
        self._solver.refine(steps, self._noise + self._weight * level, ceiling, sharpen)
        return Sketch(self._solver.image, self._window, level)

    def unbounded(self, guess: Complexes | complex = 1.0) -> Sketch:
        """Return an image with no ceiling, finding the gain of each coil along with it.

        `guess` holds the gains to begin with, or is a factor for those of the brightest pixels.
        """
        pixels = self._zero_filled.reshape(len(self._zero_filled), -1)
        gains = np.asarray(guess if np.ndim(guess) else guess * pixels @ (np.abs(pixels) ** 2).sum(axis=0))
        for _ in range(2):
            self._solver.aim_at(np.tensordot(_unit_gains(gains).conj(), self._zero_filled, 1))
            self._refine(self._steps // 2, self._solver.rough_level, np.inf)
            gains = pixels @ self._solver.image.ravel()
        image = self._solver.image
        bright = image[image > image.max() / 4]
        return Sketch(
            image, self._window, float(np.median(bright[bright >= 0.75 * bright.mean()])) if bright.size else 0.0
        )

    def bounded(self, level: float) -> Sketch:
        """Return an image between zero and the level."""
        return self._refine(self._steps, level, level)

    def binary(self, level: float) -> Sketch:
        """Return an image pushed ever harder towards zero or the level, which fills in unsampled directions."""
        for strength in np.linspace(0.001, 0.012, 4):
            sketch = self._refine(self._steps // 2, level, level, strength)
        return sketch


def first_sketch(data: Measurements, turn: complex = 1.0) -> list[Floats]:
    """Return quick outlines from the field of view, zoomed in for as long as what it shows is small."""
    window = Window(_COARSE_SIZE)
    while True:
        sketcher = Sketcher(data, window, _COARSE_STEPS, _COARSE_WEIGHT)
        sketch = sketcher.bounded(1.0 if data.intensity_known else sketcher.unbounded(turn).level)
        rings = sketch.rings() or sketch.rings(0.25)
        if not rings or window.pixel * data.highest < 0.1:
            return rings
        closer = Window.around(np.concatenate(rings), _COARSE_SIZE, 2 * window.pixel)
        within = np.abs(window.points - closer.centre).max(axis=1) < closer.side / 2
        if (
            closer.side > window.side / 2.5
            or np.linalg.norm(sketch.image.ravel()[~within]) > np.linalg.norm(sketch.image) / 2
        ):
            return rings
        window = closer


def layers(sketch: Sketch) -> list[tuple[Floats, float]]:
    """Return the edges of an image of several levels, each as a ring and the step across it.

    An edge shows as a run of thresholds whose outlines nearly coincide.
    """
    window, peak = sketch.window, float(sketch.image.max())
    thresholds = peak * np.linspace(0.15, 1, 30) ** 2
    runs: list[list[tuple[Floats, float, float]]] = []  # of ring, area and threshold step
    growing: list[list[tuple[Floats, float, float]]] = []
    for threshold, step in zip(thresholds, np.diff(thresholds)):
        reached = []
        for ring in window.rings(sketch.image, threshold) if peak > 0 else []:
            area, margin = ring_area(ring), window.pixel * np.hypot(*np.diff(ring, axis=0).T).sum()
            if abs(area) < 0.8 * margin:  # too thin to be more than a ripple
                continue
            for run in growing:
                moved = np.hypot(*(run[-1][0].mean(axis=0) - ring.mean(axis=0)))
                if run[-1][1] * area > 0 and abs(run[-1][1] - area) < 0.7 * margin and moved < 2 * window.pixel:
                    break
            else:
                runs.append(run := [])
            run.append((ring, area, step))
            reached.append(run)
        growing = reached
    edges = [(run[len(run) // 2][0], np.sign(run[0][1]) * sum(cut[2] for cut in run)) for run in runs if len(run) >= 3]
    return _without_envelopes(edges, 1.5 * window.pixel)


def _without_envelopes(edges: list[tuple[Floats, float]], near: float) -> list[tuple[Floats, float]]:
    """Drop the rings that mostly follow smaller ones, as those round touching objects do, and pass their steps on."""
    from scipy.spatial import KDTree

    kept: list[tuple[Floats, float]] = []
    for ring, step in sorted(edges, key=lambda edge: abs(ring_area(edge[0]))):
        follows = [(np.asarray(KDTree(other).query(ring)[0]) < near) & (step * own > 0) for other, own in kept]
        if kept and np.any(follows, axis=0).mean() > 0.5:
            kept = [(other, own + step * (close.sum() > len(other) / 3)) for (other, own), close in zip(kept, follows)]
        else:
            kept.append((ring, step))
    return kept


def needs_phase(data: Measurements, gains: Complexes) -> bool:
    """Return whether no positive image, times one gain for each coil, comes near the lowest frequencies."""
    window = Window(_COARSE_SIZE)
    image = Sketcher(data, window, 4 * _COARSE_STEPS, _FINE_WEIGHT).unbounded(gains).image
    low = data.below(0.25 * window.size).lowest(1024)
    model = point_transform(window.points, image.reshape(1, -1).astype(np.complex128), low.uv, 1e-4, low.threads)[0]
    weights = density_weights(low.uv, low.weights.mean(axis=0), 1.0)
    explained = np.linalg.norm(low.samples @ (weights * model.conj())) ** 2 / (weights @ np.abs(model) ** 2 + 1e-300)
    return bool(explained < 0.97 * (np.abs(low.samples) ** 2 @ weights).sum())


def seeded_holes(sketch: Sketch) -> list[Floats]:
    """Return the largest outline, and a disc in each dark spot within it.

    Few views blur thin walls away, so that holes run together at any one threshold. Their centres still show.
    """
    import shapely
    from scipy import ndimage

    if not (rings := sketch.rings()):
        return []
    outer, window = max(rings, key=ring_area), sketch.window
    blur, points = np.ptp(outer, axis=0).max() / 45, window.points
    smooth = ndimage.gaussian_filter(sketch.image / sketch.level, blur / window.pixel)
    inside = shapely.contains_xy(filled(outer).convex_hull, *points.T).reshape(smooth.shape)
    room = np.ravel(ndimage.distance_transform_edt((smooth < 0.55) & inside)) * window.pixel
    darkness = np.where(
        (room > 0.7 * blur) & (ndimage.minimum_filter(smooth, 3) == smooth).ravel(), 1 - smooth.ravel(), 0
    )
    rings = [outer]
    while darkness[spot := darkness.argmax()] > 0:
        radius = min(room[spot], 3.4 * blur)
        rings.append(descriptors.circle(points[spot], radius)[::-1])
        darkness[np.hypot(*(points - points[spot]).T) < 5.8 * blur] = 0
    return rings


def magnitude_sketch(imager: Imager) -> tuple[Sketch, Complexes]:
    """Return the root sum of squares of the coils' zero-filled images, which ignores phase, and those images."""
    data = imager.data
    images = imager.zero_filled(data.samples, np.cos(data.radii / data.highest * np.pi / 2.2))
    magnitude = np.linalg.norm(images, axis=0).astype(np.float32)
    # The level of the commonest bright pixels, found from below so that a few brighter ones do not set it.
    level = float(magnitude.mean()) * 2
    for _ in range(8):
        level = float(np.median(magnitude[magnitude >= min(level / 2, magnitude.max())]))
    return Sketch(magnitude, imager.window, level), images
