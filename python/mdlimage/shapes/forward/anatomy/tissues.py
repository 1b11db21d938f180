"""The parts that an anatomy's intensity is the sum of: what is healthy, and what each curve changes."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.forward.anatomy.earlier_image import EarlierImage
from mdlimage.shapes.forward.anatomy.lesion import Lesion

type Slopes = tuple[NDArray[np.intp], NDArray[Any]]


class Tissue(Protocol):
    """An intensity at places x + jy. Its parameters are numbered from the first of the registration."""

    def values(self, places: Complexes) -> NDArray[Any]: ...

    def slopes(self, places: Complexes) -> Slopes:
        """Return the parameters that it depends on, and its derivative by each."""


class Healthy(NamedTuple):
    """The earlier image, registered, and exact up to the frequency `kept`."""

    earlier: EarlierImage
    registration: Floats
    kept: float

    def values(self, places: Complexes) -> NDArray[Any]:
        return self.earlier.values(places, self.registration, self.kept)

    def slopes(self, places: Complexes) -> Slopes:
        return np.arange(len(self.registration)), self.earlier.slopes(places, self.registration, self.kept)


class Replaced(NamedTuple):
    """A lesion, whose parameters begin at number `first`, less the tissue that it hides."""

    hidden: Healthy
    lesion: Lesion
    first: int

    def values(self, places: Complexes) -> NDArray[Any]:
        return np.asarray(self.lesion.values(places) - self.hidden.values(places))

    def slopes(self, places: Complexes) -> Slopes:
        (indices, hidden), own = self.hidden.slopes(places), self.lesion.slopes(places)
        return np.concatenate([indices, self.first + np.arange(len(own))]), np.concatenate([-hidden, own])


class Insert(NamedTuple):
    """A lesion's mean step, as the unit of a curve inside it, where nothing is left to hide."""

    lesion: Lesion
    first: int

    def values(self, places: Complexes) -> NDArray[Any]:
        return np.full(places.shape, self.lesion.step)

    def slopes(self, places: Complexes) -> Slopes:
        return self.first + np.arange(3), np.multiply.outer([1, 1j, 1], np.ones(places.shape))
