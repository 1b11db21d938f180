"""Files that hold an array with any number of axes: which of those are slices, bands and frames."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer
from mdlimage.images.grid import Grid
from mdlimage.images.units import common_unit
from mdlimage.io.images.display import OVERVIEW_SIDE, is_alpha_mask
from mdlimage.io.images.file import Band, Choices, Facts, ImageFile, Spans
from mdlimage.io.paths import reading

Index = tuple[int | slice, ...]
Sizes = Mapping[str, tuple[float, str | None]]  # of a pixel along "X", "Y" and "Z", each with its unit

_NOUNS = {"X": "columns", "Y": "rows", "Z": "slices", "C": "bands", "T": "time points", "?": "pages"}


def assign_axes(declared: str, shape: Sequence[int], choices: Choices) -> list[str | int]:
    """For each axis "X", "Y", "Z", "C" for bands, or the index to which it is fixed.

    `declared` has a letter for each axis: one of those, "T" for time, or "?". Without an "X", all are guessed.
    """
    if "X" not in declared:
        declared = _guess_axes(shape, choices)
    roles: list[str | int] = [letter if size > 1 or letter in "XY" else 0 for letter, size in zip(declared, shape)]

    def first(letters: str) -> int | None:
        return next((roles.index(letter) for letter in letters if letter in roles), None)

    named = choices.channel_axis
    if named is not None and -len(shape) <= named < len(shape) and roles[named] in ("Z", "T", "?"):
        roles[named] = "C"
    if choices.frame is not None and (axis := first("T?" if choices.volume else "T?Z")) is not None:
        roles[axis] = check_integer("`frame`", choices.frame, 1, shape[axis]) - 1
    # Programs that are not told what pages are often call them channels.
    axis = first("?TC" if named is None else "?T") if choices.volume and "Z" not in roles else None
    if axis is not None and (declared[axis] != "C" or axis < declared.index("Y")):
        roles[axis] = "Z"
    if (axis := first("T?")) is not None:
        found = " × ".join(f"{size} {_NOUNS[letter]}" for letter, size in zip(declared, shape) if size > 1)
        as_slices = "" if "Z" in roles else ", `volume` as slices"
        raise ValueError(
            f"it holds {found}. Of the {_NOUNS[declared[axis]]}, `frame` picks one, "
            f"channel_axis {axis} takes them as bands{as_slices}"
        )
    return roles


def _guess_axes(shape: Sequence[int], choices: Choices) -> str:
    letters = ["?"] * len(shape)
    if choices.channel_axis is not None and len(shape) > 2 + choices.volume:
        letters[check_integer("channel_axis", choices.channel_axis, -len(shape), len(shape) - 1)] = "C"
    elif len(shape) > 2 + choices.volume and shape[-1] == 1:
        letters[-1] = "C"
    free = [axis for axis, letter in enumerate(letters) if letter == "?"]
    if len(free) == 3 and not (choices.volume or choices.frame) and shape[free[0]] > 1:
        raise ValueError(f"an array of shape {tuple(shape)} needs channel_axis, the axis of its bands, or `volume`")
    letters[free[-2]], letters[free[-1]] = "Y", "X"
    return "".join(letters)


class ArrayFile(ImageFile):
    """The part of a reader that is the same for every such format."""

    kind: ClassVar[str]  # as in "cannot be read as …"

    def __init__(self, path: str) -> None:
        self._name, self._path = path, str(Path(path).absolute())  # workers may run in another folder
        self._whole: NDArray[Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_whole": None}

    @abstractmethod
    def _take(self, index: Index) -> Any:
        """Part of the stored array. A format that cannot read parts may keep the array in `_whole`."""

    def _describe(
        self,
        declared: str,
        shape: Sequence[int],
        dtype: np.dtype[Any],
        choices: Choices,
        sizes: Sizes | None = None,
        names: Sequence[str | None] = (),
    ) -> None:
        """Set `facts`, from the axes as `assign_axes` takes them."""
        if dtype.kind not in "biufc":
            raise ValueError(f"an image must hold numbers, got dtype {dtype}")
        if len(shape) < 2 or 0 in shape:
            raise ValueError(f"an image must have rows, columns and some pixels, got shape {tuple(shape)}")
        self._roles = roles = assign_axes(declared, shape, choices)
        self._band_shape = tuple(size for role, size in zip(roles, shape) if role == "C")
        spatial = [letter for letter in "ZYX" if letter in roles]
        grid = Grid(tuple(int(shape[roles.index(letter)]) for letter in spatial))
        if sizes and "X" in sizes:
            spacing, unit = common_unit(*zip(*(sizes.get(letter, (1.0, None)) for letter in spatial)))
            grid = replace(grid, spacing=spacing, unit=unit)
        count = math.prod(self._band_shape)
        bands = tuple(map(Band, names if len(names) == count else [None] * count))
        has_frames = any(isinstance(role, int) and size > 1 for role, size in zip(roles, shape))
        self.facts = Facts(grid, bands, np.result_type(dtype, np.float32), (self._name,), has_frames=has_frames)

    def _set_native(self, name: str, fields: Any) -> None:
        self.facts = replace(self.facts, grid=replace(self.facts.grid, native={name: fields}))

    def _tag_alpha(self, band: int) -> None:
        spans = tuple(slice(0, size, -(-size // OVERVIEW_SIDE)) for size in self.facts.grid.shape)
        bands = list(self.facts.bands)
        bands[band] = Band(None, "alpha", is_alpha_mask(self._bands(spans, list(range(len(bands)))), band))
        self.facts, self._whole = replace(self.facts, bands=tuple(bands)), None

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        with reading(self._name, self.kind):
            return self._bands(spans, bands)

    def _bands(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        positions = np.array(np.unravel_index(bands, self._band_shape) if self._band_shape else np.empty((0, 1), int))
        lowest = positions.min(axis=1)
        covered = iter(map(slice, lowest.tolist(), (positions.max(axis=1) + 1).tolist()))
        by_letter = dict(zip("XYZ", spans[::-1]))
        index = (role if isinstance(role, int) else by_letter.get(role) or next(covered) for role in self._roles)
        letters = [role for role in self._roles if isinstance(role, str)]
        order = sorted(range(len(letters)), key=lambda axis: "CZYX".index(letters[axis]))
        block = np.asarray(self._take(tuple(index))).transpose(order)
        return np.array([block[tuple(at)] for at in positions.T - lowest], self.facts.dtype, order="C")


class SliceStack(ImageFile):
    """A volume with a file for each slice."""

    def __init__(self, slices: Sequence[ImageFile]) -> None:
        self._slices, first = slices, slices[0].facts
        for other in (file.facts for file in slices):
            if (other.grid.shape, len(other.bands)) != (first.grid.shape, len(first.bands)):
                found, wanted = ((*facts.grid.shape, len(facts.bands)) for facts in (other, first))
                raise ValueError(
                    f"{other.files[0]}: a slice must have the rows, columns and bands {wanted}, got {found}"
                )
        grid = first.grid
        spacing = grid.spacing and (grid.spacing[-1], *grid.spacing)
        self.facts = replace(
            first,
            grid=replace(grid, shape=(len(slices), *grid.shape), spacing=spacing, native={}),
            dtype=np.result_type(*(file.facts.dtype for file in slices)),
            files=tuple(name for file in slices for name in file.facts.files),
        )

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        return np.stack([file.read(spans[1:], bands) for file in self._slices[spans[0]]], 1, dtype=self.facts.dtype)


class BandStack(ImageFile):
    """A volume whose slices are the bands of a format that knows no others, such as GeoTIFF."""

    def __init__(self, file: ImageFile) -> None:
        self._file, grid = file, file.facts.grid
        self.facts = replace(
            file.facts, grid=replace(grid, shape=(len(file.facts.bands), *grid.shape)), bands=(Band(),)
        )

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        return self._file.read(spans[1:], list(range(spans[0].start, spans[0].stop)))[None]
