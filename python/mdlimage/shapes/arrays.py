"""Limits on the size of arrays, the checks of frequencies and samples, and two small helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer, check_numbers
from mdlimage._types import Complexes, Floats

MAX_SAMPLES = 2**24
MAX_COILS = 256
MAX_ORDER = 512
MAX_JACOBIAN_ENTRIES = 2**28


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Return the array, made read-only."""
    array.flags.writeable = False
    return array


def widest_gap(angles: Floats) -> float:
    """Return the widest range of directions that lacks an angle, in radians. Opposite directions count as one."""
    directions = np.sort(angles % np.pi)
    return float(np.diff(directions, append=directions[0] + np.pi).max())


def check_size(name: str, values: object, limit: int) -> None:
    """Refuse an array of too many numbers before anything copies it."""
    if isinstance(values, np.ndarray) and values.size > limit:
        raise ValueError(f"{name} may hold at most {limit:,} numbers, got shape {values.shape}")


def check_uv(uv: object) -> tuple[Floats, tuple[int, ...]]:
    """Return the frequencies as (N, 2), and the shape that samples at them have."""
    check_size("uv", uv, 2 * MAX_SAMPLES)
    array = check_numbers("uv", uv)
    if array.shape[-1:] != (2,):
        hint = "; it looks transposed" if array.shape[:1] == (2,) else ""
        raise ValueError(f"uv must have shape (..., 2), got {array.shape}{hint}")
    return np.ascontiguousarray(array, np.float64).reshape(-1, 2), array.shape[:-1]


def check_samples(samples: object, shape: tuple[int, ...], coil_axis: int | None) -> Complexes:
    """Return the samples as (coils, N). `shape` is that of uv less its last axis."""
    check_size("samples", samples, 4 * MAX_SAMPLES)
    array = check_numbers("samples", samples, allow_complex=True)
    given = f"got samples of shape {array.shape} for uv of shape {(*shape, 2)}"
    if coil_axis is None:
        if array.shape != shape:
            hint = "; an axis of coils needs coil_axis in fit_shape" if array.ndim == len(shape) + 1 else ""
            raise ValueError(f"samples must have the shape of uv less its last axis, {given}{hint}")
        return array.astype(np.complex128).reshape(1, -1)
    coils = np.moveaxis(np.atleast_1d(array), check_integer("coil_axis", coil_axis, -array.ndim, array.ndim - 1), 0)
    if coils.shape[1:] != shape:
        raise ValueError(
            f"without coil_axis={coil_axis}, samples must have the shape of uv less its last axis, {given}"
        )
    if not 1 <= len(coils) <= MAX_COILS:
        raise ValueError(f"coil_axis={coil_axis} must hold 1 to {MAX_COILS} coils, {given}")
    return coils.astype(np.complex128, order="C").reshape(len(coils), -1)


def check_variances(noise_variance: object, shape: tuple[int, ...]) -> Floats:
    """Return a number, or an array that broadcasts to `shape` axis by axis, as an array of that shape."""
    check_size("noise_variance", noise_variance, 4 * MAX_SAMPLES)
    variances = check_numbers("noise_variance", noise_variance)
    fits = variances.ndim == len(shape) and all(have in (1, want) for have, want in zip(variances.shape, shape))
    if variances.ndim and not fits:
        raise ValueError(f"noise_variance must be a number or one per sample, {shape}, got shape {variances.shape}")
    if variances.size and variances.min() <= 0:
        raise ValueError(f"noise_variance must be positive, got {variances.min():g}")
    return np.broadcast_to(variances.astype(np.float64), shape)
