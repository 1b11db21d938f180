"""Regions as polygons that fit together without gaps, made a strip at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from mdlimage._checks import check_finite
from mdlimage._polygons import assembled
from mdlimage._types import Columns
from mdlimage.geo.rings import trace_rings
from mdlimage.images.grid import Grid
from mdlimage.images.strips import runs, strips

Geometries = NDArray[np.object_]
Batch = tuple[NDArray[np.intp], Geometries]  # labels, and a geometry for each

STRIP_PIXELS = 2**22
_FEWEST_ROWS = 32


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
    last_strip = np.zeros(count + 1, np.intp)  # the one that holds the row below the region, or the image's last
    for index, rows in enumerate(_overlapping_strips(labels)):
        last_strip[runs(rows).labels] = index
    if simplify:
        batches = _simplified(_traced(labels, last_strip, np.asarray), _last_neighbour(labels, last_strip), simplify)
        batches = ((numbers, shapely.transform(polygons, grid.to_world)) for numbers, polygons in batches)
    else:
        batches = _traced(labels, last_strip, grid.to_world)
    for numbers, polygons in batches:
        if len(numbers) or not count:
            polygons[:] = shapely.orient_polygons(polygons)
            yield numbers, polygons


def _thin_strips(labels: Any) -> Iterator[tuple[int, NDArray[Any]]]:
    height = max(_FEWEST_ROWS, STRIP_PIXELS // labels.shape[1])
    for top, strip in strips(labels):
        for row in range(0, len(strip), height):
            yield top + row, strip[row : row + height]


def _overlapping_strips(labels: Any) -> Iterator[NDArray[Any]]:
    """Each thin strip, under the last row of the one before."""
    above = None
    for _, strip in _thin_strips(labels):
        yield strip if above is None else np.vstack([above, strip])
        above = strip[-1:].copy()


def _traced(labels: Any, last_strip: NDArray[np.intp], place: Callable[[Any], Any]) -> Iterator[Batch]:
    """For each strip, the regions that are finished in it. `place` moves their vertices from pixel coordinates."""
    waiting: defaultdict[int, list[tuple[NDArray[Any], ...]]] = defaultdict(list)
    for index, found in enumerate(trace_rings(_thin_strips(labels), labels.shape[0])):
        if len(found.labels):
            rings = np.asarray(shapely.linearrings(place(found.vertices), indices=found.ring_of_vertex))
            due = last_strip[found.labels]
            for strip in np.unique(due).tolist():
                waiting[strip].append(tuple(column[due == strip] for column in (found.labels, found.is_hole, rings)))
            del rings
        if index in waiting:
            yield _polygons(*map(np.concatenate, zip(*waiting.pop(index))))
        else:
            yield np.empty(0, np.intp), np.empty(0, object)


def _polygons(labels: NDArray[np.int32], is_hole: NDArray[np.bool_], rings: Geometries) -> Batch:
    """Put each region's rings together."""
    order = np.lexsort((is_hole, labels))
    numbers, region = np.unique(labels[order], return_inverse=True)
    rings, is_hole = rings[order], is_hole[order]
    polygons = np.asarray(shapely.polygons(rings, indices=region))
    # A mask can cut a leaf of `partition` into several parts, each with holes of its own.
    for at in np.flatnonzero(np.bincount(region[~is_hole]) > 1):
        first, end = np.searchsorted(region, [at, at + 1])
        polygons[at] = assembled(zip(np.asarray(shapely.polygons(rings[first:end])), is_hole[first:end]))
    return numbers.astype(np.intp), polygons


def _last_neighbour(labels: Any, last_strip: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each label, the strip by which it and all its neighbours are finished."""
    latest = last_strip.copy()
    for rows in _overlapping_strips(labels):
        for one, other in ((rows[1:], rows[:-1]), (rows[:, 1:], rows[:, :-1])):
            meet = (one != other) & (one > 0) & (other > 0)
            np.maximum.at(latest, one[meet], last_strip[other[meet]])
            np.maximum.at(latest, other[meet], last_strip[one[meet]])
    return latest


def _simplified(batches: Iterator[Batch], last_neighbour: NDArray[np.intp], tolerance: float) -> Iterator[Batch]:
    """Straighten the shared edges. That takes the regions on both sides, so each region waits for its neighbours."""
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
