"""Regions as polygons that fit together without gaps."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import features

from mdlimage.images.grid import Grid

_LONGEST_EDGE = 16  # pixels; a longer one would not follow a curved georeference or a later reprojection


def region_polygons(labels: NDArray[Any], grid: Grid, simplify: float = 0) -> NDArray[np.object_]:
    """Return a geometry per label from 1, in the grid's world coordinates. `simplify` is in pixels."""
    ring_list: list[list[tuple[float, float]]] = []
    ring_counts, owners = [], []
    for polygon, label in features.shapes(np.asarray(labels, np.int32), mask=labels > 0):
        ring_list += polygon["coordinates"]
        ring_counts.append(len(polygon["coordinates"]))
        owners.append(int(label) - 1)
    corners = np.array([corner for ring in ring_list for corner in ring], np.int64)
    vertices, ring_of_vertex = _share_vertices(corners, np.repeat(np.arange(len(ring_list)), list(map(len, ring_list))))
    rings = np.asarray(shapely.linearrings(vertices, indices=ring_of_vertex))
    pieces = np.asarray(shapely.polygons(rings, indices=np.repeat(np.arange(len(owners)), ring_counts)))
    if simplify:
        pieces = shapely.coverage_simplify(pieces, simplify, simplify_boundary=False)
    order = np.argsort(owners, kind="stable")
    regions = pieces[order]
    if len(owners) > max(owners) + 1:  # a mask can cut a leaf of `partition` in pieces
        regions = np.asarray(shapely.multipolygons(regions, indices=np.sort(owners)))
    return shapely.orient_polygons(shapely.transform(regions, grid.to_world))


def _share_vertices(corners: NDArray[np.int64], ring: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Put a vertex on a straight edge wherever a neighbour has a corner, so that the two move as one."""
    edges = np.diff(corners, axis=0, append=corners[-1:])
    edges[np.flatnonzero(np.diff(ring))] = 0  # from the end of one ring to the start of the next
    lengths = np.maximum(np.abs(edges).sum(axis=1), 1)
    edge = np.repeat(np.arange(len(edges)), lengths)
    steps = np.arange(len(edge)) - (lengths.cumsum() - lengths)[edge]
    points = corners[edge] + np.sign(edges)[edge] * steps[:, None]
    key = np.array([1, corners[:, 0].max() + 1])
    keep = np.isin(points @ key, corners @ key) | (points.sum(axis=1) % _LONGEST_EDGE == 0)
    return points[keep], ring[edge[keep]]
