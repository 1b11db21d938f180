"""NumPy's files, without np.load, which takes a damaged file for a pickle and advises loading it as one."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.io.paths import PathLike, check_length


def map_npy(path: PathLike) -> NDArray[Any]:
    """Map a .npy file's array for reading."""
    with Path(path).open("rb") as file:
        shape, dtype = _header(file)
        if dtype.hasobject:
            raise ValueError("it holds Python objects, not numbers")
        check_length(path, file.tell() + math.prod(shape) * dtype.itemsize)
    return np.asarray(np.lib.format.open_memmap(path, "r"))


def load_npz(path: PathLike) -> dict[str, NDArray[Any]]:
    """The arrays of a .npz file. One of Python objects is not loaded, and stands as an array of None."""
    Path(path).stat()
    if not zipfile.is_zipfile(path):
        raise ValueError("it is cut off, or not a zip archive of arrays")
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as file:
                    has_objects = _header(file)[1].hasobject
                    file.seek(0)
                    arrays[name.removesuffix(".npy")] = (
                        np.array(None) if has_objects else np.lib.format.read_array(file)
                    )
    return arrays


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    formats: Any = np.lib.format
    try:
        read = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
        shape, _, dtype = read(file)
    except Exception:
        raise ValueError("it does not begin with a whole .npy header") from None
    return shape, dtype
