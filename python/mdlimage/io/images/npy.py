"""NumPy's .npy files."""

from pathlib import Path
from typing import Any

import numpy as np

from mdlimage.images.strips import look_up, strips
from mdlimage.io.images.axes import ArrayFile, Index
from mdlimage.io.images.file import Choices
from mdlimage.io.images.painting import Painting
from mdlimage.io.numpy_files import map_npy
from mdlimage.io.paths import reading


class NumpyFile(ArrayFile):
    kind = "a NumPy array"

    def __init__(self, path: str, choices: Choices) -> None:
        super().__init__(path)
        with reading(path, self.kind):
            array = map_npy(path)
            self._describe("?" * array.ndim, array.shape, array.dtype, choices)

    def _take(self, index: Index) -> Any:
        return map_npy(self._path)[index]


def write_npy(path: Path, painting: Painting) -> None:
    """Several bands go last."""
    shape = painting.grid.shape + ((painting.band_count,) if painting.band_count > 1 else ())
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": painting.dtype.str, "fortran_order": False, "shape": shape}
        )
        for _, strip in strips(painting.labels):
            file.write(look_up(painting.values.T, strip).data)
