"""MSTAR's chips and full scenes."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from mdlimage.io.images.axes import ArrayFile, Index
from mdlimage.io.images.file import Choices
from mdlimage.io.paths import check_length, reading

SIGNATURE = b"[PhoenixHeaderVer"
_LONGEST_HEADER = 2**16


class MstarFile(ArrayFile):
    """The magnitude. A text header precedes it, and the phase, which says nothing of regions, follows."""

    kind = "an MSTAR file"

    def __init__(self, path: str, choices: Choices) -> None:
        super().__init__(path)
        with reading(path, self.kind), Path(path).open("rb") as file:
            header = file.read(_LONGEST_HEADER).partition(b"[EndofPhoenixHeader]")[0].decode("latin-1")
            fields = {name: int(value) for name, value in re.findall(r"(\w+)= *([0-9]+)\s*\n", header)}
            for name in ("NumberOfRows", "NumberOfColumns", "PhoenixHeaderLength"):
                if name not in fields:
                    raise ValueError(f"its header has no {name}")
            self._shape = fields["NumberOfRows"], fields["NumberOfColumns"]
            # Only a full scene has a second header.
            second = fields.get("native_header_length", 0)
            self._start, self._dtype = fields["PhoenixHeaderLength"] + second, np.dtype(">u2" if second else ">f4")
            check_length(path, self._start + 2 * self._shape[0] * self._shape[1] * self._dtype.itemsize)
            self._describe("YX", self._shape, self._dtype, choices)

    def _take(self, index: Index) -> Any:
        return np.memmap(self._path, self._dtype, "r", self._start, self._shape)[index]
