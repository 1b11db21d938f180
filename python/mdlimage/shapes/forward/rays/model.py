"""A sinogram as a forward model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.forward.parameters import Parameters
from mdlimage.shapes.forward.rays.detector import FEWEST_CELLS, Views
from mdlimage.shapes.forward.rays.noise import RayNoise
from mdlimage.shapes.forward.rays.rendering import RayRendering

MAX_CURVES = 300
_SMEAR = 1.5  # see `Views.binned`
_COLUMNS_OF_EVERY_RAY = 40  # the work on each reading that does not depend on the curves, counted in columns
_FIRST_VARIANCE = 1e-4


@dataclass(frozen=True, eq=False)
class RayModel:
    """Readings, and the rays through curves that predict them.

    Attributes:
        views: The readings that are fitted.
        whole: All readings, unbinned.
        length_unit: The width of the field of view, in the caller's unit.
        signal_unit: A reading of 1, in the caller's unit.
        stated_variance: That of a reading of weight 1, if the caller gave it.
        threads: How many the kernel may use.
        redundancy: How many readings say the same thing because they share their misfit. The likelihood is
            taken to the inverse of this power.
    """

    views: Views
    whole: Views
    length_unit: float
    signal_unit: float
    stated_variance: float | None
    threads: int
    redundancy: float = 1.0

    is_complex = False
    intensity_known = False
    contrasts_can_differ = True
    has_cheap_gradient = False
    has_backdrop = False
    max_curves = MAX_CURVES

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.views.valid))

    @cached_property
    def progress(self) -> Floats:
        """How far through the scan each view was taken, from −1/2 to 1/2."""
        first, last = self.whole.angles[[0, -1]]
        return np.asarray((self.views.angles - (first + last) / 2) / ((last - first) or 1))

    @property
    def highest(self) -> float:
        return 0.5 / self.views.pitch

    @property
    def intensity_unit(self) -> float:
        return self.signal_unit / self.length_unit

    @property
    def unit_nats(self) -> float:
        return self.count * float(np.log(self.signal_unit))

    def work(self, parameters: Parameters) -> float:
        # A ray meets a curve with a chance of about its diameter. Factorising the matrix counts too.
        met = sum(min(2 * curve.radius, 1) * curve.coefficients.size for curve in parameters.curves)
        met += _COLUMNS_OF_EVERY_RAY
        return self.count * met**2 / 2 + parameters.layout.size**3 / 3

    def below(self, frequency: float) -> Self:
        widest = max(self.whole.cells // FEWEST_CELLS, 1)
        cells = int(np.clip(round(0.5 / (frequency * self.whole.pitch)), 1, widest))
        return replace(self, views=self.whole.binned(cells, _SMEAR).thinned(len(self.views.angles)))

    def first_noise(self) -> RayNoise:
        return RayNoise(self, _FIRST_VARIANCE)

    def render(self, parameters: Parameters, noise: RayNoise) -> RayRendering:
        return RayRendering(self, parameters)
