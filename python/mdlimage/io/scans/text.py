"""Fourier samples in a table."""

from collections import defaultdict

import numpy as np

from mdlimage.io.paths import PathLike
from mdlimage.io.scans.scan import SIGN, Scan, make_frame
from mdlimage.io.tables import read_table

_COLUMNS = ("u", "v", "real", "imag")


def read_sample_table(path: PathLike, fov: float | None) -> Scan:
    """Read a row per sample. The columns noise_variance, coil, slice and frame are optional."""
    table = read_table(path, _COLUMNS)
    has_variance = "noise_variance" in table.columns
    values = table.numbers(*_COLUMNS, *["noise_variance"] * has_variance)
    frame_columns = [table.labels(name) for name in ("slice", "frame") if name in table.columns]
    rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, coil in enumerate(table.labels("coil")):
        rows[" ".join(column[row] for column in frame_columns) or "0"][coil].append(row)

    frames, first = [], next(iter(rows))
    for name, rows_of_coil in rows.items():
        if rows_of_coil.keys() != rows[first].keys():
            found, wanted = (", ".join(rows[frame]) for frame in (name, first))
            raise ValueError(f"{path}: frame {name!r} has the coils {found}, but frame {first!r} has {wanted}")
        coils = [values[indices] for indices in rows_of_coil.values()]
        if not all(np.array_equal(coil[:, :2], coils[0][:, :2]) for coil in coils):
            raise ValueError(f"{path}: every coil of a frame must list the same u and v in the same order")
        u, v, real, imag, *variance = np.moveaxis(np.array(coils), -1, 0)
        frames.append(make_frame(name, np.stack([u[0], v[0]], axis=-1), real + 1j * imag, *variance))
    convention = f"u and v in cycles per unit length, {SIGN}"
    return Scan(tuple(frames), "the unit of 1 / u", convention, fov, (str(path),))
