"""The readings that curves, a material and a scanner predict, and their derivatives."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import rays as kernels
from mdlimage._types import Floats
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.forward.model import SAME_NOISE, Posterior
from mdlimage.shapes.forward.parameters import Estimate, Parameters
from mdlimage.shapes.forward.problem import MOST_EXCESS_VARIANCE, Problem
from mdlimage.shapes.forward.rays.calibration import DRIFT, LEAST_BLUR, OPACITY, SCATTER, Material, Scanner
from mdlimage.shapes.forward.rays.imaging import back_projected
from mdlimage.shapes.forward.rays.noise import LEAST_VARIANCE, RayNoise, degrees_of_freedom

if TYPE_CHECKING:
    from mdlimage.shapes.forward.rays.model import RayModel

_NODE_SPACING = 0.5  # cells; the quadrature's error is then about 0.003 of a cell
_SHADOW = 0.05  # a reading is in the object's shadow if it exceeds this share of the largest
_MOST_UNEXPLAINED = 0.006  # as a share of the largest reading
_MOST_LAG = 12  # readings, over which the residual's correlation is summed
_CHANCE_DEVIATIONS = 3  # a correlation within this many deviations of zero is put down to chance


class RayRendering:
    """A model evaluated along the rays of some readings. Each cell is traced as `parts` narrower ones."""

    def __init__(self, data: RayModel, parameters: Parameters) -> None:
        self.data, self.parameters = data, parameters
        self.scanner, self.material = cast(Scanner, parameters.calibration), cast(Material, parameters.interior)
        views, axis = data.views, self.scanner.axis
        self._parts = parts = 2 if views.binning == 1 else 1
        self._projection = kernels.Projection(
            [curve.coefficients for curve in parameters.curves],
            [curve.contrast.real for curve in parameters.curves],
            spacing=_NODE_SPACING * views.pitch,
            angles=views.angles,
            cells=views.cells * parts,
            center=(views.center_of(axis) + 0.5) * parts - 0.5,
            pitch=views.pitch / parts,
            divergence=views.divergence,
            blur=parts * float(np.hypot(self.scanner.blur / views.binning, LEAST_BLUR)),
            threads=data.threads,
        )
        self._slants = np.hypot(1, views.offsets(axis, parts) * views.divergence)
        self._lengths = self._projection.depths(0) * self._slants
        hardened, self._steepness = self.scanner.hardened(self.material.attenuation * self._lengths)
        mean = self._merged(hardened) / parts
        self._drifting = mean * data.progress[:, None]
        self._unevenness = hardened - np.repeat(mean, parts, axis=1)
        self._dimming = self._merged(self._unevenness**2) / (2 * parts)
        self.residual = self.scanner.air + mean - self.scanner.values[OPACITY] * self._dimming - views.values
        self.residual += self.scanner.values[SCATTER] * views.halo + self.scanner.values[DRIFT] * self._drifting
        self._derivatives: tuple[RayNoise, Floats, Floats] | None = None

    def _merged(self, values: Floats) -> Floats:
        """Return the sum over the parts of each cell."""
        return sum((values[:, part :: self._parts] for part in range(1, self._parts)), values[:, :: self._parts])

    @property
    def lengths(self) -> Floats:
        """The mean length of each reading's rays within the curves, each times its contrast."""
        return self._merged(self._lengths) / self._parts

    @cached_property
    def unexplained(self) -> float:
        """The rms, in the object's shadow, of the part of the residual that neighbouring cells share."""
        inside = self._in_shadow[:, 1:] & self._in_shadow[:, :-1]
        products = (self.residual[:, 1:] * self.residual[:, :-1])[inside]
        chance = _CHANCE_DEVIATIONS * float(np.sqrt(products @ products))
        return float(np.sqrt(max(products.sum() - chance, 0) / max(products.size, 1)))

    @cached_property
    def _in_shadow(self) -> NDArray[np.bool_]:
        views = self.data.views
        return views.valid & (np.abs(self.lengths) + np.abs(views.values) > _SHADOW)

    def misfit(self, noise: RayNoise) -> float:
        return float(np.vdot(noise.weighted(self.residual), self.residual)) / 2

    def gradient(self, noise: RayNoise) -> Floats:
        return self._normal_equations(noise)[0]

    def normal(self, noise: RayNoise) -> Floats:
        return self._normal_equations(noise)[1]

    @cached_property
    def _sensitivities(self) -> tuple[Floats, list[Floats]]:
        """The derivatives of the readings with respect to their parts' depths, and to the other parameters."""
        scanner, attenuation = self.scanner, self.material.attenuation
        shares = (1 - scanner.values[OPACITY] * self._unevenness) / self._parts
        shares += scanner.values[DRIFT] * self.data.progress[:, None] / self._parts
        by_depth = shares * self._steepness * (attenuation * self._slants)
        narrowing = self._parts / self.data.views.binning
        return by_depth, [
            self._merged(shares * self._steepness * self._lengths),
            self._merged(by_depth * self._projection.depths(1)) * narrowing,
            np.ones_like(self.residual),
            self._merged(by_depth * self._projection.depths(2)) * (scanner.blur * narrowing) ** 2,
            -self._dimming,
            self.data.views.halo,
            self._drifting,
            *(self._merged(shares * slope) for slope in scanner.hardening_slopes(attenuation * self._lengths)),
        ]

    def _normal_equations(self, noise: RayNoise) -> tuple[Floats, Floats]:
        if self._derivatives is None or self._derivatives[0] is not noise:
            by_depth, columns = self._sensitivities
            # With the residual as a last column, the gradient is the last row of the product. The kernel
            # integrates out the cells' offsets.
            products = self._projection.normal_equations(
                by_depth * np.repeat(noise.roots, self._parts, axis=1),
                np.stack([*columns, self.residual]) * noise.roots,
                noise.roots * np.sqrt(noise.offset_variances),
                np.array([curve.own_contrast for curve in self.parameters.curves], bool),
            )
            self._derivatives = noise, products[-1, :-1], products[:-1, :-1]
        return self._derivatives[1:]

    def serves(self, noise: RayNoise) -> bool:
        return True

    def release(self) -> None:
        self.__dict__.pop("_sensitivities", None)

    def white_noise(self, determined: float = 0.0, share: float = 1.0) -> RayNoise:
        freedom = degrees_of_freedom(self.data.count, determined)
        level = share * float(np.vdot(self.data.views.weights, self.residual**2)) / freedom
        return RayNoise(self.data, max(level, self.data.stated_variance or LEAST_VARIANCE))

    def refitted_noise(self, noise: RayNoise, posterior: Posterior | None, may_colour: bool) -> RayNoise:
        refitted = noise.refitted(self.residual, posterior.determined if posterior else 0.0, may_colour)
        return refitted if refitted.distance(noise) > SAME_NOISE else noise

    def redundancy(self, noise: RayNoise) -> float:
        """Return over how many readings the residual in the object's shadow is correlated; 1 if it is white."""
        inside = self._in_shadow
        whitened = (self.residual - noise.offsets(self.residual)) * noise.roots * inside
        energy, area = float(np.vdot(whitened, whitened)), 1.0
        for rows in (whitened, whitened.T):
            lags = np.array([np.vdot(rows[lag:], rows[:-lag]) for lag in range(1, _MOST_LAG + 1)]) / (energy or 1)
            # The sum stops at the first correlation that chance could give.
            area *= 1 + 2 * float(lags @ np.cumprod(lags > _CHANCE_DEVIATIONS / np.sqrt(inside.sum() + 1)))
        return area

    def match_discs(self, noise: RayNoise, canvas: Canvas, radii: Floats) -> tuple[Floats, Floats]:
        from scipy.ndimage import convolve1d

        views = self.data.views
        gains = self._merged(self._sensitivities[0])
        pulls, weights = -gains * noise.weighted(self.residual), (gains * noise.roots) ** 2
        profiles = [_disc_profile(radius, views.pitch) for radius in radii]
        filtered = [convolve1d(pulls, profile, mode="constant") for profile in profiles]
        filtered += [convolve1d(weights, profile**2, mode="constant") for profile in profiles]
        sums, energies = np.split(back_projected(views, np.stack(filtered), self.scanner.axis, canvas.points), 2)
        return sums / np.maximum(energies, 1e-300), energies / 2 * (np.hypot(*canvas.points.T) < 0.5)

    def noise_estimates(self, noise: RayNoise) -> dict[str, Estimate]:
        """Return the offset of each of the scanner's cells, and the deviation of a reading in air."""
        data, views = self.data, self.data.views
        bins = np.minimum(np.arange(data.whole.cells) // views.binning, views.cells - 1)
        # What the cells of one bin do not share is unknown.
        variances = noise.offset_variances[bins] + noise.rings * (1 - 1 / views.binning)
        deviation = noise.level**0.5 * data.signal_unit
        return {
            "rings": Estimate(
                -noise.offsets(self.residual)[bins] * data.signal_unit, variances**0.5 * data.signal_unit
            ),
            "noise": Estimate(deviation, deviation * (2 * data.redundancy / data.count) ** 0.5),
        }

    def problems(self, noise: RayNoise, nesting: Nesting) -> Iterator[Problem]:
        if self.unexplained > _MOST_UNEXPLAINED:
            yield Problem(
                "unexplained",
                f"the outlines miss the readings by {self.unexplained:.1%} of the largest: the part may have texture "
                "or fine detail, or the angles or distances may be wrong",
            )
        stated = self.data.stated_variance
        if stated and (excess := noise.mean_variance / stated) > MOST_EXCESS_VARIANCE:
            yield Problem("excess_noise", f"the residual has {excess:.3g} times the variance of the stated noise")


def _disc_profile(radius: float, pitch: float) -> Floats:
    """Return the mean chord of a disc in each cell, where the middle cell is centred on it."""
    reach = np.ceil(radius / pitch - 0.5)
    sines = ((np.arange(-reach, reach + 2) - 0.5) * pitch / radius).clip(-1, 1)
    return np.asarray(np.diff(np.arcsin(sines) + sines * np.sqrt(1 - sines**2)) * radius**2 / pitch)
