"""Samplings, shapes and loaders that several shape tests share."""

import numpy as np
import shapely

import mdlimage as mi


def grid(count, step=0.01):
    return mi.fft_uv((count, count), spacing=1 / (count * step), shifted=True)


def error(estimate, truth):
    """The misclassified area as a share of the true one."""
    return mi.tomia(estimate, truth) / mi.tomia(truth, shapely.Polygon())


def read_bart(data_dir, name):
    """(uv in cycles per field of view, samples) of one of BART's radial phantoms."""
    trajectory, samples = (np.fromfile(data_dir / "bart" / f"{n}.cfl", np.complex64) for n in ("traj_radial", name))
    return trajectory.reshape(-1, 3)[:, :2].real, samples


def tumour_scan(data_dir, seed):
    """The paper's second experiment, from pixels: (uv, samples, noise variance, background, true shape)."""
    scan = np.load(data_dir / "mri" / "brain_slice.npz")
    image, pixel = scan["image"] / scan["image"].max(), 50 / 256
    x, uv = (np.arange(256) - 127.5) * pixel, grid(16, 0.02).reshape(-1, 2)
    along_x, along_y = (np.exp(-2j * np.pi * np.outer(k, x)) * pixel * np.sinc(k * pixel)[:, None] for k in uv.T)
    clean = ((along_y @ np.where(scan["tumour"], 1, image)) * along_x).sum(axis=1)
    variance = np.mean(np.abs(clean) ** 2) / 10**3.2
    noise = np.random.default_rng(seed).normal(0, np.sqrt(variance / 2), (len(uv), 2)) @ [1, 1j]
    rows, columns = np.nonzero(scan["tumour"])
    corners = [(index - 128) * pixel for index in (columns, rows, columns + 1, rows + 1)]
    return uv, clean + noise, variance, mi.Raster(image, (-25, 25, -25, 25)), shapely.union_all(shapely.box(*corners))
