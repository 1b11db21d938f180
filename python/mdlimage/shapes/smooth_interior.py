"""An interior that varies as in MRI: a smooth gain for each coil, times a rougher phase that all coils share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.curves import Curve, rescale_prior
from mdlimage.shapes.imaging import Window
from mdlimage.shapes.interiors import Piece, Rows, per_coil
from mdlimage.shapes.measurements import Measurements
from mdlimage.shapes.quadrature import Precision, SmoothOutline, area_nodes, point_transform

TUNE = dict(gm=28, pm=240, gp=6, pp=4, res=1.0)
_JACOBIAN_PRECISION = Precision(1e-2, equispaced=True)
_JACOBIAN_CYCLES = 16  # across the field; higher frequencies say little about it, so its Jacobian leaves them out


@dataclass(frozen=True, eq=False)
class CosineField:
    """A sum of products of cosines over a box, with a prior under which amplitudes fall as a power of frequency."""

    corner: Floats
    sides: Floats
    modes: np.ndarray[tuple[int, ...], np.dtype[np.intp]]  # (2, count): half cycles along x and y
    spectrum: Floats  # each mode's prior deviation at scale 1

    @classmethod
    def over(cls, low: Floats, high: Floats, count: int, power: float) -> "CosineField":
        """Return the field of the `count` slowest modes on a box."""
        sides = high - low
        modes = np.indices((count, count)).reshape(2, -1)
        rates = np.hypot(*(modes * (sides.max() / sides)[:, None]))
        slowest = np.argsort(rates, kind="stable")[:count]
        return cls(low, sides, modes[:, slowest], np.maximum(rates[slowest], 1) ** (-power / 2))

    @property
    def highest(self) -> float:
        """The highest frequency of any mode."""
        return float(np.hypot(*(self.modes / (2 * self.sides[:, None]))).max())

    def _cosines(self, points: Floats) -> list[Floats]:
        angles = np.pi * (points - self.corner) / self.sides
        return [
            np.polynomial.chebyshev.chebvander(np.cos(angle), most).T
            for angle, most in zip(angles.T, self.modes.max(axis=1))
        ]

    def basis(self, points: Floats) -> Floats:
        """Return (modes, points)."""
        along_x, along_y = self._cosines(points)
        return np.asarray(along_x[self.modes[0]] * along_y[self.modes[1]])

    def at(self, amplitudes: Floats, points: Floats) -> Floats:
        """Return `amplitudes @ basis(points)` for several rows of amplitudes, without forming the basis."""
        along_x, along_y = self._cosines(points)
        tables = np.zeros((len(amplitudes), len(along_x), len(along_y)))
        tables[:, self.modes[0], self.modes[1]] = amplitudes
        return np.array([np.einsum("ij,ij->j", table @ along_y, along_x) for table in tables])

    def project(self, values: Floats, points: Floats) -> Floats:
        """Return `values @ basis(points).T` likewise."""
        along_x, along_y = self._cosines(points)
        return np.array([((along_x * row) @ along_y.T)[self.modes[0], self.modes[1]] for row in values])


@dataclass(frozen=True, eq=False)
class SmoothInterior:
    """Coil c sees gain_c(x) · exp(j phase(x))."""

    gain_field: CosineField
    phase_field: CosineField
    gains: Complexes  # (coils, modes)
    phases: Floats  # (modes,)
    gain_scale: float
    phase_scale: float
    size: float  # the typical magnitude
    exact_jacobian: bool = False

    @classmethod
    def from_images(
        cls, images: Complexes, window: Window, curves: Sequence[Curve], data: Measurements, size: float
    ) -> "SmoothInterior":
        """Return an interior round the curves with the phase of the zero-filled images, and no gains yet."""
        points = np.concatenate([curve.vertices for curve in curves])
        margin = 0.05 * np.ptp(points, axis=0).max() + 0.5 / data.highest
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
        resolved = int(TUNE["res"] * min(np.pi * np.prod(high - low) * data.highest**2, len(data)))
        gain_field = CosineField.over(low, high, int(np.clip(resolved // 4, 6, TUNE["gm"])), TUNE["gp"])
        phase_field = CosineField.over(low, high, int(np.clip(resolved, 10, TUNE["pm"])), TUNE["pp"])
        gains = np.zeros((len(images), gain_field.modes.shape[1]), np.complex128)
        return cls(gain_field, phase_field, gains, _unwrapped_phase(images, window, phase_field), 0.3 * size, 2.0, size)

    @property
    def linear(self) -> int:
        return 2 * self.gains.size

    def _deviations(self) -> tuple[Floats, Floats]:
        gains = self.gain_scale * self.gain_field.spectrum
        gains[0] = self.size
        return np.tile(np.repeat(gains, 2), len(self.gains)), self.phase_scale * self.phase_field.spectrum

    def prior(self) -> tuple[Floats, Floats]:
        return np.concatenate(self._deviations()) ** -2.0, np.concatenate(
            [self.gains.ravel().view(np.float64), self.phases]
        )

    def moved(self, step: Floats) -> "SmoothInterior":
        change = step[: self.linear].view(np.complex128).reshape(self.gains.shape)
        return replace(self, gains=self.gains + change, phases=self.phases + step[self.linear :])

    def retuned(self, variances: Floats) -> "SmoothInterior":
        precisions, values = self.prior()
        terms = np.stack([precisions * values**2, 1 - precisions * variances])
        of_gains = terms[:, : self.linear].reshape(2, len(self.gains), -1)[..., 2:].sum(axis=(1, 2))
        of_phases = terms[:, self.linear :].sum(axis=1)
        return replace(
            self,
            gain_scale=rescale_prior(self.gain_scale, of_gains[0], of_gains[1], 0.3 * self.size),
            phase_scale=rescale_prior(self.phase_scale, of_phases[0], of_phases[1], 1.0),
        )

    def _factors(self, points: Floats) -> tuple[Complexes, Complexes]:
        """Return the intensity, and its shared factor exp(j phase)."""
        real, imaginary = np.split(self.gain_field.at(np.concatenate([self.gains.real, self.gains.imag]), points), 2)
        turn = np.exp(1j * self.phase_field.at(self.phases[None], points)[0])
        return (real + 1j * imaginary) * turn, turn

    def at(self, points: Floats) -> Complexes:
        return self._factors(points)[0]

    @cached_property
    def _detail(self) -> float:
        """The highest frequency in the intensity: the phase's steepest slope, plus the bandwidth of its modes."""
        field, count = self.phase_field, 24
        lattice = np.indices((count, count)).reshape(2, -1).T / (count - 1)
        phase = field.at(self.phases[None], field.corner + field.sides * lattice).reshape(count, count)
        slopes = np.hypot(*np.gradient(phase, *(field.sides / (count - 1))))
        return min(float(slopes.max()) / (2 * np.pi), 4 * field.highest) + field.highest

    def fill(self, curve: Curve, data: Measurements, precision: Precision) -> Piece:
        frequency = data.highest + self._detail
        boundary = SmoothOutline(curve.coefficients).nodes(frequency, precision)
        points, weights = area_nodes(boundary, frequency, precision.tolerance)
        density, turn = self._factors(points)
        masses = weights * density
        samples = point_transform(points, masses, data.uv, precision.tolerance, data.threads)
        return Piece(curve, boundary, self.at(boundary[:, :2]), samples, (points, masses, weights * turn))

    def jacobian(self, pieces: Sequence[Piece], data: Measurements, rows: Rows) -> Complexes:
        uv, coils = data.uv[rows.index], len(self.gains)
        low = max(int(np.searchsorted(data.radii[rows.index], _JACOBIAN_CYCLES / self.phase_field.sides.min())), 1)
        frequency = float(np.hypot(*uv[low - 1])) + self._detail
        of_gains = np.zeros((self.gains.shape[1], len(uv)), np.complex128)
        of_phases = np.zeros((len(self.phases), coils, len(uv)), np.complex128)
        for curve in (piece.curve for piece in pieces):
            boundary = SmoothOutline(curve.coefficients).nodes(frequency, _JACOBIAN_PRECISION)
            all_points, all_weights = area_nodes(boundary, frequency, _JACOBIAN_PRECISION.tolerance)
            for first in range(0, len(all_points), 1024):
                points, weights = all_points[first : first + 1024], curve.contrast * all_weights[first : first + 1024]
                angles = (points @ (-2 * np.pi * uv[:low].T)).astype(np.float32)
                waves = np.empty(angles.shape, np.complex64)
                waves.real, waves.imag = np.cos(angles), np.sin(angles)
                density, turn = self._factors(points)
                of_gains[:, :low] += _sum_waves(self.gain_field.basis(points), weights * turn, waves)
                basis = self.phase_field.basis(points).astype(np.float32)
                for coil in range(coils):
                    of_phases[:, coil, :low] += _sum_waves(basis, 1j * weights * density[coil], waves)
        return np.concatenate([per_coil(of_gains, coils), of_phases])

    def gradient(self, pieces: Sequence[Piece], data: Measurements, adjoint: Complexes) -> Floats:
        points = np.concatenate([piece.kept[0] for piece in pieces], dtype=np.float64)
        masses, turns = (np.concatenate([piece.curve.contrast * piece.kept[i] for piece in pieces], -1) for i in (1, 2))
        image = point_transform(data.uv, adjoint, points, 1e-5, data.threads)
        sums = self.gain_field.project(np.concatenate([(image * turns).real, -(image * turns).imag]), points)
        of_phases = self.phase_field.project(-(image * masses).imag.sum(axis=0, keepdims=True), points)
        return np.concatenate([np.stack(np.split(sums, 2), -1).ravel(), of_phases[0]])


def _sum_waves(basis: np.ndarray, masses: Complexes, waves: np.ndarray) -> np.ndarray:
    """Return basis @ (masses · waves) as one real product in single precision."""
    terms = masses.astype(np.complex64)[:, None] * waves
    return (basis.astype(np.float32, copy=False) @ terms.view(np.float32)).view(np.complex64)


def _unwrapped_phase(images: Complexes, window: Window, field: CosineField) -> Floats:
    """Return the modes whose differences between neighbouring pixels best match those of the images' phase."""
    points = window.points
    within = (np.abs(points - field.corner - field.sides / 2) <= field.sides / 2).all(axis=1).reshape(images.shape[1:])
    images, basis = images * within, field.basis(points).reshape(-1, *images.shape[1:])
    normal, target = np.zeros((len(basis), len(basis))), np.zeros(len(basis))
    power = float((np.abs(images) ** 2).sum(axis=0).max()) or 1.0
    for axis in (1, 2):
        ahead, behind = (np.delete(images, end, axis) for end in (0, -1))
        products = (ahead * behind.conj()).sum(axis=0).ravel() / power
        differences = np.diff(basis, axis=axis).reshape(len(basis), -1)
        normal += (differences * np.abs(products)) @ differences.T
        target += differences @ (np.abs(products) * np.angle(products))
    return np.asarray(np.linalg.solve(normal + np.diag(1e-4 / field.spectrum**2), target))
