"""Files of Fourier samples, a module for each format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mdlimage._checks import check_positive
from mdlimage.io.paths import PathLike, suffix_of
from mdlimage.io.scans.arrays import load_arrays, scan_from_arrays
from mdlimage.io.scans.bart import file_pair, read_bart
from mdlimage.io.scans.fastmri import is_fastmri, read_fastmri
from mdlimage.io.scans.mrd import read_mrd
from mdlimage.io.scans.scan import Frame, Scan
from mdlimage.io.scans.text import read_sample_table

__all__ = ["Frame", "Scan", "read_scan"]

_ARRAY_OPTIONS = ("trajectory", "coil_axis", "frame_axis", "spacing", "center")
_OPTIONS_BY_SUFFIX: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((".npz", ".mat"), _ARRAY_OPTIONS),
    **dict.fromkeys((".cfl", ".hdr"), ("trajectory",)),
    **dict.fromkeys((".h5", ".hdf5", ".mrd"), ("trajectory_unit", "group")),
    **dict.fromkeys((".csv", ".tsv", ".txt"), ()),
}


def read_scan(
    path: PathLike,
    *,
    trajectory: PathLike | None = None,
    trajectory_unit: str | None = None,
    group: str | None = None,
    fov: float | None = None,
    coil_axis: int | None = None,
    frame_axis: int | None = None,
    spacing: float | None = None,
    center: float | None = None,
) -> Scan:
    """Read Fourier samples from .npz, .mat, BART, ISMRMRD, fastMRI or a table, or a sinogram from .npz or .mat.

    Args:
        path: The file; for BART, either of the pair or their common name.
        trajectory: A file of frequencies: BART's for BART's data, otherwise .npy, .npz or .mat with `uv`.
        trajectory_unit: The unit of a trajectory stored in an ISMRMRD file, which the format leaves open.
        group: The group of an ISMRMRD file that has several.
        fov: The side of the scene. BART counts in fields of view, so there it also sets the unit of length.
        coil_axis: An axis of `samples` in .npz and .mat. Like the next three and `fov`, it overrides an array of the
            same name.
        frame_axis: An axis of `samples` or `sinogram`.
        spacing: As in `sinogram_to_fourier`.
        center: As in `sinogram_to_fourier`.
    """
    suffix = ".cfl" if not Path(path).exists() and file_pair(path)[1].exists() else suffix_of(path, _OPTIONS_BY_SUFFIX)
    fov = None if fov is None else check_positive("fov", fov)
    numbers = {"coil_axis": coil_axis, "frame_axis": frame_axis, "spacing": spacing, "center": center}
    for name, value in (
        numbers | {"trajectory": trajectory, "trajectory_unit": trajectory_unit, "group": group}
    ).items():
        if value is not None and name not in _OPTIONS_BY_SUFFIX[suffix]:
            raise ValueError(f"{path}: {name} does not apply to a {suffix} file")

    if suffix in (".cfl", ".hdr"):
        return read_bart(path, trajectory, fov)
    if suffix in (".h5", ".hdf5", ".mrd"):
        scan = read_fastmri(path) if is_fastmri(path) and group is None else read_mrd(path, trajectory_unit, group)
        return replace(scan, fov=fov or scan.fov)
    if suffix in (".csv", ".tsv", ".txt"):
        return read_sample_table(path, fov)
    files = tuple(str(name) for name in (path, trajectory) if name is not None)
    arrays = {name: array for file in files for name, array in load_arrays(file).items()}
    given = {name: np.asarray(value) for name, value in (numbers | {"fov": fov}).items() if value is not None}
    return scan_from_arrays(path, arrays | given, files)
