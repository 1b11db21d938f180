"""Tells apart the formats that are all stored as HDF5."""

from pathlib import Path

from mdlimage._extras import require
from mdlimage.io.paths import PathLike, reading


def has_dataset(path: PathLike, name: str) -> bool:
    """Whether an HDF5 file holds an array of this name."""
    require("h5py", f"reading {path}")
    import h5py

    with Path(path).open("rb") as stream, reading(path, "HDF5"), h5py.File(stream) as file:
        return isinstance(file.get(name), h5py.Dataset)
