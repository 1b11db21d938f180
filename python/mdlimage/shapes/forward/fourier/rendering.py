"""The Fourier samples that curves and an interior predict, and their derivatives."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial, reduce
from typing import cast

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import shapes as kernels
from mdlimage._types import Complexes, Floats
from mdlimage.shapes.blas import both, mapped
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.curves.quadrature import Precision
from mdlimage.shapes.curves.rings import extent_of
from mdlimage.shapes.forward.fourier.calibration import FourierCalibration
from mdlimage.shapes.forward.fourier.interiors import ALL_ROWS, Columns, FourierInterior, Piece, Rows
from mdlimage.shapes.forward.fourier.misfit import Unexplained, misfit_by_curve, residual_problems, unexplained
from mdlimage.shapes.forward.fourier.noise import BandedNoise, least_level
from mdlimage.shapes.forward.fourier.samples import NOISE_FLOOR, FourierSamples
from mdlimage.shapes.forward.fourier.screening import spikes
from mdlimage.shapes.forward.fourier.waves import back_projection
from mdlimage.shapes.forward.model import SAME_NOISE, Posterior
from mdlimage.shapes.forward.parameters import NO_CALIBRATION, Parameters
from mdlimage.shapes.forward.problem import Problem

# A normal matrix is summed over at most this many samples of all coils, unless that leaves too few of each coil.
MOST_ROWS, _LEAST_ROWS = 4096, 1280
# With a smooth interior of many parameters, a few numbers for each are enough, from at least a share of the samples.
_MANY_PARAMETERS, _NUMBERS_PER_PARAMETER, _LEAST_SHARE = 400, 5, 0.4
_DENSE_PART = 3  # one in this many of the chosen rows are the lowest frequencies, with none skipped
_LEVERAGE_DRAWS = 16  # few are enough, as only sums over many samples are used
_NO_ROWS = np.zeros((0, 0), np.complex128)
_TOLERANCE_SLACK = 10  # a prediction is kept for weaker noise until its error is this many times too large
_LEAST_PHASE = 1e-9  # keeps a disc's spectrum finite at k = 0
_MOST_MATCHED = 2**15  # samples in the matched filter


def _most_rows(parameters: Parameters, coils: int, count: int) -> int:
    """Return how many frequencies a normal matrix is summed over."""
    most = max(MOST_ROWS // coils, _LEAST_ROWS)
    if parameters.interior.is_flat or parameters.layout.size < _MANY_PARAMETERS:
        return most
    return min(most, max(_NUMBERS_PER_PARAMETER * parameters.layout.size // (2 * coils), int(_LEAST_SHARE * count)))


@lru_cache(maxsize=16)
def _rows_for(count: int, most: int) -> Rows:
    """Return all samples if they are few, or else the lowest and an ever sparser choice of the rest."""
    if count <= most:
        return ALL_ROWS
    dense = most // _DENSE_PART
    spare = np.linspace(0, 1, most - dense + 1) ** 2 * (count - most)
    edges = np.arange(dense, most + 1) + np.round(spare).astype(np.intp)
    chosen = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    return Rows(np.concatenate([np.arange(dense), chosen]), np.concatenate([np.arange(dense), edges[:-1]]))


class FourierRendering:
    """The `Rendering` of Fourier samples."""

    def __init__(
        self, data: FourierSamples, parameters: Parameters, precision: Precision, backdrop: Complexes | None = None
    ) -> None:
        self._backdrop = backdrop
        self.data, self._parameters, self._precision = data, parameters, precision
        self._interior = cast(FourierInterior, parameters.interior)
        self._pieces = [self._interior.fill(curve, data, precision) for curve in parameters.curves]
        terms = [] if backdrop is None else [backdrop]
        terms += [p.samples if p.curve.contrast == 1 else p.curve.contrast * p.samples for p in self._pieces]
        self._scene = reduce(np.add, terms) if terms else np.zeros_like(data.samples)
        self._calibration, self._transfer = None, None
        if parameters.calibration is not NO_CALIBRATION:
            self._calibration = cast(FourierCalibration, parameters.calibration)
            self._transfer = self._calibration.transfer(data)
        self.residual = (self._scene if self._transfer is None else self._scene * self._transfer) - data.samples
        self._rows = _rows_for(len(data), _most_rows(parameters, *data.samples.shape))
        self._kept_jacobian: list[Columns] | None = None
        self._kept_whitened: tuple[BandedNoise, Complexes] | None = None

    def _whitened(self, noise: BandedNoise) -> Complexes:
        if self._kept_whitened is None or self._kept_whitened[0] is not noise:
            self._kept_whitened = noise, noise.whiten(self.residual)
        return self._kept_whitened[1]

    def misfit(self, noise: BandedNoise) -> float:
        whitened = self._whitened(noise)
        return float(np.vdot(whitened, whitened).real)

    def serves(self, noise: BandedNoise) -> bool:
        return self._precision.tolerance < _TOLERANCE_SLACK * noise.precision.tolerance

    def release(self) -> None:
        self._kept_jacobian = None

    def _jacobian(self) -> list[Columns]:
        """Return the derivative of the chosen rows, over the instrument's transfer, block by block."""
        if self._kept_jacobian is None:
            uv = self.data.uv[self._rows.chosen]
            of_curves, of_interior = both(
                lambda: [Columns(None, self._curve_jacobian(piece, uv)) for piece in self._pieces],
                lambda: self._interior.jacobian(self._pieces, self.data, self._rows),
                1 if self._interior.is_flat else self.data.threads,
            )
            own = [piece.samples[:, self._rows.chosen] for piece in self._pieces if piece.curve.own_contrast]
            blocks = of_curves + [Columns(None, np.stack([samples, 1j * samples])) for samples in own] + of_interior
            if self._calibration is not None:
                blocks.append(self._calibration.jacobian(self._scene, self.data).chosen(self._rows))
            self._kept_jacobian = blocks
        return self._kept_jacobian

    def _curve_jacobian(self, piece: Piece, uv: Floats) -> Complexes:
        steps = piece.curve.contrast * self._interior.edge(piece)
        jacobian = partial(kernels.region_jacobian, piece.boundary, piece.curve.order)
        if steps.size == 1:
            return jacobian(None, uv, steps[0].repeat(len(uv)), self.data.threads)[:, None]
        if steps.shape[1] == 1:
            return np.asarray(jacobian(None, uv, None, self.data.threads)[:, None] * steps)
        return jacobian(steps, uv, None, self.data.threads)

    def _roots(self, noise: BandedNoise) -> Floats:
        """Return the weight of each chosen row of `_jacobian`, which stands for its whole group."""
        starts, roots = self._rows.group_starts, noise.roots
        if self._transfer is not None:
            roots = roots * np.abs(self._transfer)
        if starts is not None:
            roots = np.sqrt(np.add.reduceat(roots**2, starts, axis=1))
        return roots

    def normal(self, noise: BandedNoise) -> Floats:
        dense: list[Complexes] = []
        shared, shared_at = _NO_ROWS, 0
        for block in self._jacobian():
            if block.shared is not None:
                shared, shared_at = block.shared, sum(map(len, dense))
            if block.dense is not None:
                dense.append(block.dense)
        roots = self._roots(noise)
        return kernels.fourier_normal(dense, shared, shared_at, roots, noise.mixing_matrix, self.data.threads)

    def _adjoint(self, noise: BandedNoise) -> Complexes:
        adjoint = noise.adjoint(self._whitened(noise))
        return adjoint if self._transfer is None else adjoint * self._transfer

    def gradient(self, noise: BandedNoise) -> Floats:
        adjoint = self._adjoint(noise)
        if self._kept_jacobian is not None and self._interior.exact_jacobian and self._rows is ALL_ROWS:
            return 2 * np.concatenate([block.summed_against(adjoint) for block in self._kept_jacobian])
        pressures, of_interior = self._interior.back_projected(self._pieces, self.data, adjoint)
        parts = []
        for piece, pressure in zip(self._pieces, pressures):
            forces = pressure[:, None] * descriptors.outward(piece.boundary[:, 2:4])
            parts.append((descriptors.even_sums(forces, piece.boundary[0, 4], piece.curve.order)).ravel())
        sums = [(piece.samples * adjoint).sum() for piece in self._pieces if piece.curve.own_contrast]
        parts += [np.array(sums, np.complex128).conj().view(np.float64), of_interior]
        if self._calibration is not None:
            parts.append(self._calibration.jacobian(self._scene, self.data).summed_against(adjoint))
        return 2 * np.concatenate(parts)

    def extension(self, noise: BandedNoise, calibration: FourierCalibration) -> tuple[Floats, Floats, Floats]:
        """Return what a calibration that is still neutral would add to the normal equations.

        That is its gradient, its block of the normal matrix, and its rows under the other parameters.
        """
        every, roots = calibration.jacobian(self._scene, self.data), self._roots(noise)
        own = every.chosen(self._rows)
        assert own.dense is not None
        rows = []
        for column in own.dense:
            adjoint = noise.adjoint(noise.whiten(column, roots), roots)
            rows.append(np.concatenate([block.summed_against(adjoint) for block in (own, *self._jacobian())]))
        block, cross = np.split(2 * np.array(rows), [len(rows)], axis=1)
        return 2 * every.summed_against(self._adjoint(noise)), block, cross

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
        return noise if new.distance(noise) < SAME_NOISE and (new.mixing is None) == (noise.mixing is None) else new

    def _leverage(self, noise: BandedNoise, draws: Floats) -> Floats:
        """Return the complex degrees of freedom that the fit takes from each frequency; a group's go to its first."""
        powers = partial(self._changes_power, noise, self._roots(noise), self._jacobian())
        leverage, starts = np.zeros(len(self.data)), self._rows.group_starts
        halves = mapped(powers, np.array_split(draws, 2), self.data.numpy_threads)
        leverage[slice(None) if starts is None else starts] = sum(halves) / len(draws)
        return leverage

    def _changes_power(self, noise: BandedNoise, roots: Floats, jacobian: list[Columns], draws: Floats) -> Floats:
        """Return the whitened power by which steps change each chosen row, summed over the steps and the coils."""
        coils, first = len(self.residual), 0
        changes = np.zeros((len(draws), coils, roots.shape[1]), np.complex128)
        for shared, dense in jacobian:
            if shared is not None:
                steps = draws[:, first : (first := first + 2 * coils * len(shared))].copy().view(np.complex128)
                changes[..., : shared.shape[1]] += steps.reshape(len(draws), coils, -1) @ shared
            if dense is not None:
                real_steps = draws[:, first : (first := first + len(dense))]
                moved = real_steps @ np.ascontiguousarray(dense).reshape(len(dense), -1).view(np.float64)
                changes[..., : dense.shape[2]] += moved.view(np.complex128).reshape(len(draws), coils, -1)
        return np.asarray((np.abs(noise.whiten(changes, roots)) ** 2).sum(axis=(0, 1)))

    def match_discs(self, noise: BandedNoise, canvas: Canvas, radii: Floats) -> tuple[Complexes, Floats]:
        from scipy.special import j1

        data = self.data.below(0.5 / canvas.pixel).lowest(_MOST_MATCHED)
        adjoint = -self._adjoint(noise)[:, : len(data)].conj()
        interior = self._interior.at(canvas.points)
        power = (np.abs(noise.whiten(interior, np.ones(1))) ** 2).sum(axis=0) + 1e-300
        phases = 2 * np.pi * np.outer(radii, data.radii) + _LEAST_PHASE
        spectra = 2 * np.pi * radii[:, None] ** 2 * j1(phases) / phases
        images = back_projection(data.frequencies, (spectra[:, None] * adjoint).reshape(-1, len(data)), *canvas.axes)
        weights = (noise.roots**2).mean(axis=0) * (1 if self._transfer is None else np.abs(self._transfer) ** 2)
        energies = np.outer(spectra**2 @ weights[: len(data)], power)
        contrasts = (images.reshape(len(radii), *interior.shape) * interior.conj()).sum(axis=1) / energies
        return contrasts, energies * canvas.within(data.cell).ravel()

    @property
    def _extent(self) -> float:
        return extent_of([curve.vertices for curve in self._parameters.curves]) if self._backdrop is None else 1.0

    def unexplained(self, noise: BandedNoise) -> Unexplained:
        """Return the misfit at the frequencies that show the scene's layout."""
        signal = self.data.samples if self._backdrop is None else self.data.samples - self._backdrop
        return unexplained(self.residual, signal, noise, self._extent)

    def misfit_by_curve(self, noise: BandedNoise, nesting: Nesting) -> Floats:
        outlines = [curve.vertices for curve in self._parameters.curves]
        return misfit_by_curve(self._whitened(noise), self.data, outlines, nesting)

    def noise_variance(self, noise: BandedNoise, posterior: Posterior) -> float:
        """Return `noise.variance`, or less if the noise was assumed stronger than the residual shows."""
        if noise.levels[-1] > self.data.least_noise or not self._pieces:
            return noise.variance
        return self.refitted_noise(noise.on(replace(self.data, least_noise=NOISE_FLOOR)), posterior, True).variance

    def spikes(self, noise: BandedNoise) -> NDArray[np.bool_]:
        """Return the lone samples that are far from their prediction."""
        powers = (np.abs(self.residual) ** 2 * self.data.weights).mean(axis=0)
        return spikes(self.data.uv, powers, least_level(self.data))

    def problems(self, noise: BandedNoise, nesting: Nesting) -> Iterator[Problem]:
        return residual_problems(self.residual, noise, nesting, self.unexplained(noise))
