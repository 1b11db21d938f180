"""What fills the curves: the interface, and the interior that is constant or known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import shapes as kernels
from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.quadrature import Precision, SmoothPath
from mdlimage.shapes.forward.fourier.intensities import Intensities
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.fourier.sums import point_transform
from mdlimage.shapes.forward.parameters import Interior

_PRESSURE_TOLERANCE = 1e-6
_NONE: Floats = np.zeros(0)


class Piece(NamedTuple):
    """One curve, filled with the interior at a contrast of 1."""

    curve: Curve
    boundary: Floats  # quadrature nodes
    samples: Complexes  # (coils, N)
    kept: Any  # what the interior needs again for its derivatives


class Columns(NamedTuple):
    """The derivatives of samples by a block of parameters. Those of samples past an array's end are zero."""

    shared: Complexes | None  # (rows, samples): first, each coil in turn has a complex weight on each row
    dense: Complexes | None  # (parameters, coils, samples)

    def chosen(self, rows: Rows) -> Columns:
        return Columns(*(None if array is None else array[..., rows.chosen] for array in self))

    def summed_against(self, adjoint: Complexes) -> Floats:
        """Return the real part of each derivative's sum against (coils, N) values."""
        shared, dense = self
        of_dense = (
            _NONE if dense is None else (dense.reshape(len(dense), -1) @ adjoint[:, : dense.shape[2]].ravel()).real
        )
        if shared is None:
            return of_dense
        return np.concatenate([(adjoint[:, : shared.shape[1]] @ shared.T).conj().ravel().view(np.float64), of_dense])


class FourierInterior(Interior, Protocol):
    """The intensity inside the curves as each coil sees it, and its Fourier transform."""

    @property
    def exact_jacobian(self) -> bool:
        """Whether `jacobian` is accurate enough to give the gradient."""

    def fill(self, curve: Curve, data: FourierSamples, precision: Precision) -> Piece: ...

    def edge(self, piece: Piece) -> Complexes:
        """Return the step into a piece at its boundary's nodes, (coils, nodes), or one column if all are the same."""

    def jacobian(self, pieces: Sequence[Piece], data: FourierSamples, rows: Rows) -> list[Columns]:
        """Return the derivative of the chosen samples, block by block."""

    def back_projected(
        self, pieces: Sequence[Piece], data: FourierSamples, adjoint: Complexes
    ) -> tuple[list[Floats], Floats]:
        """Return the real part of derivatives of all samples, summed against `adjoint`, without forming them.

        The first are by area added at each boundary node of each piece; the second by the interior's parameters.
        """


class Rows(NamedTuple):
    """The samples that a normal matrix is summed over: all, or one from each group of neighbours in |k|."""

    chosen: slice | NDArray[np.intp]
    group_starts: NDArray[np.intp] | None


ALL_ROWS = Rows(slice(None), None)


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

    def edge(self, piece: Piece) -> Complexes:
        return self._density(piece.boundary[:, :2])

    def _density(self, points: Floats) -> Complexes:
        return self.at(points) if self.varying.terms else self.gains[:, None]

    def fill(self, curve: Curve, data: FourierSamples, precision: Precision) -> Piece:
        outline = SmoothPath(curve.coefficients)
        detail = max((term.detail_within(outline, precision.tolerance) for term in self.varying.terms), default=0)
        boundary = outline.nodes(data.highest + detail, precision)
        plain = kernels.region_transform(boundary, data.uv, data.threads)
        samples = self.gains[:, None] * plain
        if self.varying.terms:
            samples += self.varying.object_transform(outline, data.uv, precision, data.threads)
        return Piece(curve, boundary, samples, plain)

    def jacobian(self, pieces: Sequence[Piece], data: FourierSamples, rows: Rows) -> list[Columns]:
        if not self.fitted:
            return [Columns(None, None)]
        indicator = sum((piece.curve.contrast * piece.kept for piece in pieces), np.zeros(len(data), np.complex128))
        return [Columns(indicator[None, rows.chosen], None)]

    def back_projected(
        self, pieces: Sequence[Piece], data: FourierSamples, adjoint: Complexes
    ) -> tuple[list[Floats], Floats]:
        (columns,) = self.jacobian(pieces, data, ALL_ROWS)
        return self._pressures(pieces, data, adjoint) if pieces else [], columns.summed_against(adjoint)

    def _pressures(self, pieces: Sequence[Piece], data: FourierSamples, adjoint: Complexes) -> list[Floats]:
        nodes = np.concatenate([piece.boundary[:, :2] for piece in pieces])
        density = self._density(nodes)
        if density.shape[1] == 1:
            adjoint, density = density.T @ adjoint, np.ones(1, np.complex128)
        values = (density * point_transform(data.uv, adjoint, nodes, _PRESSURE_TOLERANCE, data.threads)).sum(axis=0)
        parts = np.split(values, np.cumsum([len(piece.boundary) for piece in pieces]))
        return [(piece.curve.contrast * part).real for piece, part in zip(pieces, parts)]
