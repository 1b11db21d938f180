"""Known parcels of an image, whose borders no region crosses."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Labels
from mdlimage.images.lazy import computed
from mdlimage.images.stored import StoredImage
from mdlimage.images.strips import runs
from mdlimage.images.windows import spans

_PIXELS_PER_READ = 2**24


@dataclass(frozen=True, eq=False)
class Zones:
    """Zones on an image's grid, numbered from 1, with 0 outside. They are read only when they are sliced."""

    stored: Any  # NumPy, Dask, or a StoredImage whose first band counts
    shape: tuple[int, ...]
    values: NDArray[Any]  # what is stored for each zone, rising
    names: NDArray[Any]  # entry i is that of zone i + 1
    files: tuple[str, ...] = ()

    @classmethod
    def of_labels(cls, stored: Any, shape: tuple[int, ...], files: tuple[str, ...] = ()) -> Zones:
        """Each value but 0 is a zone, and is its name. NaN and masked values are outside."""
        step = max(1, _PIXELS_PER_READ // int(np.prod(shape[1:])))
        values = np.unique(np.concatenate([np.unique(_read(stored, span)) for span in spans(shape[0], step)]))
        values = values[values != 0]
        if (fractions := values[values % 1 != 0]).size:
            raise ValueError(f"within must hold whole numbers, got {fractions[0]:g}")
        if not values.size:
            raise ValueError("within must have a zone, but all its pixels are 0 or invalid")
        return cls(stored, shape, values, values if values.dtype.kind in "iu" else values.astype(np.int64), files)

    def __getitem__(self, window: slice | tuple[slice, ...]) -> Labels:
        return _numbered(self.values, self.stored, window)

    def delayed(self, window: tuple[slice, ...]) -> Any:
        """A Dask task that reads a window. Of an array in memory, it carries only that window to the worker."""
        from dask import delayed

        if isinstance(self.stored, StoredImage):
            return delayed(partial(_numbered, self.values, self.stored, window))()
        return delayed(partial(_numbered, self.values))(self.stored[window])


def _numbered(values: NDArray[Any], stored: Any, window: slice | tuple[slice, ...] = ()) -> Labels:
    run = runs(part := _read(stored, window))
    numbers = np.where(run.labels == 0, 0, np.searchsorted(values, run.labels) + 1).astype(np.int32)
    return numbers.repeat(run.lengths).reshape(part.shape)


def _read(stored: Any, window: slice | tuple[slice, ...]) -> NDArray[Any]:
    part = stored[window][..., 0] if isinstance(stored, StoredImage) else computed(stored[window])
    return np.asarray(np.nan_to_num(np.ma.filled(part, 0), posinf=0, neginf=0))
