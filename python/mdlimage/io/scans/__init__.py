"""Files of Fourier samples and sinograms, a module for each format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mdlimage._checks import check_positive
from mdlimage.io.paths import PathLike, suffix_of
from mdlimage.io.scans.arrays import load_arrays, scan_from_arrays
from mdlimage.io.scans.bart import file_pair, read_bart
from mdlimage.io.scans.data_exchange import is_data_exchange, read_data_exchange
from mdlimage.io.scans.fastmri import is_fastmri, read_fastmri
from mdlimage.io.scans.mrd import read_mrd
from mdlimage.io.scans.scan import Frame, Scan, SinogramFrame
from mdlimage.io.scans.sinograms import GEOMETRY
from mdlimage.io.scans.text import read_sample_table

__all__ = ["Frame", "Scan", "SinogramFrame", "read_scan"]

_SINOGRAM_OPTIONS = (*GEOMETRY, "rows")
_ARRAY_OPTIONS = ("trajectory", "coil_axis", "frame_axis", *_SINOGRAM_OPTIONS)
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
    source_origin: float | None = None,
    source_detector: float | None = None,
    rows: Sequence[int] | None = None,
) -> Scan:
    """Read Fourier samples (.npz, .mat, BART, ISMRMRD, fastMRI, a table) or sinograms (.npz, .mat, Data Exchange).

    Args:
        path: The file; for BART, either of the pair or their common name.
        trajectory: A file of frequencies: BART's for BART's data, otherwise .npy, .npz or .mat with `uv`.
        trajectory_unit: The unit of a trajectory stored in an ISMRMRD file, which the format leaves open.
        group: The group of an ISMRMRD file that has several.
        fov: The side of the scene. BART counts in fields of view, so there it also sets the unit of length.
        coil_axis: An axis of `samples` in .npz and .mat. Like the next five and `fov`, it overrides an array of the
            same name.
        frame_axis: An axis of `samples` or `sinogram`.
        spacing: As in `fit_sinogram`.
        center: As in `fit_sinogram`.
        source_origin: As in `fit_sinogram`.
        source_detector: As in `fit_sinogram`.
        rows: Which frames of a sinogram to take, counted from 0: the detector's rows in Data Exchange. By default all.
    """
    suffix = ".cfl" if not Path(path).exists() and file_pair(path)[1].exists() else suffix_of(path, _OPTIONS_BY_SUFFIX)
    fov = None if fov is None else check_positive("fov", fov)
    geometry = dict(zip(GEOMETRY, (spacing, center, source_origin, source_detector)))
    numbers = {"coil_axis": coil_axis, "frame_axis": frame_axis, **geometry}
    others = {"trajectory": trajectory, "trajectory_unit": trajectory_unit, "group": group, "rows": rows}
    is_exchange = suffix in (".h5", ".hdf5") and is_data_exchange(path)
    for name, value in (numbers | others).items():
        if value is not None and name not in (_SINOGRAM_OPTIONS if is_exchange else _OPTIONS_BY_SUFFIX[suffix]):
            raise ValueError(f"{path}: {name} does not apply to a {'Data Exchange' if is_exchange else suffix} file")

    if is_exchange:
        known = {name: value for name, value in geometry.items() if value is not None}
        return replace(read_data_exchange(path, rows, known), fov=fov)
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
    return scan_from_arrays(path, arrays | given, files, rows)
