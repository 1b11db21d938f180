"""What the instrument does to the samples of a scene: the interface, and a response that blurs or delays."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.forward.fourier.interiors import Columns
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.parameters import Calibration, Estimate

_RESPONSE_DEVIATION = 1.0  # of the log of the response at the highest frequency


class FourierCalibration(Calibration, Protocol):
    """The samples are `transfer` times those of the scene."""

    def transfer(self, data: FourierSamples) -> Complexes: ...

    def jacobian(self, scene: Complexes, data: FourierSamples) -> Columns:
        """Return the derivative of all samples over `transfer`, given the samples over `transfer`."""


@dataclass(frozen=True, eq=False)
class Response:
    """A factor exp(−blur · r² + j · delay · r) on each sample, where r is |k| over `reach`.

    A filter or a decay during the readout blurs, and the sum over the pixels of an image sharpens. A sinogram's axis
    that is off centre delays every spoke, as does a shift in resonance when the readout runs outwards.
    """

    reach: float
    length_unit: float
    blur: float = 0.0
    delay: float = 0.0

    def prior(self) -> tuple[Floats, Floats]:
        return np.full(2, _RESPONSE_DEVIATION**-2), np.array([self.blur, self.delay])

    def moved(self, step: Floats) -> Response:
        return replace(self, blur=self.blur + step[0], delay=self.delay + step[1])

    def retuned(self, variances: Floats) -> Response:
        return self

    def _slopes(self, data: FourierSamples) -> Complexes:
        radii = data.radii / self.reach
        return np.stack([-(radii**2), 1j * radii])

    def transfer(self, data: FourierSamples) -> Complexes:
        return np.asarray(np.exp(np.array([self.blur, self.delay]) @ self._slopes(data)))

    def jacobian(self, scene: Complexes, data: FourierSamples) -> Columns:
        return Columns(None, self._slopes(data)[:, None] * scene)

    def estimates(self, covariance: Floats) -> dict[str, Estimate]:
        length = self.length_unit / (2 * np.pi * self.reach)
        blur_std, delay_std = np.sqrt(covariance.diagonal()).tolist()
        return {
            "blur_variance": Estimate(float(2 * self.blur * length**2), 2 * blur_std * length**2),
            "radial_offset": Estimate(float(-self.delay * length), delay_std * length),
        }
