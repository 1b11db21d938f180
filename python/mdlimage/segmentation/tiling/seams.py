"""Joins tiles into one region graph, and merges across their seams."""

import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Labels
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.regions.graph import Edges, RegionGraph, trace_edges
from mdlimage.segmentation.regions.table import RegionSums
from mdlimage.segmentation.tiling.tile import Side, Tile


def join_tiles(
    tiles: Sequence[Tile], across: int, noise: NoiseModel, coarseness: float, threads: int, *, lazy: bool
) -> tuple[Any, RegionGraph, RegionSums]:
    """Return the labels, as Dask if `lazy`, graph and sums of a scene whose rows of tiles are `across` long."""
    offsets = np.cumsum([0] + [tile.graph.count for tile in tiles])
    if offsets[-1] >= np.iinfo(np.int32).max:
        raise ValueError(f"image must have fewer than 2³¹ regions, got {offsets[-1]:,}")
    seams, agreed = [], []
    for index, tile in enumerate(tiles):
        for other, near, far in ((index + 1, "right", "left"), (index + across, "bottom", "top")):
            if other < len(tiles) and (near == "bottom" or other % across):
                sides = tile.sides[near], tiles[other].sides[far]
                edges, is_unseen = _seam_edges(sides, offsets[[index, other]], noise, coarseness)
                seams.append(edges)
                agreed.append(edges[is_unseen])
    whole = RegionGraph.concatenate([tile.graph for tile in tiles], *seams)
    joined = _join_pairs(whole.count, np.concatenate([whole.edges[:0], *agreed]))
    # A sliver that a seam cut off has found its own region, so a neighbour in its tile can no longer claim it.
    merged, graph = whole.regrouped(joined).merge(noise, threads=threads)
    mapping = merged[joined]
    sums = RegionSums.concatenate([tile.sums for tile in tiles]).regroup(mapping)

    blocks = {
        divmod(index, across): partial(tile.labels.unpack, np.insert(mapping[first + 1 : last + 1], 0, 0))
        for index, (tile, first, last) in enumerate(zip(tiles, offsets, offsets[1:]))
    }
    if not lazy:
        rows = [[blocks[row, column]() for column in range(across)] for row in range(len(tiles) // across)]
        return np.block(rows), graph, sums
    from dask.array.core import Array

    name = f"labels-{uuid.uuid4().hex}"
    chunks = tuple(
        tuple(tile.labels.shape[axis] for tile in line) for axis, line in enumerate((tiles[::across], tiles[:across]))
    )
    return Array({(name, *at): (unpack,) for at, unpack in blocks.items()}, name, chunks, np.int32), graph, sums


def _join_pairs(count: int, pairs: Edges) -> Labels:
    """Each label's new one, with 0 for 0, once the ends of every edge are one region."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(pairs)), (pairs["one"], pairs["other"])), (count + 1, count + 1))
    return csgraph.connected_components(links, directed=False)[1].astype(np.int32)


def _seam_edges(
    sides: tuple[Side, Side], offsets: NDArray[np.intp], noise: NoiseModel, coarseness: float
) -> tuple[Edges, NDArray[np.bool_]]:
    """The edges between two tiles' regions, in the scene's labels, and those of which neither tile saw the most."""
    near, far = sides
    split = near.labels.max()
    labels = np.array([near.labels, np.where(far.labels > 0, far.labels + split, 0)], np.int32)
    edges = trace_edges(labels, noise, coarseness)
    edges = edges[(edges["one"] <= split) & (edges["other"] > split)]

    def keys(one: Any, other: Any) -> Any:
        return one.astype(np.int64) << 32 | other

    unseen = np.sort(keys(*labels[:, near.continues & far.continues]))
    pairs = keys(edges["one"], edges["other"])
    lengths = np.searchsorted(unseen, pairs, "right") - np.searchsorted(unseen, pairs, "left")
    edges["one"] += offsets[0]
    edges["other"] += offsets[1] - split
    return edges, 2 * lengths > edges["length"]
