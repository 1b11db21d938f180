"""What the writers of images take: a value for each region, looked up a strip at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage.images.grid import Grid
from mdlimage.images.strips import look_up, strip_from, strip_height, strips


class Page(NamedTuple):
    slice_index: int
    band: int


@dataclass(frozen=True)
class Painting:
    """An image to write. In band b, a pixel with label k has values[b, k]."""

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
        labels = self.labels
        if self.grid.is_volume:
            index = page.slice_index % strip_height(self.grid.shape)
            labels = self._slab(page.slice_index - index)[index]
        for top, strip in strips(labels):
            yield top, look_up(self.values[page.band], strip)

    @cached_property
    def _slab(self) -> Callable[[int], NDArray[Any]]:
        """Reads a stack of slices, and keeps the last: lazy labels unpack a whole block for any one slice."""
        return lru_cache(1)(partial(strip_from, self.labels))

    def write_into(self, bands: Any, has_bands: bool = True) -> None:
        """Fill an array of (bands, ...), or of the only band, a strip at a time."""
        for top, strip in strips(self.labels):
            for band, values in enumerate(self.values):
                bands[(band,) * has_bands + (slice(top, top + len(strip)),)] = look_up(values, strip)

    def whole(self) -> NDArray[Any]:
        """(bands, ...), for formats that are written at once."""
        bands = np.empty((self.band_count, *self.grid.shape), self.dtype)
        self.write_into(bands)
        return bands
