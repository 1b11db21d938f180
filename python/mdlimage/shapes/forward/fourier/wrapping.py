"""Scenes on a grid of frequencies, which repeat with its period, so that an object may wrap round the view."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.forward.fourier.waves import Frequencies, back_projection

_STEPS = 64  # across a period
_CYCLES = 24  # the highest frequency used to look for a gap
_GAP_SHARE = 0.15  # a place counts as empty if it is within this share of the profile's range of the emptiest
_TIE = 0.01  # an object within this share of a period of the view's edge is put on its positive side


def best_centre(data: FourierModel) -> Floats:
    """Return the centre of the view whose edges run through the widest gaps, or the origin if its own edges do."""
    if not (data.is_periodic and data.scene.is_uniform):
        return np.zeros(2)
    low = data.below(_CYCLES)
    inverse, places = np.linalg.inv(data.cell), np.arange(_STEPS) / _STEPS - 0.5
    images = back_projection(Frequencies.of(low.uv @ inverse), low.samples * low.taper, places, places)
    magnitude = np.linalg.norm(images, axis=0)
    return np.asarray(inverse @ [_gap(magnitude.max(axis=axis)) for axis in (0, 1)])


def _gap(profile: Floats) -> float:
    """Return how far, in periods, the middle of the widest gap lies from the first value, or 0 if that is empty."""
    filled = np.flatnonzero(profile > profile.min() + _GAP_SHARE * np.ptp(profile))
    if not len(filled) or filled[0] > 0:
        return 0.0
    widths = np.diff(filled, append=len(profile))
    return float((filled[widths.argmax()] + widths.max() / 2) / len(profile) + 0.5) % 1 - 0.5


def centred(data: FourierModel, centre: Floats) -> FourierModel:
    """Return the samples of the scene moved so that `centre` is the origin."""
    return replace(data, samples=data.samples * np.exp(2j * np.pi * data.uv @ centre)) if centre.any() else data


def shifts_into_view(curves: Sequence[Curve], nesting: Nesting, cell: Floats, centre: Floats) -> Floats:
    """Return `centre` plus the whole periods that bring each object's middle, with all it holds, into the view."""
    outermost = [curves[nesting.lineage(index)[-1]].coefficients[0] for index in range(len(curves))]
    periods = np.ceil((np.reshape(outermost, (-1, 2)) + centre) @ cell.T - 0.5 - _TIE)
    return np.asarray(centre - periods @ np.linalg.inv(cell).T)


def into_view(curves: Sequence[Curve], cell: Floats, centre: Floats) -> list[Curve]:
    """Return the caller's curves as they lie in the view round `centre`."""
    nesting = Nesting.of([curve.vertices for curve in curves], [curve.contrast for curve in curves])
    shifts = shifts_into_view(curves, nesting, cell, -centre)
    return [replace(c, coefficients=descriptors.shifted(c.coefficients, shift)) for c, shift in zip(curves, shifts)]
