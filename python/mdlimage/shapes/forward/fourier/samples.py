"""Fourier samples in the units that the estimators work in."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.forward.fourier.field_of_view import MAX_CYCLES_PER_FOV, MIN_SAMPLES
from mdlimage.shapes.forward.fourier.intensities import Intensities
from mdlimage.shapes.forward.fourier.waves import Frequencies

_TAPER_REACH = 1.1  # the taper falls to zero at this multiple of the highest frequency
_MOST_COILS = 4
_LEFT_OUT_SHARE = 0.005  # the weakest combinations of coils are dropped up to this share of the energy
_COMBINING_SAMPLES = 2048  # the lowest frequencies, from which those combinations are found
_THINNED_SPACING = 0.9  # cycles across the view
_CELL_OFFSET = 0.45  # not quite a half, so that the frequencies of a grid do not lie on the edges of cells
_ROUNDING = 1e-6  # the share by which a frequency may exceed a limit and still count as below it
_FEWEST_FITTED = 8 * MIN_SAMPLES
_OUTER_PART = 4  # one in this many samples, the highest, bound the noise

# Noise is never taken to be below this share of the mean power, so that exact data have a finite code.
NOISE_FLOOR = 1e-9
_WORTH_A_THREAD = 2**13  # the NumPy calls on fewer samples end before a thread has started


@dataclass(frozen=True)
class FourierSamples:
    """Samples in order of rising |k|, less the known background, with a field of view and an rms of 1."""

    uv: Floats  # (N, 2)
    samples: Complexes  # (coils, N)
    weights: Floats  # (coils or 1, N): 1 / variance if the noise is known, else 1
    noise_known: bool
    scene: Intensities
    intensity_known: bool  # if not, the scene's first term is zero
    cell: Floats  # (2, 2): the field of view is where both entries of cell @ position are within ±1/2
    noise_bound: float  # the noise's deviation is at most about this many times what the weights state
    length_unit: float
    signal_unit: float
    threads: int
    # The mean noise variance of the caller's coils is that of these coils times the first, plus the second.
    kept_coil_share: float = 1.0
    left_out_variance: float = 0.0
    is_periodic: bool = False  # whether the view is the period of a grid of frequencies
    least_noise: float = NOISE_FLOOR  # the lowest variance that an unknown noise may be given
    # The matrix that takes these coils to the caller's.
    to_callers_coils: Complexes = field(default_factory=lambda: np.ones((1, 1), np.complex128))

    @classmethod
    def planned(cls, uv: Floats, weights: Floats, scene: Intensities, threads: int) -> Self:
        """Return samples that have not been taken yet, in the caller's own units."""
        order, zeros = np.argsort(np.hypot(*uv.T)), np.zeros((1, len(uv)), np.complex128)
        return cls(uv[order], zeros, weights[None, order], True, scene, True, np.eye(2), 1.0, 1.0, 1.0, threads)

    def __len__(self) -> int:
        return len(self.uv)

    @cached_property
    def radii(self) -> Floats:
        """|k| of each sample."""
        return np.asarray(np.hypot(*self.uv.T))

    @cached_property
    def frequencies(self) -> Frequencies:
        return Frequencies.of(self.uv)

    @cached_property
    def reach(self) -> Floats:
        """The largest |u| and |v|."""
        return np.array([np.abs(axis).max() for axis in self.uv.T])

    @property
    def highest(self) -> float:
        """The largest |k|."""
        return float(self.radii[-1])

    @property
    def numpy_threads(self) -> int:
        """How many threads it pays to share NumPy's work on these samples among."""
        return self.threads if self.samples.size >= _WORTH_A_THREAD else 1

    @property
    def taper(self) -> Floats:
        """A weight for each sample that takes the ringing out of an image."""
        return np.asarray(np.cos(np.pi / 2 * self.radii / (_TAPER_REACH * self.highest)))

    @property
    def contrasts_can_differ(self) -> bool:
        """Whether the contrast may vary: not if the caller gave it, nor over a varying background."""
        return not self.intensity_known and self.scene.is_uniform

    def lowest(self, count: int) -> Self:
        """Return the `count` samples nearest to k = 0."""
        if count >= len(self):
            return self
        return replace(self, uv=self.uv[:count], samples=self.samples[:, :count], weights=self.weights[:, :count])

    def thinned(self) -> Self:
        """Return one sample from each cell of a grid a little finer than 1 / fov."""
        return self.chosen(np.sort(np.unique(_cells(self.uv / _THINNED_SPACING), return_index=True)[1]))

    def chosen(self, kept: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return replace(self, uv=self.uv[kept], samples=self.samples[:, kept], weights=self.weights[:, kept])

    def coverage(self, mirrored: bool = True) -> float:
        """Return the share of the frequencies that the view needs, within reach, that are sampled at k or −k."""
        radius = float(self.reach.max())  # this leaves out the corners of a square grid
        return min(self.sampled_area(radius, mirrored) / (np.pi * radius**2), 1.0)

    def sampled_area(self, radius: float, mirrored: bool) -> float:
        """Return the area of the Fourier plane, within a radius, that is sampled as closely as the view needs."""
        steps = self.uv[self.radii <= radius] @ np.linalg.inv(self.cell)
        occupied = len(np.unique(_cells(np.concatenate([steps, -steps]) if mirrored else steps)))
        return occupied * abs(float(np.linalg.det(self.cell)))

    def with_few_coils(self, most: int = _MOST_COILS, left_out: float = _LEFT_OUT_SHARE) -> Self:
        """Return the combinations of coils that hold all but a share of the signal."""
        if len(self.samples) == 1:
            return self
        scales = np.sqrt(self.weights.mean(axis=1, keepdims=True) / self.weights.mean())
        low = self.samples[:, :_COMBINING_SAMPLES] * scales
        energies, vectors = np.linalg.eigh(low @ low.conj().T)
        count = int(np.clip(np.count_nonzero(energies.cumsum() > left_out * energies.sum()), 1, most))
        if count == len(self.samples):
            return self
        mix = vectors[:, ::-1].conj().T * scales.T
        samples, share = mix[:count] @ self.samples, count / len(mix)
        weights = 1 / (scales**2 / self.weights).mean(axis=0, keepdims=True)
        if self.noise_known:
            bound, share, left_out = 1.0, float(np.mean(1 / self.weights) / np.mean(1 / weights)), 0.0
        else:
            bound, left_out = outer_deviation(samples), (1 - share) * outer_deviation(mix[count:] @ self.samples) ** 2
        return replace(
            self,
            samples=samples,
            weights=weights,
            noise_bound=bound,
            kept_coil_share=share,
            left_out_variance=left_out,
            to_callers_coils=self.to_callers_coils @ np.linalg.inv(mix)[:, :count],
        )

    def callers_variance(self, variance: float) -> float:
        """Return the mean noise variance of the caller's samples, given that of these."""
        return (variance * self.kept_coil_share + self.left_out_variance) * self.signal_unit * self.signal_unit

    def copied(self) -> Self:
        """Return measurements that do not keep larger arrays alive."""
        return replace(self, uv=self.uv.copy(), samples=self.samples.copy(), weights=self.weights.copy())

    def below(self, frequency: float) -> Self:
        """Return the samples up to a frequency, or a few more if those are too few to fit anything."""
        return self.lowest(max(int(np.searchsorted(self.radii, frequency * (1 + _ROUNDING))), _FEWEST_FITTED))

    @property
    def unit_nats(self) -> float:
        """What a description length gains when the samples are coded in the caller's unit."""
        return 2 * self.samples.size * float(np.log(self.signal_unit))


def _cells(uv: Floats) -> Floats:
    """Return a number for the unit square that each frequency lies in."""
    return np.asarray(np.floor(uv + _CELL_OFFSET) @ np.array([1, 4 * MAX_CYCLES_PER_FOV]))


def outer_deviation(values: Complexes) -> float:
    """Return the deviation of the noise if the highest frequencies held nothing else."""
    medians = np.median(np.abs(values[:, -max(values.shape[1] // _OUTER_PART, MIN_SAMPLES) :]), axis=1)
    return float(np.hypot.reduce(medians) / np.sqrt(np.log(2) * len(medians)))
