"""Image files on one grid, stacked as bands."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer
from mdlimage.images.grid import Grid
from mdlimage.images.stored import StoredImage
from mdlimage.io.layers import Layer, open_layer
from mdlimage.io.paths import PathLike


@dataclass(frozen=True)
class Scene(StoredImage):
    """An image on disk, of shape (rows, columns, bands). Pixels are read when it is sliced.

    Values have the file's scale and offset applied, and are NaN where invalid.
    """

    files: tuple[str, ...]
    _bands: tuple[tuple[Layer, int], ...]
    _mask: Layer | None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(layer.facts.dtype for layer, _ in self._bands))

    @property
    def stored_by_rows(self) -> bool:
        return any(layer.facts.stored_by_rows for layer, _ in self._bands)

    def __getitem__(self, window: slice | tuple[slice, slice]) -> NDArray[Any]:
        rows, columns = window if isinstance(window, tuple) else (window, slice(None))
        if not all(isinstance(span, slice) and span.step in (None, 1) for span in (rows, columns)):
            raise TypeError(f"a scene is read by slices of rows and columns without a step, got {window!r}")
        rows, columns = (slice(*span.indices(count)[:2]) for span, count in zip((rows, columns), self.grid.shape))
        # One read a file, which decodes interleaved bands once.
        reads = {
            layer: iter(layer.read(rows, columns, [band for owner, band in self._bands if owner is layer]))
            for layer in dict(self._bands)
        }
        planes = [next(reads[layer]) for layer, _ in self._bands]
        values = np.stack(planes, axis=-1) if len(planes) > 1 else planes[0][..., None]
        if self._mask is not None:
            values[np.nan_to_num(self._mask.read(rows, columns, [0])[0]) == 0] = np.nan
        return values


def open_image(
    *paths: PathLike,
    bands: Sequence[int | str] | None = None,
    mask: PathLike | None = None,
    channel_axis: int | None = None,
) -> Scene:
    """Open image files for `segment`: whatever rasterio reads, ``.npy`` and MSTAR chips.

    Args:
        *paths: One file, or several on one grid, whose bands are stacked.
        bands: The bands to keep, by name or by number from 1 in the stack.
        mask: A file on the same grid whose first band is nonzero where pixels are valid.
        channel_axis: The axis of the bands in a three-dimensional ``.npy`` file.
    """
    if not paths:
        raise TypeError("open_image needs at least one path")
    layers = [open_layer(path, channel_axis) for path in paths]
    mask_layer = None if mask is None else open_layer(mask, channel_axis, colours=False)
    opened = list(zip(paths, layers))
    if mask is not None and mask_layer is not None:
        opened.append((mask, mask_layer))
    leader, grid = next(
        ((path, layer.facts.grid) for path, layer in zip(paths, layers) if layer.facts.grid.is_placed),
        (paths[0], layers[0].facts.grid),
    )
    for path, layer in opened:
        if layer.facts.grid is not grid:
            check_same_grid(path, layer.facts.grid, leader, grid)

    stack = [(layer, band) for layer in layers for band in range(len(layer.facts.band_names))]
    names = _stack_names(paths, layers)
    chosen = range(len(stack)) if bands is None else [_band_index(band, names) for band in bands]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"bands must name at least one band, and none twice, got {bands!r}")
    if len({stack[index][0].facts.dtype.kind for index in chosen}) > 1:
        raise ValueError(f"complex and real bands cannot be stacked, got {', '.join(map(str, paths))}")
    files = tuple(name for _, layer in opened for name in layer.facts.files)
    return Scene(grid, tuple(names[i] for i in chosen), files, tuple(stack[i] for i in chosen), mask_layer)


def check_same_grid(path: PathLike, grid: Grid, reference_path: PathLike, reference: Grid) -> None:
    """Refuse a file whose pixels do not lie on those of another."""
    if difference := reference.difference(grid):
        raise ValueError(f"{path} is not on the grid of {reference_path}: {difference}")


def _stack_names(paths: Sequence[PathLike], layers: list[Layer]) -> list[str]:
    """A band's own name; failing that its file's in a stack, or its number."""
    names = []
    for path, layer in zip(paths, layers):
        own = layer.facts.band_names
        for number, name in enumerate(own, 1):
            in_stack = Path(path).stem if len(own) == 1 else f"{Path(path).stem}_{number}"
            names.append(name or (in_stack if len(paths) > 1 else str(number)))
    # GeoPackage columns are not told apart by case.
    uses = Counter(name.casefold() for name in names)
    return [name if uses[name.casefold()] == 1 else f"{name}_{number}" for number, name in enumerate(names, 1)]


def _band_index(band: int | str, names: list[str]) -> int:
    if not isinstance(band, str):
        return check_integer("bands", band, 1, len(names)) - 1
    folded = [name.casefold() for name in names]
    if band.casefold() not in folded:
        raise ValueError(f"bands must be among {', '.join(names)}, got {band!r}")
    return folded.index(band.casefold())
