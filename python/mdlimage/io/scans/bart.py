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
        kspace, along_x = _as_plane(path, kspace)
        uv, layout = _cartesian(kspace), f"Cartesian, k = 0 at index N // 2, x along dimension {along_x}"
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


def _as_plane(path: PathLike, kspace: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """The data with their plane in dimensions 0 and 1, and the dimension that its first axis had."""
    axes = [axis for axis in range(3) if kspace.shape[axis] > 1]
    if axes[:1] == [1] and (len(axes) == 1 or _lines_share_their_peak(kspace)):
        raise ValueError(f"{path}: dimension 0 has size 1, as in non-Cartesian data: give its trajectory")
    if len(axes) != 2:
        raise ValueError(f"{path}: Cartesian data must be a plane in dimensions 0 to 2, got {kspace.shape[:3]}")
    return np.moveaxis(kspace, axes, (0, 1)), axes[0]


def _lines_share_their_peak(kspace: NDArray[Any]) -> bool:
    """Tell spokes or spirals from a Cartesian slice of the same shape: only they all pass through the peak at k = 0."""
    size = np.abs(kspace[0]).reshape(*kspace.shape[1:3], -1).max(axis=-1)
    by_sample, by_line = (peaks[peaks > 0] for peaks in (size.max(axis=1), size.max(axis=0)))
    return bool(size.any() and np.median(by_sample) < np.median(by_line) and np.median(by_line) > size.max() / 2)


def _cartesian(kspace: NDArray[Any]) -> NDArray[Any]:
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
        raise ValueError(f"{trajectory}: the trajectory must lie in a plane, but it has a non-zero kz")
    return points[:2]
