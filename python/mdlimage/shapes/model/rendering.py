"""The samples that curves and an interior predict, and their derivatives.

Parameters are laid out as each curve's descriptors, then two for each fitted contrast, then the interior's.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mdlimage._lazy import lazy
from mdlimage._native import shapes as kernels
from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.data.measurements import Measurements
from mdlimage.shapes.model.curves import Curve
from mdlimage.shapes.model.interiors import Interior, Piece, Rows
from mdlimage.shapes.quadrature import Precision, point_transform

MOST_ROWS = 4096  # over all coils


@lru_cache(maxsize=16)
def rows_for(count: int, coils: int) -> Rows:
    """Return all samples if they are few, or else the lowest and an ever sparser choice of the rest."""
    most = max(MOST_ROWS // coils, 1280)
    if count <= most:
        return Rows(slice(None), None)
    dense = most // 3
    spare = np.linspace(0, 1, most - dense + 1) ** 2 * (count - most)
    edges = np.arange(dense, most + 1) + np.round(spare).astype(np.intp)
    chosen = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    return Rows(np.concatenate([np.arange(dense), chosen]), np.concatenate([np.arange(dense), edges[:-1]]))


class Rendering:
    """A model evaluated at the frequencies of some measurements."""

    def __init__(self, data: Measurements, curves: Sequence[Curve], interior: Interior, precision: Precision) -> None:
        self.data, self.interior = data, interior
        self.pieces = [interior.fill(curve, data, precision) for curve in curves]
        self.residual = -data.samples
        for piece in self.pieces:
            self.residual += piece.curve.contrast * piece.samples
        self.rows = rows_for(len(data), len(data.samples))

    @property
    def exact_jacobian(self) -> bool:
        """Whether `jacobian` gives the gradient."""
        return self.interior.exact_jacobian and self.rows.group_starts is None

    @lazy
    def jacobian(self) -> Complexes:
        """The derivative of the samples in `rows`, (parameters, coils, rows)."""
        uv = self.data.uv[self.rows.chosen]
        blocks = [self._curve_jacobian(piece, uv) for piece in self.pieces]
        blocks += [self.contrast_jacobian(piece) for piece in self.pieces if piece.curve.own_contrast]
        if self.interior.linear:
            blocks.append(self.interior.jacobian(self.pieces, self.data, self.rows))
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def forget_jacobian(self) -> None:
        """Free the memory of `jacobian`, which will be computed again if it is needed."""
        self.__dict__.pop("jacobian", None)

    def contrast_jacobian(self, piece: Piece) -> Complexes:
        """Return the derivative with respect to the real and imaginary part of a curve's contrast."""
        samples = piece.samples[:, self.rows.chosen]
        return np.stack([samples, 1j * samples])

    def _curve_jacobian(self, piece: Piece, uv: Floats) -> Complexes:
        steps, order, threads = piece.curve.contrast * piece.density, piece.curve.order, self.data.threads
        if steps.size == 1:
            return kernels.region_jacobian(piece.boundary, order, None, uv, np.full(len(uv), steps.item()), threads)[
                :, None
            ]
        if steps.shape[1] == 1:
            return np.asarray(kernels.region_jacobian(piece.boundary, order, None, uv, None, threads)[:, None] * steps)
        return np.stack([kernels.region_jacobian(piece.boundary, order, row, uv, None, threads) for row in steps], 1)

    def gradient(self, adjoint: Complexes) -> Floats:
        """Return the real part of the derivative of all samples, summed against `adjoint`, without forming it."""
        data, parts = self.data, []
        nodes = np.concatenate([piece.boundary[:, :2] for piece in self.pieces])
        image = point_transform(data.uv, adjoint, nodes, 1e-6, data.threads)
        for piece, values in zip(self.pieces, np.split(image, np.cumsum([len(p.boundary) for p in self.pieces]), 1)):
            pressure = (piece.curve.contrast * piece.density * values).real.sum(axis=0)
            forces = pressure[:, None] * descriptors.outward(piece.boundary[:, 2:4])
            parts.append((descriptors.basis_at(piece.boundary[:, 4], piece.curve.order).T @ forces).ravel())
        sums = [(piece.samples * adjoint).sum() for piece in self.pieces if piece.curve.own_contrast]
        parts.append(np.array(sums, np.complex128).conj().view(np.float64))
        return np.concatenate([*parts, self.interior.gradient(self.pieces, data, adjoint)])
