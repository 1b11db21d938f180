"""Two-level images that fit a narrow range of views, drawn by many random chains at once.

Many images fit such views. Their mean is nearer to the truth than any one, and where they differ nothing is known.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import rays as kernels
from mdlimage._types import Floats
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.forward.rays.detector import Views
from mdlimage.shapes.forward.rays.imaging import Image, ray_matrix

# The filter that stands for the prior, in pixels. Its negative surround makes a wall cost its bends, not its length,
# so that neighbouring holes stay apart.
_CORE, _SURROUND, _REPULSION, _SHARPNESS = 1.13, 2.26, 0.43, 0.08
_THRESHOLD = 0.545  # above a half, so that specks fade
_MEMORY = 0.98
_GAINS, _NOISES = (1.8, 2.2), (0.42, 0.1)  # at the first step and the last
_LEAST_STIFFNESS, _STIFFNESS = 0.25, 15.0  # what a misfit may cost the data step, and that per square pixel of noise


class Chains:
    """The rays through a canvas, ready for any number of steps.

    Args:
        views: The rays.
        turn: The range of angles that each view is the mean of.
        axis: Where the axis is.
        canvas: The pixels.
        support: Those that may be above 0.
        lengths: (views, cells): how far each ray runs through what is sought.
        deviations: Of each length's own noise.
        doubts: (n, views, cells): errors that all lengths may share, each at one deviation.
    """

    def __init__(
        self,
        views: Views,
        turn: float,
        axis: float,
        canvas: Canvas,
        support: NDArray[np.bool_],
        lengths: Floats,
        deviations: Floats,
        doubts: Floats,
    ) -> None:
        from scipy.linalg.lapack import spotrf, spotri
        from scipy.sparse import diags_array

        parts = []
        for along, across in product((-0.25, 0.25), repeat=2):
            turned = replace(views, angles=views.angles + along * turn)
            normals, distances = turned.lines(views.offsets(axis) + across * views.pitch)
            parts.append(ray_matrix(normals.ravel(), distances.ravel(), canvas))
        matrix = sum(parts[1:], parts[0]) @ diags_array(support.ravel() / np.float32(len(parts)))
        rays = np.flatnonzero(views.valid.ravel() & (matrix.sum(axis=1) > 0))
        self._support, self._matrix = support, matrix.tocsr()[rays]
        self._lengths = lengths.ravel()[rays] / canvas.pixel

        shared = (doubts.reshape(len(doubts), -1)[:, rays] / canvas.pixel).astype(np.float32)
        covariance = (self._matrix @ self._matrix.T).toarray() + shared.T @ shared
        stiffness = np.hypot(_LEAST_STIFFNESS, _STIFFNESS * (deviations.ravel()[rays] / canvas.pixel) ** 2)
        covariance[np.diag_indices(len(rays))] += stiffness
        upper = spotri(spotrf(covariance.T, overwrite_a=True)[0], overwrite_c=True)[0] if len(rays) else covariance
        self._inverse = np.ascontiguousarray(upper + np.triu(upper, 1).T)

    def run(self, steps: int, groups: int, threads: int) -> Image:
        """Return the mean image over the later half of each chain's steps, (chains, y, x). A group has eight chains."""
        images = kernels.run_chains(
            self._matrix,
            self._inverse,
            self._lengths,
            self._support,
            core=_gaussian(_CORE),
            surround=_gaussian(_SURROUND),
            repulsion=_REPULSION,
            sharpness=_SHARPNESS,
            threshold=_THRESHOLD,
            memory=_MEMORY,
            gains=np.geomspace(*_GAINS, steps),
            noises=np.linspace(*_NOISES, steps),
            averaged=steps // 2,
            groups=groups,
            threads=threads,
        )
        return np.moveaxis(images, 3, 1).reshape(-1, *self._support.shape)


def _gaussian(width: float) -> Floats:
    taps = np.exp(-((np.arange(-(reach := round(3 * width)), reach + 1) / width) ** 2) / 2)
    return np.asarray(taps / taps.sum())
