"""An image among the named arrays of a NumPy .npz or MATLAB .mat file."""

from typing import Any

from mdlimage.io.arrays import load_named
from mdlimage.io.images.axes import ArrayFile, Index
from mdlimage.io.images.file import Choices
from mdlimage.io.paths import reading


class NamedArrayFile(ArrayFile):
    """Each array of numbers with two axes or more is a separate image."""

    kind = "an image"

    def __init__(self, path: str, choices: Choices) -> None:
        super().__init__(path)
        arrays = load_named(path)
        images = [name for name, array in arrays.items() if array.ndim > 1 and array.dtype.kind in "biufc"]
        with reading(path, self.kind):
            if not images:
                raise ValueError(f"it holds no array of numbers with two axes, only {', '.join(arrays) or 'nothing'}")
            self._key = images[choices.pick_series([f"{name} {arrays[name].shape}" for name in images])]
            array = arrays[self._key]
            self._describe("?" * array.ndim, array.shape, array.dtype, choices)

    def _take(self, index: Index) -> Any:
        if self._whole is None:
            self._whole = load_named(self._path)[self._key]
        return self._whole[index]
