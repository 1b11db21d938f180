"""Images from a sinogram: back-projection, and reconstruction under total variation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import rays as ray_kernels
from mdlimage._native import shapes as kernels
from mdlimage._types import Floats
from mdlimage.shapes.curves.canvas import PREVIEW_SIZE, Canvas, Image
from mdlimage.shapes.forward.rays.calibration import Scanner
from mdlimage.shapes.forward.rays.detector import Views

_BLOCK_ROWS = 2200  # rays whose data step is solved exactly together
_DENOISING_STEPS = 6


def back_projected(views: Views, stack: Floats, axis: float, points: Floats) -> Floats:
    """Return the sum over the views of each sinogram in a stack, at each point's shadow: (stack, points)."""
    # Each view is tabulated at every half cell, with a zero at either end, so that a lookup can take the nearest entry.
    padded = np.zeros((len(views.angles), 2 * views.cells + 1, len(stack)), np.float32)
    padded[:, 1::2] = np.moveaxis(stack, 0, 2)
    padded[:, 2:-1:2] = (padded[:, 1:-2:2] + padded[:, 3::2]) / 2
    total = np.zeros((len(points), len(stack)), np.float32)
    for view, halves in enumerate(padded):
        total += halves.take((2 * views.places(view, points, axis) + 1.5).astype(np.intp), axis=0, mode="clip")
    return np.asarray(total.T, np.float64)


def ray_matrix(normals: Floats, distances: Floats, canvas: Canvas) -> Any:
    """Return the sparse matrix that sums an image along lines, in pixels, by Joseph's interpolation."""
    from scipy.sparse import csr_array

    cosines, sines, size = np.cos(normals), np.sin(normals), canvas.size
    reach = (distances - cosines * canvas.centre[0] - sines * canvas.centre[1]) / canvas.pixel
    is_steep = np.abs(cosines) > np.abs(sines)  # such a line crosses each row once
    across, along = np.where(is_steep, cosines, sines), np.where(is_steep, sines, cosines)
    steps, middle = np.arange(size, dtype=np.int32), (size - 1) / 2
    first = ((reach + middle * along) / across + middle).astype(np.float32)
    places = first[:, None] - (along / across).astype(np.float32)[:, None] * steps.astype(np.float32)
    lower = np.floor(places)
    pixels = lower.astype(np.int32)[..., None] + np.arange(2, dtype=np.int32)
    weights = np.stack([1 + lower - places, places - lower], axis=2) / np.abs(across).astype(np.float32)[:, None, None]
    inside = (pixels >= 0) & (pixels < size)
    strides = np.where(is_steep, 1, size).astype(np.int32)[:, None, None]
    columns = pixels * strides + steps[:, None] * (size + 1 - strides)
    starts = np.concatenate([[0], np.cumsum(inside.sum(axis=(1, 2)))]).astype(np.int32)
    return csr_array((weights[inside], columns[inside], starts), shape=(len(normals), size**2))


def factored_products(matrix: Any, ridge: Floats, threads: int, shared: Image | None = None) -> Image:
    """Return the Cholesky factor of matrix · matrixᵀ + diag(ridge) + sharedᵀ · shared, for a sparse matrix."""
    products = ray_kernels.row_products(matrix, threads)
    if shared is not None:
        products += shared.T @ shared
    lower = kernels.cholesky(products, ridge.astype(np.float32), threads)
    assert lower is not None, "the ridge outweighs rounding"
    return lower


class _Block(NamedTuple):
    rays: NDArray[np.intp]  # among the flattened readings
    matrix: Any
    factor: Image  # of matrix · matrixᵀ + stiffness


class Reconstruction:
    """ADMM between the readings and an image of small total variation that is 0 outside a support.

    ADMM alternates between a step towards the readings and a step that denoises the image. The first is solved
    exactly for each block of interleaved views, which recovers what few or close views show only faintly. The blocks
    are factorised once, and then serve any readings along the same rays.

    Args:
        views: The rays.
        axis: Where the axis is.
        canvas: The pixels.
        support: Those that may be above 0.
        stiffness: What a change of the image costs in the data step, against a misfit of one pixel's length.
        threads: How many the factorisation may use.
    """

    def __init__(
        self, views: Views, axis: float, canvas: Canvas, support: NDArray[np.bool_], stiffness: float, threads: int
    ) -> None:
        self.canvas, self._pixels, self._stiffness = canvas, np.flatnonzero(support), stiffness
        normals, distances = (part.ravel() for part in views.lines(views.offsets(axis)))
        matrix = ray_matrix(normals, distances, canvas)[:, self._pixels]
        rays = np.flatnonzero(views.valid.ravel() & (np.diff(matrix.indptr) > 0))
        count, self._blocks = -(-len(rays) // _BLOCK_ROWS), []
        for block in range(count):
            own = rays[rays // views.cells % count == block]
            part = matrix[own]
            self._blocks.append(_Block(own, part, factored_products(part, np.full(len(own), stiffness), threads)))

    def solve(
        self,
        integrals: Floats,
        weights: Floats,
        sharpening: Floats,
        ceiling: float = np.inf,
        start: Image | None = None,
    ) -> Image:
        """Return the image after one iteration for each weight of the total variation.

        Args:
            integrals: (views, cells), scaled so that the main material is about 1 in the image.
            weights: Of the total variation.
            sharpening: For each iteration, how hard values are pushed away from a half.
            ceiling: The largest value allowed.
            start: The image to begin with, by default 0.
        """
        from scipy.linalg.blas import strsv

        size = self.canvas.size
        wanted = [(integrals.ravel()[block.rays] / self.canvas.pixel).astype(np.float32) for block in self._blocks]
        forces = [np.zeros_like(part) for part in wanted]
        image = np.zeros((size, size), np.float32) if start is None else start
        target, dual = np.full((size, size), -1, np.float32), np.zeros((2, size + 1, size + 1), np.float32)
        lag, change = np.zeros((2, len(self._pixels)), np.float32)
        for weight, push in zip(weights.tolist(), sharpening.tolist()):
            anchor = image.ravel()[self._pixels] - lag
            for block, readings, force in zip(self._blocks, wanted, forces):
                miss = readings - block.matrix @ (anchor + change) - np.float32(self._stiffness) * force
                step = strsv(block.factor, strsv(block.factor, miss, lower=True), lower=True, trans=1)
                force += step
                change += block.matrix.T @ step
            fitted = anchor + change + lag
            target.ravel()[self._pixels] = fitted + push * (image.ravel()[self._pixels] - 0.5)
            image = kernels.denoise_total_variation(target, weight, ceiling, _DENOISING_STEPS, dual)
            lag = fitted - image.ravel()[self._pixels]
        return image


class BackProjection(NamedTuple):
    """The backdrop of a plot: the filtered back-projection of a few of the readings."""

    views: Views
    axis: float
    length_unit: float
    intensity_unit: float

    @classmethod
    def of(cls, views: Views, scanner: Scanner, length_unit: float) -> BackProjection:
        few = views.thinned(PREVIEW_SIZE).binned(max(views.cells // PREVIEW_SIZE, 1), 0)
        few = replace(few, values=scanner.linearised(few.values))
        return cls(few, scanner.axis, length_unit, scanner.signal_unit / length_unit)

    def __call__(self, outlines: Sequence[Floats]) -> tuple[Floats, tuple[float, float, float, float]]:
        views, canvas = self.views, Canvas.for_preview(outlines, self.length_unit)
        padded = np.pad(views.values, [(0, 0), (views.cells, views.cells)], "linear_ramp")
        frequencies = np.fft.rfftfreq(3 * views.cells)
        spectra = np.fft.rfft(padded) * frequencies * np.cos(np.pi * frequencies)
        filtered = np.fft.irfft(spectra, 3 * views.cells)[:, views.cells : -views.cells]
        image = back_projected(views, filtered[None], self.axis, canvas.points).reshape(canvas.size, -1)
        scale = np.pi / len(views.angles) / views.pitch * self.intensity_unit
        return np.maximum(image, 0) * scale, canvas.extent(self.length_unit)
