"""Checks of the arguments that several public functions take."""

import math
import numbers
import os
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_THREADS = 1024


def check_integer(name: str, value: object, minimum: int, maximum: int | None = None) -> int:
    """Return `value` as an int within the bounds, both included."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    number = int(value)
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum:,}, got {number:,}")
    if maximum is not None and number > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, got {number:,}")
    return number


def check_finite(name: str, value: object) -> float:
    """Return `value` as a finite float."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value}")
    return float(value)


def check_positive(name: str, value: object) -> float:
    """Return `value` as a finite float above zero."""
    number = check_finite(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be positive, got {value}")
    return number


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value`, which must be one of the strings in `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def as_array(name: str, values: object, kinds: str, description: str) -> NDArray[Any]:
    """Return `values` as an array whose dtype is of one of NumPy's `kinds`."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None
    if array.dtype.kind not in kinds:
        raise TypeError(f"{name} must hold {description}, got {type(values).__name__} of dtype {array.dtype}")
    return array


def check_numbers(name: str, values: object, *, allow_complex: bool = False) -> NDArray[Any]:
    """Return `values` as an array of finite numbers, copied only if it is not an array yet."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} must have no masked entries: leave them out")
    array = as_array(name, values, *(("biufc", "numbers") if allow_complex else ("biuf", "real numbers")))
    if bad := array.size - np.count_nonzero(np.isfinite(array)):
        raise ValueError(f"{name} must be finite, got {bad:,} NaN or infinite values among {array.size:,}")
    return array


def check_threads(threads: object) -> int:
    """Return the number of threads to use; None means every core that the process may run on."""
    if threads is not None:
        return check_integer("threads", threads, 1, MAX_THREADS)
    return os.process_cpu_count() or 1
