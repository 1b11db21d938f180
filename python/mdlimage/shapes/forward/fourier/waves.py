"""Fourier sums between a grid of points and any frequencies, one axis at a time."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.blas import mapped
from mdlimage.shapes.forward.fourier.cosine_field import CosineField
from mdlimage.shapes.forward.fourier.sums import EvenGrid, point_transform

SINGLE_TOLERANCE = 1e-5  # the relative error that single precision meets
_SAME_FREQUENCY = 2**-10  # cycles per field of view
_LEAST_FILL = 0.2  # samples are on a grid if they fill this share of the table of all u by all v
_MOST_DIRECT_TERMS = 2**27  # with more terms, scattered frequencies go to the non-uniform FFT
_MOST_DIRECT_TERMS_IF_EVEN = 2**22
_BATCH = 512  # scattered frequencies whose partial sums stay in cache
_EVEN = 1e-9  # the share by which the steps of an even axis may differ


class Frequencies(NamedTuple):
    """Values of u and of v. On a grid each is listed once, and `cells` is each sample's flat index in [v, u]."""

    u: Floats
    v: Floats
    cells: NDArray[np.intp] | None

    @classmethod
    def of(cls, uv: Floats) -> Frequencies:
        (_, first_u, columns), (_, first_v, rows) = (
            np.unique(np.rint(axis / _SAME_FREQUENCY), return_index=True, return_inverse=True) for axis in uv.T
        )
        if len(uv) < _LEAST_FILL * len(first_u) * len(first_v):
            return cls(uv[:, 0], uv[:, 1], None)
        return cls(uv[first_u, 0], uv[first_v, 1], rows * len(first_u) + columns)


class Waves:
    """The waves exp(−2πj k·point) of some frequencies at the points of a grid."""

    def __init__(
        self, frequencies: Frequencies, x: Floats, y: Floats, tolerance: float = SINGLE_TOLERANCE, threads: int = 1
    ) -> None:
        self._frequencies, self._axes, self._tolerance = frequencies, (x, y), tolerance
        self._threads, self._count = threads, len(frequencies.u if frequencies.cells is None else frequencies.cells)
        self._type = np.dtype(np.complex64 if tolerance >= SINGLE_TOLERANCE else np.complex128)
        terms = len(frequencies.u) * len(x) * len(y) if frequencies.cells is None else 0
        self._are_many = terms > _MOST_DIRECT_TERMS
        self._takes_fft = terms > _MOST_DIRECT_TERMS_IF_EVEN and _is_even(x) and _is_even(y)

    def _tables(self, part: slice = slice(None)) -> list[NDArray[Any]]:
        """Return the waves along x and along y, (frequencies, positions)."""
        tables = []
        for frequencies, positions in zip(self._frequencies[:2], self._axes):
            turns = np.outer(frequencies[part], positions)
            phases = ((np.rint(turns) - turns) * (2 * np.pi)).astype(np.empty(0, self._type).real.dtype)
            tables.append(table := np.empty(phases.shape, self._type))
            table.real, table.imag = np.cos(phases), np.sin(phases)
        return tables

    @cached_property
    def _grid_tables(self) -> list[NDArray[Any]]:
        return self._tables()

    def _batches(self) -> list[slice]:
        return [slice(first, first + _BATCH) for first in range(0, len(self._frequencies.u), _BATCH)]

    def _scattered(self) -> tuple[Floats, Floats]:
        return np.stack(np.meshgrid(*self._axes), -1).reshape(-1, 2), np.stack(self._frequencies[:2], -1)

    def transform(self, masses: NDArray[Any]) -> Complexes:
        """Return Σ mass · wave, (sets, N), for masses of shape (sets, y, x)."""
        if self._takes_fft:
            return EvenGrid(*self._axes).transform(masses, *self._frequencies[:2], self._tolerance)
        if self._are_many:
            points, uv = self._scattered()
            return point_transform(points, masses.reshape(len(masses), -1), uv, self._tolerance, self._threads)
        masses = masses.astype(self._type)
        result = np.empty((len(masses), self._count), np.complex128)

        def of_set(index: int) -> None:
            result[index] = (along_y @ masses[index] @ along_x.T).take(cells)

        def of_batch(part: slice) -> None:
            along_x, along_y = self._tables(part)
            summed_x = (along_x @ masses.reshape(-1, masses.shape[2]).T).reshape(len(along_x), len(masses), -1)
            result[:, part] = (summed_x @ along_y[..., None])[..., 0].T

        if (cells := self._frequencies.cells) is None:
            mapped(of_batch, self._batches(), self._threads)
        else:
            along_x, along_y = self._grid_tables
            mapped(of_set, range(len(masses)), self._threads)
        return result

    def transposed(self, values: Complexes) -> NDArray[Any]:
        """Return Σ value · wave over the frequencies, (sets, y, x), for values of shape (sets, N)."""
        (x, y), (u, v, cells) = self._axes, self._frequencies
        if self._takes_fft:
            return EvenGrid(x, y).transposed(values, u, v, self._tolerance)
        if self._are_many:
            points, uv = self._scattered()
            return point_transform(uv, values, points, self._tolerance, self._threads).reshape(-1, len(y), len(x))
        values = values.astype(self._type)

        def of_set(row: NDArray[Any]) -> NDArray[Any]:
            assert cells is not None
            table = np.zeros(len(v) * len(u), self._type)
            np.add.at(table, cells, row)
            return np.asarray(along_y.T @ table.reshape(len(v), len(u)) @ along_x)

        def of_batch(part: slice) -> NDArray[Any]:
            along_x, along_y = self._tables(part)
            return np.asarray((values[:, part].T[..., None] * along_y[:, None]).reshape(len(along_x), -1).T @ along_x)

        if cells is None:
            return np.asarray(sum(mapped(of_batch, self._batches(), self._threads))).reshape(-1, len(y), len(x))
        along_x, along_y = self._grid_tables
        return np.stack(mapped(of_set, list(values), self._threads))

    def modulated(self, masses: NDArray[Any], field: CosineField) -> Complexes:
        """Return the transform of each set of masses times each mode of a field, (modes, sets, N)."""
        masses, (first, second) = masses.astype(self._type), field.modes
        cos_x, cos_y = (cosines.astype(self._type) for cosines in field.cosines(*self._axes))
        (_, v, cells), (sets, rows, columns) = self._frequencies, masses.shape
        result = np.empty((len(field), sets, self._count), np.complex128)

        def of_sets(part: slice) -> None:
            summed_x = masses[part, None] @ waves_x  # (sets, half cycles, y, u)
            for cycles in range(len(cos_x)):
                own = np.flatnonzero(first == cycles)  # these have 0, 1, 2, ... half cycles along y
                tables = (waves_y[: len(own) * len(v)] @ summed_x[:, cycles]).reshape(len(summed_x), len(own), -1)
                result[own, part] = tables.take(cells, axis=2).transpose(1, 0, 2)

        def of_batch(part: slice) -> None:
            along_x, along_y = self._tables(part)
            summed_x = (along_x[:, None] * cos_x).reshape(-1, columns) @ masses.reshape(-1, columns).T
            summed = summed_x.reshape(len(along_x), -1, rows) @ (along_y[..., None] * cos_y.T)
            result[..., part] = summed.reshape(len(along_x), len(cos_x), sets, -1)[:, first, :, second].swapaxes(1, 2)

        if cells is None:
            mapped(of_batch, self._batches(), self._threads)
        else:
            along_x, along_y = self._grid_tables
            waves_x, waves_y = cos_x[:, :, None] * along_x.T, (cos_y[:, None] * along_y).reshape(-1, rows)
            share = -(-sets // self._threads)
            mapped(of_sets, [slice(start, start + share) for start in range(0, sets, share)], self._threads)
        return result


def _is_even(axis: Floats) -> bool:
    return len(axis) > 2 and bool(np.ptp(np.diff(axis)) < _EVEN * abs(axis[1] - axis[0]))


def back_projection(frequencies: Frequencies, values: Complexes, x: Floats, y: Floats) -> Complexes:
    """Return Σ value · exp(+2πj k·point) on a grid, (sets, y, x), in single precision."""
    return np.asarray(Waves(frequencies, -x, -y).transposed(values))
