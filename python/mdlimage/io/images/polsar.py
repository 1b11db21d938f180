"""PolSARpro's folders of coherency (T) and covariance (C) matrices."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.io.images.axes import ArrayFile, Index
from mdlimage.io.images.file import Band, Choices, ImageFile, Spans
from mdlimage.io.images.gdal import open_gdal
from mdlimage.io.paths import reading

_SUFFIXES = (".bin", ".img", ".tif")
_MASK = "mask_valid_pixels"
Recipe = dict[str, dict[str, float]]  # each band as a weighted sum of files


def element_files(folder: str) -> dict[str, Path]:
    """The files of a matrix's elements by their names, such as T11 and C13_real; none if it is no such folder."""
    pattern = re.compile(rf"[TC][1-6][1-6](_real|_imag)?|{_MASK}")
    files = {file.stem: file for suffix in _SUFFIXES[::-1] for file in Path(folder).glob(f"*{suffix}")}
    return (
        {name: file for name, file in files.items() if pattern.fullmatch(name)} if {"T11", "C11"} & set(files) else {}
    )


def _recipe(names: set[str]) -> Recipe:
    """The Pauli diagonal, or the two powers of dual polarisation. The other terms hardly help to find regions."""
    letter = "T" if "T11" in names else "C"
    size = max(int(name[2]) for name in names if name[0] == letter)
    if letter == "T" or size < 3:
        return {f"{letter}{k}{k}": {f"{letter}{k}{k}": 1} for k in range(1, max(size, 2) + 1)}

    def pair(one: int, other: int, sign: int) -> dict[str, float]:
        return {f"C{one}{one}": 0.5, f"C{other}{other}": 0.5, f"C{one}{other}_real": sign}

    crossed: Recipe = {"T33": {"C22": 1}} if size == 3 else {"T33": pair(2, 3, 1), "T44": pair(2, 3, -1)}
    return {"T11": pair(1, size, 1), "T22": pair(1, size, -1), **crossed}


class PolarimetricFolder(ImageFile):
    def __init__(self, folder: str, choices: Choices) -> None:
        files = element_files(folder)
        recipe = _recipe(set(files)) | ({_MASK: {_MASK: 1}} if _MASK in files else {})
        self._sums = list(recipe.values())
        needed = sorted({name for terms in self._sums for name in terms})
        if missing := [name for name in needed if name not in files]:
            raise ValueError(f"{folder}: the polarimetric matrix lacks {', '.join(missing)}")
        self._elements = {name: _open_element(files[name], choices) for name in needed}
        first = self._elements[needed[0]].facts
        for name, element in self._elements.items():
            if element.facts.grid.shape != first.grid.shape:
                raise ValueError(f"{files[name]}: it must have the shape {first.grid.shape} of {needed[0]}")
        bands = tuple(Band(name, is_mask=name == _MASK) for name in recipe)
        used = (name for element in self._elements.values() for name in element.facts.files)
        self.facts = replace(first, bands=bands, files=(*used, *map(str, files.values())))

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        sums = [self._sums[band] for band in bands]
        planes = {name: self._elements[name].read(spans, [0])[0] for name in set().union(*sums)}
        return np.array(
            [sum(weight * planes[name] for name, weight in terms.items()) for terms in sums], self.facts.dtype
        )


def _open_element(file: Path, choices: Choices) -> ImageFile:
    """An ENVI header knows the byte order and the map, so it comes before config.txt."""
    if file.suffix == ".tif" or Path(f"{file}.hdr").exists() or file.with_suffix(".hdr").exists():
        return open_gdal(str(file), choices)
    return _RawElement(str(file), choices)


class _RawElement(ArrayFile):
    kind = "PolSARpro's floats"

    def __init__(self, path: str, choices: Choices) -> None:
        super().__init__(path)
        with reading(path, self.kind):
            config = Path(path).with_name("config.txt").read_text(errors="replace")
            sizes = dict(re.findall(r"(Nrow|Ncol)\s+([0-9]+)", config))
            if len(sizes) < 2:
                raise ValueError("config.txt must give Nrow and Ncol")
            self._shape = int(sizes["Nrow"]), int(sizes["Ncol"])
            if (size := Path(path).stat().st_size) != (expected := 4 * self._shape[0] * self._shape[1]):
                raise ValueError(f"it has {size:,} bytes where config.txt describes {expected:,}")
            self._describe("YX", self._shape, np.dtype("<f4"), choices)

    def _take(self, index: Index) -> Any:
        return np.memmap(self._path, "<f4", "r", shape=self._shape)[index]
