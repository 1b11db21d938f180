"""Fourier samples as a forward model."""

import numpy as np

from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.rendering import MOST_ROWS, FourierRendering
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.parameters import Parameters

MAX_CURVES = 64
_FIRST_NOISE_SHARE = 1e-3


class FourierModel(FourierSamples):
    """The `ForwardModel` of Fourier samples."""

    is_complex = True
    has_cheap_gradient = True
    has_backdrop = False
    max_curves = MAX_CURVES

    @property
    def count(self) -> int:
        return 2 * self.samples.size

    @property
    def intensity_unit(self) -> float:
        return self.signal_unit / self.length_unit / self.length_unit

    def work(self, parameters: Parameters) -> float:
        return parameters.layout.size**2 * min(self.samples.size, MOST_ROWS)

    def first_noise(self) -> BandedNoise:
        return BandedNoise.white(self, _FIRST_NOISE_SHARE * float(np.mean(np.abs(self.samples) ** 2 * self.weights)))

    def render(self, parameters: Parameters, noise: BandedNoise) -> FourierRendering:
        return FourierRendering(self, parameters, noise.precision)
