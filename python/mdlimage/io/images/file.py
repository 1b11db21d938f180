"""What every image format provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer
from mdlimage.images.grid import Grid

Spans = tuple[slice, ...]  # one for each axis of a grid, with its bounds given


@dataclass(frozen=True)
class Choices:
    """The arguments of `open_image` that say how to take a file."""

    names: tuple[str, ...] = ()  # of the bands that were asked for
    channel_axis: int | None = None
    volume: bool = False
    frame: int | None = None
    series: int | None = None
    palette: str = "auto"
    is_companion: bool = False  # a mask or the like, to which choices made for the image may not apply

    def pick_series(self, names: list[str]) -> int:
        """The index of one among a file's separate images."""
        if len(names) == 1 and (self.series is None or self.is_companion):
            return 0
        if self.series is None:
            listed = "; ".join(f"{number}: {name}" for number, name in enumerate(names[:12], 1))
            raise ValueError(
                f"it holds {len(names)} images ({listed}{'; …' * (len(names) > 12)}): pick one with `series`"
            )
        return check_integer("`series`", self.series, 1, len(names)) - 1


class Band(NamedTuple):
    name: str | None = None
    group: str | None = None  # another name that picks it, with any others of the group
    is_mask: bool = False  # if so, it is zero at invalid pixels, and data only if it is asked for


@dataclass(frozen=True)
class Facts:
    """What a file holds."""

    grid: Grid
    bands: tuple[Band, ...]
    dtype: np.dtype[Any]  # floating or complex, and wide enough for every value
    files: tuple[str, ...]  # all that it depends on, with headers and other side files
    stored_by_rows: bool = False  # a narrow window costs as much to read as the full width
    has_frames: bool = False  # whether `Choices.frame` was used


class ImageFile(ABC):
    """One image on disk. It keeps no file open, so it pickles and several threads can read it."""

    facts: Facts

    @abstractmethod
    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        """Return a new array (bands, ...) of `facts.dtype`, NaN where invalid."""
