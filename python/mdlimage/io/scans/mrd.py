"""ISMRMRD (MRD) raw data in HDF5."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_choice
from mdlimage._extras import require
from mdlimage.io.paths import PathLike, reading
from mdlimage.io.scans.reversal import least_ghost
from mdlimage.io.scans.scan import SIGN, Frame, Scan, make_frame

TRAJECTORY_UNITS = ("cycles/fov", "cycles/pixel", "radians/pixel", "cycles/m", "cycles/mm")
_FRAME_COUNTERS = ("slice", "contrast", "phase", "repetition", "set")
_MOST_COMPARED_FRAMES = 8
_IN_PLANE = 1e-4  # of a trajectory's reach
_EVEN_STEPS = 0.01  # of the longest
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


def read_mrd(path: PathLike, trajectory_unit: str | None, group: str | None = None) -> Scan:
    """Read the imaging readouts of the first encoding, in millimetres."""
    require("ismrmrd", f"reading {path}")
    with warnings.catch_warnings(record=True):  # its import turns every warning on, and then causes some
        import ismrmrd

    with reading(path, "ISMRMRD"), ismrmrd.File(str(path), "r") as file:
        groups = sorted(name for name in file.find_data() if file[name].has_acquisitions())
        if not groups:
            raise ValueError("it holds no group of raw data, and is neither fastMRI nor Data Exchange")
        chosen = groups[0] if group is None and len(groups) == 1 else str(group).strip("/")
        if chosen not in groups:
            raise ValueError(f"it holds raw data in {', '.join(groups)}: pick one with `group`")
        if not file[chosen].has_header():
            raise ValueError(f"its group {chosen} has no XML header")
        encoding, readouts = file[chosen].header.encoding[0], file[chosen].acquisitions[:]
    try:
        return _scan(path, encoding, [readout for readout in readouts if _is_imaging(readout)], trajectory_unit)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _is_imaging(readout: Any) -> bool:
    import ismrmrd

    flags = {name for name in _NOT_IMAGING if readout.is_flag_set(getattr(ismrmrd, name))}
    if readout.is_flag_set(ismrmrd.ACQ_IS_PARALLEL_CALIBRATION_AND_IMAGING):
        flags.discard("ACQ_IS_PARALLEL_CALIBRATION")
    return not flags


def _is_reversed(readout: Any) -> bool:
    import ismrmrd

    return bool(readout.is_flag_set(ismrmrd.ACQ_IS_REVERSE))


def _scan(path: PathLike, encoding: Any, imaging: list[Any], trajectory_unit: str | None) -> Scan:
    readouts = [readout for readout in imaging if readout.encoding_space_ref == 0]
    if not readouts:
        raise ValueError("there are no imaging readouts in the first encoding")
    _check_partitions(encoding, readouts)
    by_frame = _by_frame(readouts)
    space = encoding.encodedSpace
    fov = np.array([space.fieldOfView_mm.x, space.fieldOfView_mm.y])
    if not (fov > 0).all():
        raise ValueError(f"the encoded field of view must be positive, got {fov[0]:g} × {fov[1]:g} mm")

    kind = encoding.trajectory.value
    is_stored = all(readout.trajectory_dimensions >= 2 for readout in readouts)
    if trajectory_unit is None and (kind == "cartesian" or (kind == "epi" and not is_stored)):
        _check_flat_top(encoding, readouts)
        shift, remark = _reversal(by_frame, encoding)
        frames = _frames(by_frame, lambda readout: _grid_steps(readout, encoding, shift) / fov)
        layout = f"Cartesian by the encoding counters, x along the readout{remark}"
    elif not is_stored:
        raise ValueError(f"the {kind} readouts have no stored trajectory")
    else:
        remark = _third_coordinate(encoding, readouts)
        millimetres = _unit_length(trajectory_unit, space, fov, readouts)
        frames = _frames(by_frame, lambda readout: readout.traj[:, :2].astype(np.float64) / millimetres)
        layout = f"stored trajectory in {trajectory_unit}{remark}"
    if others := len(imaging) - len(readouts):
        layout += f", without {others:,} readouts of other encodings"
    convention = f"ISMRMRD, {layout}, encoded field of view {fov[0]:g} × {fov[1]:g} mm, {SIGN}"
    return Scan(frames, "mm", convention, float(fov.max()), (str(path),))


def _by_frame(readouts: list[Any]) -> dict[str, list[Any]]:
    """Each frame's readouts, under a name made of the counters that vary."""
    by_key = defaultdict(list)
    for readout in readouts:
        by_key[tuple(getattr(readout.idx, counter) for counter in _FRAME_COUNTERS)].append(readout)
    shown = np.flatnonzero(np.ptp(list(by_key), axis=0))
    return {" ".join(f"{_FRAME_COUNTERS[at]} {key[at]}" for at in shown) or "0": by_key[key] for key in sorted(by_key)}


def _frames(by_frame: dict[str, list[Any]], uv_of: Callable[[Any], NDArray[Any]]) -> tuple[Frame, ...]:
    frames = []
    for name, readouts in by_frame.items():
        kept = [slice(readout.discard_pre, readout.number_of_samples - readout.discard_post) for readout in readouts]
        uv = np.vstack([uv_of(readout)[span] for readout, span in zip(readouts, kept)])
        frames.append(make_frame(name, uv, np.hstack([readout.data[:, span] for readout, span in zip(readouts, kept)])))
    return tuple(frames)


def _grid_steps(readout: Any, encoding: Any, shift: int) -> NDArray[Any]:
    """`center_sample` is the stored index of k = 0. In a reversed readout `shift` is added to it."""
    steps = np.arange(readout.number_of_samples) - readout.center_sample
    limits = encoding.encodingLimits.kspace_encoding_step_1
    line = readout.idx.kspace_encode_step_1 - (limits.center if limits else encoding.encodedSpace.matrixSize.y // 2)
    return np.stack([shift - steps if _is_reversed(readout) else steps, 0 * steps + line], axis=-1)


def _reversal(by_frame: dict[str, list[Any]], encoding: Any) -> tuple[int, str]:
    """The shift for `_grid_steps`, and what to tell the user. It shows only against readouts in the other direction."""
    mixed = {name: readouts for name, readouts in by_frame.items() if len(set(map(_is_reversed, readouts))) > 1}
    if not mixed:
        return 0, ""
    mixed = dict(list(mixed.items())[:: -(-len(mixed) // _MOST_COMPARED_FRAMES)])
    first = next(filter(_is_reversed, next(iter(mixed.values()))))
    # Some Siemens conversions put center_sample one later, or count it after the readout has been turned round.
    shifts = list(dict.fromkeys([0, -1, first.number_of_samples - 1 - 2 * first.center_sample]))
    shift, is_clear = least_ghost(
        {shift: _frames(mixed, partial(_grid_steps, encoding=encoding, shift=shift)) for shift in shifts}
    )
    place = f"center_sample {'−' if shift < 0 else '+'} {abs(shift)}" if shift else "center_sample"
    verdict = "as the data show" if is_clear else "which is in doubt"
    return shift, f", k = 0 of reversed readouts at {place} ({verdict})"


def _check_partitions(encoding: Any, readouts: list[Any]) -> None:
    partitions = {readout.idx.kspace_encode_step_2 for readout in readouts}
    if len(partitions) > 1:
        raise ValueError(f"only 2-D encodings can be read, got {len(partitions)} partitions with non-zero kz")
    (partition,), count = partitions, encoding.encodedSpace.matrixSize.z
    limits = encoding.encodingLimits.kspace_encoding_step_2
    # Some converters give a slice two partitions, or leave the limits out.
    centres = {limits.center} if limits else {0, count // 2}
    if partition not in centres and (partition or count > 2):
        raise ValueError(f"only kz = 0 can be read, but every readout is in partition {partition}, at a non-zero kz")


def _check_flat_top(encoding: Any, readouts: list[Any]) -> None:
    """Samples are evenly spaced only while the gradient is constant."""
    description = encoding.trajectoryDescription
    listed = (*description.userParameterLong, *description.userParameterDouble) if description else ()
    times = {parameter.name: parameter.value for parameter in listed}
    if "rampUpTime" in times:
        is_ramped = times.get("acqDelayTime", 0) < times["rampUpTime"]
    else:
        stored = [np.diff(readout.traj[:, 0]) for readout in readouts[:1] if readout.trajectory_dimensions]
        is_ramped = encoding.trajectory.value == "epi" and (
            any(np.ptp(steps) > _EVEN_STEPS * np.abs(steps).max() for steps in stored if steps.size)
            or readouts[0].number_of_samples > encoding.encodedSpace.matrixSize.x
        )
    if is_ramped:
        raise ValueError(
            "it is ramp-sampled EPI, whose samples are not evenly spaced: regrid it, or store its trajectory"
        )


def _third_coordinate(encoding: Any, readouts: list[Any]) -> str:
    """Refuse a trajectory that leaves the plane. Many files of one slice keep density weights where kz would be."""
    points = [readout.traj for readout in readouts if readout.trajectory_dimensions > 2]
    reach = max((np.abs(part[:, 2]).max(initial=0) for part in points), default=0)
    if reach <= _IN_PLANE * max((np.abs(part[:, :2]).max(initial=0) for part in points), default=0):
        return ""
    if encoding.encodedSpace.matrixSize.z <= 1 and all(0 <= part[:, 2].min() < part[:, 2].max() for part in points):
        return ", its third column taken for density weights and not used"
    raise ValueError(f"the trajectory must lie in a plane, but it has a non-zero kz, which reaches {reach:.4g}")


def _unit_length(unit: str | None, space: Any, fov: NDArray[Any], readouts: list[Any]) -> Any:
    """What a stored trajectory is divided by to give cycles per millimetre."""
    if unit is None:
        reach = max(np.abs(readout.traj[:, :2]).max() for readout in readouts)
        raise ValueError(
            f"ISMRMRD does not define a trajectory's unit. This one reaches {reach:.4g} on a matrix of "
            f"{space.matrixSize.x}: give trajectory_unit, one of {', '.join(TRAJECTORY_UNITS)}"
        )
    pixel = fov / [space.matrixSize.x, space.matrixSize.y]
    lengths = fov, pixel, 2 * np.pi * pixel, 1000, 1
    return lengths[TRAJECTORY_UNITS.index(check_choice("trajectory_unit", unit, TRAJECTORY_UNITS))]
