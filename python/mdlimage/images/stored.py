"""What code that knows no file formats sees of an image on disk."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.images.grid import Grid


@dataclass(frozen=True)
class StoredImage(ABC):
    """An image with the grid's axes, then bands. Slicing reads it, with NaN where invalid. It holds no open file."""

    grid: Grid
    band_names: tuple[str, ...]
    files: tuple[str, ...]  # all that it depends on

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.grid.shape, len(self.band_names))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    @abstractmethod
    def dtype(self) -> np.dtype[Any]: ...

    @property
    @abstractmethod
    def stored_by_rows(self) -> bool:
        """Whether a narrow window costs as much to read as the full width."""

    @abstractmethod
    def __getitem__(self, window: slice | tuple[slice, ...]) -> NDArray[Any]: ...

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)
