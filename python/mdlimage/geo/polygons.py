"""Regions as polygons that fit together without gaps, made a strip at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray
from rasterio import features

from mdlimage._checks import check_finite
from mdlimage._types import Columns
from mdlimage.images.grid import Grid
from mdlimage.images.strips import runs, strips

Geometries = NDArray[np.object_]
Batch = tuple[NDArray[np.intp], Geometries]  # labels, and a geometry for each

STRIP_PIXELS = 2**22
_FEWEST_ROWS = 32
_LONGEST_EDGE = 16  # pixels; a longer one would not follow a curved georeference or a later reprojection


def polygon_frames(labels: Any, grid: Grid, table: Columns, simplify: float = 0) -> Iterator[Any]:
    """Yield GeoDataFrames of the regions as they are finished, indexed by their rows of `table`."""
    for numbers, polygons in polygon_batches(labels, len(table["label"]), grid, simplify):
        rows = {name: column[numbers - 1] for name, column in table.items()}
        yield GeoDataFrame(rows, geometry=polygons, crs=grid.world_crs, index=numbers - 1)


def polygon_batches(labels: Any, count: int, grid: Grid, simplify: float = 0) -> Iterator[Batch]:
    """Yield each label from 1 to `count` once, in the grid's world coordinates. `simplify` is in pixels."""
    if check_finite("simplify", simplify) < 0:
        raise ValueError(f"simplify must be at least 0, got {simplify}")
    if grid.is_volume:
        raise ValueError(f"polygons need a flat image, got a volume of shape {grid.shape}")
    last_strip = np.zeros(count + 1, np.intp)
    for index, (_, strip) in enumerate(_thin_strips(labels)):
        last_strip[runs(strip).labels] = index
    batches = _traced(labels, last_strip)
    if simplify:
        batches = _simplified(batches, _last_neighbour(labels, last_strip), simplify)
    for numbers, polygons in batches:
        if len(numbers) or not count:
            yield numbers, shapely.orient_polygons(shapely.transform(polygons, grid.to_world))


def _thin_strips(labels: Any) -> Iterator[tuple[int, NDArray[Any]]]:
    height = max(_FEWEST_ROWS, STRIP_PIXELS // labels.shape[1])
    for top, strip in strips(labels):
        for row in range(0, len(strip), height):
            yield top + row, strip[row : row + height]


def _traced(labels: Any, last_strip: NDArray[np.intp]) -> Iterator[Batch]:
    """For each strip, the regions that end in it."""
    waiting: defaultdict[int, list[Any]] = defaultdict(list)
    for index, (top, strip) in enumerate(_thin_strips(labels)):
        seams = [row for row in (top, top + len(strip)) if 0 < row < labels.shape[0]]
        owners, pieces = _pieces(strip, top, seams)
        for owner, piece in zip(owners, pieces):
            waiting[owner].append(piece)
        numbers = np.unique(owners).astype(np.intp)
        numbers = numbers[last_strip[numbers] == index]
        regions = np.empty(len(numbers), object)
        for at, number in enumerate(numbers.tolist()):
            parts = waiting.pop(number)  # a seam, or a mask across a leaf of `partition`, cuts a region in pieces
            regions[at] = parts[0] if len(parts) == 1 else shapely.union_all(parts)
        yield numbers, regions


def _pieces(strip: NDArray[Any], top: int, seams: list[int]) -> tuple[list[int], Geometries]:
    ring_list: list[list[tuple[float, float]]] = []
    ring_counts, owners = [], []
    for polygon, label in features.shapes(np.asarray(strip, np.int32), mask=strip > 0):
        ring_list += polygon["coordinates"]
        ring_counts.append(len(polygon["coordinates"]))
        owners.append(int(label))
    if not owners:
        return [], np.empty(0, object)
    corners = np.array([corner for ring in ring_list for corner in ring], np.int64)
    corners[:, 1] += top
    ring_of_corner = np.repeat(np.arange(len(ring_list)), list(map(len, ring_list)))
    vertices, ring_of_vertex = _share_vertices(corners, ring_of_corner, seams)
    rings = np.asarray(shapely.linearrings(vertices, indices=ring_of_vertex))
    return owners, np.asarray(shapely.polygons(rings, indices=np.repeat(np.arange(len(owners)), ring_counts)))


def _share_vertices(
    corners: NDArray[np.int64], ring: NDArray[Any], seams: list[int]
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Put a vertex on a straight edge wherever a neighbour has a corner, so that the two move as one.

    Across a seam the neighbours are not known, so every point along it is kept.
    """
    edges = np.diff(corners, axis=0, append=corners[-1:])
    edges[np.flatnonzero(np.diff(ring))] = 0  # from the end of one ring to the start of the next
    lengths = np.maximum(np.abs(edges).sum(axis=1), 1)
    edge = np.repeat(np.arange(len(edges)), lengths)
    steps = np.arange(len(edge)) - (lengths.cumsum() - lengths)[edge]
    points = corners[edge] + np.sign(edges)[edge] * steps[:, None]
    key = np.array([1, corners[:, 0].max() + 1])
    keep = (
        np.isin(points @ key, corners @ key) | (points.sum(axis=1) % _LONGEST_EDGE == 0) | np.isin(points[:, 1], seams)
    )
    return points[keep], ring[edge[keep]]


def _last_neighbour(labels: Any, last_strip: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each label, the strip by which it and all its neighbours are finished."""
    latest, above = last_strip.copy(), None
    for _, strip in _thin_strips(labels):
        rows = strip if above is None else np.vstack([above, strip])
        for one, other in ((rows[1:], rows[:-1]), (rows[:, 1:], rows[:, :-1])):
            meet = (one != other) & (one > 0) & (other > 0)
            np.maximum.at(latest, one[meet], last_strip[other[meet]])
            np.maximum.at(latest, other[meet], last_strip[one[meet]])
        above = strip[-1:]
    return latest


def _simplified(batches: Iterator[Batch], last_neighbour: NDArray[np.intp], tolerance: float) -> Iterator[Batch]:
    """An edge moves only when the regions on both its sides are at hand, so each waits for its neighbours."""
    numbers, polygons = np.empty(0, np.intp), np.empty(0, object)
    for index, (new_numbers, new_polygons) in enumerate(batches):
        near = np.unique(shapely.STRtree(polygons).query(new_polygons)[1])
        active = np.r_[near, len(numbers) + np.arange(len(new_numbers))]
        numbers, polygons = np.r_[numbers, new_numbers], np.r_[polygons, new_polygons]
        if len(active):
            polygons[active] = shapely.coverage_simplify(polygons[active], tolerance, simplify_boundary=False)
        is_done = last_neighbour[numbers] <= index
        yield numbers[is_done], polygons[is_done]
        numbers, polygons = numbers[~is_done], polygons[~is_done]
