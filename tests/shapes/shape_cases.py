"""Samplings, shapes and loaders that several shape tests share."""

import numpy as np
import shapely

import mdlimage as mi
from mdlimage.shapes.forward.fourier.measurements import measure


def grid(count, step=0.01):
    return mi.fft_uv((count, count), spacing=1 / (count * step), shifted=True)


UV = grid(21)


def disc(x, y, radius):
    return shapely.Point(x, y).buffer(radius, quad_segs=64)


def scan(*parts, uv=UV, snr_db=35, seed=0):
    """Noisy samples of (shape, intensity) pairs that add up, and the noise variance."""
    clean = sum(mi.simulate(shape, uv, snr_db=np.inf, intensity=intensity)[0] for shape, intensity in parts)
    variance = np.mean(np.abs(clean) ** 2) / 10 ** (snr_db / 10)
    return clean + white(clean.shape, seed) * np.sqrt(variance), variance


def white(shape, seed=0):
    return np.random.default_rng(seed).normal(0, np.sqrt(0.5), (*shape, 2)) @ np.array([1, 1j])


def error(estimate, truth):
    """The misclassified area as a share of the true one."""
    return mi.tomia(estimate, truth) / mi.tomia(truth, shapely.Polygon())


def read_bart(data_dir, name):
    """(uv in cycles per field of view, samples) of one of BART's radial phantoms."""
    trajectory, samples = (np.fromfile(data_dir / "bart" / f"{n}.cfl", np.complex64) for n in ("traj_radial", name))
    return trajectory.reshape(-1, 3)[:, :2].real, samples


def measured(uv, samples, **options):
    """The samples as the estimators see them."""
    unset = dict.fromkeys(["coil_axis", "noise_variance", "intensity", "background", "fov", "threads"])
    return measure(uv, samples, **unset | options)
