"""An interior that varies as in MRI: a smooth gain for each coil, times a rougher phase that all coils share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.blas import both
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.chebyshev_grid import ChebyshevGrid
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.quadrature import Precision, SmoothPath
from mdlimage.shapes.forward.fourier.cosine_field import CosineField, rescaled
from mdlimage.shapes.forward.fourier.interiors import Columns, Piece, Rows
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.fourier.waves import Frequencies, Waves

# The fewest and the most modes of each field, and the power of frequency that their variances fall with.
_GAIN_MODES, _GAIN_POWER = (6, 40), 6
_PHASE_MODES, _PHASE_POWER = (10, 240), 4
_RESOLVED_PER_GAIN_MODE = 4  # a gain has one mode for this many that the samples resolve
_FIRST_PHASE_MODES = 64
_MODES_PER_DETERMINED = 2.0  # the phase gains modes until it has this many for each that the data fix
_JACOBIAN_TOLERANCE = 1e-2
_JACOBIAN_CYCLES = 24  # across the field; higher frequencies say little about it, so its Jacobian leaves them out
_TYPICAL_GAIN, _TYPICAL_PHASE = 0.3, 1.0  # deviations of the slowest modes, over the magnitude and in radians
_MARGIN = 0.05  # the fields reach beyond the curves by this share of their width
_MODE_GROWTH = 1.5  # when the phase gains modes, it takes this many times what it wants
# The phase's slope is measured by this step, at so many points of a curve. The steepest tenth are passed over.
_SLOPE_STEP, _SLOPE_POINTS, _STEEPEST_PART = 1e-5, 64, 10
_MOST_SLOPE = 4  # times the highest frequency of the phase's modes
_UNWRAPPING_RIDGE = 1e-4


class Lighting(NamedTuple):
    """The interior on a grid: each coil's intensity, (coils, y, x), and the factor exp(j phase) that they share."""

    axes: tuple[Floats, Floats]
    density: Complexes
    turn: Complexes

    @property
    def places(self) -> Complexes:
        """The grid's points as x + jy."""
        return np.asarray(self.axes[0] + 1j * self.axes[1][:, None])


class _Filling(NamedTuple):
    """The interior on the grid round one curve."""

    detail: float
    grid: ChebyshevGrid
    waves: Waves
    weights: Floats
    lighting: Lighting


@dataclass(frozen=True, eq=False)
class SmoothInterior:
    """Coil c sees gain_c(x) · exp(j phase(x))."""

    gain_field: CosineField
    widest_phase_field: CosineField
    gains: Complexes  # (coils, modes)
    phases: Floats  # of the slowest modes
    gain_scale: float
    phase_scale: float
    size: float  # the typical magnitude
    exact_jacobian = False
    is_flat = False

    @classmethod
    def from_images(
        cls, images: Complexes, canvas: Canvas, curves: Sequence[Curve], data: FourierSamples
    ) -> SmoothInterior:
        """Return an interior round the curves with the phase of the zero-filled images, and no gains yet."""
        points = np.concatenate([curve.vertices for curve in curves])
        return cls.over(points, max(curve.area for curve in curves), images, canvas, data, _FIRST_PHASE_MODES)

    @classmethod
    def over(
        cls, points: Floats, area: float, images: Complexes, canvas: Canvas, data: FourierSamples, phase_modes: int
    ) -> SmoothInterior:
        """Return `from_images` for an object of this area that reaches to some points, with so many modes at first."""
        margin = _MARGIN * np.ptp(points, axis=0).max() + 0.5 / data.highest
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
        resolved = int(min(np.pi * np.prod(high - low) * data.highest**2, len(data)))
        gain_field = CosineField.over(
            low, high, int(np.clip(resolved // _RESOLVED_PER_GAIN_MODE, *_GAIN_MODES)), _GAIN_POWER
        )
        phase_field = CosineField.over(low, high, int(np.clip(resolved, *_PHASE_MODES)), _PHASE_POWER)
        # By Parseval's theorem, for samples that are about 1 / fov apart.
        size = float(np.linalg.norm(data.samples) / np.sqrt(len(images) * area))
        gains = np.zeros((len(images), gain_field.modes.shape[1]), np.complex128)
        phases = _unwrapped_phase(images, canvas, phase_field.slowest(phase_modes))
        return cls(gain_field, phase_field, gains, phases, _TYPICAL_GAIN * size, 2 * _TYPICAL_PHASE, size)

    @cached_property
    def phase_field(self) -> CosineField:
        return self.widest_phase_field.slowest(len(self.phases))

    @property
    def linear(self) -> int:
        return 2 * self.gains.size

    def _deviations(self) -> tuple[Floats, Floats]:
        gains = self.gain_scale * self.gain_field.spectrum
        gains[0] = self.size
        return np.tile(np.repeat(gains, 2), len(self.gains)), self.phase_scale * self.phase_field.spectrum

    def prior(self) -> tuple[Floats, Floats]:
        values = np.concatenate([self.gains.ravel().view(np.float64), self.phases])
        return np.concatenate(self._deviations()) ** -2.0, values

    def moved(self, step: Floats) -> SmoothInterior:
        change = step[: self.linear].view(np.complex128).reshape(self.gains.shape)
        return replace(self, gains=self.gains + change, phases=self.phases + step[self.linear :])

    def retuned(self, variances: Floats) -> SmoothInterior:
        precisions, values = self.prior()
        terms = np.stack([precisions * values**2, 1 - precisions * variances])
        of_gains = terms[:, : self.linear].reshape(2, len(self.gains), -1)[..., 2:].sum(axis=(1, 2))
        of_phases = terms[:, self.linear :].sum(axis=1)
        wanted, most = _MODES_PER_DETERMINED * of_phases[1], len(self.widest_phase_field)
        count = min(int(_MODE_GROWTH * wanted), most) if wanted > len(self.phases) else len(self.phases)
        return replace(
            self,
            phases=np.pad(self.phases, (0, count - len(self.phases))),
            gain_scale=rescaled(self.gain_scale, of_gains[0], of_gains[1], _TYPICAL_GAIN * self.size),
            phase_scale=rescaled(self.phase_scale, of_phases[0], of_phases[1], _TYPICAL_PHASE),
        )

    def at(self, points: Floats) -> Complexes:
        turn = np.exp(1j * (self.phases @ self.phase_field.basis(points)))
        return np.asarray(self.gains @ self.gain_field.basis(points) * turn)

    def edge(self, piece: Piece) -> Complexes:
        return self.at(piece.boundary[:, :2])

    def mixed_at(self, points: Floats, mix: Complexes, covariance: Floats) -> tuple[Complexes, Floats]:
        """Return `mix @ at(points)` and its variance, given the covariance of the parameters."""
        from scipy import sparse

        phase_modes = self.phase_field.basis(points)
        values, modes = mix @ self.at(points), self.gain_field.basis(points) * np.exp(1j * (self.phases @ phase_modes))
        variances = np.empty(values.shape)
        for weights, value, variance in zip(mix, values, variances):
            # Complex slopes give the real part's variance plus the imaginary part's.
            of_gains = sparse.kron(weights[None], sparse.kron(sparse.eye_array(len(modes)), np.array([[1, 1j]])))
            blend = sparse.block_diag([of_gains, 1j * sparse.eye_array(len(phase_modes))], "csr")
            slopes = np.vstack([modes, value * phase_modes])
            variance[:] = (((blend @ (blend.conj() @ covariance).T) @ slopes.conj()) * slopes).sum(axis=0).real
        return values, variances

    def lighting(self, axes: tuple[Floats, Floats]) -> Lighting:
        turn = np.exp(1j * self.phase_field.on_grid(self.phases[None], *axes))
        return Lighting(axes, self.gain_field.on_grid(self.gains, *axes) * turn, turn)

    def columns(
        self, lighting: Lighting, masses: NDArray[Any], uv: Frequencies, threads: int = 1
    ) -> tuple[Complexes, Complexes]:
        """Return the two parts of the `Columns` of masses at the points of the lighting's grid."""
        waves = Waves(uv, *lighting.axes, threads=threads)
        of_gains = waves.modulated(masses * lighting.turn, self.gain_field)[:, 0]
        return of_gains, waves.modulated(1j * masses * lighting.density, self.phase_field)

    def gradient(self, lighting: Lighting, masses: NDArray[Any], images: Complexes) -> Floats:
        """Return the derivative of the real part of Σ masses · intensity · images, for an image of each coil."""
        of_gains = self.gain_field.projected(images * (masses * lighting.turn), *lighting.axes)
        products = (images * lighting.density).sum(axis=0) * masses
        of_phases = -self.phase_field.projected(products.imag[None], *lighting.axes)[0]
        return np.concatenate([of_gains.conj().ravel().view(np.float64), of_phases])

    def _detail(self, curve: Curve) -> float:
        """Return about the highest frequency in the intensity, from the phase's modes and its slope at the edge."""
        field, step = self.phase_field, _SLOPE_STEP
        vertices = curve.vertices[:: len(curve.vertices) // _SLOPE_POINTS]
        points = np.concatenate([vertices + offset for offset in ((0, 0), (step, 0), (0, step))])
        here, *beside = (self.phases @ field.basis(points)).reshape(3, -1)
        slope = float(np.sort(np.hypot(*(beside - here)))[-len(here) // _STEEPEST_PART]) / (2 * np.pi * step)
        return float(np.hypot(min(slope, _MOST_SLOPE * field.highest), field.highest))

    def fill(self, curve: Curve, data: FourierSamples, precision: Precision) -> Piece:
        detail = self._detail(curve)
        boundary = SmoothPath(curve.coefficients).nodes(data.highest + detail, precision)
        grid = ChebyshevGrid.around(boundary[:, :2], data.reach + detail, precision.tolerance)
        waves = Waves(data.frequencies, *grid.axes, precision.tolerance, data.numpy_threads)
        weights, lighting = both(partial(grid.weights, boundary), partial(self.lighting, grid.axes), data.numpy_threads)
        kept = _Filling(detail, grid, waves, weights, lighting)
        return Piece(curve, boundary, waves.transform(kept.weights * kept.lighting.density), kept)

    def jacobian(self, pieces: Sequence[Piece], data: FourierSamples, rows: Rows) -> list[Columns]:
        low = max(int(np.searchsorted(data.radii[rows.chosen], _JACOBIAN_CYCLES / self.gain_field.sides.max())), 1)
        uv, nodes = data.uv[rows.chosen][:low], np.concatenate([piece.boundary[:, :2] for piece in pieces])
        reach = np.abs(uv).max(axis=0) + max(piece.kept.detail for piece in pieces)
        grid = ChebyshevGrid.around(nodes, reach, _JACOBIAN_TOLERANCE)
        weights = sum(piece.curve.contrast * grid.weights(piece.boundary) for piece in pieces)
        lighting = self.lighting(grid.axes)
        return [Columns(*self.columns(lighting, np.asarray(weights), Frequencies.of(uv), data.threads))]

    def back_projected(
        self, pieces: Sequence[Piece], data: FourierSamples, adjoint: Complexes
    ) -> tuple[list[Floats], Floats]:
        pressures, gradient = [], np.zeros(self.linear + len(self.phases))
        for piece in pieces:
            _, grid, waves, weights, lighting = piece.kept
            images = waves.transposed(piece.curve.contrast * adjoint)
            products = (images * lighting.density).sum(axis=0).real
            pressure, own = both(
                partial(grid.interpolated, products, piece.boundary[:, :2]),
                partial(self.gradient, lighting, weights, images),
                data.numpy_threads,
            )
            pressures.append(pressure)
            gradient += own
        return pressures, gradient


def _unwrapped_phase(images: Complexes, canvas: Canvas, field: CosineField) -> Floats:
    """Return the modes whose differences between neighbouring pixels best match those of the images' phase."""
    points = canvas.points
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
    return np.asarray(np.linalg.solve(normal + np.diag(_UNWRAPPING_RIDGE / field.spectrum**2), target))
