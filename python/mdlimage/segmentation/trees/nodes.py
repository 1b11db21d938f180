"""A tree's blocks as a table and as lines."""

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Columns, Floats

_SPLITS = np.array(["leaf", "wedge", "four-way", "horizontal", "vertical"])


def node_table(nodes: NDArray[np.void]) -> Columns:
    """The columns of `Partition.tree`."""
    split = _SPLITS[nodes["split"]]
    columns: Columns = {"parent": nodes["parent"].copy()}
    columns.update({name: nodes["box"][name].copy() for name in ("top", "left", "bottom", "right")})
    columns["split"] = split
    for name in ("row0", "column0", "row1", "column1"):
        columns[f"wedge_{name}"] = np.where(split == "wedge", nodes["wedge"][name], np.nan)
    columns["label"] = nodes["label"].copy()
    columns.update({f"length_{name}": nodes[name].copy() for name in ("whole", "two_way", "four_way")})
    return columns


def tree_lines(tree: Columns) -> Floats:
    """The top and left side of every block, and the wedge lines, as (lines, 2 ends, row and column)."""
    top, left, bottom, right = (tree[name] for name in ("top", "left", "bottom", "right"))
    parent = np.maximum(tree["parent"], 0)
    wedges = np.stack([tree[f"wedge_{name}"] for name in ("row0", "column0", "row1", "column1")], axis=-1)
    lines = [
        np.stack([top, left, top, right], axis=-1)[top > top[parent]],
        np.stack([top, left, bottom, left], axis=-1)[left > left[parent]],
        wedges[tree["split"] == "wedge"],
    ]
    return np.concatenate(lines, dtype=np.float64).reshape(-1, 2, 2)
