"""An earlier image of the anatomy, as it would look if it were moved, sharpened or given another contrast."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.shapes.forward.fourier.raster import Raster, raster_spectrum

# The prior deviations of a registration: the shift along x and y in sides of the image and the turn in radians, then
# the weight of each adjustment (see `EarlierImage._layers`).
_MOTION_DEVIATIONS = (0.03, 0.03, 0.1)
_ADJUSTMENT_DEVIATIONS = (1.0, 0.03, 0.3)
_HELD = 1e-4  # a factor on the adjustments' deviations while they are not to move
_BRIGHT_QUANTILE = 0.99  # this quantile of the pixels that are not zero is scaled to 1
_DARK = 0.05  # below this level, taking the magnitude of noise makes an image too bright
_TAPER_CYCLES = 12  # the spectrum falls to zero over this many cycles across the image
_MARGIN = 0.15  # the ringing of that taper dies away within this share of the side
_KNOTS_PER_CYCLE = 4
_NUDGE = 1e-6


class _Splines(NamedTuple):
    """Cubic splines of the image and its adjustments over `EarlierImage.reach`."""

    coefficients: NDArray[Any]  # (layers, y, x)
    corner: Floats
    step: Floats

    def at(self, coefficients: NDArray[Any], places: NDArray[np.complex128]) -> NDArray[Any]:
        from scipy.ndimage import map_coordinates

        indices = [(places.imag - self.corner[1]) / self.step[1], (places.real - self.corner[0]) / self.step[0]]
        return np.asarray(map_coordinates(coefficients, indices, order=3, mode="nearest", prefilter=False))


@dataclass(frozen=True, eq=False)
class EarlierImage:
    """A raster with lengths in fields of view and bright tissue at 1. `scale` is that 1 in the caller's unit."""

    raster: Raster
    scale: float
    _splines: dict[int, _Splines] = field(default_factory=dict)

    @classmethod
    def of(cls, raster: Raster, length_unit: float) -> EarlierImage:
        magnitudes = np.abs(raster.values)
        scale = float(np.quantile(magnitudes[magnitudes > 0], _BRIGHT_QUANTILE))
        return cls(Raster(raster.values / scale, np.divide(raster.extent, length_unit)), scale)

    @cached_property
    def side(self) -> float:
        return float(np.ptp(self.raster.box, axis=0).max())

    @cached_property
    def reach(self) -> Floats:
        """The lower and upper corner of all that the image can touch once it is moved and smoothed."""
        return np.asarray(self.raster.box + np.array([[-1], [1]]) * _MARGIN * self.side)

    def deviations(self, is_adjustable: bool) -> Floats:
        """Return the deviations of a registration's prior."""
        motion = np.multiply(_MOTION_DEVIATIONS, [self.side, self.side, 1])
        return np.concatenate([motion, np.multiply(_ADJUSTMENT_DEVIATIONS, 1 if is_adjustable else _HELD)])

    def highest(self, kept: float) -> float:
        """Return the highest frequency in `values` that keep those up to `kept` unchanged."""
        return (int(np.ceil(kept * self.side)) + _TAPER_CYCLES) / self.side

    def values(self, places: NDArray[np.complex128], registration: Floats, kept: float) -> NDArray[Any]:
        """Return the registered image at x + jy, smoothed so that it holds little above the frequency `kept`."""
        splines = self._splines_for(kept)
        adjusted = np.tensordot([1, *registration[3:]], splines.coefficients, 1)
        return splines.at(adjusted, _source_of(places, registration))

    def slopes(self, places: NDArray[np.complex128], registration: Floats, kept: float) -> NDArray[Any]:
        """Return the derivative of `values` by each number of the registration."""
        splines, here = self._splines_for(kept), self.values(places, registration, kept)
        nudged = registration + _NUDGE * np.eye(3, len(registration))
        of_motion = [(self.values(places, other, kept) - here) / _NUDGE for other in nudged]
        sources = _source_of(places, registration)
        return np.stack(of_motion + [splines.at(layer, sources) for layer in splines.coefficients[1:]])

    def _layers(self, u: Floats, v: Floats) -> NDArray[np.complex128]:
        """Return the spectra of the image and of what may be added to it.

        Those are a blur with the variance of a pixel, a floor in the dark, and a change of the middle tones.
        """
        values, extent = self.raster.values, self.raster.extent
        magnitudes = np.abs(values)
        dimness = np.maximum(1 - magnitudes, 0)
        dimness -= np.average(dimness, weights=magnitudes**2)  # what all tones share is the gains' part
        image, floor, tones = (
            raster_spectrum(Raster(layer, extent), u, v)
            for layer in (values, np.exp(-((magnitudes / _DARK) ** 2)), values * dimness)
        )
        pixel = self.side / max(values.shape)
        blur = -2 * (np.pi * pixel) ** 2 * np.add.outer(v**2, u**2) * image
        return np.stack([image, blur, floor, tones])

    def _splines_for(self, kept: float) -> _Splines:
        from scipy import fft

        if (cycles := int(np.ceil(kept * self.side))) not in self._splines:
            corner, periods, highest = self.reach[0], np.ptp(self.reach, axis=0), self.highest(kept)
            counts = np.array([fft.next_fast_len(int(_KNOTS_PER_CYCLE * highest * p) + 1) for p in periods])
            indices = [np.arange(-int(highest * period), int(highest * period) + 1) for period in periods]
            factors = []
            for index, count, start, period in zip(indices, counts, corner, periods):
                into_taper = np.clip((np.abs(index) / period * self.side - cycles) / _TAPER_CYCLES, 0, 1)
                of_spline = (2 + np.cos(2 * np.pi * index / count)) / 3
                shift = np.exp(2j * np.pi * index / period * start)
                factors.append(np.cos(np.pi / 2 * into_taper) ** 2 / of_spline * shift / period)
            layers = self._layers(indices[0] / periods[0], indices[1] / periods[1]) * np.outer(*factors[::-1])
            spectra = np.zeros((len(layers), *counts[::-1]), np.complex128)
            spectra[:, indices[1][:, None], indices[0]] = layers
            images = fft.ifft2(spectra, norm="forward")
            knots = images if np.iscomplexobj(self.raster.values) else images.real.copy()
            self._splines[cycles] = _Splines(knots, corner, periods / counts)
        return self._splines[cycles]


def _source_of(places: NDArray[np.complex128], registration: Floats) -> NDArray[np.complex128]:
    """Return where some places of the scene lie in the image, which was turned about the origin and then shifted."""
    return np.asarray((places - complex(*registration[:2])) * np.exp(-1j * registration[2]))
