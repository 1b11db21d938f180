"""What a fit estimates, in named blocks: curves, their contrasts, the interior and the instrument's calibration."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.shapes.curves.curve import Curve


class Estimate(NamedTuple):
    """A value, or an array of them, and its standard deviation."""

    value: Any
    std: Any


class Block(Protocol):
    """Parameters with independent Gaussian priors. A block never changes: its methods return new ones."""

    def prior(self) -> tuple[Floats, Floats]:
        """Return each parameter's prior precision, and its distance from the prior's mean."""

    def moved(self, step: Floats) -> Self: ...

    def retuned(self, variances: Floats) -> Self:
        """Return the block with the prior that the parameters' posterior variances favour."""


class Interior(Block, Protocol):
    """The intensity inside a curve of contrast 1."""

    @property
    def linear(self) -> int:
        """How many of the first parameters enter linearly, and so can be solved for in one step."""

    @property
    def is_flat(self) -> bool:
        """Whether nothing but a constant is estimated."""

    def at(self, points: Floats) -> NDArray[Any]:
        """Return the intensity, (channels, points)."""


class Calibration(Block, Protocol):
    """What is estimated about the instrument."""

    def estimates(self, covariance: Floats) -> dict[str, Estimate]:
        """Return each quantity by name, in the caller's units, given the covariance of this block."""


class _NoCalibration:
    def prior(self) -> tuple[Floats, Floats]:
        return np.zeros(0), np.zeros(0)

    def moved(self, step: Floats) -> Self:
        return self

    def retuned(self, variances: Floats) -> Self:
        return self

    def estimates(self, covariance: Floats) -> dict[str, Estimate]:
        return {}


NO_CALIBRATION: Calibration = _NoCalibration()


class Layout(NamedTuple):
    """Where each block lies in a step, a gradient or a normal matrix."""

    curves: list[slice]  # each curve's descriptors, row by row
    contrasts: slice  # of the curves that have their own: the real part, then the imaginary part if there is one
    interior: slice
    calibration: slice

    @property
    def size(self) -> int:
        """The number of parameters."""
        return int(self.calibration.stop)


@dataclass(frozen=True, eq=False)
class Parameters:
    """All that a forward model needs to predict its data. The scene is the sum over the curves."""

    curves: tuple[Curve, ...]
    interior: Interior
    calibration: Calibration
    is_complex: bool  # whether contrasts have an imaginary part

    @cached_property
    def layout(self) -> Layout:
        sizes = [curve.coefficients.size for curve in self.curves]
        sizes.append((1 + self.is_complex) * sum(curve.own_contrast for curve in self.curves))
        sizes += [len(block.prior()[0]) for block in (self.interior, self.calibration)]
        *curves, contrasts, interior, calibration = (slice(*ends) for ends in pairwise(accumulate(sizes, initial=0)))
        return Layout(curves, contrasts, interior, calibration)

    @cached_property
    def contrast_columns(self) -> dict[int, slice]:
        """Where each fitted contrast lies, by the index of its curve."""
        first, width = self.layout.contrasts.start, 1 + self.is_complex
        own = [index for index, curve in enumerate(self.curves) if curve.own_contrast]
        return {index: slice(first + width * rank, first + width * (rank + 1)) for rank, index in enumerate(own)}

    @cached_property
    def diagonal_prior(self) -> tuple[Floats, Floats]:
        """`Block.prior` of the interior and the calibration, end to end."""
        precisions, offsets = zip(self.interior.prior(), self.calibration.prior())
        return np.concatenate(precisions), np.concatenate(offsets)

    def moved(self, step: Floats) -> Parameters:
        layout = self.layout
        changes = iter(step[layout.contrasts].view(np.complex128 if self.is_complex else np.float64).tolist())
        curves = tuple(
            curve.moved(step[block].reshape(-1, 2), next(changes) if curve.own_contrast else 0)
            for curve, block in zip(self.curves, layout.curves)
        )
        interior = self.interior.moved(step[layout.interior])
        return Parameters(curves, interior, self.calibration.moved(step[layout.calibration]), self.is_complex)
