"""An explanation of the samples (curves, interior and noise), with its posterior and its description length."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from mdlimage._native import shapes as kernels
from mdlimage.shapes.lazy import lazy
from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Complexes, Floats
from mdlimage.shapes.curves import Curve
from mdlimage.shapes.imaging import density_weights
from mdlimage.shapes.interiors import Interior
from mdlimage.shapes.least_squares import Quadratic
from mdlimage.shapes.measurements import Measurements, precision_for
from mdlimage.shapes.noise import Noise
from mdlimage.shapes.rendering import Rendering

NATS_PER_CURVE = 6.0  # to say that there is one more, and how rough it is
NATS_PER_CONTRAST = 3.0  # to say that a curve has a contrast of its own


class Explanation:
    """A point for Levenberg-Marquardt whose cost is −log posterior. Everything in it is computed on first use."""

    def __init__(self, curves: Sequence[Curve], interior: Interior, noise: Noise) -> None:
        self.curves, self.interior, self.noise, self.data = tuple(curves), interior, noise, noise.data
        ends = list(accumulate((curve.coefficients.size for curve in self.curves), initial=0))
        self.blocks = [slice(start, stop) for start, stop in zip(ends, ends[1:])]
        self.contrasts = slice(ends[-1], ends[-1] + 2 * sum(curve.own_contrast for curve in self.curves))
        self.rest = slice(self.contrasts.stop, None)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return int(self.rest.start) + len(self.interior.prior()[0])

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
            if noise is self.noise:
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
        return result

    def whiten_rows(self, jacobian: Complexes) -> Floats:
        """Return derivatives of the rendering's rows as a real matrix whose square is their part of JᴴJ."""
        starts, roots = self.rendering.rows.group_starts, self.noise.roots
        if starts is not None:
            roots = np.sqrt(np.add.reduceat(roots**2, starts, axis=1))
        return self.noise.whiten(jacobian, roots).reshape(len(jacobian), -1).view(np.float64)

    @lazy
    def _likelihood(self) -> tuple[Floats, Floats]:
        """The gradient of χ² and the Gauss-Newton form of its Hessian."""
        rows = self.whiten_rows(self.rendering.jacobian)
        if self.rendering.exact_jacobian:
            gradient = rows @ self.whitened_residual.ravel().view(np.float64)
        else:
            gradient = self.rendering.gradient(self.noise.adjoint(self.whitened_residual))
        return 2 * gradient, 2 * (rows @ rows.T)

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

        rows = solve_triangular(self.factor, self.whiten_rows(self.rendering.jacobian), lower=True, check_finite=False)
        shares = np.einsum("ij,ij->j", rows, rows).reshape(len(self.data.samples), -1, 2).sum(axis=(0, 2))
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
    def unexplained_share(self) -> float:
        """The residual's energy beyond that of the noise, as a share of the samples', as if sampled evenly."""
        data = self.data
        weights = density_weights(data.uv, data.weights.mean(axis=0), 1.0)
        residual, signal = (float(weights @ (np.abs(x) ** 2).mean(axis=0)) for x in (self.rendering.residual, data.samples))
        noise = self.noise.floor * float(weights @ (1 / data.weights).mean(axis=0))
        return max(residual - noise, 0) / signal if signal else 0.0

    def with_linear_solved(self) -> "Explanation":
        """Return the explanation with the interior's linear parameters at their best."""
        if not (self.interior.linear and self.curves):
            return self
        gradient, normal, _ = self._quadratic
        part, step = slice(self.rest.start, self.rest.start + self.interior.linear), np.zeros(len(gradient))
        step[part] = -np.linalg.solve(normal[part, part], gradient[part])
        return self.moved(step)

    def with_contrast_freed(self, index: int) -> "Explanation":
        return self.with_curves([replace(c, own_contrast=True) if i == index else c for i, c in enumerate(self.curves)])
