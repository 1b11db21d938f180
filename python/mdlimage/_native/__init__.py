"""Loads the C++ kernels built for the widest instruction set that this processor runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mdlimage._native._processor import supported_levels

LEVELS = tuple(level for level in supported_levels() if find_spec(f"{__name__}._kernels_{level}"))
LEVEL = os.environ.get("MDLIMAGE_SIMD") or LEVELS[-1]
if LEVEL not in LEVELS:
    raise ImportError(f"MDLIMAGE_SIMD must be one of {', '.join(LEVELS)} on this machine, got {LEVEL!r}")

if TYPE_CHECKING:
    from mdlimage._native import rays, segmentation, shapes
else:
    _kernels = import_module(f"{__name__}._kernels_{LEVEL}")
    rays, segmentation, shapes = _kernels.rays, _kernels.segmentation, _kernels.shapes

__all__ = ["LEVEL", "LEVELS", "rays", "segmentation", "shapes"]
