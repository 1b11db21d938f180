"""An explanation of the samples (curves, interior and noise), with its posterior and its description length."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from mdlimage._lazy import lazy
from mdlimage._native import shapes as kernels
from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.data.imaging import density_weights
from mdlimage.shapes.data.measurements import Measurements, precision_for
from mdlimage.shapes.geometry import extent_of
from mdlimage.shapes.least_squares import Quadratic
from mdlimage.shapes.model.curves import Curve
from mdlimage.shapes.model.interiors import Interior
from mdlimage.shapes.model.noise import Noise
from mdlimage.shapes.model.rendering import MOST_ROWS, Rendering

NATS_PER_CURVE = 6.0  # to say that there is one more, and how rough it is
NATS_PER_CONTRAST = 3.0  # to say that a curve has a contrast of its own


LAYOUT_CYCLES = 32  # across the curves: enough to show how many there are
_COSTLY_WORK = 2e7


class Unexplained(NamedTuple):
    """The residual's energy beyond the noise as a share of the signal's, and the share of frequencies sampled."""

    share: float
    coverage: float

    @property
    def is_too_much(self) -> bool:
        """Whether the model is wrong. Where samples are sparse, a small residual can stand for a large error."""
        return self.share > 0.012 * self.coverage


class _Secant(NamedTuple):
    """The likelihood's gradient and normal matrix one step back."""

    gradient: Floats
    normal: Floats
    step: Floats

    def normal_at(self, gradient: Floats) -> Floats:
        """Return the normal matrix corrected by the change in gradient (BFGS), if that is plausible."""
        change, expected = gradient - self.gradient, self.normal @ self.step
        found, foreseen = float(change @ self.step), float(expected @ self.step)
        if not found > 0.2 * foreseen > 0:
            return self.normal
        return self.normal + np.stack([change / found, -expected / foreseen], 1) @ np.stack([change, expected])


class Explanation:
    """A point for Levenberg-Marquardt whose cost is −log posterior. Everything in it is computed on first use."""

    def __init__(self, curves: Sequence[Curve], interior: Interior, noise: Noise) -> None:
        self.curves, self.interior, self.noise, self.data = tuple(curves), interior, noise, noise.data
        ends = list(accumulate((curve.coefficients.size for curve in self.curves), initial=0))
        self.blocks = [slice(start, stop) for start, stop in pairwise(ends)]
        self.contrasts = slice(ends[-1], ends[-1] + 2 * sum(curve.own_contrast for curve in self.curves))
        self.rest = slice(self.contrasts.stop, None)
        self._secant: _Secant | None = None

    @lazy
    def size(self) -> int:
        """The number of parameters."""
        return int(self.rest.start) + len(self.interior.prior()[0])

    @property
    def work(self) -> int:
        """The multiplications in one normal matrix. Where they are many, a step updates the last matrix instead."""
        return self.size**2 * min(self.data.samples.size, MOST_ROWS)

    def with_curves(self, curves: Sequence[Curve]) -> "Explanation":
        return Explanation(curves, self.interior, self.noise)

    def on(self, data: Measurements) -> "Explanation":
        """Return the same explanation of another choice of the samples."""
        return Explanation(self.curves, self.interior, self.noise.on(data))

    def with_priors(self, curves: Sequence[Curve], interior: Interior, noise: Noise) -> "Explanation":
        """Return the same outlines and interior under other priors and noise, keeping what does not change."""
        result = Explanation(curves, interior, noise)
        if result.blocks == self.blocks and noise.largest_weight < 100 * self.noise.largest_weight:
            result.rendering = self.rendering
            if noise is self.noise and self._secant is None:
                result._likelihood = self._likelihood
        return result

    @lazy
    def rendering(self) -> Rendering:
        return Rendering(self.data, self.curves, self.interior, precision_for(self.noise.largest_weight))

    @lazy
    def whitened_residual(self) -> Complexes:
        return self.noise.whiten(self.rendering.residual)

    @lazy
    def misfit(self) -> float:
        """χ² of the residual under the noise."""
        return float(np.vdot(self.whitened_residual, self.whitened_residual).real)

    @lazy
    def cost(self) -> float:
        precisions, offsets = self.interior.prior()
        return self.misfit + (sum(curve.energy for curve in self.curves) + float(precisions @ offsets**2)) / 2

    def moved(self, step: Floats) -> "Explanation":
        changes = iter(step[self.contrasts].view(np.complex128).tolist())
        curves = [
            Curve(
                curve.coefficients + step[block].reshape(-1, 2),
                curve.spectrum,
                curve.contrast + (next(changes) if curve.own_contrast else 0),
                curve.own_contrast,
            )
            for curve, block in zip(self.curves, self.blocks)
        ]
        result = Explanation(curves, self.interior.moved(step[self.rest]), self.noise)
        if kernels.largest_norm(step[: self.contrasts.start].reshape(-1, 2)) > 0.5:  # half the field of view
            result.cost = np.inf
        if self.work > _COSTLY_WORK:
            result._secant = _Secant(*self._likelihood, step)
        return result

    def refreshed(self) -> "Explanation":
        """Return the same point with a normal matrix of its own, as the posterior needs."""
        if self._secant is None:
            return self
        result = Explanation(self.curves, self.interior, self.noise)
        result.rendering = self.rendering
        return result

    def whiten_rows(self, jacobian: Complexes, part: slice = slice(None)) -> Floats:
        """Return derivatives of the rendering's rows as a real matrix whose square is their part of JᴴJ."""
        starts, roots = self.rendering.rows.group_starts, self.noise.roots
        if starts is not None:
            roots = np.sqrt(np.add.reduceat(roots**2, starts, axis=1))
        return self.noise.whiten(jacobian[..., part], roots[:, part]).reshape(len(jacobian), -1).view(np.float64)

    @lazy
    def _likelihood(self) -> tuple[Floats, Floats]:
        """The gradient of χ² and the Gauss-Newton form of its Hessian."""
        if self._secant is not None:
            return (gradient := self._gradient()), self._secant.normal_at(gradient)
        jacobian, normal = self.rendering.jacobian, np.zeros((self.size, self.size))
        for first in range(0, jacobian.shape[2], batch := 1024 // jacobian.shape[1]):
            rows = self.whiten_rows(jacobian, slice(first, first + batch))
            normal += rows @ rows.T
        return self._gradient(), 2 * normal

    def _gradient(self) -> Floats:
        adjoint = self.noise.adjoint(self.whitened_residual)
        if self._secant is None and self.rendering.exact_jacobian:
            return np.asarray(2 * (self.rendering.jacobian.reshape(self.size, -1) @ adjoint.ravel()).real)
        return 2 * self.rendering.gradient(adjoint)

    @lazy
    def _quadratic(self) -> Quadratic:
        gradient, normal = (array.copy() for array in self._likelihood)
        diagonal = normal.ravel()[:: len(normal) + 1]
        precisions, offsets = self.interior.prior()
        gradient[self.rest] += precisions * offsets
        diagonal[self.rest] += precisions
        diagonal[self.contrasts] += 1
        metric = diagonal.copy()
        for curve, block in zip(self.curves, self.blocks):
            gradient[block] += curve.pull
            normal[block, block] += curve.precision()
            metric[block] = (diagonal[block.start] + diagonal[block.start + 1]) * descriptors.stiffness(curve.order)
        return Quadratic(gradient, normal, metric)

    def quadratic(self) -> Quadratic:
        return self._quadratic

    @lazy
    def factor(self) -> Floats:
        """The lower Cholesky factor of the posterior's precision."""
        from scipy.linalg.lapack import dpotrf

        normal = self._quadratic.normal
        for jitter in (1e-13, 1e-10, 1e-7, 1e-4, 1):  # rounding can outweigh the prior where there is no noise
            lower, failed = dpotrf(normal + np.diag(jitter * normal.diagonal()), lower=True, clean=True)
            if not failed:
                break
        return np.asarray(lower)

    @lazy
    def covariance(self) -> Floats:
        """The posterior covariance of all parameters."""
        from scipy.linalg.lapack import dtrtri

        inverse = dtrtri(self.factor, lower=True)[0]
        return np.asarray(inverse.T @ inverse)

    @lazy
    def determined(self) -> float:
        """The number of real parameters that the data fix."""
        return float(np.vdot(self.covariance, self._likelihood[1]))

    def leverage(self) -> Floats:
        """Return the complex degrees of freedom that the fit takes from each frequency; a group's go to its first."""
        from scipy.linalg import solve_triangular

        # A few draws from the posterior are enough, as only sums over many samples are used.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (self.size, 16))
        draws = solve_triangular(self.factor, signs, trans="T", lower=True, check_finite=False)
        jacobian = self.rendering.jacobian
        changes = (draws.T @ jacobian.reshape(self.size, -1).view(np.float64)).view(np.complex128)
        rows = self.whiten_rows(changes.reshape(-1, *jacobian.shape[1:]))
        shares = (rows**2).mean(axis=0).reshape(len(self.data.samples), -1, 2).sum(axis=(0, 2))
        leverage, starts = np.zeros(len(self.data)), self.rendering.rows.group_starts
        leverage[slice(None) if starts is None else starts] = shares
        return leverage

    @lazy
    def description_length(self) -> float:
        """−log of the marginal likelihood, by Laplace's method, plus the cost of every discrete choice, in nats."""
        if not self.curves:
            return self.misfit + self.noise.nats
        prior = sum(curve.log_determinant for curve in self.curves) + np.log(self.interior.prior()[0]).sum()
        choices = sum(NATS_PER_CURVE + NATS_PER_CONTRAST * curve.own_contrast for curve in self.curves)
        return float(self.cost + self.noise.nats + np.log(self.factor.diagonal()).sum() - prior / 2 + choices)

    @lazy
    def unexplained(self) -> Unexplained:
        """The misfit at the frequencies that show the scene's layout."""
        data = self.data.below(LAYOUT_CYCLES / self.extent)
        weights = density_weights(data.uv, data.weights.mean(axis=0), 1.0)
        arrays = (self.rendering.residual[:, : len(data)], data.samples)
        residual, signal = (float(weights @ (np.abs(values) ** 2).mean(axis=0)) for values in arrays)
        noise = self.noise.floor * float(weights @ (1 / data.weights).mean(axis=0))
        excess = residual - noise * (1 + 4 * np.linalg.norm(weights) / weights.sum())  # beyond four deviations
        return Unexplained(float(excess) / signal if excess > 0 and signal else 0.0, data.coverage())

    @property
    def extent(self) -> float:
        """The side of the square round all curves."""
        return extent_of([curve.vertices for curve in self.curves])

    def with_linear_solved(self) -> "Explanation":
        """Return the explanation with the interior's linear parameters at their best."""
        if not (self.interior.linear and self.curves):
            return self
        gradient, normal, _ = self._quadratic
        part, step = slice(self.rest.start, self.rest.start + self.interior.linear), np.zeros(len(gradient))
        step[part] = -np.linalg.solve(normal[part, part], gradient[part])
        return self.moved(step).refreshed()

    def with_contrast_freed(self, index: int) -> "Explanation":
        return self.with_curves([replace(c, own_contrast=True) if i == index else c for i, c in enumerate(self.curves)])
