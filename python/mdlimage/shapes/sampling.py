"""Fourier samples and their frequencies from what users hold: FFT grids and sinograms."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdlimage._checks import check_integer, check_numbers, check_positive
from mdlimage.shapes.forward.rays.sinogram import check_angles, check_center, check_layout

MAX_GRID_SIDE = 16_384


def fft_uv(
    shape: tuple[int, int], *, spacing: float | tuple[float, float] = 1.0, shifted: bool = False
) -> NDArray[np.float64]:
    """Return the frequency of each entry of a two-dimensional FFT, as (rows, columns, 2).

    x and u run along a row, y and v down a column. The origin is the pixel that the FFT took as its
    first: for ``fft2(ifftshift(image))``, the pixel ``[rows // 2, columns // 2]``. Multiply the FFT
    by a pixel's area to get samples of the continuous transform.

    Args:
        shape: Rows and columns of the FFT, odd or even.
        spacing: The side of a pixel, or its height and width, in the unit that results should have.
        shifted: True if the FFT went through ``fftshift``, so that k = 0 is in the middle.
    """
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns), got {shape!r}")
    if np.shape(spacing) not in ((), (2,)):
        raise ValueError(f"spacing must be a number or (height, width), got {spacing!r}")
    v, u = (
        np.fft.fftfreq(check_integer("shape", count, 1, MAX_GRID_SIDE), check_positive("spacing", step))
        for count, step in zip(shape, np.broadcast_to(spacing, 2).tolist())
    )
    uv = np.stack(np.meshgrid(u, v), axis=-1, dtype=np.float64)
    return np.fft.fftshift(uv, axes=(0, 1)) if shifted else uv


def sinogram_to_fourier(
    sinogram: ArrayLike, angles: ArrayLike, *, spacing: float = 1.0, center: float | None = None
) -> tuple[NDArray[np.float64], NDArray[np.complex128]]:
    """Return ``uv`` (N, 2) and ``samples`` (N,) of a parallel-beam sinogram, view by view.

    Each view gives a spoke from k = 0 outwards. The opposite spoke holds the same numbers,
    conjugated, and is left out so that no noise is counted twice.

    Args:
        sinogram: Line integrals, (views, cells). Fan- and cone-beam data must be rebinned first.
        angles: One per view, in radians. Cell j lies at x cos θ + y sin θ = (j − center) · spacing.
        spacing: The width of a cell, in the unit that results should have.
        center: The cell that the axis of rotation projects to; (cells − 1) / 2 by default.

    Note:
        ``skimage.transform.radon`` returns (cells, views), takes degrees and has y up. Pass its
        transpose, the angles in radians and ``center=cells // 2``.
    """
    views = check_numbers("sinogram", sinogram).astype(np.float64)
    check_layout(views.shape)
    theta, cells = check_angles(angles, views.shape), views.shape[1]
    spacing = check_positive("spacing", spacing)
    center = (cells - 1) / 2 if center is None else check_center(center, cells)

    # An even view's Nyquist term is the sum of a frequency and its opposite, so it samples neither.
    cycles_per_cell = np.arange((cells + 1) // 2) / cells
    spectra = np.fft.rfft(views)[:, : len(cycles_per_cell)]
    samples = spectra * (spacing * np.exp(2j * np.pi * cycles_per_cell * center))
    directions = np.stack([np.cos(theta), np.sin(theta)], axis=-1)
    uv = directions[:, None, :] * (cycles_per_cell / spacing)[:, None]
    return uv.reshape(-1, 2), samples.ravel()
