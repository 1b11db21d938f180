"""Perimeters and axis lengths of labelled regions, in two dimensions or three."""

from itertools import product
from typing import Any

import numpy as np

from mdlimage._checks import check_threads
from mdlimage._native import segmentation as kernels
from mdlimage._types import Columns, Floats, Labels
from mdlimage.images.strips import strips
from mdlimage.segmentation.regions.table import RegionSums

_NAMES = {
    2: ("area", "perimeter", "major_axis_length", "minor_axis_length"),
    3: ("volume", "surface_area", "major_axis_length", "middle_axis_length", "minor_axis_length"),
}
_SAMPLED_DIRECTIONS = 2**14


def geometry_table(labels: Any, sums: RegionSums, spacing: tuple[float, ...] | None) -> Columns:
    """The columns that describe each region's form: in the unit of `spacing`, or else in pixels.

    The axes are those of the ellipse or ellipsoid that has the region's second moments.
    """
    rank = labels.ndim
    sides = np.array(spacing or (1.0,) * rank)
    weights = _crofton_weights(sides)
    geometry = _geometry_sums(labels, sums.position / sums.size[:, None], weights)
    # Each pixel has two neighbours along a line, and the line crosses the boundary at those that are not in its region.
    boundary = 2 * (weights.sum() * sums.size - geometry[:, 0])
    moments = np.zeros((len(geometry), 3, 3))
    moments[:, *np.tril_indices(3)] = geometry[:, 1:] / sums.size[:, None]
    variances = np.linalg.eigvalsh(moments[:, -rank:, -rank:] * np.outer(sides, sides))
    axes = 2 * np.sqrt((rank + 2) * np.maximum(variances[:, ::-1], 0))
    columns = list(zip(_NAMES[rank], (sums.size * sides.prod(), boundary, *axes.T), strict=True))
    return dict(columns if spacing else columns[1:])


def _geometry_sums(labels: Any, centroids: Floats, weights: Floats) -> Floats:
    """For each region, the weighted count of neighbouring pairs inside it, and the sums for its six second moments."""
    centres = np.pad(centroids, ((0, 0), (3 - labels.ndim, 0)))

    def measure(part: Labels, first: int) -> Floats:
        moved = centres - first * np.eye(3)[-labels.ndim]
        return kernels.measure_geometry(part, moved, weights.tolist(), check_threads(None))

    if isinstance(labels, np.ndarray):
        return measure(labels, 0)
    total, before = np.zeros((len(centres), 7)), None
    for first, strip in strips(labels):
        total += measure(strip, first)
        if before is not None:
            pairs = [measure(part, 0)[:, 0] for part in (np.concatenate([before, strip[:1]]), before, strip[:1])]
            total[:, 0] += pairs[0] - pairs[1] - pairs[2]  # those that lie across the cut
        before = strip[-1:].copy()
    return total


def _crofton_weights(sides: Floats) -> Floats:
    """How much boundary one crossing stands for, on the line through each of the 13 neighbours before a voxel.

    By Crofton's formula a boundary's size is proportional to how often random lines cross it. Each family of lattice
    lines stands for the directions that are closest to it.
    """
    rank = len(sides)
    steps = np.array(list(product((-1, 0, 1), repeat=rank)))[: 3**rank // 2] * sides
    lengths = np.linalg.norm(steps, axis=1)
    nearest = np.abs(_even_directions(rank) @ (steps.T / lengths)).argmax(axis=1)
    shares = np.bincount(nearest, minlength=len(steps)) / len(nearest)
    weights = (np.pi / 2 if rank == 2 else 2) * shares * sides.prod() / lengths
    return np.pad(weights, (13 - len(weights), 0))


def _even_directions(rank: int) -> Floats:
    """Unit vectors that cover half a circle, or half a sphere along Fibonacci's spiral."""
    index = np.arange(_SAMPLED_DIRECTIONS) + 0.5
    share = index / _SAMPLED_DIRECTIONS
    if rank == 2:
        return np.stack([np.cos(np.pi * share), np.sin(np.pi * share)], axis=1)
    angle, radius = np.pi * (1 + np.sqrt(5)) * index, np.sqrt(1 - share**2)
    return np.stack([share, radius * np.cos(angle), radius * np.sin(angle)], axis=1)
