"""Regions as polygons that fit together without gaps, made a strip at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from mdlimage._checks import check_finite
from mdlimage._polygons import assembled, ring_area
from mdlimage._types import Columns
from mdlimage.geo.rings import Rings, trace_rings
from mdlimage.images.grid import Grid
from mdlimage.images.strips import runs, strips
from mdlimage.images.windows import spans

Geometries = NDArray[np.object_]
Batch = tuple[NDArray[np.intp], Geometries]  # labels, and a geometry for each

STRIP_PIXELS = 2**22
_FEWEST_ROWS = 32
_VERTICES_AT_ONCE = 2**18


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
        in_pixels = _traced(labels, last_strip, Grid(grid.shape))
        batches: Iterator[Batch] = (
            (numbers, shapely.orient_polygons(shapely.transform(polygons, grid.to_world)))
            for numbers, polygons in _simplified(in_pixels, _last_neighbour(labels, last_strip), simplify)
        )
    else:
        batches = _traced(labels, last_strip, grid)
    yield from (batch for batch in batches if len(batch[0]) or not count)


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


def _traced(labels: Any, last_strip: NDArray[np.intp], grid: Grid) -> Iterator[Batch]:
    """For each strip, the regions that are finished in it."""
    waiting: defaultdict[int, list[Rings]] = defaultdict(list)
    for index, rings in enumerate(trace_rings(_thin_strips(labels), labels.shape[0])):
        due = last_strip[rings.labels]
        for strip in np.unique(due).tolist():
            waiting[strip].append(rings.take(np.flatnonzero(due == strip)))
        if index in waiting:
            yield _polygons(Rings.concatenate(waiting.pop(index)), grid)
        else:
            yield np.empty(0, np.intp), np.empty(0, object)


def _polygons(rings: Rings, grid: Grid) -> Batch:
    """Put each region's rings together in the grid's world coordinates, with the outer ring counter-clockwise.

    One region may have millions of vertices, so they are placed and turned before GEOS gets them, without a copy there.
    """
    rings = rings.take(np.lexsort((rings.is_hole, rings.labels)))
    numbers, firsts = np.unique(rings.labels, return_index=True)
    ring_offsets, region_offsets = np.r_[0, rings.sizes.cumsum()], np.r_[firsts, len(rings.sizes)]
    is_mirrored = ring_area(grid.to_world([(0, 0), (1, 0), (0, 1)])) < 0
    vertices = np.empty(rings.vertices.shape)
    for span in spans(len(vertices), _VERTICES_AT_ONCE):
        at = np.arange(span.start, span.stop)
        if is_mirrored:
            ring = np.searchsorted(ring_offsets, at, "right")
            at = ring_offsets[ring - 1] + ring_offsets[ring] - 1 - at
        vertices[span] = grid.to_world(rings.vertices[at])
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, vertices, (ring_offsets, region_offsets))
    # A mask can cut a leaf of `partition` into several parts, each with holes of its own.
    for region in np.flatnonzero(np.add.reduceat(~rings.is_hole, firsts) > 1):
        parts = np.asarray(shapely.polygons(shapely.get_rings(polygons[region])))
        polygons[region] = shapely.orient_polygons(assembled(zip(parts, rings.is_hole[firsts[region] :])))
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
