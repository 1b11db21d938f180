"""Draws a labelled image: its regions' means, or the image itself, under their boundaries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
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
_SAMPLING_STEP = 17  # pixels, for the limits of the grey scale
_MOST_UNSAMPLED = 4096  # pixels
_SECTIONS = {2: [(0, 1)], 3: [(1, 2), (0, 2), (0, 1)]}


@dataclass(frozen=True)
class RegionPicture:
    """What there is to draw."""

    labels: Any  # NumPy or Dask
    means: Floats  # (regions, bands)
    is_fill: NDArray[np.bool_]  # (regions, bands)
    scale: str | None
    band_names: tuple[str, ...] | None
    tree_lines: Floats | None  # if the regions are a tree's leaves
    spacing: tuple[float, ...] | None = None
    are_objects: bool = False  # if so, label 0 is their background, and is drawn too


@dataclass(frozen=True)
class _Section:
    """A flat image, or a plane of a volume, thinned out."""

    axes: tuple[int, int]  # of the whole, that run down and across
    window: tuple[slice, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], axes: tuple[int, int]) -> _Section:
        window = [slice(size // 2, size // 2 + 1) for size in shape]
        for axis in axes:
            window[axis] = slice(0, shape[axis], -(-shape[axis] // _LARGEST_SIDE))
        return cls(axes, tuple(window))

    @property
    def steps(self) -> list[int]:
        return [self.window[axis].step for axis in self.axes]

    def labels(self, labels: Any) -> NDArray[np.int32]:
        thinned = labels[self.window]
        return np.asarray(thinned).reshape([thinned.shape[axis] for axis in self.axes])

    def values(self, image: Source, bands: list[int]) -> Floats:
        """(pixels, bands), read a strip at a time."""
        (down, across), (row_step, column_step) = self.axes, self.steps
        height = row_step * max(1, _VALUES_PER_READ // (image.shape[across] * image.band_count * row_step))
        spans, thinning = [slice(span.start, span.stop) for span in self.window], [slice(None)] * len(self.window)
        thinning[down], thinning[across] = slice(None, None, row_step), slice(None, None, column_step)
        parts = []
        for top in range(0, image.shape[down], height):
            spans[down] = slice(top, top + height)
            values, hidden = check_bands("image", computed(image.window(*spans)), image.channel_axis, image.is_volume)
            values = values if hidden is None else np.where(hidden, np.nan, values)
            parts.append(values[tuple(thinning)][..., bands].reshape(-1, len(bands)))
        return np.concatenate(parts, dtype=np.float64)


def plot_regions(picture: RegionPicture, ax: Axes | None, image: Source | None, band: int | None, color: Any) -> Axes:
    """Draw the boundaries over the means, or over `image`. Of a volume, three sections are drawn."""
    shape, band_count = picture.labels.shape, picture.means.shape[1]
    if image is not None and image.band_count != band_count:
        raise ValueError(f"image must have the segmented image's {band_count} bands, got {image.band_count}")
    shown = _bands_to_show(band_count, band)
    sections = [_Section.of(shape, axes) for axes in _SECTIONS[len(shape)]]
    labels = [section.labels(picture.labels) for section in sections]
    # The sections' pixels go end to end, so that one scale serves them all.
    regions = np.concatenate([part.ravel() for part in labels])
    if image is None:
        values, lookup = np.pad(picture.means[:, shown], ((1, 0), (0, 0)), constant_values=np.nan), regions
    else:
        values = np.vstack([section.values(image, shown) for section in sections])
        lookup = np.arange(len(regions), dtype=regions.dtype)
        values[(regions == 0) & (not picture.are_objects)] = np.nan
    values, unit = _for_display(values, picture.scale)
    sparse = slice(None, None, 1 if len(regions) <= _MOST_UNSAMPLED else _SAMPLING_STEP)
    # Fill values and saturation would wash out the rest, so flat regions set the limits only if nothing else does.
    in_varied = np.r_[picture.are_objects, ~picture.is_fill[:, shown].all(axis=1)][regions[sparse]]
    some = lookup[sparse]
    low, high = _limits(values[some[in_varied] if len(np.unique(some[in_varied])) > 3 else some])
    if len(shown) == 1:
        colors, style = values[:, 0], {"cmap": "gray", "vmin": low[0], "vmax": high[0]}
    else:
        shades = np.c_[np.nan_to_num(np.clip((values - low) / (high - low), 0, 1)), np.isfinite(values[:, 0])]
        colors, style = (255 * shades).astype(np.uint8), {}

    panels = _panels(ax, len(sections))
    lookups = np.split(lookup, np.cumsum([part.size for part in labels[:-1]]))
    for panel, section, part, indices in zip(panels, sections, labels, lookups):
        height, width = np.multiply(part.shape, section.steps)
        extent = (-0.5, width - 0.5, height - 0.5, -0.5)
        panel.imshow(colors.take(indices.reshape(part.shape), axis=0), extent=extent, **style)
        lines = _boundary_lines(part) * section.steps if picture.tree_lines is None else picture.tree_lines
        _draw_lines(panel, lines, color)
        _label_axes(panel, section, shape, picture.spacing)
    panels[0].set_title(_title(picture, shown, unit), parse_math=False)
    return panels[0]


def _panels(ax: Axes | None, count: int) -> list[Axes]:
    """Axes side by side in the place of `ax`, which becomes the first."""
    if ax is None:
        from matplotlib import pyplot as plt

        size = None if count == 1 else (4 * count, 4.5)
        return list(plt.subplots(1, count, squeeze=False, layout="constrained", figsize=size)[1][0])
    if count == 1:
        return [ax]
    if (place := ax.get_subplotspec()) is None:
        left, bottom, right, top = ax.get_position().extents
        place = ax.figure.add_gridspec(1, 1, left=left, bottom=bottom, right=right, top=top)[0]
    cells = place.subgridspec(1, count)
    ax.set_subplotspec(cells[0])
    return [ax, *(ax.figure.add_subplot(cells[index]) for index in range(1, count))]


def _draw_lines(ax: Axes, lines: NDArray[Any], color: Any) -> None:
    # One broken line draws much faster than a collection of segments.
    points = np.concatenate([lines - 0.5, np.full((len(lines), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    ax.plot(points[:, 1], points[:, 0], color=color, linewidth=0.6, snap=False)


def _label_axes(ax: Axes, section: _Section, shape: tuple[int, ...], spacing: tuple[float, ...] | None) -> None:
    names, (down, across) = ("slice", "row", "column")[-len(shape) :], section.axes
    place = "".join(f", at {names[axis]} {shape[axis] // 2}" for axis in range(len(shape)) if axis not in section.axes)
    ax.set(xlim=(-0.5, shape[across] - 0.5), ylim=(shape[down] - 0.5, -0.5))
    ax.set(xlabel=names[across] + place, ylabel=names[down], aspect=spacing[down] / spacing[across] if spacing else 1)


def _title(picture: RegionPicture, shown: list[int], unit: str) -> str:
    names = picture.band_names or [f"band {index + 1}" for index in range(picture.means.shape[1])]
    content = ", ".join(names[index] for index in shown) if len(names) > 1 or names[0] not in ("1", "band 1") else ""
    noun = ("object", "objects") if picture.are_objects else ("region", "regions")
    noun = noun if picture.tree_lines is None else ("leaf", "leaves")
    details = " in ".join(filter(None, [content, unit])) if content else unit
    return f"{len(picture.means):,} {noun[len(picture.means) != 1]}" + (f" ({details})" if details else "")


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
