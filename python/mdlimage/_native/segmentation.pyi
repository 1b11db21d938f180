"""The C++ segmentation kernels.

`planes` is (bands, rows, columns) with NaN at invalid pixels. A model is the name of a pixel model and a BAND for each
plane. A graph is a row of statistics for each region and an EDGE for each pair of neighbours.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type _Planes = NDArray[np.float32]
type _Labels = NDArray[np.int32]
type _Floats = NDArray[np.float64]
type _Records = NDArray[np.void]
type _Model = tuple[str, _Records]
type _Costs = tuple[float, float, float]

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
