"""Draws a labelled image: its regions' means, or the image itself, under their boundaries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from numpy.typing import NDArray

from mdlimage._checks import check_integer
from mdlimage._types import Floats
from mdlimage.images.lazy import computed
from mdlimage.images.pixels import check_bands
from mdlimage.images.source import Source

# A larger image is thinned out to this many pixels a side, which is more than a figure shows.
_LARGEST_SIDE = 1024
_SATURATED_PERCENT = 1
_VALUES_PER_READ = 2**24


@dataclass(frozen=True)
class RegionPicture:
    """What there is to draw."""

    labels: Any  # NumPy or Dask
    means: Floats  # (regions, bands)
    is_fill: NDArray[np.bool_]  # (regions, bands)
    scale: str | None
    band_names: tuple[str, ...] | None
    tree_lines: Floats | None  # if the regions are a tree's leaves


def plot_regions(picture: RegionPicture, ax: Axes | None, image: Source | None, band: int | None, color: Any) -> Axes:
    """Draw the boundaries over the means, or over `image`. Of a volume, the middle slice is drawn."""
    *depth, rows, columns = picture.labels.shape
    middle = tuple(slice(count // 2, count // 2 + 1) for count in depth)
    row_step, column_step = -(-rows // _LARGEST_SIDE), -(-columns // _LARGEST_SIDE)
    thinned = picture.labels[*middle, ::row_step, ::column_step]
    labels = np.asarray(thinned).reshape(thinned.shape[-2:])
    shown = _bands_to_show(picture.means.shape[1], band)
    if image is None:
        values, lookup = np.pad(picture.means[:, shown], ((1, 0), (0, 0)), constant_values=np.nan), labels
    else:
        if image.band_count != picture.means.shape[1]:
            raise ValueError(
                f"image must have the segmented image's {picture.means.shape[1]} bands, got {image.band_count}"
            )
        values = np.where(labels.reshape(-1, 1) > 0, _thinned(image, middle, row_step, column_step, shown), np.nan)
        lookup = np.arange(labels.size, dtype=np.int32).reshape(labels.shape)
    sparse = np.s_[::4, ::4] if labels.size > 4096 else np.s_[:, :]
    some = lookup[sparse].ravel()
    # Fill values and saturation would wash out the rest, so flat regions set the limits only if nothing else does.
    in_varied = np.r_[False, ~picture.is_fill[:, shown].all(axis=1)][labels[sparse].ravel()]
    values, unit = _for_display(values, picture.scale)
    low, high = _limits(values[some[in_varied] if len(np.unique(some[in_varied])) > 3 else some])

    if ax is None:
        ax = plt.subplots(layout="constrained")[1]
    height, width = thinned.shape[-2:]
    extent = (-0.5, width * column_step - 0.5, height * row_step - 0.5, -0.5)
    if len(shown) == 1:
        ax.imshow(values[:, 0].take(lookup), "gray", vmin=low[0], vmax=high[0], extent=extent)
    else:
        shades = np.c_[np.nan_to_num(np.clip((values - low) / (high - low), 0, 1)), np.isfinite(values[:, 0])]
        ax.imshow((255 * shades).astype(np.uint8).take(lookup, axis=0), extent=extent)

    lines = _boundary_lines(labels) * [row_step, column_step] if picture.tree_lines is None else picture.tree_lines
    # One broken line draws much faster than a collection of segments.
    points = np.concatenate([lines - 0.5, np.full((len(lines), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    ax.plot(points[:, 1], points[:, 0], color=color, linewidth=0.6, snap=False)
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), xlabel="column", ylabel="row")

    names = picture.band_names or [f"band {index + 1}" for index in range(picture.means.shape[1])]
    content = ", ".join(names[index] for index in shown) if len(names) > 1 or names[0] not in ("1", "band 1") else ""
    noun = ("region", "regions") if picture.tree_lines is None else ("leaf", "leaves")
    details = " in ".join(filter(None, [content, unit])) if content else unit
    title = f"{len(picture.means):,} {noun[len(picture.means) != 1]}" + (f" ({details})" if details else "")
    ax.set_title(title, parse_math=False)
    return ax


def _thinned(image: Source, middle: tuple[slice, ...], row_step: int, column_step: int, bands: list[int]) -> Floats:
    """(pixels, bands) of the thinned image, read a strip at a time."""
    rows, columns = image.shape[-2:]
    height = row_step * max(1, _VALUES_PER_READ // (columns * image.band_count * row_step))
    parts = []
    for top in range(0, rows, height):
        window = computed(image.window(*middle, slice(top, top + height)))
        values, _ = check_bands("image", window, image.channel_axis, image.is_volume)
        parts.append(values[..., ::row_step, ::column_step, bands].reshape(-1, len(bands)))
    return np.concatenate(parts, dtype=np.float64)


def _bands_to_show(count: int, band: int | None) -> list[int]:
    if band is not None:
        return [check_integer("band", band, 0, count - 1)]
    if count in (3, 4):
        return [0, 1, 2]
    return [0] if count < 3 else [count // 2, count // 3, count // 6]


def _for_display(values: Floats, scale: str | None) -> tuple[Floats, str]:
    """The values, in dB for speckle, and the name of their unit."""
    if scale in (None, "dB"):
        return values, scale or ""
    least = np.min(values, axis=0, initial=np.finfo(np.float64).max, where=values > 0)
    return (20 if scale == "amplitude" else 10) * np.log10(np.maximum(values, least)), "dB"


def _limits(values: Floats) -> tuple[Floats, Floats]:
    finite = values[np.isfinite(values).all(axis=1)]
    if len(finite) == 0:
        return np.zeros(values.shape[1]), np.ones(values.shape[1])
    low, high = np.percentile(finite, [_SATURATED_PERCENT, 100 - _SATURATED_PERCENT], axis=0)
    low, high = np.where(low < high, [low, high], [finite.min(axis=0), finite.max(axis=0)])
    margin = np.where(low < high, 0, np.maximum(np.abs(low), 1))
    return low - margin, high + margin


def _boundary_lines(labels: NDArray[np.int32]) -> NDArray[np.intp]:
    """(lines, 2 ends, row and column) of pixel corners. Straight runs of pixel edges are one line."""

    def level_lines(differ: NDArray[np.bool_]) -> NDArray[np.intp]:
        changes = np.diff(differ, axis=1, prepend=False, append=False)
        row, column = np.divmod(np.flatnonzero(changes), changes.shape[1])
        return np.stack([row + 1, column], axis=-1).reshape(-1, 2, 2)

    upright = level_lines(np.ascontiguousarray((labels[:, 1:] != labels[:, :-1]).T))
    return np.concatenate([level_lines(labels[1:] != labels[:-1]), upright[..., ::-1]])
