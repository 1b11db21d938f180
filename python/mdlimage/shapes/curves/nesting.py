"""Which curves lie inside which, and the solid region that they bound."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdlimage._polygons import assembled, filled
from mdlimage._types import Floats

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

# A curve is a hole if the level inside is below this share of the level round it, or within so many deviations of 0.
_EMPTY_SHARE, _EMPTY_DEVIATIONS = 0.1, 2.0
# A halo is fainter than this share of the main object's level: the first where misfit is left, and else the second.
_HALO_SHARE, _CLEAN_HALO_SHARE = 0.15, 0.05


class Nesting(NamedTuple):
    """For each curve: what it encloses, the smallest curve round it or −1, and the sum of contrasts inside it.

    `level_stds` holds the deviations of those sums, where they are known. `halos` are curves that stand for misfit,
    and so bound nothing solid.
    """

    polygons: list[BaseGeometry]
    parents: list[int]
    levels: list[complex]
    level_stds: Sequence[float] = ()
    halos: frozenset[int] = frozenset()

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
        """Whether each curve's inside is the background, to within its error bar or a tenth of the level round it."""
        found = [index in self.halos for index in range(len(self.parents))]
        for index in self.largest_first:
            if (parent := self.parents[index]) >= 0 and not found[parent]:
                around = abs(self.levels[parent])
                # An error bar that reaches the level round the curve says nothing.
                doubt = min(_EMPTY_DEVIATIONS * self.level_stds[index], around / 2) if self.level_stds else 0.0
                found[index] = abs(self.levels[index]) <= max(_EMPTY_SHARE * around, doubt)
        return found

    @property
    def kinds(self) -> list[str]:
        """Whether each curve is an "object", a "hole", or a "dark" or "bright" insert in something solid."""
        holes = self.holes

        def kind(index: int, parent: int) -> str:
            if parent < 0 or holes[parent]:
                return "object"
            return "dark" if abs(self.levels[index]) < abs(self.levels[parent]) else "bright"

        return ["hole" if holes[index] else kind(index, parent) for index, parent in enumerate(self.parents)]

    def with_halos(self, shows_misfit: bool) -> Nesting:
        """Return the nesting in which curves outside all else, and far fainter than the main object, are halos.

        Where no misfit is left, only a curve that is fainter still and lies round something bright is one.
        """
        areas = [polygon.area for polygon in self.polygons]
        for index, parent in enumerate(self.parents):
            if parent >= 0:
                areas[parent] -= self.polygons[index].area
        main = max(zip(np.abs(self.levels) ** 2 * areas, np.abs(self.levels)), default=(0, 0))[1]
        bright = np.flatnonzero(np.abs(self.levels) > main / 2).tolist()
        round_bright = {outer for index in bright for outer in self.lineage(index)}
        halos: set[int] = set()
        levels = list(self.levels)
        for index in self.largest_first:
            around = self.lineage(index)[1:]
            faint = _HALO_SHARE if shows_misfit else _CLEAN_HALO_SHARE * (index in round_bright)
            if abs(self.levels[index]) < faint * main and halos.issuperset(around):
                halos.add(index)
            else:
                levels[index] -= next((self.levels[outer] for outer in around if outer in halos), 0)
        return self._replace(levels=levels, halos=frozenset(halos))

    def lineage(self, index: int) -> list[int]:
        """Return a curve and those round it, from the inside out."""
        return [index, *self.lineage(self.parents[index])] if index >= 0 else []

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


def alternating_signs(outlines: Sequence[Floats]) -> list[int]:
    """Return 1 for each outermost outline, −1 for those just inside one, 1 for those inside them, and so on."""
    nesting = Nesting.of(outlines, [1] * len(outlines))
    return [1 if len(nesting.lineage(index)) % 2 else -1 for index in range(len(outlines))]
