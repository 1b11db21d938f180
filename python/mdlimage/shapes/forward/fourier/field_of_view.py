"""The field of view that a sampling was made for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.forward.fourier.scene_size import scene_side

MIN_SAMPLES = 8
MAX_CYCLES_PER_FOV = 2**14
_MOST_POINTS = 2**16
_DISTINCT_DECIMALS = 6  # frequencies that agree to this many decimals of the highest are the same
_LEAST_SPREAD = 1e-10  # points lie on a line if their variance across it is below this share of that along it
_ALIGNED = 1e-3  # a grid runs along the axes if its steps leave them by less than this share
_WHOLE_PERIOD = 0.99  # a given field of view that is at least this share of a grid's period is that period
_ACROSS = 0.01  # a point lies off the line of the first step if it is further from it than this share of the step
_ON_LATTICE = 0.02  # steps by which a point may miss the lattice
_ANGLE_DECIMALS = 4  # points whose angles agree to this many decimals are on one spoke
_ANGLE_OFFSET = 0.1234  # radians that are added to every angle before it is rounded
_ON_SPOKES = 0.6  # the share of the points that must follow another on a spoke
_GAP_QUANTILES, _SAME_GAP = (0.3, 0.7), 0.9  # the gaps have one size if these quantiles have at least this ratio
_GAP_PROBES = 1024  # about this many points have their nearest neighbour found
_SHARED_GAP_RATIO, _SHARING_POINTS = 1.01, 1 / 5  # a gap is shared if this share of the points have it, to this ratio
_SHORT_GAP_RANK = 1 / 4


class View(NamedTuple):
    """Where both entries of cell @ position are within ±1/2, and the side of the square round that."""

    cell: Floats
    side: float
    is_periodic: bool  # whether it is the period of a grid of frequencies


def field_of_view(listed: Floats, taken: NDArray[np.bool_], values: Complexes, fov: float | None) -> View:
    """Return the view for frequencies sorted by |k|, some of which may not have been taken."""
    uv = listed[taken]
    scale = float(np.hypot(*uv[-1])) if len(uv) else 0.0
    points = _distinct(uv / (scale or 1.0))
    if len(points) < MIN_SAMPLES:
        raise ValueError(f"uv and samples must hold at least {MIN_SAMPLES} distinct frequencies, got {len(points)}")
    spread = np.linalg.eigvalsh(points.T @ points)
    if spread[0] < _LEAST_SPREAD * spread[1]:
        raise ValueError(f"uv must span two dimensions, got {len(uv):,} frequencies on one line through the origin")

    cell = _lattice(points)
    if cell is None and not taken.all():
        cell = _lattice(_distinct(listed / scale))
    is_periodic = cell is not None
    if fov is not None:
        # Beyond a grid's period there are only copies, so that bounds the view whatever the caller says.
        aligned = cell is not None and np.abs(cell).min(axis=1).max() < _ALIGNED * np.abs(cell).max()
        steps = np.abs(cell).max(axis=0) if cell is not None and aligned else np.zeros(2)
        cell = np.diag(np.maximum(steps, 1 / (fov * scale)))
        is_periodic = bool((steps * fov * scale > _WHOLE_PERIOD).all())
    elif cell is None:
        gap = _gap_along_spokes(points)
        cell = np.eye(2) * (gap or 1 / scene_side(uv / scale, values[:, taken], 1 / _gap_between_neighbours(points)))
    side = float(np.abs(np.linalg.inv(cell)).sum(axis=1).max())
    if side > MAX_CYCLES_PER_FOV:
        raise ValueError(
            f"uv may reach {MAX_CYCLES_PER_FOV:,} cycles per fov, got {side:.3g} with fov {side / scale:.3g}"
        )
    return View(cell * scale, side / scale, is_periodic)


def _distinct(uv: Floats) -> Floats:
    lowest = uv[:_MOST_POINTS]
    rounded = np.round(lowest, _DISTINCT_DECIMALS).view(np.complex128)
    return np.asarray(lowest[np.unique(rounded, return_index=True)[1]])


def _lattice(points: Floats) -> Floats | None:
    """Return the two shortest steps of the lattice that the points lie on, if there is one."""
    offsets = points - points[np.hypot(*points.T).argmin()]
    lengths = np.hypot(*offsets.T)
    first = offsets[np.where(lengths > 0, lengths, np.inf).argmin()]
    across = np.abs(offsets @ np.array([first[1], -first[0]])) > _ACROSS * first @ first
    if not across.any():
        return None
    steps = np.array([first, offsets[np.where(across, lengths, np.inf).argmin()]])
    indices = offsets @ np.linalg.inv(steps)
    return steps if np.abs(indices - np.round(indices)).max() < _ON_LATTICE else None


def _gap_along_spokes(points: Floats) -> float | None:
    """Return the spacing along rays from k = 0, if most points share a ray with others."""
    radii = np.hypot(*points.T)
    angles = np.round(np.arctan2(points[:, 1], points[:, 0]) + _ANGLE_OFFSET, _ANGLE_DECIMALS)
    order = np.lexsort((radii, angles))
    gaps = np.diff(radii[order])[np.diff(angles[order]) == 0]
    if len(gaps) < _ON_SPOKES * len(points):
        return None
    # Spokes read both ways can interleave, which leaves gaps of two sizes that add up to the true one.
    short, long = np.quantile(gaps, _GAP_QUANTILES)
    return float(long if short > _SAME_GAP * long else short + long)


def _gap_between_neighbours(points: Floats) -> float:
    """Return the distance to the nearest neighbour that many points share, as on a spiral, or else a short one."""
    from scipy.spatial import KDTree

    gaps = np.sort(np.ravel(KDTree(points).query(points[:: 1 + len(points) // _GAP_PROBES], [2])[0]))
    sharing = np.searchsorted(gaps, gaps * _SHARED_GAP_RATIO) - np.arange(len(gaps))
    is_shared = sharing.max() > _SHARING_POINTS * len(gaps)
    return float(gaps[sharing.argmax() if is_shared else int(_SHORT_GAP_RANK * len(gaps))])
