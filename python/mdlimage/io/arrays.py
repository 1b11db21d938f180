"""Files that hold several arrays, each under a name."""

from typing import Any

from numpy.typing import NDArray

from mdlimage.io.matlab import load_mat
from mdlimage.io.numpy_files import load_npz
from mdlimage.io.paths import PathLike, reading, suffix_of

_LOADERS = {".npz": load_npz, ".mat": load_mat}
ARRAY_SUFFIXES = tuple(_LOADERS)


def load_named(path: PathLike) -> dict[str, NDArray[Any]]:
    """The arrays of a NumPy .npz or MATLAB .mat file."""
    suffix = suffix_of(path, ARRAY_SUFFIXES)
    with reading(path, f"a {suffix} file"):
        return _LOADERS[suffix](path)
