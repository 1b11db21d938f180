"""Named arrays in .npz and .mat files: Fourier samples or a sinogram."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import as_array, check_integer, check_positive
from mdlimage.io.arrays import ARRAY_SUFFIXES, load_named
from mdlimage.io.numpy_files import map_npy
from mdlimage.io.paths import PathLike, reading, suffix_of
from mdlimage.io.scans.scan import SIGN, Frame, Scan, make_frame
from mdlimage.io.scans.sinograms import GEOMETRY, challenge_arrays, sinogram_scan

Arrays = dict[str, NDArray[Any]]


def load_arrays(path: PathLike) -> Arrays:
    """Return a file's arrays under lower-case names. A .npy file's one array is called uv."""
    if suffix_of(path, (*ARRAY_SUFFIXES, ".npy")) == ".npy":
        with reading(path, "a .npy file"):
            return {"uv": np.array(map_npy(path))}
    return {name.lower(): array for name, array in load_named(path).items()}


def scan_from_arrays(path: PathLike, arrays: Arrays, files: tuple[str, ...], rows: Sequence[int] | None) -> Scan:
    """Interpret a file's arrays, among which stand the options that the user gave."""
    try:
        fov = check_positive("fov", _scalar(arrays, "fov")) if "fov" in arrays else None
        if "u" in arrays and "v" in arrays and "uv" not in arrays:
            arrays = arrays | {"uv": np.stack([arrays["u"], arrays["v"]], axis=-1)}
        if "uv" in arrays and "samples" in arrays:
            if rows is not None:
                raise ValueError("rows are chosen only from a sinogram")
            convention = f"uv in cycles per unit length, {SIGN}"
            return Scan(_sample_frames(arrays), "the unit of 1 / uv", convention, fov, files)
        challenge = challenge_arrays(arrays)
        if {"sinogram", "angles"} <= (arrays := challenge | arrays).keys():
            return _sinogram_scan(arrays, str(challenge["unit"]) if challenge else None, fov, files, rows)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None
    raise ValueError(f"{path}: it must hold uv and samples, or sinogram and angles, got {', '.join(arrays) or 'none'}")


def _scalar(arrays: Arrays, name: str, default: Any = None) -> Any:
    if name not in arrays:
        return default
    if arrays[name].size != 1:
        raise ValueError(f"{name} must be one number, got shape {arrays[name].shape}")
    value = arrays[name].item()
    # Every number that is typed in MATLAB is a double.
    return int(value) if name.endswith("_axis") and isinstance(value, float) and value.is_integer() else value


def _sample_frames(arrays: Arrays) -> tuple[Frame, ...]:
    uv, samples = arrays["uv"], arrays["samples"]
    as_array("uv", uv, "iuf", "real numbers")
    as_array("samples", samples, "iufc", "numbers")
    if uv.ndim < 2 or uv.shape[-1] != 2:
        raise ValueError(f"uv must be (..., 2), got shape {uv.shape} with samples of shape {samples.shape}")
    axes = {
        name: check_integer(name, _scalar(arrays, name), -samples.ndim, samples.ndim - 1) % samples.ndim
        for name in ("frame_axis", "coil_axis")
        if name in arrays
    }
    if len(set(axes.values())) < len(axes):
        raise ValueError(f"coil_axis and frame_axis must differ, got {axes['coil_axis']} for both")

    def arranged(values: NDArray[Any]) -> NDArray[Any]:
        """As (frames, coils, ...)."""
        values = np.moveaxis(values, list(axes.values()), range(len(axes)))
        missing = tuple(at for at, name in enumerate(("frame_axis", "coil_axis")) if name not in axes)
        return np.expand_dims(values, missing)

    def sizes(shape: tuple[int, ...]) -> list[int]:
        return [size for size in shape if size != 1]

    stack = arranged(samples)
    count, coils, *layout = stack.shape
    if sizes(uv.shape[:-1]) not in (sizes(tuple(layout)), sizes((count, *layout))):
        raise ValueError(
            f"samples of shape {samples.shape} do not fit uv of shape {uv.shape}; "
            "an axis that uv lacks must be named by coil_axis or frame_axis"
        )
    stack = stack.reshape(count, coils, -1)
    uv = np.broadcast_to(uv.reshape(-1, stack.shape[2], 2), (count, stack.shape[2], 2))
    variances: Any = [None] * count
    if (variance := arrays.get("noise_variance")) is not None:
        if variance.size != 1 and variance.shape != samples.shape and sizes(variance.shape) != sizes(tuple(layout)):
            raise ValueError(f"noise_variance must be one number or one per sample, got shape {variance.shape}")
        variance = arranged(variance).reshape(stack.shape) if variance.shape == samples.shape else variance.ravel()
        variances = np.broadcast_to(variance, stack.shape)
    return tuple(make_frame(str(index), uv[index], stack[index], variances[index]) for index in range(count))


def _sinogram_scan(
    arrays: Arrays, unit: str | None, fov: float | None, files: tuple[str, ...], rows: Sequence[int] | None
) -> Scan:
    sinogram, frame_axis = arrays["sinogram"], _scalar(arrays, "frame_axis")
    sinogram = sinogram.squeeze() if frame_axis is None and sinogram.ndim > 2 else sinogram
    if sinogram.ndim != (2 if frame_axis is None else 3):
        raise ValueError(f"sinogram must be (views, cells), with one more axis for frame_axis, got {sinogram.shape}")
    stack = sinogram[None] if frame_axis is None else np.moveaxis(sinogram, frame_axis, 0)
    if (variances := arrays.get("noise_variance")) is not None:
        if variances.size != 1 and variances.shape != sinogram.shape:
            raise ValueError(f"noise_variance must be one number or one per reading, got shape {variances.shape}")
        variances = np.moveaxis(variances, frame_axis, 0) if variances.ndim == sinogram.ndim == 3 else variances
    angles, geometry = arrays["angles"].ravel(), {name: _scalar(arrays, name) for name in GEOMETRY if name in arrays}
    return sinogram_scan(
        stack.__getitem__, len(stack), rows, angles, geometry, files, unit=unit, fov=fov, variances=variances
    )
