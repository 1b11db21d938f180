"""Two-level images that fit a narrow range of views, drawn by many random chains at once.

A chain is a random walk among the smooth images that fit the readings (see cpp/shapes/binary_chains.hpp). Many images
fit such views. Their mean is nearer to the truth than any one, and where they differ nothing is known.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, product

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import rays as kernels
from mdlimage._native import shapes as dense_kernels
from mdlimage._types import Floats
from mdlimage.shapes.curves.canvas import Canvas, Image
from mdlimage.shapes.forward.rays.detector import Views
from mdlimage.shapes.forward.rays.imaging import factored_products, ray_matrix

# The filter that stands for the prior, in pixels. Its negative surround makes a wall cost its bends, not its length,
# so that neighbouring holes stay apart.
_CORE, _SURROUND, _REPULSION, _SHARPNESS = 1.13, 2.26, 0.43, 0.08
_THRESHOLD = 0.52  # above a half, so that specks fade
_MEMORY = 0.997  # the share of ADMM's multipliers that lasts from one step to the next
_STEPS, _AVERAGED = 150, 50  # a walk takes so many steps, and its image is the mean of the last few
_GAINS, _NOISES = np.geomspace(1.8, 2.2, _STEPS), np.linspace(0.38, 0.1, _STEPS)
_GROUP = 8  # the chains of a group run in the lanes of one vector
# The variance that the data step allows a ray's misfit: at least the first, and the second times that of its noise.
_LEAST_STIFFNESS, _STIFFNESS = 0.25, 15.0
_QUARTERS = (-0.25, 0.25)  # each reading is the mean of four rays, at these shares of its angles and its width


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
        threads: How many may be used.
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
        threads: int,
    ) -> None:
        from scipy.sparse import diags_array

        parts = []
        for along, across in product(_QUARTERS, repeat=2):
            turned = replace(views, angles=views.angles + along * turn)
            normals, distances = turned.lines(views.offsets(axis) + across * views.pitch)
            parts.append(ray_matrix(normals.ravel(), distances.ravel(), canvas))
        matrix = sum(parts[1:], parts[0]) @ diags_array(support.ravel() / np.float32(len(parts)))
        rays = np.flatnonzero(views.valid.ravel() & (matrix.sum(axis=1) > 0))
        self._support, self._matrix, self._threads = support, matrix.tocsr()[rays], threads
        self._lengths = lengths.ravel()[rays] / canvas.pixel

        shared = (doubts.reshape(len(doubts), -1)[:, rays] / canvas.pixel).astype(np.float32)
        stiffness = np.hypot(_LEAST_STIFFNESS, _STIFFNESS * (deviations.ravel()[rays] / canvas.pixel) ** 2)
        lower = factored_products(self._matrix, stiffness, threads, shared)
        self._inverse = dense_kernels.invert_factored(lower, threads)

    def generations(self, groups: int) -> Iterator[Image]:
        """Yield ever better images, (groups, chains, y, x). The groups never mix, so they are independent.

        A chain starts from the mean of two of its group's best images. It keeps what they share and redraws the rest.
        """
        best = self._walked(np.zeros((groups, _GROUP, *self._support.shape), np.float32), 0)
        yield best
        faults, random = self._faults(best), np.random.default_rng(0)
        for generation in count(1):
            parents = random.permutation(_GROUP)
            children = self._walked((best[:, parents] + best[:, np.roll(parents, 1)]) / 2, generation * groups)
            faults = np.hstack([faults, self._faults(children)])
            kept = np.arange(groups)[:, None], faults.argsort(axis=1, kind="stable")[:, :_GROUP]
            best, faults = np.concatenate([best, children], axis=1)[kept], faults[kept]
            yield best

    def _walked(self, starts: Image, seed: int) -> Image:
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
            gains=_GAINS,
            noises=_NOISES,
            seed=seed,
            averaged=_AVERAGED,
            starts=np.moveaxis(starts, 1, 3),
            threads=self._threads,
        )
        return np.ascontiguousarray(np.moveaxis(images, 3, 1))

    def _faults(self, images: Image) -> Image:
        """Return each image's misfit times its grey area, in which its chain has not decided on a level."""
        flat = images.reshape(-1, self._support.size)
        misses = self._lengths.astype(np.float32) - (self._matrix @ (2 * flat - 0.5).clip(0, 1).T).T
        misfits = (misses @ self._inverse * misses).sum(axis=1)
        return np.asarray(misfits * (flat * (1 - flat)).sum(axis=1)).reshape(images.shape[:2])


def _gaussian(width: float) -> Floats:
    taps = np.exp(-((np.arange(-(reach := round(3 * width)), reach + 1) / width) ** 2) / 2)
    return np.asarray(taps / taps.sum())
