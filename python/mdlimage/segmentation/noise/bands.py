"""Measures the noise that bands share, and takes it out, which is called *whitening*."""

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.segmentation.noise.statistics import CELL, rounded_coarsely

_LEAST_BAND_NOISE = 0.01  # the share of a band's noise variance that is taken to be its own
_LEAST_BAND_SHARE = 0.5  # bands are alike if a typical one counts for no more than this
_LEAST_CORRELATION = 0.05  # a weaker correlation between bands is taken for chance


def band_correlation(values: Floats) -> Floats:
    """(bands, bands): the correlation of the differences between close pixels. `values` must fill whole cells."""
    bands, _, columns = values.shape
    if bands == 1:
        return np.ones((1, 1))
    cells = values.reshape(bands, -1, CELL, columns // CELL, CELL).swapaxes(2, 3).reshape(bands, -1, CELL, CELL)
    down, across = cells[:, :, 2:, ::2] - cells[:, :, :-2, ::2], cells[:, :, ::2, 2:] - cells[:, :, ::2, :-2]
    steps = np.concatenate([axis.reshape(*cells.shape[:2], -1) for axis in (down, across)], axis=-1, dtype=np.float64)
    np.copyto(steps, 0, where=np.isnan(steps))
    steps /= np.maximum(np.linalg.norm(steps, axis=-1, keepdims=True), 1e-300)  # so that all cells count alike
    products = steps.reshape(bands, -1) @ steps.reshape(bands, -1).T
    size = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    correlation: Floats = products / np.outer(size, size)
    np.fill_diagonal(correlation, 1)
    return correlation


def band_shares(correlation: Floats) -> Floats:
    """How much each band counts, given how much of its noise the others repeat."""
    return rounded_coarsely(1 / np.where(correlation > _LEAST_CORRELATION, correlation, 0).sum(axis=1))


def are_alike(correlation: Floats) -> bool:
    """Whether the bands share so much noise that they must be whitened.

    To give each of them less weight instead would hide what only one of them shows.
    """
    return bool(np.median(band_shares(correlation)) <= _LEAST_BAND_SHARE)


def whitening_of(correlation: Floats, gaps: Floats) -> Floats:
    """The matrix that takes from each band what earlier ones predict. Bands with fewer `gaps` count as earlier.

    Independent bands stay as they are, and colours become brightness and the rest.
    """
    if len(correlation) == 1:
        return correlation
    order = np.ix_(*[np.argsort(gaps, kind="stable")] * 2)
    softened = correlation + _LEAST_BAND_NOISE * (np.eye(len(correlation)) - correlation)
    whitening = np.empty_like(softened)
    whitening[order] = np.tril(np.linalg.inv(np.linalg.cholesky(softened[order])))
    return whitening


def whiten(planes: NDArray[np.float32], whitening: Floats) -> None:
    """Whiten the bands in place.

    A missing value stays NaN. Where a later band is predicted from it, its own prediction is used in its place.
    """
    is_missing = np.isnan(planes)
    if (is_missing == is_missing[0]).all():
        planes[...] = np.tensordot(whitening, planes, 1)
        return
    filled = np.where(is_missing, 0, planes)
    for band in np.argsort(np.count_nonzero(whitening, axis=1), kind="stable"):
        whitened = np.tensordot(whitening[band].astype(np.float32), filled, 1)
        filled[band] -= is_missing[band] * whitened / whitening[band, band]
        planes[band] = np.where(is_missing[band], np.nan, whitened)
