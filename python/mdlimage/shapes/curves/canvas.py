"""A square of pixels over the scene, and the outlines in an image on it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Floats

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

Image = NDArray[np.float32]

PREVIEW_SIZE = 256  # pixels across the image behind a plot
_PREVIEW_MARGIN = 0.1  # as a share of the outlines' width


class Canvas(NamedTuple):
    """A square of size × size pixels."""

    size: int
    side: float = 1.0
    centre: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def around(cls, points: Floats, size: int, margin: float) -> Canvas:
        """Return the canvas that holds the points with a margin on every side."""
        low, high = points.min(axis=0), points.max(axis=0)
        return cls(size, float((high - low).max() + 2 * margin), tuple((low + high) / 2))

    @classmethod
    def for_preview(cls, outlines: Sequence[Floats], length_unit: float, margin: float = 0.0) -> Canvas:
        """Return the canvas of a plot of outlines that are in the caller's unit, with any further margin."""
        if not outlines:
            return cls(PREVIEW_SIZE)
        points = np.concatenate(outlines) / length_unit
        return cls.around(points, PREVIEW_SIZE, _PREVIEW_MARGIN * float(np.ptp(points, axis=0).max()) + margin)

    def extent(self, length_unit: float) -> tuple[float, float, float, float]:
        """Return the left, right, bottom and top edge in the caller's unit."""
        left, right, bottom, top = np.add.outer(self.centre, [-self.side / 2, self.side / 2]).ravel() * length_unit
        return float(left), float(right), float(bottom), float(top)

    @property
    def pixel(self) -> float:
        return self.side / self.size

    @property
    def axes(self) -> tuple[Floats, Floats]:
        """X and y of the pixel centres."""
        offsets = (np.arange(self.size) - (self.size - 1) / 2) * self.pixel
        return offsets + self.centre[0], offsets + self.centre[1]

    @property
    def points(self) -> Floats:
        """The pixel centres, row by row, as (size², 2)."""
        x, y = self.axes
        return (x + 1j * y[:, None]).view(np.float64).reshape(-1, 2)

    def within(self, cell: Floats) -> NDArray[np.bool_]:
        """Return which pixels lie in the field of view, where both entries of cell @ position are within ±1/2."""
        inside = np.abs(self.points @ cell.T) <= 0.5
        return np.asarray(inside[:, 0] & inside[:, 1]).reshape(self.size, -1)

    def inside(self, region: BaseGeometry) -> NDArray[np.bool_]:
        """Return which pixels have their centre in a region."""
        import shapely

        return shapely.contains_xy(region, *self.points.T).reshape(self.size, -1)

    def rings(self, image: NDArray[np.floating], level: float) -> list[Floats]:
        """Return the rings round the parts of an image above a positive level; holes run clockwise."""
        from contourpy import contour_generator

        padded = np.zeros((self.size + 2, self.size + 2))
        padded[1:-1, 1:-1] = image
        first = np.array([axis[0] for axis in self.axes])
        lines = contour_generator(z=padded, line_type="Separate").lines(level)
        return [first + self.pixel * (np.asarray(line)[:-1] - 1) for line in lines if len(line) > 3]
