"""An intensity given by pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdlimage._checks import check_numbers
from mdlimage._types import Complexes, Floats
from mdlimage.shapes.arrays import check_size, frozen

MAX_RASTER_PIXELS = 2**26
_BATCH_PRODUCTS, _PRODUCTS_PER_WAVE = 2**26, 64  # the work in one batch of frequencies, and that of one wave's value


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Raster:
    """An intensity that is bilinear between pixel centres, level out to its edges and zero beyond.

    Args:
        values: Real or complex pixels, indexed [y, x].
        extent: (x0, x1, y0, y1), the outer edges of the pixels. Column 0 is at x0 and row 0 at y0; either axis may run
            downwards.
    """

    values: NDArray[np.float64 | np.complex128]
    extent: tuple[float, float, float, float]

    def __init__(self, values: ArrayLike, extent: ArrayLike) -> None:
        check_size("values", values, MAX_RASTER_PIXELS)
        pixels, edges = check_numbers("values", values, allow_complex=True), check_numbers("extent", extent)
        if pixels.ndim != 2 or pixels.size == 0:
            raise ValueError(f"values must be (rows, columns) and not empty, got shape {pixels.shape}")
        if edges.shape != (4,) or edges[0] == edges[1] or edges[2] == edges[3]:
            raise ValueError(f"extent must be (x0, x1, y0, y1) with a width and a height, got {extent!r}")
        object.__setattr__(self, "values", frozen(pixels.astype(complex if np.iscomplexobj(pixels) else float)))
        object.__setattr__(self, "extent", tuple(edges.astype(float).tolist()))

    def __reduce__(self) -> tuple[type[Raster], tuple[ArrayLike, ArrayLike]]:
        return Raster, (self.values, self.extent)

    def __repr__(self) -> str:
        return f"Raster(shape={self.values.shape}, extent={self.extent})"

    @property
    def box(self) -> Floats:
        """The lower and the upper corner, (2, 2)."""
        return np.sort(np.reshape(self.extent, (2, 2)).T, axis=0)

    def __call__(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64 | np.complex128]:
        """Return the intensity at the points (x, y)."""
        from scipy.ndimage import map_coordinates

        (x0, x1, y0, y1), (rows, columns) = self.extent, self.values.shape
        down, across = np.broadcast_arrays((np.asarray(y) - y0) / (y1 - y0), (np.asarray(x) - x0) / (x1 - x0))
        indices = [down.ravel() * rows - 0.5, across.ravel() * columns - 0.5]
        values = map_coordinates(self.values, indices, order=1, mode="nearest").reshape(down.shape)
        return np.where((np.abs(down - 0.5) <= 0.5) & (np.abs(across - 0.5) <= 0.5), values, 0)

    def cropped(self, box: Floats) -> Raster | None:
        """Return the pixels whose centres lie in a box, given as `box` is, or None if there are none."""
        parts, extent = [], []
        for (start, stop), count, (low, high) in zip(np.reshape(self.extent, (2, 2)), self.values.shape[::-1], box.T):
            edges = np.linspace(start, stop, count + 1)
            centres = (edges[:-1] + edges[1:]) / 2
            if not len(kept := np.flatnonzero((centres >= low) & (centres <= high))):
                return None
            parts.append(slice(kept[0], kept[-1] + 1))
            extent += [edges[kept[0]], edges[kept[-1] + 1]]
        return Raster(self.values[parts[1], parts[0]], extent)


def raster_transform(raster: Raster, uv: Floats) -> Complexes:
    """Return the Fourier transform of a whole raster, in closed form."""
    (x0, x1, y0, y1), (rows, columns) = raster.extent, raster.values.shape
    result = np.empty(len(uv), np.complex128)
    batch = max(1, _BATCH_PRODUCTS // max(raster.values.size, _PRODUCTS_PER_WAVE * (rows + columns)))
    for first in range(0, len(uv), batch):
        u, v = uv[first : first + batch].T
        along_x, along_y = _pixel_transforms(u, x0, x1, columns), _pixel_transforms(v, y0, y1, rows)
        mixed = along_y.real @ raster.values + 1j * (along_y.imag @ raster.values)
        result[first : first + batch] = (mixed * along_x).sum(axis=1)
    return result


def raster_spectrum(raster: Raster, u: Floats, v: Floats) -> Complexes:
    """Return `raster_transform` at every pair of these frequencies, [v, u]."""
    (x0, x1, y0, y1), (rows, columns) = raster.extent, raster.values.shape
    return np.asarray(_pixel_transforms(v, y0, y1, rows) @ raster.values @ _pixel_transforms(u, x0, x1, columns).T)


def _pixel_transforms(frequencies: Floats, start: float, stop: float, count: int) -> Complexes:
    """Return the transform of each pixel's share of one axis: a triangle, with a level half at either end."""
    from scipy.special import spherical_jn

    step = (stop - start) / count
    cycles = frequencies * step
    # The halves after the pixel's centre; those before it are their mirror images, so their conjugates.
    slope = (
        np.exp(-1j * np.pi * cycles)
        * (np.sinc(cycles) + 1j * np.sign(cycles) * spherical_jn(1, np.pi * abs(cycles)))
        / 2
    )
    level = np.exp(-0.5j * np.pi * cycles) * np.sinc(cycles / 2) / 2
    shares = np.repeat((slope + slope.conj())[:, None], count, axis=1)
    shares[:, 0] += (level - slope).conj()
    shares[:, -1] += level - slope
    centres = start + step * (np.arange(count) + 0.5)
    return np.asarray(abs(step) * shares * np.exp(-2j * np.pi * np.outer(frequencies, centres)))
