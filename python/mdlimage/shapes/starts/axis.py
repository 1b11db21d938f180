"""A first estimate of where the axis of rotation is seen on the detector."""

from dataclasses import replace

import numpy as np

from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.forward.parameters import Estimate
from mdlimage.shapes.forward.rays.detector import Views
from mdlimage.shapes.starts.silhouettes import Silhouettes, noise_of

_ALIGNMENT = 0.5  # cells: how near the middle the axis is taken to be, where the views cannot tell
_COARSE_CELLS, _COARSE_VIEWS, _BLOBS = 32, 24, 22
_BLOB_MISFIT = 0.02  # of the largest reading


def first_axis(silhouettes: Silhouettes) -> Estimate:
    """Return the axis in the scanner's cells, and a deviation to use as its prior."""
    views = silhouettes.views
    middle, width = (views.cells * views.binning - 1) / 2, views.cells * views.binning
    whole = np.isfinite(silhouettes.ends).all(axis=1)
    if whole.mean() < 0.8:
        return Estimate(_most_consistent_axis(views) if silhouettes.is_cut.any() else middle, width / 10)

    # Each view's centre of mass swings about the axis.
    cells, ends, angles = np.arange(views.cells), silhouettes.ends[whole], views.angles[whole]
    masses = views.values[whole] * ((cells > ends[:, :1] - 2) & (cells < ends[:, 1:] + 2))
    centres = (masses @ cells / masses.sum(axis=1) + 0.5) * views.binning - 0.5
    design = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=1)
    inverse = np.linalg.inv(design.T @ design + 1e-9 * np.eye(3))
    fitted = inverse @ design.T @ (centres - middle)
    # Hardening and a fan bend the swing in a way that more views do not average out.
    spread = max(float(np.std(centres - middle - design @ fitted)), 1e-3 * width)
    deviation = spread * float(np.sqrt(len(angles) * inverse[0, 0]))
    if deviation < 0.005 * width or abs(fitted[0]) > 3 * deviation:
        return Estimate(middle + float(fitted[0]), width / 10)
    return Estimate(middle, _ALIGNMENT)


def _most_consistent_axis(views: Views) -> float:
    """Return the axis under which a blurred image explains views that are cut off most briefly."""
    from scipy.linalg import cho_factor, cho_solve
    from scipy.ndimage import gaussian_filter1d

    width = views.cells * views.binning
    coarse = views.thinned(_COARSE_VIEWS).binned(max(views.cells // _COARSE_CELLS, 1), 0)
    coarse = replace(coarse, values=gaussian_filter1d(coarse.values, 1.0, mode="nearest"))
    readings, misfit = coarse.values[coarse.valid], max(_BLOB_MISFIT, noise_of(coarse))

    def nats(axis: float) -> float:
        canvas = Canvas(_BLOBS, 2.4 * max(axis, width - 1 - axis) * views.pitch / views.binning)
        points = canvas.points[np.hypot(*canvas.points.T) < canvas.side / 2]
        normals, distances = (part[coarse.valid] for part in coarse.lines(coarse.offsets(axis)))
        misses = np.stack([np.cos(normals), np.sin(normals)], axis=1) @ points.T - distances[:, None]
        blobs = np.exp(-((misses / (0.8 * canvas.pixel)) ** 2)) * (
            canvas.pixel / (coarse.cells * coarse.pitch) / misfit
        )
        factor, pull = cho_factor(blobs.T @ blobs + np.eye(len(points))), blobs.T @ readings / misfit
        return float(np.log(factor[0].diagonal()).sum() - pull @ cho_solve(factor, pull) / 2)

    best, step = (width - 1) / 2, (width - 1) / 24
    for reach in (12, 3, 3):
        best = min((best + step * np.arange(-reach, reach + 1)).clip(0, width - 1), key=nats)
        step /= 4
    return float(best)
