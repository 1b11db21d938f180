"""Samplings, shapes and loaders that several shape tests share."""

import numpy as np
import shapely

import mdlimage as mi
from mdlimage.shapes.forward.fourier.measurements import measure


def grid(count, step=0.01):
    return mi.fft_uv((count, count), spacing=1 / (count * step), shifted=True)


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
