"""The statistics of regions that are coded as surfaces, as cpp/segmentation/models/surface.hpp lays them out."""

from typing import NamedTuple

import numpy as np

from mdlimage._types import Floats

_SHAPE_SUMS = 6  # of 1, r, c, r², r c and c², over a region's rows r and columns c
_VALUE_SUMS = 4  # of v, v², v r and v c, over a band's values v


class SurfaceSums(NamedTuple):
    """A row holds the shape sums, and then each band's value sums.

    If bands have gaps, each band's value sums are followed by the shape sums of its missing pixels.
    """

    statistics: Floats
    band_count: int

    def counts(self) -> Floats:
        """(regions, bands): how many values there are."""
        return np.asarray(self.statistics[:, :1] - self._bands[..., _VALUE_SUMS : _VALUE_SUMS + 1].sum(axis=-1))

    def totals(self) -> Floats:
        """(regions, bands): the sum of the values."""
        return self._bands[..., 0]

    def shift(self, rows: int, columns: int) -> None:
        """Move the regions down and across, in place."""
        bands = self._bands
        bands[..., 2:_VALUE_SUMS] += bands[..., :1] * (rows, columns)
        for shape in (self.statistics[:, :_SHAPE_SUMS], bands[..., _VALUE_SUMS:]):
            if shape.size:
                n, r, c = np.moveaxis(shape[..., :3].copy(), -1, 0)
                down, across = rows * n, columns * n
                squares = rows * (2 * r + down), rows * c + columns * (r + down), columns * (2 * c + across)
                shape[..., 1:] += np.stack([down, across, *squares], axis=-1)

    @property
    def _bands(self) -> Floats:
        """A view as (regions, bands, sums)."""
        count, width = self.statistics.shape
        shape = count, self.band_count, (width - _SHAPE_SUMS) // self.band_count
        return self.statistics[:, _SHAPE_SUMS:].reshape(shape, copy=False)
