"""ISMRMRD (MRD) raw data in HDF5."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_choice
from mdlimage._extras import require
from mdlimage.io.paths import PathLike, reading
from mdlimage.io.scans.scan import SIGN, Scan, make_frame

TRAJECTORY_UNITS = ("cycles/fov", "cycles/pixel", "radians/pixel", "cycles/m", "cycles/mm")
_FRAME_COUNTERS = ("slice", "contrast", "phase", "repetition", "set")
_NOT_IMAGING = (
    "ACQ_IS_NOISE_MEASUREMENT",
    "ACQ_IS_PARALLEL_CALIBRATION",
    "ACQ_IS_NAVIGATION_DATA",
    "ACQ_IS_PHASECORR_DATA",
    "ACQ_IS_HPFEEDBACK_DATA",
    "ACQ_IS_DUMMYSCAN_DATA",
    "ACQ_IS_RTFEEDBACK_DATA",
    "ACQ_IS_SURFACECOILCORRECTIONSCAN_DATA",
    "ACQ_IS_PHASE_STABILIZATION_REFERENCE",
    "ACQ_IS_PHASE_STABILIZATION",
)


def read_mrd(path: PathLike, trajectory_unit: str | None) -> Scan:
    """Read the imaging readouts of the first encoding, in millimetres."""
    require("ismrmrd", f"reading {path}")
    import ismrmrd

    Path(path).stat()  # h5py's word for a missing file is obscure
    with reading(path, "ISMRMRD"), ismrmrd.File(str(path), "r") as file:
        groups = sorted(file.find_data())
        if len(groups) != 1:
            raise ValueError(f"it must hold one group of raw data, got {groups or 'none'}")
        encoding, readouts = file[groups[0]].header.encoding[0], file[groups[0]].acquisitions[:]

    by_frame = defaultdict(list)
    for readout in readouts:
        flags = {name for name in _NOT_IMAGING if readout.is_flag_set(getattr(ismrmrd, name))}
        if readout.is_flag_set(ismrmrd.ACQ_IS_PARALLEL_CALIBRATION_AND_IMAGING):
            flags.discard("ACQ_IS_PARALLEL_CALIBRATION")
        if not flags and readout.encoding_space_ref == 0:
            by_frame[tuple(getattr(readout.idx, counter) for counter in _FRAME_COUNTERS)].append(readout)
    if not by_frame:
        raise ValueError(f"{path}: there are no imaging readouts")
    space = encoding.encodedSpace
    if space.matrixSize.z > 1:
        raise ValueError(f"{path}: only 2-D encodings can be read, got {space.matrixSize.z} partitions")

    fov = np.array([space.fieldOfView_mm.x, space.fieldOfView_mm.y])
    is_cartesian = encoding.trajectory.value == "cartesian" and trajectory_unit is None
    if is_cartesian:
        unit, layout = "cycles/fov", "Cartesian by the encoding counters, x along the readout"
    elif any(readout.trajectory_dimensions < 2 for group in by_frame.values() for readout in group):
        raise ValueError(f"{path}: the {encoding.trajectory.value} readouts have no stored trajectory")
    elif trajectory_unit is None:
        reach = max(np.abs(readout.traj[:, :2]).max() for group in by_frame.values() for readout in group)
        raise ValueError(
            f"{path}: ISMRMRD does not define a trajectory's unit. This one reaches {reach:.4g} on a matrix of "
            f"{space.matrixSize.x}: give trajectory_unit, one of {', '.join(TRAJECTORY_UNITS)}"
        )
    else:
        unit = check_choice("trajectory_unit", trajectory_unit, TRAJECTORY_UNITS)
        layout = f"stored trajectory in {unit}"
    pixel = fov / [space.matrixSize.x, space.matrixSize.y]
    lengths: tuple[Any, ...] = (fov, pixel, 2 * np.pi * pixel, 1000, 1)
    millimetres = lengths[TRAJECTORY_UNITS.index(unit)]

    frames = []
    varies = np.ptp(list(by_frame), axis=0) > 0
    for key, group in sorted(by_frame.items()):
        name = " ".join(f"{counter} {value}" for counter, value, shown in zip(_FRAME_COUNTERS, key, varies) if shown)
        uv, by_coil = [], []
        for readout in group:
            kept = slice(readout.discard_pre, readout.number_of_samples - readout.discard_post)
            uv.append((_grid_steps(readout, encoding) if is_cartesian else readout.traj[:, :2])[kept])
            by_coil.append(readout.data[:, kept])
        frames.append(make_frame(name or "0", np.vstack(uv, dtype=np.float64) / millimetres, np.hstack(by_coil)))
    convention = f"ISMRMRD, {layout}, encoded field of view {fov[0]:g} × {fov[1]:g} mm, {SIGN}"
    return Scan(tuple(frames), "mm", convention, float(fov.max()), (str(path),))


def _grid_steps(readout: Any, encoding: Any) -> NDArray[Any]:
    import ismrmrd

    steps = np.arange(readout.number_of_samples) - readout.center_sample
    limits = encoding.encodingLimits.kspace_encoding_step_1
    line = readout.idx.kspace_encode_step_1 - (limits.center if limits else encoding.encodedSpace.matrixSize.y // 2)
    # center_sample is taken to count along a reversed readout after it has been turned round.
    return np.stack([steps[::-1] if readout.is_flag_set(ismrmrd.ACQ_IS_REVERSE) else steps, 0 * steps + line], axis=-1)
