"""Images of Fourier samples, from which first outlines are cut."""

import numpy as np

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.forward.fourier.imaging import Imager, Reconstruction, density_weights
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.fourier.sums import point_transform
from mdlimage.shapes.starts.sketch import Sketch, commonest_level

_COARSE_SIZE = 32
_COARSE_STEPS = 20
_FINE_STEPS = 250
# TV weights: a share of the noise in one gradient step, plus a share of the object's level.
_NOISE_WEIGHT = 0.5
_COARSE_WEIGHT = 0.01
_FINE_WEIGHT = 0.001
_CANVAS_MARGIN, _LARGEST_ZOOMED = 0.1, 0.85  # in fields of view; a larger canvas becomes the whole view
_PIXELS_PER_CYCLE, _CANVAS_SIZES, _SIZE_STEP = 4, (48, 128), 16
_BRIGHT_SHARE = 0.25  # a pixel is bright above this share of the peak
_CORE_SHARE = 0.75  # a bright pixel is clear of the edges above this share of the bright pixels' mean
_SHARPENINGS = np.linspace(0.001, 0.012, 4)
# A sketch zooms in by at least this factor, until a pixel is this many cycles of the highest frequency wide.
_LEAST_ZOOM, _FINEST_PIXEL = 2.5, 0.1
# A scene needs no phase if a positive image explains this share of the energy in so many of the lowest frequencies.
_POSITIVE_SHARE, _PHASE_SAMPLES = 0.97, 1024
_PHASE_STEPS, _PHASE_TOLERANCE = 4 * _COARSE_STEPS, 1e-4


def canvas_for(data: FourierSamples, rings: list[Floats]) -> Canvas:
    """Return a canvas round the rings, as fine as the samples allow within reason."""
    canvas = Canvas.around(np.concatenate(rings), 0, _CANVAS_MARGIN) if rings else Canvas(0)
    canvas = canvas if canvas.side < _LARGEST_ZOOMED else Canvas(0)
    size = _SIZE_STEP * np.ceil(_PIXELS_PER_CYCLE * canvas.side * data.highest / _SIZE_STEP)
    return canvas._replace(size=int(np.clip(size, *_CANVAS_SIZES)))


def _unit_gains(gains: Complexes) -> Complexes:
    norm = np.linalg.norm(gains)
    return np.asarray(gains / norm if norm else np.eye(len(gains))[0] + 0j)


class Sketcher:
    """Total-variation images of one canvas, each carrying on from the last."""

    def __init__(self, data: FourierSamples, canvas: Canvas, steps: int, weight: float) -> None:
        self._data, self._canvas, self._steps, self._weight = data, canvas, steps, weight
        imager = Imager(data, canvas)
        self._zero_filled = imager.zero_filled(data.samples)
        step: Complexes | complex = 1.0
        if data.intensity_known and data.scene.is_uniform:
            step = data.scene.constant_step
        elif data.intensity_known:
            step = data.scene.step_at(canvas.points).reshape(canvas.size, -1)
        self._solver = Reconstruction(imager, step)
        self._solver.aim_at(self._zero_filled[0])
        self._noise = _NOISE_WEIGHT * data.noise_bound * self._solver.noise

    @classmethod
    def fine(cls, data: FourierSamples, canvas: Canvas) -> Sketcher:
        return cls(data, canvas, _FINE_STEPS, _FINE_WEIGHT)

    def _refine(self, steps: int, level: float, ceiling: float, sharpen: float = 0.0) -> Sketch:
        self._solver.refine(steps, self._noise + self._weight * level, ceiling, sharpen)
        return Sketch(self._solver.image, self._canvas, level)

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
        bright = image[image > _BRIGHT_SHARE * image.max()]
        return Sketch(
            image, self._canvas, float(np.median(bright[bright >= _CORE_SHARE * bright.mean()])) if bright.size else 0.0
        )

    def bounded(self, level: float) -> Sketch:
        """Return an image between zero and the level."""
        return self._refine(self._steps, level, level)

    def binary(self, level: float) -> Sketch:
        """Return an image pushed ever harder towards zero or the level, which fills in unsampled directions."""
        for strength in _SHARPENINGS:
            sketch = self._refine(self._steps // 2, level, level, strength)
        return sketch


def first_sketch(data: FourierSamples, turn: complex = 1.0) -> list[Floats]:
    """Return quick outlines from the field of view, zoomed in for as long as what it shows is small."""
    canvas = Canvas(_COARSE_SIZE)
    while True:
        sketcher = Sketcher(data, canvas, _COARSE_STEPS, _COARSE_WEIGHT)
        sketch = sketcher.bounded(1.0 if data.intensity_known else sketcher.unbounded(turn).level)
        rings = sketch.rings() or sketch.rings(_BRIGHT_SHARE)
        if not rings or canvas.pixel * data.highest < _FINEST_PIXEL:
            return rings
        closer = Canvas.around(np.concatenate(rings), _COARSE_SIZE, 2 * canvas.pixel)
        within = np.abs(canvas.points - closer.centre).max(axis=1) < closer.side / 2
        if (
            closer.side > canvas.side / _LEAST_ZOOM
            or np.linalg.norm(sketch.image.ravel()[~within]) > np.linalg.norm(sketch.image) / 2
        ):
            return rings
        canvas = closer


def needs_phase(data: FourierSamples, gains: Complexes) -> bool:
    """Return whether no positive image, times one gain for each coil, comes near the lowest frequencies."""
    canvas = Canvas(_COARSE_SIZE)
    image = Sketcher(data, canvas, _PHASE_STEPS, _FINE_WEIGHT).unbounded(gains).image
    low = data.below(canvas.size / _PIXELS_PER_CYCLE).lowest(_PHASE_SAMPLES)
    masses = image.reshape(1, -1).astype(np.complex128)
    model = point_transform(canvas.points, masses, low.uv, _PHASE_TOLERANCE, low.threads)[0]
    weights = density_weights(low.uv, low.weights.mean(axis=0), 1.0)
    explained = np.linalg.norm(low.samples @ (weights * model.conj())) ** 2 / (weights @ np.abs(model) ** 2 + 1e-300)
    return bool(explained < _POSITIVE_SHARE * (np.abs(low.samples) ** 2 @ weights).sum())


def magnitude_sketch(imager: Imager) -> tuple[Sketch, Complexes]:
    """Return the root sum of squares of the coils' zero-filled images, which ignores phase, and those images."""
    data = imager.data
    images = imager.zero_filled(data.samples, data.taper)
    magnitude = np.linalg.norm(images, axis=0).astype(np.float32)
    return Sketch(magnitude, imager.canvas, commonest_level(magnitude, 2 * float(magnitude.mean()))), images
