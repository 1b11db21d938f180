"""Sinograms among named arrays: our own names, and those of the Helsinki Tomography Challenge."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer
from mdlimage.io.scans.scan import Scan, SinogramFrame
from mdlimage.shapes.forward.rays.sinogram import check_sinogram

GEOMETRY = ("spacing", "center", "source_origin", "source_detector")
_CHALLENGE_GEOMETRY = {
    "spacing": "pixelsizepost",
    "source_origin": "distancesourceorigin",
    "source_detector": "distancesourcedetector",
}


def challenge_arrays(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Return the content of the challenge's struct under our names, or nothing if there is no such struct."""
    structs = [name.removesuffix(".sinogram") for name in arrays if name.endswith(".sinogram")]
    structs = [struct for struct in structs if f"{struct}.parameters.angles" in arrays]
    if len(structs) > 1:
        raise ValueError(f"it must hold one scan, got {', '.join(structs)}")
    if not structs:
        return {}
    prefix = f"{structs[0]}.parameters."
    fields = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
    if missing := [name for name in _CHALLENGE_GEOMETRY.values() if name not in fields]:
        raise ValueError(f"{prefix[:-1]} lacks {', '.join(missing)}")
    return {
        "sinogram": arrays[f"{structs[0]}.sinogram"],
        "angles": np.radians(fields["angles"].astype(np.float64)),
        "unit": fields.get("distanceunit", np.array("mm")),
        **{ours: fields[theirs] for ours, theirs in _CHALLENGE_GEOMETRY.items()},
    }


def sinogram_scan(
    read_row: Callable[[int], NDArray[Any]],
    count: int,
    rows: Sequence[int] | None,
    angles: NDArray[Any],
    geometry: Mapping[str, float],
    files: tuple[str, ...],
    *,
    unit: str | None = None,
    fov: float | None = None,
    variances: NDArray[Any] | None = None,
) -> Scan:
    """Return a frame for each chosen row, of `count`. Only the first is read now, to check it.

    `variances` broadcasts to (rows, views, cells).
    """
    chosen = range(count) if rows is None else [check_integer("rows", row, 0, count - 1) for row in rows]
    if not chosen:
        raise ValueError("there must be at least one row")
    first = check_sinogram(read_row(chosen[0]), angles, **geometry)
    frames = tuple(
        SinogramFrame(
            str(row),
            angles,
            dict(geometry),
            partial(read_row, row),
            None if variances is None else np.broadcast_to(variances, (count, *first.readings.shape))[row],
        )
        for row in dict.fromkeys(chosen)
    )
    beam = "parallel beam"
    if first.source_origin is not None:
        beam = f"fan beam from {first.source_origin:g} (sin θ, −cos θ) to a detector {first.source_detector:g} away"
    center = "center" if first.center is None else f"{first.center:g}"
    convention = f"{beam}, cell j at (j − {center}) × {first.spacing:g} along (cos θ, sin θ)"
    return Scan(frames, unit or ("the unit of spacing" if "spacing" in geometry else "cells"), convention, fov, files)
