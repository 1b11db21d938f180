"""What the names of files say: names for bands and columns, and the order of slices."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path

from mdlimage.io.paths import PathLike

_LONGEST_NAME = 32


def stem_of(path: PathLike) -> str:
    """A file's name without its suffix, which may be a double one such as .nii.gz or .ome.tif."""
    return re.sub(r"(?i)\.(nii|ome)$", "", Path(path).stem)


def short_names(paths: Sequence[PathLike]) -> list[str]:
    """The files' stems. Where those are long, the fewest words of them that tell the files apart."""
    stems = [stem_of(path) for path in paths]
    long = list(dict.fromkeys(stem for stem in stems if len(stem) > _LONGEST_NAME))
    words = [re.split(r"[_\s.]+", stem) for stem in long]
    kept: list[list[str]] = [[] for _ in long]
    for position in range(max(map(len, words), default=0)):
        more = [old + own[position : position + 1] for old, own in zip(kept, words)]
        if len(set(map(tuple, more))) > len(set(map(tuple, kept))):
            kept = more
    # A product's name ends with what it holds, such as VV.
    short = {stem: "_".join(chosen or own[-1:])[-_LONGEST_NAME:] for stem, chosen, own in zip(long, kept, words)}
    return [short.get(stem) or stem[-_LONGEST_NAME:] for stem in stems]


def distinct_names(paths: Sequence[PathLike]) -> list[str]:
    """A name for each file of a batch: its stem, or else its whole name, or else its stem after its folders."""
    folders = [Path(path).absolute().parent.parts for path in paths]
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders))))
    with_folders = ["_".join([*own[shared:], stem_of(path)]) for own, path in zip(folders, paths)]
    candidates = [stem_of(path) for path in paths], [Path(path).name for path in paths], with_folders
    return next((names for names in candidates if len(set(names)) == len(names)), candidates[1])


def in_slice_order(paths: Sequence[PathLike]) -> list[int]:
    """The indices of files that are slices of one volume, from the first slice to the last.

    A shell lists 10.tif before 2.tif, so names that differ only in their numbers, and that come in alphabetical order,
    are sorted by those numbers. Any other order was chosen by the user, and is kept.
    """
    names, given = [os.fspath(path) for path in paths], list(range(len(paths)))
    # Some locales ignore punctuation when they sort.
    is_alphabetical = any(names == sorted(names, key=key) for key in (str, partial(re.sub, r"[\W_]", "")))
    if not is_alphabetical or len({re.sub(r"\d+", "0", name) for name in names}) > 1:
        return given
    return sorted(given, key=lambda index: list(map(int, re.findall(r"\d+", names[index]))))


def numbered_where_equal(names: Sequence[str]) -> list[str]:
    """Add its position to each name that is repeated, ignoring letter case as a GeoPackage's columns do."""
    uses = Counter(name.casefold() for name in names)
    return [name if uses[name.casefold()] == 1 else f"{name}_{number}" for number, name in enumerate(names, 1)]
