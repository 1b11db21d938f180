"""A made-up fan-beam scan of a machined part, with the faults of a real scanner."""

from typing import NamedTuple

import numpy as np

from mdlimage._checks import check_integer
from mdlimage._types import Floats

_CELLS, _RAYS_PER_CELL, _AXIS = 200, 9, 101.8
_SPACING, _SOURCE_ORIGIN, _SOURCE_DETECTOR = 0.4, 300.0, 450.0  # mm
_ATTENUATIONS = np.array([0.03, 0.06])  # per mm, for the two halves of the beam
_PHOTONS = 20_000  # of each half, in each cell
_RING_DEVIATION = 0.002


class PartScan(NamedTuple):
    """A sinogram, what a user would know of it, and the truth.

    Attributes:
        sinogram: The negative logarithm of the transmission, (views, cells).
        angles: In radians.
        geometry: The keywords `spacing`, `source_origin` and `source_detector` of `fit_sinogram`, in mm.
        circles: The x, y and diameter of the body and of each hole, largest first, in mm.
    """

    sinogram: Floats
    angles: Floats
    geometry: dict[str, float]
    circles: Floats


def flange_scan(rng: int | np.random.Generator | None = None, *, views: int = 15) -> PartScan:
    """Return a scan of a flange with a bore, six bolt holes of which one is 0.1 mm too small, and a pore.

    The axis is 2.3 cells off the middle, the beam hardens, and each cell has an offset of its own.
    """
    views, random = check_integer("views", views, 1, 3600), np.random.default_rng(rng)
    bolts = 14.5 * np.exp(2j * np.pi * (np.arange(6) + 0.2) / 6)
    centres = np.r_[0, 0, bolts, 7.5 + 7.5j] + (1.2 - 0.7j)
    diameters = np.array([40, 14, 5, 5, 5, 5, 5, 4.9, 1.2])

    angles = np.arange(views) * 2 * np.pi / views
    turns = np.exp(1j * angles)[:, None]
    offsets = ((np.arange(_CELLS * _RAYS_PER_CELL) + 0.5) / _RAYS_PER_CELL - 0.5 - _AXIS) * _SPACING
    sources, directions = -1j * _SOURCE_ORIGIN * turns, np.sign(offsets + 1j * _SOURCE_DETECTOR) * turns
    body, *holes = (
        2 * np.sqrt(np.maximum(diameter**2 / 4 - ((centre - sources) / directions).imag ** 2, 0))
        for centre, diameter in zip(centres, diameters)
    )
    light = np.exp(-np.multiply.outer(body - sum(holes), _ATTENUATIONS)).reshape(views, _CELLS, -1).mean(axis=2)
    sinogram = -np.log(random.poisson(2 * _PHOTONS * light) / (2 * _PHOTONS))
    sinogram += random.normal(0, _RING_DEVIATION, _CELLS)
    geometry = {"spacing": _SPACING, "source_origin": _SOURCE_ORIGIN, "source_detector": _SOURCE_DETECTOR}
    return PartScan(sinogram, angles, geometry, np.c_[centres.real, centres.imag, diameters])
