"""Names for bands and columns, made from the names of files."""

import re
from collections import Counter
from collections.abc import Sequence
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


def numbered_where_equal(names: Sequence[str]) -> list[str]:
    """GeoPackage columns are not told apart by case."""
    uses = Counter(name.casefold() for name in names)
    return [name if uses[name.casefold()] == 1 else f"{name}_{number}" for number, name in enumerate(names, 1)]
