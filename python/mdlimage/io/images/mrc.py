"""MRC, the format of electron microscopes and their tomograms."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from mdlimage._extras import require
from mdlimage.images.units import METRES
from mdlimage.io.images.axes import ArrayFile, Index
from mdlimage.io.images.file import Choices
from mdlimage.io.images.painting import Painting
from mdlimage.io.paths import reading

SUFFIXES = (".mrc", ".mrcs", ".rec", ".st", ".ali", ".map", ".mrc.gz", ".map.gz")
_PLACING_FIELDS = ("mapc", "mapr", "maps", "nxstart", "nystart", "nzstart", "origin", "cellb")


class MrcFile(ArrayFile):
    kind = "MRC"

    def __init__(self, path: str, choices: Choices) -> None:
        require("mrcfile", f"reading {path}")
        import mrcfile

        super().__init__(path)
        self._is_packed = path.lower().endswith(".gz")
        # Many programs leave out the format's stamps, of which mrcfile warns.
        with (
            reading(path, self.kind),
            warnings.catch_warnings(action="ignore"),
            (mrcfile.open if self._is_packed else mrcfile.mmap)(path, permissive=True) as file,
        ):
            if file.data is None:
                raise ValueError("it is cut off, or its header is damaged")
            header = file.header
            self._dtype, self._shape, self._start = file.data.dtype, file.data.shape, header.nbytes + int(header.nsymbt)
            letters = {2: "YX", 3: "?YX" if file.is_image_stack() else "ZYX", 4: "?ZYX"}[file.data.ndim]
            voxel = file.voxel_size.item()
            sizes = {
                axis: (float(str(np.float32(voxel[along]))), "Å") for axis, along in zip("XYZ", _cell_axes(header))
            }
            self._describe(letters, file.data.shape, file.data.dtype, choices, sizes)
            choices.pick_series([path])
            self._set_native("mrc", {name: np.array(header[name]) for name in _PLACING_FIELDS})

    def _take(self, index: Index) -> Any:
        if self._is_packed:
            import mrcfile

            if self._whole is None:
                with mrcfile.open(self._path, permissive=True) as file:
                    self._whole = file.data
            return self._whole[index]
        return np.memmap(self._path, self._dtype, "r", self._start, self._shape)[index]


def _cell_axes(header: Any) -> list[int]:
    """Which of the cell's x, y and z the columns, the rows and the sections run along."""
    axes = [int(header[name]) - 1 for name in ("mapc", "mapr", "maps")]
    return axes if sorted(axes) == [0, 1, 2] else [0, 1, 2]


def write_mrc(path: Path, painting: Painting) -> None:
    """Bands are a stack of images or of volumes."""
    import mrcfile

    grid, values = painting.grid, painting.whole()
    if values.dtype == np.uint32:  # which MRC lacks
        if painting.values.max() > 2**24:
            raise ValueError(f"MRC cannot hold labels above {2**24:,}")
        values = values.astype(np.float32)
    with mrcfile.new(path, values if len(values) > 1 else values[0]) as file:
        if len(values) > 1 and not grid.is_volume:
            file.set_image_stack()
        for name, value in grid.native.get("mrc", {}).items():
            file.header[name] = value
        if grid.spacing:
            sides = np.array([*grid.spacing[::-1], grid.spacing[-1]][:3]) * METRES[grid.unit or "Å"] / METRES["Å"]
            file.voxel_size = tuple(sides[np.argsort(_cell_axes(file.header))])
        # Programs read either the origin or the first indices, so a crop moves the one that is in use.
        for name, along, start in zip(("nxstart", "nystart"), _cell_axes(file.header), grid.corner[::-1]):
            if any(file.header.origin.item()):
                file.header.origin["xyz"[along]] += start * file.voxel_size.item()[along]
            else:
                file.header[name] += start
