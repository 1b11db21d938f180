"""The intensity inside one lesion: a level, and mild texture."""

from dataclasses import dataclass, replace

import numpy as np

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.forward.fourier.cosine_field import CosineField

_TEXTURE_MODES = (6, 32)  # the fewest and the most
_TEXTURE_POWER = 2  # the variances of the modes fall as this power of the frequency
_MARGIN = 0.3  # room for the outline to grow, as a share of its width
_STEP_DEVIATION = 0.7  # of the level of bright tissue
_KNOWN_DEVIATION = 1e-4


@dataclass(frozen=True, eq=False)
class Lesion:
    """A level of `base` plus a complex step, plus a real field. It fills the curves that are nearest to it."""

    field: CosineField
    base: complex  # the level of the tissue that it hides, or its own if that was given
    is_known: bool
    amplitudes: Floats  # the real and the imaginary part of the step, then the field's modes

    @classmethod
    def inside(cls, outline: Floats, highest: float, base: complex, is_known: bool) -> Lesion:
        """Return a lesion without step or texture, with as many modes as frequencies up to `highest` can show."""
        margin = _MARGIN * np.ptp(outline, axis=0).max()
        low, high = outline.min(axis=0) - margin, outline.max(axis=0) + margin
        count = int(np.clip(np.pi * np.prod(high - low) * highest**2, *_TEXTURE_MODES))
        return cls(CosineField.over(low, high, count, _TEXTURE_POWER), base, is_known, np.zeros(2 + count))

    @property
    def centre(self) -> complex:
        return complex(*(self.field.corner + self.field.sides / 2))

    @property
    def step(self) -> complex:
        """How far its mean lies above `base`."""
        return complex(self.amplitudes[0] + self.amplitudes[2], self.amplitudes[1])

    def deviations(self, texture: float) -> Floats:
        """Return the deviations of the amplitudes' prior, for texture of this strength."""
        if self.is_known:
            return np.full(len(self.amplitudes), _KNOWN_DEVIATION)
        return np.concatenate([np.full(2, _STEP_DEVIATION), texture * self.field.spectrum])

    def moved(self, step: Floats) -> Lesion:
        return replace(self, amplitudes=self.amplitudes + step)

    def slopes(self, places: Complexes) -> Complexes:
        """Return the derivative of `values` by each amplitude."""
        modes = self.field.basis(places.ravel().view(np.float64).reshape(-1, 2))
        return np.vstack([np.outer([1, 1j], np.ones(places.size)), modes]).reshape(-1, *places.shape)

    def values(self, places: Complexes) -> Complexes:
        """Return the intensity at x + jy."""
        return np.asarray(self.base + np.tensordot(self.amplitudes, self.slopes(places), 1))
