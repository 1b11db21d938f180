"""What a kind of noise provides. Its C++ half is the header of the same name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mdlimage.segmentation.models.coding import Coding, Properties
from mdlimage.segmentation.noise.groups import GroupCode, SampleGroups, total_cost
from mdlimage.segmentation.noise.sample import Sample

_SIGNIFICANCE = 3.0  # the standard errors by which one offer must lead another
_MOST_GAIN = 8.0  # the most nats that one group counts for, so that a few groups cannot decide


@dataclass(frozen=True)
class Offer:
    """A pixel model's code for a sample's groups, with which it competes under "auto"."""

    model: PixelModel
    codes: list[GroupCode]  # of each band
    form: Any = None  # what `coding` needs to know, if the model makes several offers
    is_certain: bool = False  # whether it wins as soon as it fits
    # Whether other kinds drop out, as they must for whole counts, which a density cannot code fairly.
    excludes_rivals: bool = False

    def beats(self, other: Offer) -> bool:
        """Whether this code is shorter by more than chance explains."""
        gains = np.clip(total_cost(other.codes) - total_cost(self.codes), -_MOST_GAIN, _MOST_GAIN)
        return bool(gains.sum() > max(_MOST_GAIN, _SIGNIFICANCE * gains.std() * np.sqrt(len(gains))))


class PixelModel(ABC):
    """A kind of noise. The module of its name holds one instance, `MODEL`."""

    kind: ClassVar[str]
    properties: ClassVar[tuple[str, ...]] = ()  # the fields of `NoiseModel` that only this kind has
    least_value: ClassVar[float] = -np.inf

    @abstractmethod
    def offers(self, groups: SampleGroups, scale: str | None) -> list[Offer]:
        """The codes worth trying."""

    @abstractmethod
    def coding(self, sample: Sample, given: Properties, form: Any = None) -> Coding:
        """How values become planes. `form` is that of the winning offer, or None if the user named this kind."""
