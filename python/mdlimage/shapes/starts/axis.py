"""A first estimate of where the axis of rotation is seen on the detector."""

import numpy as np

from mdlimage.shapes.forward.rays.detector import WIDE_GAP, Views
from mdlimage.shapes.starts.silhouettes import Silhouettes, reading_noise

_COARSE_CELLS, _COARSE_VIEWS = 24, 16  # the views are for each half turn
# Where views are cut off, the scene is taken to be random blobs scattered round the axis.
_SPREADS = (0.2, 0.4)  # how far they scatter, as shares of the detector's width
_BLOB_WIDTHS = np.array([1, 1 / 3, 1 / 9, 1 / 27])  # as shares of that spread
_BLOB_MISFIT = 0.01  # as a share of the largest reading
_CELL_BLUR = 0.3  # the deviation of a cell's own footprint, in cells
_REACHES, _REFINEMENT = (10, 2, 2, 2), 3  # each pass tries so many steps either way, and then shortens the step
# Where nearly all views are whole, their centres of mass give the axis.
_WHOLE_SHARE = 0.8
_MASS_MARGIN = 2  # cells beyond a shadow's ends that count towards its mass
_RIDGE = 1e-9
_LEAST_SPREAD = 1e-3  # of the centres about their fit, as a share of the detector's width
# That estimate is used if its deviation is below this share of the width, or it is so many deviations off the middle.
_PRECISE, _SIGNIFICANT = 0.005, 3


def first_axis(silhouettes: Silhouettes) -> float | None:
    """Return the axis in the scanner's cells, or None if the views cannot tell it from the detector's middle."""
    views = silhouettes.views
    middle, width = (views.cells * views.binning - 1) / 2, views.cells * views.binning
    whole = np.isfinite(silhouettes.ends).all(axis=1)
    if whole.mean() < _WHOLE_SHARE:
        can_tell = silhouettes.is_cut.any() and views.widest_gap < WIDE_GAP
        return _most_consistent_axis(silhouettes) if can_tell else None

    # Each view's centre of mass swings about the axis.
    cells, ends, angles = np.arange(views.cells), silhouettes.ends[whole], views.angles[whole]
    masses = views.values[whole] * ((cells > ends[:, :1] - _MASS_MARGIN) & (cells < ends[:, 1:] + _MASS_MARGIN))
    centres = (masses @ cells / masses.sum(axis=1) + 0.5) * views.binning - 0.5
    design = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=1)
    inverse = np.linalg.inv(design.T @ design + _RIDGE * np.eye(3))
    fitted = inverse @ design.T @ (centres - middle)
    # Hardening and a fan bend the swing in a way that more views do not average out.
    spread = max(float(np.std(centres - middle - design @ fitted)), _LEAST_SPREAD * width)
    deviation = spread * float(np.sqrt(len(angles) * inverse[0, 0]))
    is_known = deviation < _PRECISE * width or abs(fitted[0]) > _SIGNIFICANT * deviation
    return middle + float(fitted[0]) if is_known else None


def _most_consistent_axis(silhouettes: Silhouettes) -> float:
    """Return the axis under which views that are cut off are likeliest to come from any one scene."""
    views, ends = silhouettes.views, silhouettes.ends
    coarse = views.thinned(int(_COARSE_VIEWS * max(np.ptp(views.angles) / np.pi, 1)))
    coarse = coarse.binned(max(round(views.cells / _COARSE_CELLS), 1), 0)
    # An object too wide for the detector lies across the axis.
    low, high = (np.median(np.where(np.isnan(ends), [0, views.cells - 1], ends), axis=0) + 0.5) * views.binning - 0.5
    spreads: tuple[float, ...]
    best, step, spreads = (low + high) / 2, (high - low) / (2 * _REACHES[0]), _SPREADS
    for reach in _REACHES:
        axes = np.unique((best + step * np.arange(-reach, reach + 1)).clip(low, high))
        _, best, spread = min((_scene_nats(coarse, axis, spread), axis, spread) for axis in axes for spread in spreads)
        step, spreads = step / _REFINEMENT, (spread,)
    return float(best)


def _scene_nats(views: Views, axis: float, spread: float) -> float:
    """Return the code length of the readings if the scene is random blobs of every size, scattered round the axis."""
    from scipy.linalg import cholesky, solve_triangular

    normals, distances = (part[views.valid] for part in views.lines(views.offsets(axis)))
    distances = distances / (spread * views.cells * views.pitch)
    directions = np.stack([np.cos(normals), np.sin(normals)], axis=1)
    cosines, squares = directions @ directions.T, np.add.outer(distances**2, distances**2)
    mixed, covariance = 2 * cosines * np.outer(distances, distances), np.zeros_like(cosines)
    for width in _BLOB_WIDTHS:
        # Two rays meet the same blob with a chance that is Gaussian in their distances. Edges make the power of each
        # scale's image go as its width.
        variance = 1 + width**2 + (_CELL_BLUR / (spread * views.cells)) ** 2
        determinant = variance**2 - cosines**2
        covariance += width**3 * np.exp((mixed - variance * squares) / (2 * determinant)) / np.sqrt(determinant)
    covariance += max(_BLOB_MISFIT, reading_noise(views) / 2) ** 2 * np.eye(len(covariance))
    factor = cholesky(covariance, lower=True, check_finite=False)
    whitened = solve_triangular(factor, views.values[views.valid], lower=True, check_finite=False)
    return float(np.log(factor.diagonal()).sum() + len(factor) / 2 * np.log(whitened @ whitened + 1e-300))
