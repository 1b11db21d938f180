"""Names for the arrays that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Labels = NDArray[np.int32]
Columns = dict[str, NDArray[Any]]  # a table, ready for pandas
