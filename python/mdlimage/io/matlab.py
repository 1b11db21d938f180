"""MATLAB's files of any version, as named arrays."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._extras import require
from mdlimage.io.paths import PathLike

Named = Iterator[tuple[str, NDArray[Any]]]


def load_mat(path: PathLike) -> dict[str, NDArray[Any]]:
    """The arrays with MATLAB's order of axes. A struct's fields are named `struct.field`."""
    from scipy.io import loadmat, matlab

    file: Any
    with Path(path).open("rb") as file:
        if matlab.matfile_version(file)[0] < 2:
            content: Any = loadmat(file)
            arrays = dict(pair for name in content if name[:2] != "__" for pair in _fields(name, content[name]))
        else:
            require("h5py", f"reading {path}")
            import h5py

            with h5py.File(file) as root:
                arrays = dict(_members(root))
    # MATLAB has neither scalars nor vectors, only matrices. An axis of size 1 among more is counted by the user.
    return {name: array.squeeze() if array.ndim <= 2 else array for name, array in arrays.items()}


def _fields(name: str, value: Any) -> Named:
    array = np.asarray(value)
    if array.dtype.names and array.size == 1:
        for field in array.dtype.names:
            yield from _fields(f"{name}.{field}", array[field].item())
    else:
        yield name, array


def _members(group: Any) -> Named:
    """Version 7.3 is HDF5, with the axes in reverse."""
    for key, member in group.items():
        if key.startswith("#"):
            continue
        if hasattr(member, "items"):
            yield from _members(member)
            continue
        array: Any = np.empty(0) if member.attrs.get("MATLAB_empty") else np.asarray(member).T
        if array.dtype.names == ("real", "imag"):
            array = array["real"] + 1j * array["imag"]
        elif member.attrs.get("MATLAB_class") == b"char":
            array = np.array(array.astype("<u2").tobytes().decode("utf-16-le", "replace"))
        yield member.name[1:].replace("/", "."), array
