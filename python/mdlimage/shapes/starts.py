"""First outlines, cut from total-variation images."""

from typing import NamedTuple

import numpy as np

from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.geometry import ring_area
from mdlimage.shapes.imaging import Imager, Reconstruction, Window
from mdlimage.shapes.measurements import Measurements

COARSE_SIZE = 32
_NOISE_WEIGHT = 0.5
_LEAST_WEIGHT = 0.01


class Sketch(NamedTuple):
    """Rings, with holes clockwise, and the image that they were cut from."""

    rings: list[Floats]
    reconstruction: Reconstruction
    window: Window
    level: float


def coil_direction(images: Complexes) -> Complexes:
    """Return the unit vector of coil gains that the bright pixels of zero-filled images share."""
    pixels = images.reshape(len(images), -1)
    gains = pixels @ (np.abs(pixels) ** 2).sum(axis=0)
    norm = np.linalg.norm(gains)
    return np.asarray(gains / norm if norm else np.eye(len(gains))[0] + 0j)


def noise_bound(data: Measurements) -> float:
    """Return the deviation of the noise in units of that which the weights state, or an upper bound."""
    if data.noise_known:
        return 1.0
    return float(np.sqrt(np.median(np.abs(data.samples[:, -max(len(data) // 4, 8) :]) ** 2) / np.log(2)))


def sketch(data: Measurements, window: Window, steps: int = 20, sharpen: float = 0.0, smoothing: float = 1.0) -> Sketch:
    """Return the outlines at half height of a TV image in the window."""
    imager = Imager(data, window)
    images = imager.zero_filled(data.samples)
    step: Complexes | complex
    if not data.intensity_known:
        zero_filled, step = np.tensordot(coil_direction(images).conj(), images, 1), 1.0
    elif data.scene.is_uniform:
        zero_filled, step = images[0], data.scene.constant_step
    else:
        zero_filled, step = images[0], data.scene.step_at(window.points).reshape(window.size, -1)
    image = Reconstruction(imager, zero_filled, step)
    noise = _NOISE_WEIGHT * noise_bound(data) * image.noise
    level = 1.0
    if not data.intensity_known:
        image.refine(steps, smoothing * (noise + _LEAST_WEIGHT * image.rough_level))
        level = image.level
    if level > 0:
        image.refine(steps, smoothing * (noise + _LEAST_WEIGHT * level), level)
    if level > 0 and sharpen:
        for share in (0.25, 0.5, 1):
            image.refine(steps // 2, smoothing * (noise + _LEAST_WEIGHT * level), level, share * sharpen)
    height = min(level, float(image.image.max()))
    rings = window.rings(image.image, height / 2) if height > 0 else []
    return Sketch([ring for ring in rings if abs(ring_area(ring)) > window.pixel**2 / 2], image, window, level)


def first_sketch(data: Measurements) -> Sketch:
    """Return a quick sketch of the field of view, zoomed in for as long as what it shows is small."""
    found = sketch(data, Window(COARSE_SIZE))
    while found.rings and found.window.pixel * data.highest > 0.1:
        window = Window.around(np.concatenate(found.rings), COARSE_SIZE, 2 * found.window.pixel)
        if window.side > found.window.side / 2.5:
            break
        found = sketch(data, window)
    return found
