from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_Floats = NDArray[np.float64]

def row_products(matrix: csr_array[np.float32], threads: int, /) -> NDArray[np.float32]: ...
def run_chains(
    rays: csr_array[np.float32],
    inverse: NDArray[np.floating],
    integrals: NDArray[np.floating],
    support: NDArray[np.bool_],
    core: _Floats,
    surround: _Floats,
    repulsion: float,
    sharpness: float,
    threshold: float,
    memory: float,
    gains: _Floats,
    noises: _Floats,
    seed: int,
    averaged: int,
    starts: NDArray[np.float32],
    threads: int,
) -> NDArray[np.float32]: ...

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
    ) -> _Floats: ...
