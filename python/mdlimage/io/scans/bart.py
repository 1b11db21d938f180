"""BART's .cfl and .hdr pairs."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.io.paths import PathLike, reading
from mdlimage.io.scans.scan import SIGN, Scan, make_frame
from mdlimage.shapes.sampling import fft_uv

_DIMENSIONS = 16
_FIRST_FRAME_DIMENSION = 4  # after the readout, two phase encodings and the coils


def file_pair(path: PathLike) -> tuple[Path, Path]:
    """The header and the data, from the name of either or, as BART takes it, of neither."""
    base = str(path).removesuffix(".cfl").removesuffix(".hdr")
    return Path(f"{base}.hdr"), Path(f"{base}.cfl")


def read_cfl(path: PathLike) -> NDArray[np.complex64]:
    """Return the array with all of BART's dimensions."""
    header, data = file_pair(path)
    with reading(header, "a BART header"):
        lines = [line.strip() for line in header.read_text(errors="replace").splitlines()]
        shape = [int(size) for size in lines[lines.index("# Dimensions") + 1].split()]
    if min(shape, default=0) < 1 or len(shape) > _DIMENSIONS:
        raise ValueError(f"{header}: there must be 1 to {_DIMENSIONS} positive dimensions, got {shape}")
    expected, size = 8 * math.prod(shape), data.stat().st_size
    if size != expected:
        raise ValueError(f"{data}: it is cut off or not the header's: {size:,} bytes where {expected:,} are described")
    return np.fromfile(data, "<c8").reshape(shape + [1] * (_DIMENSIONS - len(shape)), order="F")


def read_bart(path: PathLike, trajectory: PathLike | None, fov: float | None) -> Scan:
    """Read k-space, Cartesian or on a trajectory. `fov` turns BART's cycles per field of view into a unit."""
    kspace = read_cfl(path)
    if trajectory is None:
        uv, layout = _cartesian(path, kspace), "Cartesian, k = 0 at index N // 2, x along dimension 0"
    else:
        uv, layout = _on_trajectory(path, kspace, trajectory), "x along the trajectory's first coordinate"
    frame_shape = kspace.shape[_FIRST_FRAME_DIMENSION:]
    uv = np.broadcast_to(uv, uv.shape[:_FIRST_FRAME_DIMENSION] + frame_shape)
    frames = []
    for index in np.ndindex(frame_shape):
        by_coil = kspace[(..., *index)].reshape(-1, kspace.shape[3]).T
        measured = by_coil.any(axis=0)  # BART stores what was not sampled as zeros
        frequencies = uv[(..., *index)].reshape(2, -1).T.astype(np.float64) / (fov or 1)
        name = " ".join(str(position) for position, count in zip(index, frame_shape) if count > 1) or "0"
        frames.append(make_frame(name, frequencies[measured], by_coil[:, measured]))
    unit = "fields of view" if fov is None else f"the unit of fov = {fov:g}"
    files = tuple(str(file) for name in (path, trajectory) if name is not None for file in file_pair(name)[::-1])
    return Scan(tuple(frames), unit, f"BART, {layout}, k in cycles per field of view, {SIGN}", fov or 1.0, files)


def _cartesian(path: PathLike, kspace: NDArray[Any]) -> NDArray[Any]:
    if kspace.shape[0] == 1:
        raise ValueError(f"{path}: dimension 0 has size 1, as in non-Cartesian data: give its trajectory")
    if kspace.shape[1] == 1 or kspace.shape[2] > 1:
        raise ValueError(f"{path}: Cartesian data must be a plane in dimensions 0 and 1, got {kspace.shape[:3]}")
    rows, columns = kspace.shape[1], kspace.shape[0]
    uv = fft_uv((rows, columns), spacing=(1 / rows, 1 / columns), shifted=True).T
    return uv.reshape(uv.shape + (1,) * (_DIMENSIONS - 3))


def _on_trajectory(path: PathLike, kspace: NDArray[Any], trajectory: PathLike) -> NDArray[Any]:
    points = read_cfl(trajectory).real
    frames_match = all(size in (1, wanted) for size, wanted in zip(points.shape[4:], kspace.shape[4:]))
    if points.shape[:4] != (3, *kspace.shape[1:3], 1) or kspace.shape[0] != 1 or not frames_match:
        raise ValueError(
            f"{trajectory} does not fit {path}: a trajectory (3, samples, lines) goes with data "
            f"(1, samples, lines, coils) and their frames, got {points.shape[:3]} and {kspace.shape[:4]}"
        )
    if np.abs(points[2]).max() > 1e-4 * np.abs(points).max():
        raise ValueError(f"{trajectory}: the trajectory must lie in a plane, but its third coordinate is not zero")
    return points[:2]
