"""The Fourier samples that curves and an interior predict, and their derivatives."""

from collections.abc import Iterator
from functools import lru_cache
from typing import cast

import numpy as np

from mdlimage._native import shapes as kernels
from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.curves.quadrature import Precision
from mdlimage.shapes.curves.rings import extent_of
from mdlimage.shapes.forward.fourier.interiors import FourierInterior, Piece, Rows
from mdlimage.shapes.forward.fourier.misfit import Unexplained, residual_problems, unexplained
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.fourier.sums import grid_sum, point_transform
from mdlimage.shapes.forward.model import Posterior
from mdlimage.shapes.forward.parameters import Parameters
from mdlimage.shapes.forward.problem import Problem

MOST_ROWS = 4096  # over all coils
_LEVERAGE_DRAWS = 16  # enough, as only sums over many samples are used
_SAME_NOISE = 0.03  # in the mean log-ratio of the variances
_MOST_MATCHED = 2**15  # samples in the matched filter


def precision_for(noise: BandedNoise) -> Precision:
    """Return a quadrature whose error is lost in the noise."""
    return Precision(min(max(0.03 / noise.largest_weight**0.5, 1e-7), 1e-3), equispaced=True)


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


class FourierRendering:
    """The `Rendering` of Fourier samples. It builds the only normal equations that they have."""

    def __init__(self, data: FourierSamples, parameters: Parameters, precision: Precision) -> None:
        self.data, self._parameters, self._precision = data, parameters, precision
        self._interior = cast(FourierInterior, parameters.interior)
        self._pieces = [self._interior.fill(curve, data, precision) for curve in parameters.curves]
        self.residual = -data.samples
        for piece in self._pieces:
            self.residual += piece.curve.contrast * piece.samples
        self._rows = rows_for(len(data), len(data.samples))
        self._kept_jacobian: Complexes | None = None

    def misfit(self, noise: BandedNoise) -> float:
        whitened = noise.whiten(self.residual)
        return float(np.vdot(whitened, whitened).real)

    def serves(self, noise: BandedNoise) -> bool:
        return self._precision.tolerance < 10 * precision_for(noise).tolerance

    def release(self) -> None:
        self._kept_jacobian = None

    def _jacobian(self) -> Complexes:
        """Return the derivative of the chosen rows, (parameters, coils, rows)."""
        if self._kept_jacobian is None:
            uv = self.data.uv[self._rows.chosen]
            blocks = [self._curve_jacobian(piece, uv) for piece in self._pieces]
            own = [piece.samples[:, self._rows.chosen] for piece in self._pieces if piece.curve.own_contrast]
            blocks += [np.stack([samples, 1j * samples]) for samples in own]
            if self._interior.linear:
                blocks.append(self._interior.jacobian(self._pieces, self.data, self._rows))
            self._kept_jacobian = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        return self._kept_jacobian

    def _curve_jacobian(self, piece: Piece, uv: Floats) -> Complexes:
        steps, order, threads = piece.curve.contrast * piece.density, piece.curve.order, self.data.threads
        if steps.size == 1:
            return kernels.region_jacobian(piece.boundary, order, None, uv, np.full(len(uv), steps.item()), threads)[
                :, None
            ]
        if steps.shape[1] == 1:
            return np.asarray(kernels.region_jacobian(piece.boundary, order, None, uv, None, threads)[:, None] * steps)
        return np.stack([kernels.region_jacobian(piece.boundary, order, row, uv, None, threads) for row in steps], 1)

    def _whitened(self, jacobian: Complexes, noise: BandedNoise, part: slice = slice(None)) -> Floats:
        """Return derivatives of the chosen rows as a real matrix whose square is their part of JᴴJ."""
        starts, roots = self._rows.group_starts, noise.roots
        if starts is not None:
            roots = np.sqrt(np.add.reduceat(roots**2, starts, axis=1))
        return noise.whiten(jacobian[..., part], roots[:, part]).reshape(len(jacobian), -1).view(np.float64)

    def normal(self, noise: BandedNoise) -> Floats:
        jacobian = self._jacobian()
        normal = np.zeros((len(jacobian), len(jacobian)))
        for first in range(0, jacobian.shape[2], batch := 1024 // jacobian.shape[1]):
            rows = self._whitened(jacobian, noise, slice(first, first + batch))
            normal += rows @ rows.T
        return 2 * normal

    def gradient(self, noise: BandedNoise) -> Floats:
        adjoint, jacobian = noise.adjoint(noise.whiten(self.residual)), self._kept_jacobian
        if jacobian is not None and self._interior.exact_jacobian and self._rows.group_starts is None:
            return np.asarray(2 * (jacobian.reshape(len(jacobian), -1) @ adjoint.ravel()).real)
        return 2 * self._back_projected(adjoint)

    def _back_projected(self, adjoint: Complexes) -> Floats:
        """Return the real part of the derivative of all samples, summed against `adjoint`, without forming it."""
        data, parts = self.data, []
        nodes = np.concatenate([piece.boundary[:, :2] for piece in self._pieces])
        image = point_transform(data.uv, adjoint, nodes, 1e-6, data.threads)
        for piece, values in zip(self._pieces, np.split(image, np.cumsum([len(p.boundary) for p in self._pieces]), 1)):
            pressure = (piece.curve.contrast * piece.density * values).real.sum(axis=0)
            forces = pressure[:, None] * descriptors.outward(piece.boundary[:, 2:4])
            parts.append((descriptors.basis_at(piece.boundary[:, 4], piece.curve.order).T @ forces).ravel())
        sums = [(piece.samples * adjoint).sum() for piece in self._pieces if piece.curve.own_contrast]
        parts.append(np.array(sums, np.complex128).conj().view(np.float64))
        return np.concatenate([*parts, self._interior.gradient(self._pieces, data, adjoint)])

    def white_noise(self, determined: float = 0.0, share: float = 1.0) -> BandedNoise:
        energy = float((np.abs(self.residual) ** 2 * self.data.weights).sum())
        return BandedNoise.white(self.data, share * energy / max(self.residual.size - determined / 2, 1))

    def refitted_noise(self, noise: BandedNoise, posterior: Posterior | None, may_colour: bool) -> BandedNoise:
        count, new = len(self.data), noise
        if posterior is None:
            return noise.refitted(self.residual, np.zeros(count), may_colour)
        if not noise.is_coloured:
            new = noise.refitted(self.residual, np.full(count, posterior.determined / 2 / count), may_colour)
        if new.is_coloured:  # only then does it matter which samples the fit has drawn on
            new = noise.refitted(self.residual, self._leverage(noise, posterior.draws(_LEVERAGE_DRAWS)))
        return noise if new.distance(noise) < _SAME_NOISE and (new.mixing is None) == (noise.mixing is None) else new

    def _leverage(self, noise: BandedNoise, draws: Floats) -> Floats:
        """Return the complex degrees of freedom that the fit takes from each frequency; a group's go to its first."""
        jacobian, starts = self._jacobian(), self._rows.group_starts
        changes = (draws @ jacobian.reshape(len(jacobian), -1).view(np.float64)).view(np.complex128)
        rows = self._whitened(changes.reshape(-1, *jacobian.shape[1:]), noise)
        leverage = np.zeros(len(self.data))
        leverage[slice(None) if starts is None else starts] = (
            (rows**2).mean(axis=0).reshape(len(self.residual), -1, 2).sum(axis=(0, 2))
        )
        return leverage

    def match_discs(self, noise: BandedNoise, canvas: Canvas, radii: Floats) -> tuple[Complexes, Floats]:
        from scipy.special import j1

        data = self.data.below(0.5 / canvas.pixel).lowest(_MOST_MATCHED)
        adjoint = -noise.adjoint(noise.whiten(self.residual))[:, : len(data)].conj()
        interior = self._interior.at(canvas.points)
        power = (np.abs(noise.whiten(interior, np.ones(1))) ** 2).sum(axis=0) + 1e-300
        phases = 2 * np.pi * np.outer(radii, data.radii) + 1e-9
        spectra = 2 * np.pi * radii[:, None] ** 2 * j1(phases) / phases
        images = grid_sum(data.uv, (spectra[:, None] * adjoint).reshape(-1, len(data)), *canvas.axes)
        energies = np.outer(spectra**2 @ (noise.roots[:, : len(data)] ** 2).mean(axis=0), power)
        contrasts = (images.reshape(len(radii), *interior.shape) * interior.conj()).sum(axis=1) / energies
        return contrasts, energies * canvas.within(data.cell).ravel()

    @property
    def _extent(self) -> float:
        return extent_of([curve.vertices for curve in self._parameters.curves])

    def unexplained(self, noise: BandedNoise) -> Unexplained:
        """Return the misfit at the frequencies that show the scene's layout."""
        return unexplained(self.residual, noise, self._extent)

    def problems(self, noise: BandedNoise, nesting: Nesting) -> Iterator[Problem]:
        return residual_problems(self.residual, noise, nesting, self._extent)
