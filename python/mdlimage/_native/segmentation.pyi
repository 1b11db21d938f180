"""The C++ segmentation kernels.

`planes` is (bands, rows, columns) with NaN at invalid pixels. A model is the name of a pixel model and a BAND for each
plane. A graph is a row of statistics for each region and an EDGE for each pair of neighbours.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Planes: TypeAlias = NDArray[np.float32]
_Labels: TypeAlias = NDArray[np.int32]
_Floats: TypeAlias = NDArray[np.float64]
_Records: TypeAlias = NDArray[np.void]
_Model: TypeAlias = tuple[str, _Records]
_Costs: TypeAlias = tuple[float, float, float]

KINDS: list[str]
BAND: np.dtype[np.void]
EDGE: np.dtype[np.void]

def partition(planes: _Planes, model: _Model, method: str, threads: int, /) -> tuple[_Labels, _Records, float]: ...
def segment(
    planes: _Planes, model: _Model, method: str, fine: bool, costs: _Costs, threads: int, /
) -> tuple[_Labels, _Floats, _Records]: ...
def describe(
    planes: _Planes, model: _Model, labels: _Labels, costs: _Costs, threads: int, /
) -> tuple[_Labels, _Floats, _Records]: ...
def boundaries(labels: _Labels, count: int, costs: _Costs, threads: int, /) -> _Records: ...
def merge(
    statistics: _Floats, edges: _Records, model: _Model, limit: float, min_size: float, threads: int, /
) -> tuple[_Labels, _Floats, _Records]: ...
def regions_cost(statistics: _Floats, model: _Model, /) -> float: ...
def measure(
    labels: _Labels, count: int, values: NDArray[np.floating[Any]], scales: list[float], threads: int, /
) -> tuple[_Floats, _Floats]: ...
