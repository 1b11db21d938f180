"""Joins tiles into one region graph, and merges across their seams."""

import uuid
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Labels
from mdlimage.images.windows import spans
from mdlimage.segmentation.models.noise_model import NoiseModel, coding_of
from mdlimage.segmentation.regions.graph import Edges, RegionGraph, trace_edges
from mdlimage.segmentation.regions.table import RegionSums
from mdlimage.segmentation.tiling.tile import Side, Tile


def join_tiles(
    tiles: Sequence[Tile], layout: tuple[int, ...], noise: NoiseModel, coarseness: float, threads: int, *, lazy: bool
) -> tuple[Any, RegionGraph, RegionSums]:
    """Return the labels, as Dask if `lazy`, graph and sums of a scene with `layout` tiles along each axis."""
    offsets = np.cumsum([0] + [tile.graph.count for tile in tiles])
    if offsets[-1] >= np.iinfo(np.int32).max:
        raise ValueError(f"image must have fewer than 2³¹ regions, got {offsets[-1]:,}")
    indices = np.arange(len(tiles)).reshape(layout)
    found = [
        _seam_edges(
            (tiles[one].sides[axis][1], tiles[other].sides[axis][0]), axis, offsets[[one, other]], noise, coarseness
        )
        for axis in range(len(layout))
        for one, other in zip(*(np.delete(indices, end, axis).ravel().tolist() for end in (-1, 0)))
    ]
    whole = RegionGraph.concatenate([tile.graph for tile in tiles], *(edges for edges, _ in found))
    if whole.classes is None:
        joined = _join_pairs(
            whole.count, np.concatenate([whole.edges[:0], *(edges[is_false] for edges, is_false in found)])
        )
        # Joining comes before merging, or a sliver that a seam cut off could merge with another region of its tile.
        merged, graph = whole.regrouped(joined).merge(noise, coding_of(noise).texture.cheapening, threads=threads)
        mapping = merged[joined]
    else:
        kinds = np.stack([whole.classes, whole.group_indices])
        is_alike = (kinds[:, whole.edges["one"] - 1] == kinds[:, whole.edges["other"] - 1]).all(axis=0)
        mapping = _join_pairs(whole.count, whole.edges[is_alike])
        graph = whole.regrouped(mapping)
    sums = RegionSums.concatenate([tile.sums for tile in tiles]).regroup(mapping)
    return _scene_labels(tiles, indices, offsets, mapping, lazy), graph, sums


def _scene_labels(
    tiles: Sequence[Tile], indices: NDArray[np.intp], offsets: NDArray[np.intp], mapping: Labels, lazy: bool
) -> Any:
    """Lay the tiles out as `indices` says. Label k of tile t becomes mapping[offsets[t] + k]."""
    layout = indices.shape
    blocks = {
        at: partial(tile.labels.unpack, np.insert(mapping[first + 1 : last + 1], 0, 0))
        for at, tile, first, last in zip(np.ndindex(layout), tiles, offsets, offsets[1:])
    }
    chunks = tuple(
        tuple(tiles[int(index)].labels.shape[axis] for index in np.moveaxis(indices, axis, 0).reshape(count, -1)[:, 0])
        for axis, count in enumerate(layout)
    )
    if not lazy:
        labels = np.empty([sum(sizes) for sizes in chunks], np.int32)
        for window, unpack in zip(product(*(spans(sum(sizes), sizes[0]) for sizes in chunks)), blocks.values()):
            labels[window] = unpack()
        return labels
    from dask.array import Array

    name = f"labels-{uuid.uuid4().hex}"
    return Array({(name, *at): (unpack,) for at, unpack in blocks.items()}, name, chunks, np.int32)


def _join_pairs(count: int, pairs: Edges) -> Labels:
    """The new label for each old one, once the two regions of every pair are joined. Label 0 stays 0."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(pairs)), (pairs["one"], pairs["other"])), (count + 1, count + 1))
    return csgraph.connected_components(links, directed=False)[1].astype(np.int32)


def _seam_edges(
    sides: tuple[Side, Side], axis: int, offsets: NDArray[np.intp], noise: NoiseModel, coarseness: float
) -> tuple[Edges, NDArray[np.bool_]]:
    """The edges between two tiles' regions, in the scene's labels, and which of them only the seam made.

    The seam made an edge if, along most of it, both tiles saw their region go on into the halo.
    """
    near, far = (side.labels.unpack() for side in sides)
    split = near.max()
    far = np.where(far > 0, far + split, 0)
    edges = trace_edges(np.concatenate([near, far], axis), noise, coarseness)
    edges = edges[(edges["one"] <= split) & (edges["other"] > split)]

    def keys(one: Any, other: Any) -> Any:
        return one.astype(np.int64) << 32 | other

    continues = np.unpackbits(sides[0].continues & sides[1].continues, count=near.size).view(np.bool_)
    crossings = np.sort(keys(near.ravel()[continues], far.ravel()[continues]))
    pairs = keys(edges["one"], edges["other"])
    lengths = np.searchsorted(crossings, pairs, "right") - np.searchsorted(crossings, pairs, "left")
    edges["one"] += offsets[0]
    edges["other"] += offsets[1] - split
    return edges, 2 * lengths > edges["length"]
