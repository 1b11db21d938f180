from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

class Projection:
    def __init__(
        self,
        curves: Sequence[_Floats],
        contrasts: Sequence[float],
        spacing: float,
        angles: _Floats,
        cells: int,
        center: float,
        pitch: float,
        divergence: float,
        blur: float,
        threads: int,
    ) -> None: ...
    def depths(self, derivative: int) -> _Floats: ...
    def normal_equations(
        self, slopes: _Floats, columns: _Floats, pooling: _Floats, own_contrast: NDArray[np.bool_]
    ) -> tuple[_Floats, _Floats]: ...
