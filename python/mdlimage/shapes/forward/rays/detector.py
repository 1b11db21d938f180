"""Readings in the units of a fit, binned or not, and the rays that they belong to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.shapes.arrays import widest_gap

WIDE_GAP = np.radians(50)  # if more directions than this lack a view, many outlines fit the readings
_SCATTER_REACH = 0.025  # how far scattered light lands from its cell, in fields of view
_TYPICAL_OPACITY = 2.0  # the optical depth of the longest path
_NEAREST_DEPTH = 0.02  # points nearer to the source than this share of its distance are held there, as in the kernel
_LEAST_STEP, _STEP_ROUNDING = 1e-9, 0.25  # radians between distinct views, and what is added before counting steps
FEWEST_CELLS = 16  # that binning may leave


@dataclass(frozen=True, eq=False)
class Views:
    """Readings of at most about 1, in order of their angles. Lengths are in fields of view.

    An axis's place is always counted in the scanner's own cells, however these are binned.

    Attributes:
        values: (views, cells). A reading that is left out holds a guess from its neighbours.
        weights: How many readings of typical noise each one is worth, and 0 if it is left out.
        angles: Rising, in radians.
        pitch: The width of a cell at the axis.
        divergence: One over the distance from the source to the axis; 0 for a parallel beam.
        binning: The scanner's cells in one of these.
    """

    values: Floats
    weights: Floats
    angles: Floats
    pitch: float
    divergence: float
    binning: int = 1

    @classmethod
    def of(cls, readings: Floats, weights: Floats, angles: Floats, pitch: float, divergence: float) -> Self:
        """Sort the views, drop the empty ones and fill the gaps, which are NaN, in the others."""
        valid = ~np.isnan(readings)
        order = np.argsort(angles, kind="stable")
        order = order[valid[order].any(axis=1)]
        values, valid, cells = readings[order], valid[order], np.arange(readings.shape[1])
        for view in np.flatnonzero(~valid.all(axis=1)):
            values[view] = np.interp(cells, cells[valid[view]], values[view, valid[view]])
        return cls(values, valid * np.broadcast_to(weights, readings.shape)[order], angles[order], pitch, divergence)

    @property
    def cells(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def valid(self) -> NDArray[np.bool_]:
        return self.weights > 0

    @cached_property
    def slopes(self) -> Floats:
        """The change in reading from one cell to the next, judged from the two neighbours alone."""
        return np.asarray(np.gradient(self.values, axis=1))

    @cached_property
    def widest_gap(self) -> float:
        """The widest range of directions, in radians, that no view looks along."""
        return widest_gap(self.angles)

    @cached_property
    def halo(self) -> Floats:
        """What the readings would gain if all light were scattered."""
        light = np.exp(-_TYPICAL_OPACITY * self.values.clip(0, 1))
        far, near = (_mean_of_neighbours(light, width) for width in (max(_SCATTER_REACH / self.pitch, 0.5), 0.5))
        return np.asarray((1 - far / near) / _TYPICAL_OPACITY)

    def center_of(self, axis: float) -> float:
        """Return the place of the axis among these cells."""
        return (axis + 0.5) / self.binning - 0.5

    def offsets(self, axis: float, parts: int = 1) -> Floats:
        """Return how far from the axis the middle of each part of each cell lies."""
        return np.asarray(((np.arange(self.cells * parts) + 0.5) / parts - 0.5 - self.center_of(axis)) * self.pitch)

    def lines(self, offsets: Floats) -> tuple[Floats, Floats]:
        """Return the rays at these offsets, (views, n) or (n,), as the lines x cos φ + y sin φ = distance."""
        slant = np.arctan(offsets * self.divergence)
        normals = self.angles[:, None] - slant
        return normals, np.broadcast_to(offsets * np.cos(slant), normals.shape)

    def places(self, view: int, points: Floats, axis: float) -> Floats:
        """Return the cell, with its fraction, on which each point's shadow falls."""
        cosine, sine = np.cos(self.angles[view]), np.sin(self.angles[view])
        across, along = np.array([[cosine, sine], [-sine, cosine]]) @ points.T
        depths = np.maximum(1 + self.divergence * along, _NEAREST_DEPTH)
        return np.asarray(self.center_of(axis) + across / (self.pitch * depths))

    def binned(self, cells: int, smear: float) -> Self:
        """Return the means over bins of so many cells, and of neighbouring views.

        The views of one bin differ by an angle that moves the edge of the field of view by `smear` new cells.
        """
        step = np.median(np.diff(self.angles)) if len(self.angles) > 1 else 0.0
        turn = 2 * smear * cells * self.pitch
        # With a whole number of steps, evenly spaced views fall into equal groups.
        turn = np.floor(turn / step + _STEP_ROUNDING) * step if step > _LEAST_STEP else turn
        groups = np.floor((self.angles - self.angles[0] + step / 2) / turn) if turn else np.arange(len(self.angles))
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        if cells == 1 and len(starts) == len(self.angles):
            return self
        sizes, whole = np.diff(starts, append=len(groups)), self.cells // cells

        def mean(array: Floats | NDArray[np.bool_]) -> Floats:
            by_cell = array[:, : whole * cells].reshape(-1, whole, cells).sum(axis=2, dtype=np.float64)
            return np.asarray(np.add.reduceat(by_cell, starts) / (cells * sizes[:, None]))

        # A mean that is mostly guesses is left out.
        variances = mean(1 / np.where(self.valid, self.weights, np.inf))
        shares = mean(self.valid)
        weights = np.where(shares > 0.5, cells * sizes[:, None] * shares**2 / np.maximum(variances, 1e-300), 0)
        angles = np.add.reduceat(self.angles, starts) / sizes
        return type(self)(mean(self.values), weights, angles, self.pitch * cells, self.divergence, self.binning * cells)

    def in_unit(self, length: float) -> Self:
        """Return the same views with this length as 1."""
        return replace(self, pitch=self.pitch / length, divergence=self.divergence * length)

    def thinned(self, most: int) -> Self:
        """Return at most so many of the views, spread evenly."""
        if len(self.angles) <= most:
            return self
        kept = np.rint(np.linspace(0, len(self.angles) - 1, most)).astype(np.intp)
        return replace(self, values=self.values[kept], weights=self.weights[kept], angles=self.angles[kept])


def _mean_of_neighbours(values: Floats, width: float) -> Floats:
    """Return a Gaussian mean along each view that leaves out the cell itself, whose noise a fit would chase."""
    from scipy.ndimage import convolve1d

    steps = np.arange(-(reach := int(3 * width) + 1), reach + 1)
    weights = np.exp(-((steps / width) ** 2) / 2) * (steps != 0)
    return np.asarray(convolve1d(values, weights / weights.sum(), mode="mirror"))
