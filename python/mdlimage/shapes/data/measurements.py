"""Checked samples in the units that the estimators work in."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdlimage._checks import check_threads
from mdlimage._lazy import lazy
from mdlimage.shapes.arrays import Complexes, Floats, check_samples, check_size, check_uv, check_variances
from mdlimage.shapes.data.field_of_view import MAX_CYCLES_PER_FOV, MIN_SAMPLES, field_of_view
from mdlimage.shapes.geometry import check_geometry, rings_of
from mdlimage.shapes.quadrature import Precision
from mdlimage.shapes.scene import Scene

MAX_FIT_SAMPLES = 2**22
MOST_COILS = 4

# Noise is never taken to be below this share of the mean power, so that exact data have a finite code.
NOISE_FLOOR = 1e-9


@dataclass(frozen=True)
class Measurements:
    """Samples in order of rising |k|, less the known background, with a field of view and an rms of 1."""

    uv: Floats  # (N, 2)
    samples: Complexes  # (coils, N)
    weights: Floats  # (coils or 1, N): 1 / variance if the noise is known, else 1
    noise_known: bool
    scene: Scene
    intensity_known: bool  # if not, the scene's first layer is zero
    cell: Floats  # (2, 2): the field of view is where both entries of cell @ position are within ±1/2
    noise_bound: float  # the noise's deviation over that which the weights state is at most about this
    length_unit: float
    signal_unit: float
    threads: int
    coil_variance_ratio: float = 1.0  # the mean noise variance of the caller's coils, over that of these

    def __len__(self) -> int:
        return len(self.uv)

    @lazy
    def radii(self) -> Floats:
        """|k| of each sample."""
        return np.asarray(np.hypot(*self.uv.T))

    @property
    def highest(self) -> float:
        """The largest |k|."""
        return float(self.radii[-1])

    @property
    def contrasts_can_differ(self) -> bool:
        """Whether the contrast may vary: not if the caller gave it, nor over a varying background."""
        return not self.intensity_known and self.scene.is_uniform

    def lowest(self, count: int) -> "Measurements":
        """Return the `count` samples nearest to k = 0."""
        if count >= len(self):
            return self
        return replace(self, uv=self.uv[:count], samples=self.samples[:, :count], weights=self.weights[:, :count])

    def thinned(self) -> "Measurements":
        """Return one sample from each cell of a grid a little finer than 1 / fov."""
        kept = np.sort(np.unique(_cells(self.uv / 0.9), return_index=True)[1])
        return replace(self, uv=self.uv[kept], samples=self.samples[:, kept], weights=self.weights[:, kept])

    def coverage(self, mirrored: bool = True) -> float:
        """Return the share of the frequencies that the view needs, up to the highest, that are sampled at k or −k."""
        steps = self.uv @ np.linalg.inv(self.cell)
        occupied = len(np.unique(_cells(np.concatenate([steps, -steps]) if mirrored else steps)))
        return min(occupied * abs(float(np.linalg.det(self.cell))) / (np.pi * self.highest**2), 1.0)

    def rings_from(self, start: object) -> list[Floats]:
        """Return the rings of the caller's first outlines, in these units."""
        rings = [ring / self.length_unit for ring in rings_of(check_geometry("start", start))]
        if (reach := max((np.abs(ring).max() for ring in rings), default=0)) > 1:
            raise ValueError(
                f"start must lie in the field of view, {self.length_unit:.3g} wide, "
                f"got a point at {reach * self.length_unit:.3g}"
            )
        return rings

    def with_few_coils(self) -> "Measurements":
        """Return the combinations of coils that hold most of the signal, if there are many."""
        if len(self.samples) <= MOST_COILS:
            return self
        scales = np.sqrt(self.weights.mean(axis=1, keepdims=True) / self.weights.mean())
        low = self.samples[:, :2048] * scales
        principal = np.linalg.eigh(low @ low.conj().T)[1][:, : -MOST_COILS - 1 : -1].conj().T
        weights = 1 / (scales**2 / self.weights).mean(axis=0, keepdims=True)
        samples = principal * scales.T @ self.samples
        bound = self.noise_bound if self.noise_known else _outer_deviation(samples)
        ratio = self.noise_bound**2 * np.mean(1 / self.weights) / (bound**2 * np.mean(1 / weights)) if bound else 1.0
        return replace(self, samples=samples, weights=weights, noise_bound=bound, coil_variance_ratio=float(ratio))

    def copied(self) -> "Measurements":
        """Return measurements that do not keep larger arrays alive."""
        return replace(self, uv=self.uv.copy(), samples=self.samples.copy(), weights=self.weights.copy())

    def below(self, frequency: float) -> "Measurements":
        """Return the samples up to a frequency, or a few more if those are too few to fit anything."""
        return self.lowest(max(int(np.searchsorted(self.radii, frequency * (1 + 1e-6))), 8 * MIN_SAMPLES))

    @property
    def unit_nats(self) -> float:
        """What a description length gains when the samples are coded in the caller's unit."""
        return 2 * self.samples.size * float(np.log(self.signal_unit))


def _cells(uv: Floats) -> Floats:
    """Return a number for the unit square that each frequency lies in."""
    return np.asarray(np.floor(uv + 0.45) @ np.array([1, 4 * MAX_CYCLES_PER_FOV]))


def precision_for(weight: float) -> Precision:
    """Return a quadrature whose error is lost in noise of variance 1 / weight."""
    return Precision(float(np.clip(0.03 / np.sqrt(weight), 1e-7, 1e-3)), equispaced=True)


def measure(
    uv: ArrayLike,
    samples: ArrayLike,
    *,
    coil_axis: int | None,
    noise_variance: ArrayLike | None,
    intensity: object,
    background: object,
    fov: float | None,
    threads: object,
) -> Measurements:
    """Check the arguments that both estimators take, and convert them."""
    check_size("uv", uv, 2 * MAX_FIT_SAMPLES)
    try:
        frequencies, shape = check_uv(uv)
    except ValueError as error:
        raise ValueError(f"{error} (samples has shape {getattr(samples, 'shape', 'unknown')})") from None
    values = check_samples(samples, shape, coil_axis)
    scene, thread_count = Scene.checked(0 if intensity is None else intensity, background, fov), check_threads(threads)
    if len(values) > 1 and not (intensity is None and background is None):
        raise ValueError(
            f"intensity and background must be None when coils have gains of their own, got {len(values)} coils"
        )

    if intensity is not None and scene.is_uniform and scene.constant_step == 0:
        raise ValueError(f"intensity must differ from the background, got {intensity} on {background or 0}")

    order = np.argsort(np.hypot(*frequencies.T), kind="stable")
    frequencies, values = frequencies[order], values[:, order]
    cell, length = field_of_view(frequencies, fov)
    distinct = ~_mirror_copies(frequencies, values)
    order, frequencies, values = order[distinct], frequencies[distinct], values[:, distinct]
    values -= scene.background_transform(frequencies, thread_count)
    peak = float(np.abs(values).max())
    signal = peak * float(np.sqrt(np.mean(np.abs(values / peak) ** 2))) if peak else 1.0
    weights = np.ones((1, len(order)))
    if noise_variance is not None:
        variances = _variances(noise_variance, np.shape(samples), shape, coil_axis)[:, order]
        signal = signal if peak else float(np.sqrt(variances.max()))
        weights = 1 / np.maximum(variances / signal / signal, NOISE_FLOOR)
    return Measurements(
        uv=frequencies * length,
        samples=np.ascontiguousarray(values / signal),
        weights=np.ascontiguousarray(weights),
        noise_known=noise_variance is not None,
        scene=scene.rescaled(length, signal),
        intensity_known=intensity is not None,
        cell=cell * length,
        noise_bound=1.0 if noise_variance is not None else _outer_deviation(values) / signal,
        length_unit=length,
        signal_unit=signal,
        threads=thread_count,
    )


def _mirror_copies(frequencies: Floats, values: Complexes) -> NDArray[np.bool_]:
    """Return which samples only repeat those at −k, noise and all, as half the FFT of a real image does."""
    keys = np.rint(frequencies * (2**20 / np.abs(frequencies).max())) @ [1, 1j]
    ranked = np.argsort(keys)
    mirror = ranked[np.searchsorted(keys[ranked], -keys) % len(keys)]
    copies = (keys[mirror] == -keys) & (keys < 0)
    scaled = values / (np.abs(values).max() or 1)
    own, opposite = scaled[:, copies], scaled[:, mirror[copies]]
    turn = np.exp(1j * np.angle((own * opposite).sum(axis=1, keepdims=True)))  # twice the phase of the gain
    are_exact = bool((np.abs(own - turn * opposite.conj()) < 1e-6).all())
    return np.asarray(copies & are_exact & (np.count_nonzero(~copies) >= MIN_SAMPLES))


def _outer_deviation(values: Complexes) -> float:
    """Return the deviation of the noise if the highest frequencies held nothing else."""
    medians = np.median(np.abs(values[:, -max(values.shape[1] // 4, MIN_SAMPLES) :]), axis=1)
    return float(np.hypot.reduce(medians) / np.sqrt(np.log(2) * len(medians)))


def _variances(given: ArrayLike, full: tuple[int, ...], shape: tuple[int, ...], coil_axis: int | None) -> Floats:
    """Return (coils or 1, N) from a number, one per frequency, or an array with the axes of the samples."""
    if coil_axis is not None and np.ndim(given) == len(full):
        return np.moveaxis(check_variances(given, full), coil_axis, 0).reshape(full[coil_axis], -1)
    return check_variances(given, shape).reshape(1, -1)
