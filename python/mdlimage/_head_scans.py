"""A made-up head, scanned twice: once as an image, and later as a few Fourier samples that show a lesion."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdlimage._checks import check_integer
from mdlimage._types import Complexes, Floats
from mdlimage.shapes import Raster, fft_uv

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

SIDE = 240.0  # mm
_FINE, _PIXELS, _SAMPLES = 512, 128, 32  # along a side of the scene, of the earlier image and of the later scan


class FollowUpScan(NamedTuple):
    """Samples, (coils, 32, 32), at frequencies in cycles per mm; an earlier magnitude image; and the true lesion."""

    uv: Floats
    samples: Complexes
    earlier: Raster
    lesion: BaseGeometry


def follow_up_scan(rng: int | np.random.Generator | None = None, *, coils: int = 4) -> FollowUpScan:
    """Return a scan of a head with a lesion. Since the earlier image, the head has turned 2° and moved (3, −2) mm."""
    import shapely

    coils, random = check_integer("coils", coils, 1, 32), np.random.default_rng(rng)
    turns = np.exp(2j * np.pi * np.arange(128) / 128)
    lobes = (random.normal(0, 0.07, (3, 2)) @ [1, 1j] * turns[:, None] ** np.arange(2, 5)).real.sum(axis=1)
    outline = 36 + 28j + 16 * turns * np.exp(lobes)
    lesion, z = shapely.Polygon(np.c_[outline.real, outline.imag]), places(_FINE)
    moved = head((z - (3 - 2j)) * np.exp(-1j * np.radians(2)))
    uv, samples = scanned(
        np.where(shapely.contains_xy(lesion, z.real, z.imag), 1.3, moved), coil_gains(z, coils), random
    )
    return FollowUpScan(uv, samples, imaged(head(z), random), lesion)


def places(size: int) -> Complexes:
    """Return x + jy of the centres of size × size pixels."""
    axis = ((np.arange(size) + 0.5) / size - 0.5) * SIDE
    return np.asarray(axis + 1j * axis[:, None])


def head(z: Complexes) -> Floats:
    """Return the intensity of a scalp, a skull, a folded cortex, white matter and two ventricles."""
    radius, angle = np.hypot(z.real / 82, z.imag / 102), np.angle(z)
    cortex = 0.72 + 0.06 * np.sin(17 * angle + 2 * np.sin(5 * angle))
    ventricles = np.hypot((np.abs(z.real) - 9 - z.imag**2 / 120) / 5, z.imag / 27) < 1
    layers = [radius > 1, radius > 0.94, radius > 0.87, radius > cortex, ventricles]
    return np.select(layers, [0.0, 1.0, 0.1, 0.5, 0.15], 0.7)


def coil_gains(z: Complexes, coils: int) -> Complexes:
    """Return the gains of a ring of coils, times a phase that they share."""
    ring = np.exp(2j * np.pi * np.arange(coils) / coils)[:, None, None]
    return np.asarray(
        ring * np.exp(1j * (z.real / SIDE + 3 * np.abs(z / SIDE) ** 2)) / (1 + np.abs(z / SIDE * 1.5 - ring) ** 2)
    )


def scanned(scene: Floats, gains: Complexes, random: np.random.Generator) -> tuple[Floats, Complexes]:
    """Return the frequencies and the noisy samples of a fine image."""
    uv = fft_uv((_SAMPLES, _SAMPLES), spacing=SIDE / _SAMPLES, shifted=True)
    waves = np.exp(-2j * np.pi * np.outer(uv[0, :, 0], places(len(scene))[0].real)) * SIDE / len(scene)
    samples = waves @ (gains * scene) @ waves.T
    return uv, samples + random.normal(0, 6, (*samples.shape, 2)) @ np.array([1, 1j])


def imaged(scene: Floats, random: np.random.Generator) -> Raster:
    """Return a noisy magnitude image of a fine one, in a scanner's arbitrary unit."""
    pixels = scene.reshape(_PIXELS, -1, _PIXELS, len(scene) // _PIXELS).mean(axis=(1, 3))
    return Raster(800 * np.abs(pixels + random.normal(0, 0.01, pixels.shape)), np.array([-1, 1, -1, 1]) * SIDE / 2)
