"""NIfTI. Its first axis is the columns, so the axes are taken in reverse, as ITK takes them."""

from pathlib import Path
from typing import Any

import numpy as np

from mdlimage._extras import require
from mdlimage.images.units import METRES
from mdlimage.io.images.axes import ArrayFile, Index
from mdlimage.io.images.file import Choices
from mdlimage.io.images.painting import Painting
from mdlimage.io.paths import reading

SUFFIXES = (".nii", ".nii.gz")
_UNITS = {"m": "meter", "mm": "mm", "µm": "micron"}


class NiftiFile(ArrayFile):
    kind = "NIfTI"

    def __init__(self, path: str, choices: Choices) -> None:
        require("nibabel", f"reading {path}")
        super().__init__(path)
        with reading(path, self.kind):
            Path(path).stat()
            image = self._load()
            header, proxy = image.header, image.dataobj
            self._colors = proxy.dtype.names or ()
            dtype = proxy.dtype[0] if self._colors else proxy.dtype
            if (proxy.slope, proxy.inter) != (1, 0):
                dtype = np.result_type(dtype, np.float64)
            letters, shape = "XYZTCCC"[: image.ndim] + "C", (*image.shape, max(len(self._colors), 1))
            unit = header.get_xyzt_units()[0]
            sizes = {axis: (float(str(size)), unit) for axis, size in zip("XYZ", header.get_zooms())}
            self._describe(letters, shape, dtype, choices, sizes, self._colors)
            choices.pick_series([path])
            try:
                proxy[(-1,) * image.ndim]
            except ValueError, OSError, EOFError:
                raise ValueError("it is cut off or damaged") from None
            first = np.eye(4)
            first[2, 3] = self._roles[2] if image.ndim > 2 and isinstance(self._roles[2], int) else 0
            forms = [header.get_qform(coded=True), header.get_sform(coded=True)]
            moved = [(None if affine is None else affine @ first, int(code)) for affine, code in forms]
            self._set_native("nifti", (moved, self.facts.grid.spacing, header.get_zooms()[2:3]))

    def _load(self) -> Any:
        import nibabel

        try:
            return nibabel.load(self._path)
        except nibabel.filebasedimages.ImageFileError:
            raise ValueError("its header is cut off or damaged") from None

    def _take(self, index: Index) -> Any:
        *axes, color = index
        if self._path.lower().endswith(".gz"):
            # A compressed file can only be read from its start, so the chosen frame is unpacked once and kept.
            if self._whole is None:
                self._whole = self._load().dataobj[tuple(at if isinstance(at, int) else slice(None) for at in axes)]
            part = self._whole[tuple(at for at in axes if isinstance(at, slice))]
        else:
            part = self._load().dataobj[tuple(axes)]
        colors = np.stack([part[name] for name in self._colors], -1) if self._colors else part[..., None]
        return colors[..., color]


def write_nifti(path: Path, painting: Painting) -> None:
    import nibabel

    grid = painting.grid
    values = painting.whole().reshape(painting.band_count, -1, *grid.shape[-2:]).T
    unit = grid.unit if grid.unit in _UNITS or grid.unit is None else "mm" if METRES[grid.unit] > 1e-3 else "µm"
    sides = np.ones(3)
    if grid.spacing:
        sides[: len(grid.shape)] = np.array(grid.spacing[::-1]) * (
            METRES[grid.unit] / METRES[unit] if grid.unit and unit else 1
        )
    unplaced = [(None, 0), (np.diag([*sides, 1]), 2)], grid.spacing, ()
    forms, read_spacing, thickness = grid.native.get("nifti", unplaced)
    if painting.band_count == 1:
        values = values[..., 0] if grid.is_volume or thickness else values[..., 0, 0]
    # From these voxels to those that the forms were made for, which a crop or another spacing changes.
    change = np.eye(4)
    change[:2, 3] = grid.corner[::-1]
    if grid.spacing != read_spacing:
        change[:3, :3] *= sides / [*(read_spacing or ())[::-1], 1, 1, 1][:3]
    version: Any = nibabel.Nifti1Image if max(values.shape) < 2**15 else nibabel.Nifti2Image
    image = version(values, None)
    image.header.set_zooms([*sides[: len(grid.shape)], *(() if grid.is_volume else thickness), 1, 1][: values.ndim])
    for set_form, (affine, code) in zip((image.set_qform, image.set_sform), forms):
        if affine is not None:
            set_form(affine @ change, code)
    image.header.set_xyzt_units(_UNITS[unit] if unit else "unknown")
    image.to_filename(path)
