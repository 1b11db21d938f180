"""Joins tiles into one region graph, and merges across their seams."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from mdlimage._types import Labels
from mdlimage.segmentation.models.noise_model import NoiseModel, coding_of
from mdlimage.segmentation.regions.graph import Edges, RegionGraph, trace_edges
from mdlimage.segmentation.regions.table import RegionSums
from mdlimage.segmentation.tiling.tile import Side, Tile

_UNSEEN_BOUNDARY_COST = 8.0  # nats per pixel edge of independent noise; several times a ragged boundary's


def join_tiles(
    tiles: Sequence[Tile], across: int, noise: NoiseModel, coarseness: float, threads: int, *, lazy: bool
) -> tuple[Any, RegionGraph, RegionSums]:
    """Return the labels, as Dask if `lazy`, graph and sums of a scene whose rows of tiles are `across` long."""
    offsets = np.cumsum([0] + [tile.graph.count for tile in tiles])
    if offsets[-1] >= np.iinfo(np.int32).max:
        raise ValueError(f"image must have fewer than 2³¹ regions, got {offsets[-1]:,}")
    seams = []
    for index, tile in enumerate(tiles):
        for other, near, far in ((index + 1, "right", "left"), (index + across, "bottom", "top")):
            if other < len(tiles) and (near == "bottom" or other % across):
                sides = tile.sides[near], tiles[other].sides[far]
                seams.append(_seam_edges(sides, offsets[[index, other]], noise, coarseness))
    whole = RegionGraph.concatenate([tile.graph for tile in tiles], *seams)
    mapping, graph = _merge_seams_first(whole, sum(map(len, seams)), noise, threads)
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


def _merge_seams_first(
    whole: RegionGraph, seam_count: int, noise: NoiseModel, threads: int
) -> tuple[Labels, RegionGraph]:
    """A sliver that a seam cut off must find its own region before a neighbour in its tile can claim it."""
    first, joined = replace(whole, edges=whole.edges[len(whole.edges) - seam_count :]).merge(noise, threads=threads)
    edges = whole.edges.copy()
    edges["one"], edges["other"] = first[edges["one"]], first[edges["other"]]
    second, graph = replace(joined, edges=edges[edges["one"] != edges["other"]]).merge(noise, threads=threads)
    return second[first], graph


def _seam_edges(sides: tuple[Side, Side], offsets: Labels, noise: NoiseModel, coarseness: float) -> Edges:
    """The edges between two tiles' regions, in the scene's labels."""
    near, far = sides
    split = near.labels.max()
    labels = np.array([near.labels, np.where(far.labels > 0, far.labels + split, 0)], np.int32)
    edges = trace_edges(labels, noise, coarseness)
    edges = edges[(edges["one"] <= split) & (edges["other"] > split)]

    # A seam is straight, and so the cheapest of boundaries, but only by an accident of the tiling.
    # Where neither tile saw a boundary, keeping one is made dear.
    def keys(one: Any, other: Any) -> Any:
        return one.astype(np.int64) << 32 | other

    unseen = np.sort(keys(*labels[:, near.continues & far.continues]))
    pairs = keys(edges["one"], edges["other"])
    lengths = np.searchsorted(unseen, pairs, "right") - np.searchsorted(unseen, pairs, "left")
    edges["cost"] += _UNSEEN_BOUNDARY_COST * coding_of(noise).boundary_scale * min(coarseness, 1) * lengths
    edges["one"] += offsets[0]
    edges["other"] += offsets[1] - split
    return cast(Edges, edges)
