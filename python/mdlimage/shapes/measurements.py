"""Checked samples in the units that the estimators work in."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_threads
from mdlimage.shapes.lazy import lazy
from mdlimage.shapes.arrays import Complexes, Floats, check_samples, check_size, check_uv, check_variances
from mdlimage.shapes.quadrature import Precision
from mdlimage.shapes.scene import Scene

MIN_SAMPLES = 8
MAX_FIT_SAMPLES = 2**22
MAX_CYCLES_PER_FOV = 2**14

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

    def lowest(self, count: int) -> "Measurements":
        """Return the `count` samples nearest to k = 0."""
        if count >= len(self):
            return self
        return replace(self, uv=self.uv[:count], samples=self.samples[:, :count], weights=self.weights[:, :count])

    def thinned(self) -> "Measurements":
        """Return one sample from each cell of a grid a little finer than 1 / fov."""
        cells = np.round(self.uv / 0.9).astype(np.int64) @ np.array([1, 4 * MAX_CYCLES_PER_FOV])
        kept = np.sort(np.unique(cells, return_index=True)[1])
        return replace(self, uv=self.uv[kept], samples=self.samples[:, kept], weights=self.weights[:, kept])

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

    order = np.argsort(np.hypot(*frequencies.T), kind="stable")
    frequencies, values = frequencies[order], values[:, order]
    cell, length = _field_of_view(frequencies, fov)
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


def _outer_deviation(values: Complexes) -> float:
    """Return the deviation of the noise if the highest frequencies held nothing else."""
    medians = np.median(np.abs(values[:, -max(values.shape[1] // 4, MIN_SAMPLES) :]), axis=1)
    return float(np.hypot.reduce(medians) / np.sqrt(np.log(2) * len(medians)))


def _variances(given: ArrayLike, full: tuple[int, ...], shape: tuple[int, ...], coil_axis: int | None) -> Floats:
    """Return (coils or 1, N) from a number, one per frequency, or an array with the axes of the samples."""
    if coil_axis is not None and np.ndim(given) == len(full):
        return np.moveaxis(check_variances(given, full), coil_axis, 0).reshape(full[coil_axis], -1)
    return check_variances(given, shape).reshape(1, -1)


def _field_of_view(uv: Floats, fov: float | None) -> tuple[Floats, float]:
    """Return the cell of `Measurements`, and the side of the square round it, for frequencies sorted by |k|."""
    from scipy.spatial import KDTree

    scale = float(np.hypot(*uv[-1])) if len(uv) else 0.0
    scaled = uv[: 2**16] / (scale or 1.0)
    points = scaled[np.unique(np.round(scaled, 6).view(np.complex128), return_index=True)[1]]
    if len(points) < MIN_SAMPLES:
        raise ValueError(f"uv and samples must hold at least {MIN_SAMPLES} distinct frequencies, got {len(points)}")
    spread = np.linalg.eigvalsh(points.T @ points)
    if spread[0] < 1e-10 * spread[1]:
        raise ValueError(f"uv must span two dimensions, got {len(uv):,} frequencies on one line through the origin")

    cell = _lattice(points)
    if fov is not None:
        # Beyond a lattice's period there are only copies, so that bounds the view whatever the caller says.
        aligned = cell is not None and np.abs(cell).min(axis=1).max() < 1e-3 * np.abs(cell).max()
        steps = np.abs(cell).max(axis=0) if cell is not None and aligned else np.zeros(2)
        cell = np.diag(np.maximum(steps, 1 / (fov * scale)))
    elif cell is None:
        gaps = np.sort(np.ravel(KDTree(points).query(points[:: 1 + len(points) // 1024], [2])[0]))
        # Samples along a spoke or a spiral share one gap, which is the one that the scanner chose.
        sharing = np.searchsorted(gaps, gaps * 1.01) - np.arange(len(gaps))
        gap = gaps[sharing.argmax()] if sharing.max() > len(gaps) / 5 else gaps[len(gaps) // 4]
        cell = np.eye(2) * gap
    side = float(np.abs(np.linalg.inv(cell)).sum(axis=1).max())
    if side > MAX_CYCLES_PER_FOV:
        raise ValueError(
            f"uv may reach {MAX_CYCLES_PER_FOV:,} cycles per fov, got {side:.3g} with fov {side / scale:.3g}"
        )
    return cell * scale, side / scale


def _lattice(points: Floats) -> Floats | None:
    """Return the two shortest steps of the lattice that the points lie on, if there is one."""
    offsets = points - points[np.hypot(*points.T).argmin()]
    lengths = np.hypot(*offsets.T)
    first = offsets[np.where(lengths > 0, lengths, np.inf).argmin()]
    across = np.abs(offsets[:, 0] * first[1] - offsets[:, 1] * first[0]) > 0.01 * first @ first
    if not across.any():
        return None
    steps = np.array([first, offsets[np.where(across, lengths, np.inf).argmin()]])
    indices = offsets @ np.linalg.inv(steps)
    return steps if np.abs(indices - np.round(indices)).max() < 0.02 else None
