"""An interior that varies as in MRI: a smooth gain for each coil, times a rougher phase that all coils share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.quadrature import Precision, SmoothPath, area_nodes
from mdlimage.shapes.forward.fourier.cosine_field import CosineField
from mdlimage.shapes.forward.fourier.interiors import Piece, Rows, per_coil
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.fourier.sums import point_transform

# The most modes of each field, and the power of frequency that their variances fall with.
_GAIN_MODES, _GAIN_POWER = 28, 6
_PHASE_MODES, _PHASE_POWER = 240, 4
_JACOBIAN_PRECISION = Precision(1e-2, equispaced=True)
_JACOBIAN_CYCLES = 24  # across the field; higher frequencies say little about it, so its Jacobian leaves them out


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
    exact_jacobian = False
    is_flat = False

    @classmethod
    def from_images(
        cls, images: Complexes, canvas: Canvas, curves: Sequence[Curve], data: FourierSamples
    ) -> SmoothInterior:
        """Return an interior round the curves with the phase of the zero-filled images, and no gains yet."""
        points = np.concatenate([curve.vertices for curve in curves])
        margin = 0.05 * np.ptp(points, axis=0).max() + 0.5 / data.highest
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
        resolved = int(min(np.pi * np.prod(high - low) * data.highest**2, len(data)))
        gain_field = CosineField.over(low, high, int(np.clip(resolved // 4, 6, _GAIN_MODES)), _GAIN_POWER)
        phase_field = CosineField.over(low, high, int(np.clip(resolved, 10, _PHASE_MODES)), _PHASE_POWER)
        # By Parseval's theorem, for samples that are about 1 / fov apart.
        size = float(np.linalg.norm(data.samples) / np.sqrt(len(images) * max(curve.area for curve in curves)))
        gains = np.zeros((len(images), gain_field.modes.shape[1]), np.complex128)
        return cls(gain_field, phase_field, gains, _unwrapped_phase(images, canvas, phase_field), 0.3 * size, 2.0, size)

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

    def moved(self, step: Floats) -> SmoothInterior:
        change = step[: self.linear].view(np.complex128).reshape(self.gains.shape)
        return replace(self, gains=self.gains + change, phases=self.phases + step[self.linear :])

    def retuned(self, variances: Floats) -> SmoothInterior:
        precisions, values = self.prior()
        terms = np.stack([precisions * values**2, 1 - precisions * variances])
        of_gains = terms[:, : self.linear].reshape(2, len(self.gains), -1)[..., 2:].sum(axis=(1, 2))
        of_phases = terms[:, self.linear :].sum(axis=1)
        return replace(
            self,
            gain_scale=_rescaled(self.gain_scale, of_gains[0], of_gains[1], 0.3 * self.size),
            phase_scale=_rescaled(self.phase_scale, of_phases[0], of_phases[1], 1.0),
        )

    def _factors(self, points: Floats) -> tuple[Complexes, Complexes]:
        """Return the intensity, and its shared factor exp(j phase)."""
        real, imaginary = np.split(self.gain_field.at(np.concatenate([self.gains.real, self.gains.imag]), points), 2)
        turn = np.exp(1j * self.phase_field.at(self.phases[None], points)[0])
        return (real + 1j * imaginary) * turn, turn

    def at(self, points: Floats) -> Complexes:
        return self._factors(points)[0]

    def _detail(self, curve: Curve) -> float:
        """Return about the highest frequency in the intensity, from the phase's modes and its slope at the edge."""
        field, step = self.phase_field, 1e-5
        points = np.concatenate([curve.vertices + offset for offset in ((0, 0), (step, 0), (0, step))])
        here, *beside = field.at(self.phases[None], points).reshape(3, -1)
        slope = float(np.quantile(np.hypot(*(beside - here)), 0.9)) / (2 * np.pi * step)
        return float(np.hypot(min(slope, 4 * field.highest), field.highest))

    def fill(self, curve: Curve, data: FourierSamples, precision: Precision) -> Piece:
        frequency = data.highest + self._detail(curve)
        boundary = SmoothPath(curve.coefficients).nodes(frequency, precision)
        points, weights = area_nodes(boundary, frequency, precision.tolerance)
        density, turn = self._factors(points)
        masses = weights * density
        samples = point_transform(points, masses, data.uv, precision.tolerance, data.threads)
        return Piece(curve, boundary, self.at(boundary[:, :2]), samples, (points, masses, weights * turn))

    def jacobian(self, pieces: Sequence[Piece], data: FourierSamples, rows: Rows) -> Complexes:
        radii, coils = data.radii[rows.chosen], len(self.gains)
        low = max(int(np.searchsorted(radii, _JACOBIAN_CYCLES / self.phase_field.sides.max())), 1)
        nodes = []
        for curve in (piece.curve for piece in pieces):
            frequency = radii[low - 1] + self._detail(curve)
            boundary = SmoothPath(curve.coefficients).nodes(frequency, _JACOBIAN_PRECISION)
            points, weights = area_nodes(boundary, frequency, _JACOBIAN_PRECISION.tolerance)
            nodes.append((points, curve.contrast * weights))
        points, weights = (np.concatenate(arrays) for arrays in zip(*nodes))
        (density, turn), uv = self._factors(points), data.uv[rows.chosen][:low]
        result = np.zeros((self.linear + len(self.phases), coils, len(radii)), np.complex128)
        result[: self.linear, :, :low] = per_coil(
            self.gain_field.transforms(points, weights * turn[None], uv)[:, 0], coils
        )
        result[self.linear :, :, :low] = self.phase_field.transforms(points, 1j * weights * density, uv)
        return result

    def gradient(self, pieces: Sequence[Piece], data: FourierSamples, adjoint: Complexes) -> Floats:
        points = np.concatenate([piece.kept[0] for piece in pieces], dtype=np.float64)
        masses, turns = (np.concatenate([piece.curve.contrast * piece.kept[i] for piece in pieces], -1) for i in (1, 2))
        image = point_transform(data.uv, adjoint, points, 1e-5, data.threads)
        sums = self.gain_field.project(np.concatenate([(image * turns).real, -(image * turns).imag]), points)
        of_phases = self.phase_field.project(-(image * masses).imag.sum(axis=0, keepdims=True), points)
        return np.concatenate([np.stack(np.split(sums, 2), -1).ravel(), of_phases[0]])


def _rescaled(scale: float, energy: float, determined: float, typical: float) -> float:
    """Return the deviation of a Gaussian prior after a step towards the shortest description (MacKay's update).

    `energy` is the sum of squares of the parameters in units of their prior deviations, and `determined`
    the number of them that the data fix. A wide log-normal about `typical` decides where these are few.
    """
    pull = np.log(typical / scale) / 2
    ratio = (energy + max(pull, 0) + 0.3) / (max(determined, 0) + max(-pull, 0) + 0.3)
    return float(scale * np.clip(ratio, 1 / 16, 16) ** 0.6)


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
    return np.asarray(np.linalg.solve(normal + np.diag(1e-4 / field.spectrum**2), target))
