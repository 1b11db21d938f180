"""Image files on one grid, stacked as bands."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_choice, check_integer, check_numbers
from mdlimage.images.grid import Grid
from mdlimage.images.stored import StoredImage
from mdlimage.io.images.axes import ArrayFile, BandStack, SliceStack
from mdlimage.io.images.display import PALETTE_CHOICES
from mdlimage.io.images.file import Choices, ImageFile, Spans
from mdlimage.io.images.formats import open_file
from mdlimage.io.images.names import in_slice_order, numbered_where_equal, short_names
from mdlimage.io.images.vectors import PolygonImage, are_polygons, is_vector_file
from mdlimage.io.paths import PathLike


class _Placed(NamedTuple):
    """A file, and the row and column of the scene at which it begins."""

    file: ImageFile
    start: tuple[int, int]

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        """Read a window of the scene, with NaN beyond the file's edges."""
        facts = self.file.facts
        start = (0,) * (len(spans) - 2) + self.start
        inside = [
            np.clip((span.start - at, span.stop - at), 0, size).tolist()
            for span, at, size in zip(spans, start, facts.grid.shape)
        ]
        shape = tuple(span.stop - span.start for span in spans)
        if all(first < last for first, last in inside):
            values = self.file.read(tuple(slice(*ends) for ends in inside), bands)
            before = [first + at - span.start for (first, _), at, span in zip(inside, start, spans)]
            margins = [(0, 0), *((left, size - got - left) for left, size, got in zip(before, shape, values.shape[1:]))]
            return values if values.shape[1:] == shape else np.pad(values, margins, constant_values=np.nan)
        return np.full((len(bands), *shape), np.nan, facts.dtype)


_FileBand = tuple[_Placed, int]


@dataclass(frozen=True)
class Scene(StoredImage):
    """An image on disk: (rows, columns, bands), or (slices, rows, columns, bands). Pixels are read when it is sliced.

    Values have the file's scale and offset applied, and are NaN where invalid.
    """

    _bands: tuple[_FileBand, ...]
    _masks: tuple[_FileBand, ...]  # the files' own, such as alpha: zero or NaN where pixels are invalid
    _user_mask: Scene | None = None

    @classmethod
    def of_file(cls, file: ImageFile) -> Scene:
        """The first band of one file, on its own grid."""
        return cls(file.facts.grid, ("1",), file.facts.files, ((_Placed(file, (0, 0)), 0),), ())

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(placed.file.facts.dtype for placed, _ in self._bands))

    @property
    def stored_by_rows(self) -> bool:
        return any(placed.file.facts.stored_by_rows for placed, _ in self._bands)

    def __getitem__(self, window: slice | tuple[slice, ...]) -> NDArray[Any]:
        given = window if isinstance(window, tuple) else (window,)
        sides = self.grid.shape
        if len(given) > len(sides) or not all(isinstance(span, slice) and span.step in (None, 1) for span in given):
            raise TypeError(f"a scene is read by slices of rows and columns without a step, got {window!r}")
        ranges = [range(size)[span] for size, span in zip(sides, (*given, *[slice(None)] * len(sides)))]
        spans = tuple(slice(kept.start, kept.start + len(kept)) for kept in ranges)
        # Each file is read once, so that its interleaved bands are decoded once.
        wanted = (*self._bands, *self._masks)
        reads = {
            placed: iter(placed.read(spans, [band for owner, band in wanted if owner == placed]))
            for placed in dict(wanted)
        }
        planes = [next(reads[placed]) for placed, _ in self._bands]
        values = np.stack(planes, axis=-1) if len(planes) > 1 else planes[0][..., None]
        for placed, _ in self._masks:
            values[np.nan_to_num(next(reads[placed])) == 0] = np.nan
        if self._user_mask is not None:
            values[~self._user_mask.is_marked(spans)] = np.nan
        return values

    def is_marked(self, window: slice | tuple[slice, ...]) -> NDArray[np.bool_]:
        """The scene as a mask: True where some band is neither zero nor invalid, so paint of any colour counts."""
        return np.asarray(np.nan_to_num(self[window]).any(axis=-1))


def open_image(
    *paths: PathLike,
    bands: Sequence[int | str] | int | None = None,
    mask: Any = None,
    channel_axis: int | None = None,
    volume: bool = False,
    bbox: Sequence[float] | None = None,
    frame: int | None = None,
    series: int | None = None,
    palette: str = "auto",
) -> Scene:
    """Open image files for `segment`. The manual's page on files lists the formats.

    Args:
        *paths: One file, or several on one grid, whose bands are stacked. If their footprints differ, the scene is
            the part that they share.
        bands: The bands or variables to keep, by name or by number from 1 in the stack.
        mask: A file on the same grid that is nonzero, in any band, where pixels are valid. It may also be polygons
            around those pixels, or a file of polygons.
        channel_axis: The axis of the bands, in a file that does not say.
        volume: Take the pages of a file that does not say what they are, or several flat files, as slices.
            Numbered files in alphabetical order are sorted by their numbers.
        bbox: Crop to (left, bottom, right, top) in the image's coordinates; without georeferencing, in pixels.
        frame: The time point or page to read, from 1.
        series: Which of a file's separate images to read, from 1.
        palette: "colors" reads a palette's red, green and blue, and "values" its indices. "auto" takes the indices
            if the palette is a smooth ramp.
    """
    if not paths:
        raise TypeError("open_image needs at least one path")
    bands = [bands] if isinstance(bands, str | int) else bands
    names = tuple(band for band in bands or () if isinstance(band, str))
    if channel_axis is not None:
        check_integer("channel_axis", channel_axis, -8, 7)
    choices = Choices(names, channel_axis, volume, frame, series, check_choice("palette", palette, PALETTE_CHOICES))
    files = [open_file(path, choices) for path in paths]
    if frame not in (None, 1) and not any(file.facts.has_frames for file in files):
        raise ValueError(f"{paths[0]}: it has no time points or pages for `frame` to pick from")
    if volume and len(files) > 1 and not any(file.facts.grid.is_volume for file in files):
        paths, files = paths[:1], [SliceStack([files[index] for index in in_slice_order(paths)])]
    elif volume:
        files = [_as_volume(path, file) for path, file in zip(paths, files)]

    grid = _shared_grid(paths, files)
    if bbox is not None:
        box = check_numbers("bbox", bbox)
        if box.shape != (4,):
            raise ValueError(f"bbox must be (left, bottom, right, top), got {bbox!r}")
        grid = grid.cropped(grid.window_of(box))
    scene = _stack(paths, files, grid, bands)
    if mask is None:
        return scene
    if not (isinstance(mask, str | os.PathLike) or are_polygons(mask)):
        raise TypeError(f"mask must be a path or polygons, got {type(mask).__name__}; pass an array to segment")
    cover = open_on_grid(mask, grid, replace(choices, palette="values"), paths[0])
    return replace(scene, files=scene.files + cover.files, _user_mask=cover)


def open_on_grid(source: Any, grid: Grid, choices: Choices, image: PathLike = "the image") -> Scene:
    """Open a raster, or polygons, that go with an image. Where they do not cover it, a raster is NaN and polygons 0."""
    if are_polygons(source) or is_vector_file(os.fspath(source)):
        return Scene.of_file(PolygonImage(source, grid))
    file = open_file(source, replace(choices, names=(), volume=grid.is_volume, is_companion=True))
    file = _as_volume(source, file) if grid.is_volume else file
    _locate(source, file, image, grid)
    return _stack([source], [file], grid, None)


def _as_volume(path: PathLike, file: ImageFile) -> ImageFile:
    if file.facts.grid.is_volume:
        return file
    if isinstance(file, ArrayFile) or len(file.facts.bands) < 2:
        raise ValueError(
            f"{path}: it must have slices to go with `volume`, got a flat image of {file.facts.grid.shape}"
        )
    return BandStack(file)


def _locate(path: PathLike, file: ImageFile, image: PathLike, grid: Grid) -> tuple[int, int]:
    try:
        return grid.locate(file.facts.grid)
    except ValueError as error:
        raise ValueError(f"{path} is not on the grid of {image}: {error}") from None


def _shared_grid(paths: Sequence[PathLike], files: Sequence[ImageFile]) -> Grid:
    """The grid of the first file that has georeferencing or a pixel size, cropped to what all cover."""
    grids = [file.facts.grid for file in files]
    leader = max(
        range(len(grids)), key=lambda at: (bool(grids[at].world_crs), grids[at].is_placed, bool(grids[at].spacing))
    )
    grid = grids[leader]
    starts = np.array(
        [
            (0, 0) if own is grid else _locate(path, file, paths[leader], grid)
            for path, file, own in zip(paths, files, grids)
        ]
    )
    first, last = starts.max(axis=0).tolist(), (starts + [own.shape[-2:] for own in grids]).min(axis=0).tolist()
    if first[0] >= last[0] or first[1] >= last[1]:
        raise ValueError(f"the {len(paths)} files from {paths[0]} on have no pixel in common")
    return grid.cropped((slice(first[0], last[0]), slice(first[1], last[1])))


def _stack(
    paths: Sequence[PathLike], files: Sequence[ImageFile], grid: Grid, bands: Sequence[int | str] | None
) -> Scene:
    entries = []
    for short, file in zip(short_names(paths), files):
        placed = _Placed(file, (0, 0) if file.facts.grid is grid else grid.locate(file.facts.grid))
        is_single = sum(not band.is_mask for band in file.facts.bands) == 1
        for index, band in enumerate(file.facts.bands):
            in_stack = short if is_single and not band.is_mask else f"{short}_{index + 1}"
            entries.append(
                (band._replace(name=band.name or (in_stack if len(paths) > 1 else str(index + 1))), (placed, index))
            )
    if len(files) > 1:  # so that one file's alpha does not shift the numbers of the next one's bands
        entries.sort(key=lambda entry: entry[0].is_mask)
    names = numbered_where_equal([str(band.name) for band, _ in entries])
    groups = [band.group for band, _ in entries]
    if bands is None:
        chosen = [index for index, (band, _) in enumerate(entries) if not band.is_mask]
    else:
        chosen = [index for band in bands for index in _band_indices(band, names, groups)]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"bands must name at least one band, and none twice, got {bands!r}")
    data = tuple(entries[index][1] for index in chosen)
    if len({placed.file.facts.dtype.kind for placed, _ in data}) > 1:
        raise ValueError(f"complex and real bands cannot be stacked, got {', '.join(map(str, paths))}")
    masks = tuple(at for band, at in entries if band.is_mask and at not in data and at[0] in dict(data))
    used = tuple(os.path.abspath(name) for file in files for name in file.facts.files)  # noqa: PTH100
    return Scene(grid, tuple(names[index] for index in chosen), used, data, masks)


def _band_indices(band: int | str, names: list[str], groups: list[str | None]) -> list[int]:
    if not isinstance(band, str):
        if isinstance(band, int) and band > len(names) and str(band) in names:  # such as a wavelength
            return [names.index(str(band))]
        return [check_integer("bands", band, 1, len(names)) - 1]
    for candidates in (names, groups):
        if found := [index for index, name in enumerate(candidates) if name and name.casefold() == band.casefold()]:
            return found
    known = list(dict.fromkeys(group or name for name, group in zip(names, groups)))
    raise ValueError(f"bands must be among {', '.join(known[:40])}{', …' * (len(known) > 40)}, got {band!r}")
