"""What fills the curves: the interface, and the interior that is constant or known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import shapes as kernels
from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.quadrature import Precision, SmoothPath
from mdlimage.shapes.forward.fourier.intensities import Intensities
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.parameters import Interior


class Piece(NamedTuple):
    """One curve, filled with the interior at a contrast of 1."""

    curve: Curve
    boundary: Floats  # quadrature nodes
    density: Complexes  # the interior at those nodes, (coils, nodes), or (coils, 1) where constant
    samples: Complexes  # (coils, N)
    kept: tuple[Floats | Complexes, ...]  # what the interior needs again for its own derivatives


class FourierInterior(Interior, Protocol):
    """The intensity inside the curves as each coil sees it, and its Fourier transform."""

    @property
    def exact_jacobian(self) -> bool:
        """Whether `jacobian` is accurate enough to give the gradient."""

    def fill(self, curve: Curve, data: FourierSamples, precision: Precision) -> Piece: ...

    def jacobian(self, pieces: Sequence[Piece], data: FourierSamples, rows: Rows) -> Complexes:
        """Return the derivative of the chosen samples, (parameters, coils, rows)."""

    def gradient(self, pieces: Sequence[Piece], data: FourierSamples, adjoint: Complexes) -> Floats:
        """Return the real part of the derivative of all samples, summed against `adjoint`."""


class Rows(NamedTuple):
    """The samples that a normal matrix is summed over: all, or one from each group of neighbours in |k|."""

    chosen: slice | NDArray[np.intp]
    group_starts: NDArray[np.intp] | None


def per_coil(columns: Complexes, coils: int) -> Complexes:
    """Return the derivatives, (parameters, coils, rows), for a complex weight on each column in each coil."""
    result = np.zeros((coils, len(columns), 2, coils, columns.shape[1]), np.complex128)
    for coil in range(coils):
        result[coil, :, 0, coil], result[coil, :, 1, coil] = columns, 1j * columns
    return result.reshape(-1, coils, columns.shape[1])


@dataclass(frozen=True, eq=False)
class FlatInterior:
    """A constant for each coil, fitted or given, plus whatever part of the scene is known to vary."""

    gains: Complexes
    fitted: bool
    varying: Intensities
    exact_jacobian = True
    is_flat = True

    @classmethod
    def of(cls, data: FourierSamples) -> FlatInterior:
        """Return the interior that the measurements state; an unknown intensity starts at zero."""
        gains = np.full(len(data.samples), data.scene.constant_step, np.complex128)
        return cls(gains, not data.intensity_known, data.scene.varying_part())

    @property
    def linear(self) -> int:
        return 2 * len(self.gains) * self.fitted

    def prior(self) -> tuple[Floats, Floats]:
        power = float(np.vdot(self.gains, self.gains).real) / len(self.gains)
        return np.full(self.linear, 1 / max(power, 1.0)), np.zeros(self.linear)

    def moved(self, step: Floats) -> FlatInterior:
        return replace(self, gains=self.gains + step.view(np.complex128)) if self.fitted else self

    def retuned(self, variances: Floats) -> FlatInterior:
        return self

    def at(self, points: Floats) -> Complexes:
        return np.asarray(
            self.gains[:, None] + (self.varying.step_at(points) if self.varying.terms else np.zeros(len(points)))
        )

    def fill(self, curve: Curve, data: FourierSamples, precision: Precision) -> Piece:
        outline = SmoothPath(curve.coefficients)
        detail = max((term.detail_within(outline, precision.tolerance) for term in self.varying.terms), default=0)
        boundary = outline.nodes(data.highest + detail, precision)
        plain = kernels.region_transform(boundary, data.uv, data.threads)
        density = self.gains[:, None]
        samples = density * plain
        if self.varying.terms:
            density = self.at(boundary[:, :2])
            samples += self.varying.object_transform(outline, data.uv, precision, data.threads)
        return Piece(curve, boundary, density, samples, (plain,))

    def _indicator(self, pieces: Sequence[Piece], count: int) -> Complexes:
        return np.asarray(
            sum((piece.curve.contrast * piece.kept[0] for piece in pieces), np.zeros(count)), np.complex128
        )

    def jacobian(self, pieces: Sequence[Piece], data: FourierSamples, rows: Rows) -> Complexes:
        return per_coil(self._indicator(pieces, len(data))[None, rows.chosen], len(self.gains))[: self.linear]

    def gradient(self, pieces: Sequence[Piece], data: FourierSamples, adjoint: Complexes) -> Floats:
        return np.asarray((adjoint @ self._indicator(pieces, len(data))).conj().view(np.float64)[: self.linear])
