"""An explanation of the data (parameters and noise), with its posterior and its description length."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mdlimage._native import shapes as kernels
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.forward.model import ForwardModel, Noise, Rendering
from mdlimage.shapes.forward.parameters import Parameters
from mdlimage.shapes.posterior.factorisation import DenseFactor, Factor
from mdlimage.shapes.posterior.least_squares import Quadratic

NATS_PER_CURVE = 6.0  # the cost of saying that there is one more curve, and how rough it is
NATS_PER_CONTRAST = 3.0  # the cost of saying that a curve has a contrast of its own
LONGEST_STEP = 0.5  # the most that one step may change a descriptor, in fields of view
_ROUGH_INTERIOR = 150  # an interior with more nonlinear parameters than this is following misfit
_COSTLY_WORK = 2e7  # if a normal matrix takes more multiplications, a step updates the last one instead
_LEAST_CURVATURE = 0.2  # that update needs a step to meet at least this share of the curvature that was foreseen
# Where there is no noise, rounding can outweigh the prior. The diagonal then grows by the first of these that mends it.
_JITTERS = (1e-13, 1e-10, 1e-7, 1e-4, 1)


class _Secant(NamedTuple):
    """The likelihood's gradient and normal matrix one step back."""

    gradient: Floats
    normal: Floats
    step: Floats

    def normal_at(self, gradient: Floats) -> Floats:
        """Return the normal matrix corrected by the change in gradient (BFGS), if that is plausible."""
        change, expected = gradient - self.gradient, self.normal @ self.step
        found, foreseen = float(change @ self.step), float(expected @ self.step)
        if not found > _LEAST_CURVATURE * foreseen > 0:
            return self.normal
        return np.asarray(
            self.normal + np.stack([change / found, -expected / foreseen], 1) @ np.stack([change, expected])
        )


class Explanation:
    """A point for Levenberg-Marquardt whose cost is −log posterior. Everything in it is computed on first use.

    Args:
        data: What is explained.
        parameters: The curves, the interior and the calibration.
        noise: What the residual is taken to be.
        rendering: What these parameters predict, if it is at hand.
        likelihood: The gradient and normal matrix of the misfit, or those one step back, if they are at hand.
    """

    def __init__(
        self,
        data: ForwardModel,
        parameters: Parameters,
        noise: Noise,
        rendering: Rendering | None = None,
        likelihood: tuple[Floats, Floats] | _Secant | None = None,
    ) -> None:
        self.data, self.parameters, self.noise = data, parameters, noise
        self.curves, self.interior, self.calibration = parameters.curves, parameters.interior, parameters.calibration
        self.layout = parameters.layout
        self._rendering = rendering
        self._secant = likelihood if isinstance(likelihood, _Secant) else None
        self._derivatives = None if isinstance(likelihood, _Secant) else likelihood

    @property
    def work(self) -> float:
        """The multiplications in one normal matrix."""
        return self.data.work(self.parameters)

    @property
    def _updates_normals(self) -> bool:
        return self.data.has_cheap_gradient and self.work > _COSTLY_WORK

    @property
    def is_empty(self) -> bool:
        """Whether it takes the data for noise alone, so that there is nothing to fit."""
        return not (self.curves or self.data.has_backdrop)

    @property
    def chases_misfit(self) -> bool:
        """Whether a smooth interior is bending to follow misfit, so that any further freedom would seem to pay."""
        nonlinear = self.layout.interior.stop - self.layout.interior.start - self.interior.linear
        return not self.interior.is_flat and (self.noise.is_coloured or nonlinear > _ROUGH_INTERIOR)

    def with_curves(self, curves: Sequence[Curve]) -> Self:
        return type(self)(self.data, replace(self.parameters, curves=tuple(curves)), self.noise)

    def on(self, data: ForwardModel) -> Self:
        """Return the same explanation of a coarser or finer choice of the data."""
        return type(self)(data, self.parameters, self.noise.on(data))

    def with_priors(self, parameters: Parameters, noise: Noise) -> Self:
        """Return the same values of the parameters under other priors and noise, keeping what does not change."""
        if parameters.layout != self.layout or not self.rendering.serves(noise):
            return type(self)(self.data, parameters, noise)
        likelihood: tuple[Floats, Floats] | _Secant | None = None
        if self._derivatives is not None and self._secant is None:
            gradient, normal = self._derivatives
            if noise is self.noise:
                likelihood = self._derivatives
            elif self._updates_normals and self.misfit > 0:
                likelihood = _Secant(gradient, normal * (self.rendering.misfit(noise) / self.misfit), 0 * gradient)
        return type(self)(self.data, parameters, noise, self.rendering, likelihood)

    def with_noise(self, noise: Noise) -> Self:
        return self.with_priors(self.parameters, noise)

    @property
    def rendering(self) -> Rendering:
        if self._rendering is None:
            self._rendering = self.data.render(self.parameters, self.noise)
        return self._rendering

    @cached_property
    def misfit(self) -> float:
        """The nats that the residual costs under the noise."""
        return self.rendering.misfit(self.noise)

    @cached_property
    def cost(self) -> float:
        precisions, offsets = self.parameters.diagonal_prior
        return self.misfit + (sum(curve.energy for curve in self.curves) + float(precisions @ offsets**2)) / 2

    def allows(self, step: Floats) -> bool:
        return kernels.largest_norm(step[: self.layout.contrasts.start].reshape(-1, 2)) <= LONGEST_STEP

    def moved(self, step: Floats) -> Self:
        secant = _Secant(*self.likelihood, step) if self._updates_normals else None
        return type(self)(self.data, self.parameters.moved(step), self.noise, likelihood=secant)

    def refreshed(self) -> Self:
        """Return the same point with a normal matrix of its own, as the posterior needs."""
        return self if self._secant is None else type(self)(self.data, self.parameters, self.noise, self.rendering)

    @property
    def likelihood(self) -> tuple[Floats, Floats]:
        """The gradient of the misfit and the Gauss-Newton form of its Hessian."""
        if self._derivatives is None:
            if self._secant is None:
                normal = self.rendering.normal(self.noise)
                self._derivatives = self.rendering.gradient(self.noise), normal
            else:
                gradient = self.rendering.gradient(self.noise)
                self._derivatives = gradient, self._secant.normal_at(gradient)
        return self._derivatives

    @cached_property
    def _quadratic(self) -> Quadratic:
        gradient, normal = (array.copy() for array in self.likelihood)
        diagonal, layout = normal.ravel()[:: len(normal) + 1], self.layout
        precisions, offsets = self.parameters.diagonal_prior
        gradient[layout.interior.start :] += precisions * offsets
        diagonal[layout.interior.start :] += precisions
        diagonal[layout.contrasts] += 1
        metric = diagonal.copy()
        priors = [(block, curve.precision) for curve, block in zip(self.curves, layout.curves)]
        for curve, block in zip(self.curves, layout.curves):
            gradient[block] += curve.pull
            normal[block, block] += curve.precision
            metric[block] = (diagonal[block.start] + diagonal[block.start + 1]) * descriptors.stiffness(curve.order)
        return Quadratic(gradient, normal, metric, self.data.threads, priors)

    def quadratic(self) -> Quadratic:
        return self._quadratic

    @cached_property
    def factor(self) -> Factor:
        """A factor of the posterior's precision. It is NaN where the precision is not finite."""
        normal = self._quadratic.normal
        for jitter in _JITTERS:
            if (factor := self._quadratic.factored(jitter * normal.diagonal())) is not None:
                return factor
        return DenseFactor(np.full(normal.shape, np.nan), 1)

    @cached_property
    def covariance(self) -> Floats:
        """The posterior covariance of all parameters."""
        return self.factor.covariance()

    @cached_property
    def determined(self) -> float:
        """The number of real parameters that the data fix."""
        return float(np.einsum("ij,ij", self.covariance, self.likelihood[1]))

    @cached_property
    def nesting(self) -> Nesting:
        """Which curves lie inside which, and which are holes."""
        nesting = Nesting.of([curve.vertices for curve in self.curves], [curve.contrast for curve in self.curves])
        own, deviations = self.parameters.contrast_columns, []
        for index in range(len(self.curves)):
            columns = [own[member].start for member in nesting.lineage(index) if member in own]
            deviations.append(float(np.sqrt(self.covariance[np.ix_(columns, columns)].sum())) if columns else 0.0)
        return nesting._replace(level_stds=deviations)

    def solid_area(self, nesting: Nesting) -> tuple[float, Floats]:
        """Return the area of the objects less their holes, and its derivative by every parameter."""
        area, slopes = 0.0, np.zeros(self.layout.size)
        for curve, block, sign in zip(self.curves, self.layout.curves, nesting.area_signs):
            area += sign * curve.area
            slopes[block] = sign * descriptors.area_gradient(curve.coefficients).ravel()
        return area, slopes

    def score_test(self, gradient: Floats, normal: Floats, cross: Floats) -> tuple[float, Floats]:
        """Return the nats that a Gauss-Newton step would save with further parameters, and their information.

        The arguments are their gradient, their block of the normal matrix, and their rows under the others.
        """
        taken_up = cross @ self.covariance
        information, slope = normal - taken_up @ cross.T, gradient - taken_up @ self._quadratic.gradient
        return float(slope @ np.linalg.lstsq(information, slope)[0]) / 2, information

    def draws(self, count: int) -> Floats:
        """Return steps with the posterior's covariance, (count, parameters); the same ones every time."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (self.layout.size, count)).astype(np.float64)
        return self.factor.coloured(signs).T

    @cached_property
    def description_length(self) -> float:
        """−log of the marginal likelihood, by Laplace's method, plus the cost of every discrete choice, in nats."""
        if self.is_empty:
            return self.misfit + self.noise.nats
        prior = sum(curve.log_determinant for curve in self.curves) + np.log(self.parameters.diagonal_prior[0]).sum()
        choices = sum(NATS_PER_CURVE + NATS_PER_CONTRAST * curve.own_contrast for curve in self.curves)
        return float(self.cost + self.noise.nats + (self.factor.log_determinant - prior) / 2 + choices)

    def with_linear_solved(self) -> Self:
        """Return the explanation with the interior's linear parameters at their best."""
        return self.with_solved(slice(first := self.layout.interior.start, first + self.interior.linear))

    def with_contrasts_solved(self) -> Self:
        """Return the explanation with the contrasts that are fitted at their best, and then the interior."""
        return self.with_solved(self.layout.contrasts).with_linear_solved()

    def with_solved(self, part: slice) -> Self:
        """Return the explanation with some parameters, which must enter linearly, at their best."""
        if part.start == part.stop or self.is_empty:
            return self
        gradient, normal, *_ = self._quadratic
        step = np.zeros(len(gradient))
        step[part] = -np.linalg.solve(normal[part, part], gradient[part])
        return self.moved(step).refreshed()

    def with_contrasts_freed(self, indices: Collection[int]) -> Self:
        return self.with_curves(
            [replace(c, own_contrast=True) if i in indices else c for i, c in enumerate(self.curves)]
        )
