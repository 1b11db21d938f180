"""Checks an image once, and holds it in the form that the rest of the package takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdlimage._checks import as_array, check_integer
from mdlimage._types import Labels
from mdlimage.images.windows import Window

MAX_PIXELS = 2**30
MAX_SIDE = 2**26
MAX_BANDS = 512
MAX_VALUES = 2**32
_VALUES_PER_STRIP = 2**17
_STRIPS_PER_THREAD = 4
_MOST_PYTHON_THREADS = 4  # more would wait for the interpreter's lock


@dataclass(frozen=True)
class Pixels:
    """An image as C-ordered floats: (rows, columns, bands), after the slices if it is a volume.

    It may share the caller's memory.
    """

    values: NDArray[np.floating[Any]]
    valid: NDArray[np.bool_] | None = None  # None where all pixels are valid
    was_complex: bool = False  # if so, the values are its amplitude
    has_gaps: bool = False  # whether some valid pixels lack a band, which is NaN there
    zones: Labels | None = None  # known areas, from 1, whose borders no region crosses

    @property
    def count(self) -> int:
        """The number of valid pixels."""
        return self.values[..., 0].size if self.valid is None else int(np.count_nonzero(self.valid))

    def band_range(self, band: int) -> tuple[float, float]:
        """The least and greatest valid value of a band; (inf, -inf) if there is none."""
        values, where = self.values[..., band], True if self.valid is None else self.valid
        least = np.fmin.reduce(values, None, initial=np.inf, where=where)
        return float(least), float(np.fmax.reduce(values, None, initial=-np.inf, where=where))

    def crop(self, window: Window | int) -> Pixels:
        """A copy of part of the image, or of one slice of a volume."""
        valid = None if self.valid is None else self.valid[window].copy()
        zones = None if self.zones is None else self.zones[window].copy()
        return replace(self, values=self.values[window].copy(), valid=valid, zones=zones)

    def stacked(self) -> Pixels:
        """A volume as a flat image without zones, with its slices one below the other."""
        valid = None if self.valid is None else self.valid.reshape(-1, self.valid.shape[-1])
        return replace(self, values=self.values.reshape(-1, *self.values.shape[-2:]), valid=valid, zones=None)

    def changes(self) -> NDArray[np.bool_]:
        """Where there is data to measure: a valid pixel differs from a valid one below it or to its right."""
        changes = np.zeros(self.values.shape[:2], np.bool_)
        for here, after in ((np.s_[:-1, :], np.s_[1:, :]), (np.s_[:, :-1], np.s_[:, 1:])):
            differ = ((self.values[here] < self.values[after]) | (self.values[here] > self.values[after])).any(axis=-1)
            changes[here] |= differ if self.valid is None else differ & self.valid[here] & self.valid[after]
        return changes

    def map_strips(self, work: Callable[[slice], float], threads: int) -> list[float]:
        """Call `work` on ranges of rows that are small enough to stay in cache, and the same for any `threads`."""
        rows = max(1, _VALUES_PER_STRIP // self.values[0].size)
        strips = [slice(top, top + rows) for top in range(0, len(self.values), rows)]
        threads = min(threads, _MOST_PYTHON_THREADS, len(strips) // _STRIPS_PER_THREAD)
        if threads <= 1:
            return [work(strip) for strip in strips]
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, strips))


def check_image(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    *,
    allow_empty: bool = False,
    volume: bool = False,
    zones: Labels | None = None,
) -> Pixels:
    """Check the arguments that every segmentation function takes. `allow_empty` admits an all-invalid image."""
    values, hidden = check_bands("image", image, channel_axis, volume)
    usable = np.isfinite(values)
    if hidden is not None:
        usable &= ~hidden
    valid = None if usable.all() else usable.any(axis=-1)
    if mask is not None:
        wanted = _check_mask(mask, values.shape[:-1])
        valid = wanted if valid is None else valid & wanted
    if zones is not None and not zones.all():
        valid = zones > 0 if valid is None else valid & (zones > 0)
    has_gaps = valid is not None and values.shape[-1] > 1 and bool((valid & ~usable.all(axis=-1)).any())
    if not allow_empty and valid is not None and not valid.any():
        cause = "NaN, infinite or masked" if mask is None else "NaN, infinite, masked or False in mask"
        cause += "" if zones is None else ", or outside the zones of `within`"
        raise ValueError(f"image must have a valid pixel, but all {valid.size:,} are {cause}")
    values = np.where(usable, values, np.nan) if has_gaps else values
    return Pixels(values, valid, np.iscomplexobj(image), has_gaps, zones)


def check_bands(
    name: str, image: ArrayLike, channel_axis: int | None, volume: bool = False
) -> tuple[NDArray[np.floating[Any]], NDArray[np.bool_] | None]:
    """Return real values with the bands last, and which of them a masked array hides."""
    array = as_array(name, image, "biufc", "numbers")
    check_size(name, array.shape, channel_axis, volume)

    def bands_last(values: NDArray[Any]) -> NDArray[Any]:
        return values[..., None] if channel_axis is None else np.moveaxis(values, channel_axis, -1)

    with np.errstate(over="ignore"):
        if array.dtype.kind == "c":
            array = np.abs(array)
        dtype = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
        values = np.require(bands_last(array), dtype, ["C", "A"])
    return values, bands_last(np.ma.getmaskarray(np.ma.asarray(image))) if np.ma.is_masked(image) else None


def check_sides(name: str, shape: tuple[int, ...], channel_axis: object, volume: bool = False) -> tuple[int, ...]:
    """Return the shape, less the bands, of an image of any size."""
    sides, bands, rank = list(shape), 1, 3 if volume else 2
    if channel_axis is not None:
        axis = check_integer("channel_axis", channel_axis, -rank - 1, rank)
        if len(shape) != rank + 1:
            raise ValueError(
                f"{name} must be {rank + 1}-D when channel_axis is given{' for a volume' * volume}, got shape {shape}"
            )
        bands = sides.pop(axis)
    elif volume and len(shape) != rank:
        raise ValueError(
            f"{name} must be 3-D as a volume, or 4-D with channel_axis naming its bands, got shape {shape}"
        )
    elif len(shape) != rank:
        raise ValueError(
            f"{name} must be 2-D, or 3-D with channel_axis naming its bands or `volume` set, got shape {shape}"
        )
    if any(size != size for size in shape):
        raise ValueError(f"{name} must have a known shape, got {shape}: call its compute_chunk_sizes")
    if 0 in shape:
        raise ValueError(f"{name} must not be empty, got shape {shape}")
    if bands > MAX_BANDS:
        raise ValueError(f"{name} must have at most {MAX_BANDS} bands along channel_axis={axis}, got shape {shape}")
    return tuple(sides)


def check_size(name: str, shape: tuple[int, ...], channel_axis: int | None, volume: bool = False) -> None:
    """Refuse an image that is too large to work on whole."""
    sides = check_sides(name, shape, channel_axis, volume)
    for count, limit, what in (
        (math.prod(sides), MAX_PIXELS, "pixels"),
        (max(sides), MAX_SIDE, "pixels along a side"),
        (math.prod(shape), MAX_VALUES, "values"),
    ):
        if count > limit:
            raise ValueError(f"{name} must have at most {limit:,} {what}, got shape {shape}")


def check_mask_form(mask: Any, shape: tuple[int, ...]) -> None:
    """Check a NumPy or Dask mask without reading it."""
    if mask.dtype.kind not in "biu":
        raise TypeError(f"mask must be an array of booleans, True where pixels are valid, got dtype {mask.dtype}")
    if mask.shape != shape:
        raise ValueError(f"mask must have the image's rows and columns {shape}, got shape {mask.shape}")


def _check_mask(mask: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    array: NDArray[Any] = np.asarray(mask)
    check_mask_form(array, shape)
    return np.asarray((array != 0) & ~np.ma.getmask(mask))
