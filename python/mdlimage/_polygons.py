"""Between rings of vertices and shapely geometry."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from mdlimage._types import Floats

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry


def filled(vertices: Floats) -> BaseGeometry:
    """Return the valid geometry inside a ring of vertices, which may cross itself."""
    import shapely

    polygon = shapely.Polygon(vertices)
    return polygon if polygon.is_valid else shapely.make_valid(polygon, method="structure", keep_collapsed=False)


def rings_of(geometry: BaseGeometry) -> list[Floats]:
    """Return the vertices of every ring, with the inside on their left: holes run clockwise."""
    import shapely

    polygons = shapely.get_parts(shapely.get_parts(shapely.orient_polygons(geometry)))
    return [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(polygons) if not ring.is_empty]


def ring_area(vertices: Floats) -> float:
    """Return the area inside a ring, negative if it runs clockwise."""
    x, y = (vertices - vertices[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def assembled(parts: Iterable[tuple[BaseGeometry, bool]]) -> BaseGeometry:
    """Return the objects, less their holes, plus the islands in those, from polygons and whether each is a hole."""
    import shapely

    region: BaseGeometry = shapely.Polygon()
    for is_hole, run in groupby(sorted(parts, key=lambda part: -part[0].area), key=lambda part: part[1]):
        region = (shapely.difference if is_hole else shapely.union)(
            region, shapely.union_all([part[0] for part in run])
        )
    return region
