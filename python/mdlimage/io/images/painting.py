"""What the writers of images take: a value for each region, looked up a strip at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage.images.grid import Grid
from mdlimage.images.strips import strips


class Page(NamedTuple):
    slice_index: int
    band: int


@dataclass(frozen=True)
class Painting:
    labels: Any  # NumPy or Dask
    values: NDArray[Any]  # (bands, labels from 0)
    grid: Grid
    band_names: tuple[str, ...] | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def nodata(self) -> float:
        return float(self.values[0, 0])

    @property
    def band_count(self) -> int:
        return len(self.values)

    def pages(self) -> list[Page]:
        """Each slice's bands in turn."""
        return [Page(*at) for at in np.ndindex(self.grid.shape[0] if self.grid.is_volume else 1, self.band_count)]

    def strips(self, page: Page) -> Iterator[tuple[int, NDArray[Any]]]:
        """The first row and the pixels of each strip of a page."""
        for top, strip in strips(self.labels[page.slice_index] if self.grid.is_volume else self.labels):
            yield top, self.values[page.band][strip]

    def whole(self) -> NDArray[Any]:
        """(bands, ...), for formats that are written at once."""
        return self.values[:, np.asarray(self.labels)]
