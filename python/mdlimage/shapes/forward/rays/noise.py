"""What the residuals of a sinogram are taken to be: photon noise, errors at edges, and an offset for each cell."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from mdlimage._types import Floats

if TYPE_CHECKING:
    from mdlimage.shapes.forward.rays.model import RayModel

LEAST_VARIANCE = 1e-7  # about the quadrature's error in a reading of 1; it gives exact data a finite code
_LEAST_EDGE, _MOST_EDGE = 1e-5, 4.0  # square cells
_MOST_GROWTH = 8.0
_SCORING_STEPS, _LONGEST_STEP, _SETTLED_STEP = 6, 1.5, 0.02
_STRAY_CELL = 5.0  # a cell whose offset lies this many deviations out gets a variance of its own
_NATS_PER_STRAY = 6.0
_LEAST_VIEWS, _LEAST_CELLS = 3, 8  # that it takes to estimate the cells' offsets
_BEND_SQUARES = np.array([1, 4, 1])  # the squares of the weights in a second difference
_CLIPPED_DEVIATIONS = 3  # a larger second difference counts as this large
_LEAST_FREE_PART = 10  # at least one in this many readings counts as left over by a fit


def degrees_of_freedom(count: int, determined: float) -> float:
    """Return how many of the readings are left to show the noise, after a fit has fixed so many parameters."""
    return max(count - determined, count / _LEAST_FREE_PART)


@dataclass(frozen=True, eq=False)
class RayNoise:
    """A reading y has the variance level · exp(growth · y) / weight + edge · slope², and shares an offset.

    Attributes:
        data: The readings.
        level: The variance of one reading in air.
        growth: Fewer photons get through a longer path, so their logarithm is noisier.
        edge: The variance, in square cells, of where the model puts an edge.
        rings: The variance of the offset that one of the scanner's cells has in every view.
        strays: For each cell, the further variance of its offset, if any lie far out.
    """

    data: RayModel
    level: float
    growth: float = 0.0
    edge: float = _LEAST_EDGE
    rings: float = 0.0
    strays: Floats | None = None

    @cached_property
    def _parts(self) -> tuple[Floats, Floats]:
        views = self.data.views
        photons = self.level * np.exp(self.growth * views.values.clip(0, 1)) / np.where(views.valid, views.weights, 1)
        return photons + LEAST_VARIANCE / 4, self.edge * views.slopes**2

    @cached_property
    def roots(self) -> Floats:
        """One over the deviation of each reading; 0 where it is left out."""
        return np.asarray(self.data.views.valid / np.sqrt((self._parts[0] + self._parts[1]) * self.data.redundancy))

    @cached_property
    def _ring_variances(self) -> Floats:
        common = np.full(self.data.views.cells, self.rings / self.data.views.binning)
        return np.asarray((common if self.strays is None else common + self.strays) * self.data.redundancy)

    @cached_property
    def offset_variances(self) -> Floats:
        """The posterior variance of each cell's offset, given the rest of the model."""
        return np.asarray(self._ring_variances / (1 + self._ring_variances * (self.roots**2).sum(axis=0)))

    def offsets(self, residual: Floats) -> Floats:
        """Return the most probable offset of each cell in a residual."""
        return np.asarray(self.offset_variances * np.einsum("vc,vc->c", self.roots**2, residual))

    def weighted(self, residual: Floats) -> Floats:
        """Return the inverse of the covariance times a residual."""
        return np.asarray(self.roots**2 * (residual - self.offsets(residual)))

    @cached_property
    def nats(self) -> float:
        views, redundancy = self.data.views, self.data.redundancy
        readings = np.log(2 * np.pi / redundancy / self.roots[views.valid] ** 2).sum()
        offsets = np.log1p(self._ring_variances * (self.roots**2).sum(axis=0)).sum()
        strays = 0 if self.strays is None else _NATS_PER_STRAY * np.count_nonzero(self.strays)
        return float((readings + offsets) / 2 + strays) / redundancy

    @property
    def is_coloured(self) -> bool:
        return self.data.redundancy > 1

    @cached_property
    def mean_variance(self) -> float:
        """The mean variance of one of the scanner's readings, without the errors at edges."""
        views = self.data.views
        return self.level * float(np.exp(self.growth * views.values[views.valid].clip(0, 1)).mean())

    @property
    def variance(self) -> float:
        stated = self.data.stated_variance
        return (self.mean_variance if stated is None else stated) * self.data.signal_unit**2

    def on(self, data: RayModel) -> Self:
        same_cells = data.views.binning == self.data.views.binning
        return replace(self, data=data, strays=self.strays if same_cells else None)

    def distance(self, other: Self) -> float:
        valid = self.data.views.valid
        totals = [noise._ring_variances + 1 / (1e-300 + (noise.roots**2).sum(axis=0)) for noise in (self, other)]
        readings = 2 * np.abs(np.log(self.roots[valid] / other.roots[valid])).mean()
        return float(readings + np.abs(np.log(totals[0] / totals[1])).mean() / 4)

    def refitted(self, residual: Floats, determined: float, with_rings: bool) -> Self:
        """Return the noise that suits a residual, after a fit that has fixed so many parameters."""
        noise = self._with_rings(residual) if with_rings else self
        taken = float(noise.offset_variances @ (noise.roots**2).sum(axis=0))
        count = self.data.count
        squares = (residual - noise.offsets(residual)) ** 2 * count / degrees_of_freedom(count, determined + taken)
        return noise._with_variances(squares)

    def _with_rings(self, residual: Floats) -> Self:
        """Judge the offsets by how they differ from their neighbours: misfit is smooth, and must not hide in them."""
        views, precisions = self.data.views, (self.roots**2).sum(axis=0)
        seen = precisions > 0
        if len(views.angles) < _LEAST_VIEWS or seen.sum() < _LEAST_CELLS:
            return self
        means = np.einsum("vc,vc->c", self.roots**2, residual)[seen] / precisions[seen]
        chance = np.convolve(1 / precisions[seen] / self.data.redundancy, _BEND_SQUARES, "valid") / _BEND_SQUARES.sum()
        squares, rings = np.diff(means, 2) ** 2 / _BEND_SQUARES.sum(), float(self.rings / views.binning)
        for _ in range(_SCORING_STEPS):
            weights = (chance + rings) ** -2
            clipped = np.minimum(squares, _CLIPPED_DEVIATIONS**2 * (chance + rings))
            rings = max(float(weights @ (clipped - chance) / weights.sum()), 0.0)
        sides = np.stack([means[1:-1] - means[:-2], means[1:-1] - means[2:]])
        apart = np.abs(sides).min(axis=0) * (sides[0] * sides[1] > 0)
        strays = np.zeros(views.cells)
        strays[np.flatnonzero(seen)[1:-1]] = apart**2 * (apart**2 > _STRAY_CELL**2 * (chance + rings))
        return replace(self, rings=rings * views.binning, strays=strays if strays.any() else None)

    def _with_variances(self, squares: Floats) -> Self:
        """Take scoring steps on the logarithms of the level and the edge's variance, and on the growth."""
        views, stated = self.data.views, self.data.stated_variance
        valid, noise = views.valid, self
        squares, heights = squares[valid], views.values[valid].clip(0, 1)
        scale = float(np.mean(squares / (self._parts[0] + self._parts[1])[valid]))
        values = np.array([np.log(self.level * scale + 1e-300), self.growth, np.log(self.edge * scale + 1e-300)])
        lowest = np.array([np.log(stated or LEAST_VARIANCE), 0, np.log(_LEAST_EDGE)])
        highest = np.array([np.inf, _MOST_GROWTH * (stated is None), np.log(_MOST_EDGE)])
        for step in range(_SCORING_STEPS + 1):
            values = values.clip(lowest, highest)
            noise = replace(
                self, level=float(np.exp(values[0])), growth=float(values[1]), edge=float(np.exp(values[2]))
            )
            if step == _SCORING_STEPS:
                break
            photons, edges = (part[valid] for part in noise._parts)
            slopes = np.stack([photons, photons * heights, edges]) / (photons + edges)
            score = slopes @ (squares / (photons + edges) - 1)
            free = ~(((values <= lowest) & (score < 0)) | ((values >= highest) & (score > 0)))
            change = np.linalg.solve((slopes @ slopes.T) * np.outer(free, free) + np.eye(3), score * free)
            values = values + change.clip(-_LONGEST_STEP, _LONGEST_STEP)
            if np.abs(change).max() < _SETTLED_STEP:
                break
        return noise
