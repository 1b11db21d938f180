"""Which curves lie inside which, and the solid region that they bound."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdlimage._polygons import assembled, filled
from mdlimage._types import Floats

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry


class Nesting(NamedTuple):
    """For each curve: what it encloses, the smallest curve round it or −1, and the sum of contrasts inside it."""

    polygons: list[BaseGeometry]
    parents: list[int]
    levels: list[complex]

    @classmethod
    def of(cls, outlines: Sequence[Floats], contrasts: Sequence[complex]) -> Nesting:
        polygons = [filled(vertices) for vertices in outlines]
        nesting = cls(polygons, [-1] * len(polygons), list(contrasts))
        order = nesting.largest_first
        for rank, index in enumerate(order):
            inner = polygons[index]
            for outer in reversed(order[:rank]):
                if polygons[outer].intersects(inner) and polygons[outer].intersection(inner).area > inner.area / 2:
                    nesting.parents[index] = outer
                    nesting.levels[index] += nesting.levels[outer]
                    break
        return nesting

    @property
    def largest_first(self) -> list[int]:
        return [int(index) for index in np.argsort([-polygon.area for polygon in self.polygons], kind="stable")]

    @property
    def holes(self) -> list[bool]:
        """Whether each curve's inside is nearer to the background than to what surrounds it."""
        return [
            parent >= 0 and abs(level) < abs(self.levels[parent]) / 2
            for parent, level in zip(self.parents, self.levels)
        ]

    @property
    def area_signs(self) -> list[int]:
        """How each curve's area counts in `solid`: 1, −1, or 0 for an inclusion in what is solid already."""
        solid = [not hole for hole in self.holes]
        return [inside - (parent >= 0 and solid[parent]) for inside, parent in zip(solid, self.parents)]

    @property
    def crossing(self) -> list[tuple[int, int]]:
        """The pairs of curves whose boundaries meet."""
        import shapely

        pairs = shapely.STRtree(self.polygons).query(np.array(self.polygons, object), predicate="overlaps")
        return [(first, second) for first, second in zip(*pairs.tolist()) if first < second]

    def solid(self) -> BaseGeometry:
        """Return the objects, less their holes, plus the islands in those."""
        return assembled(zip(self.polygons, self.holes))
