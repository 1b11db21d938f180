"""What a kind of noise provides. Its C++ half is the header of the same name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mdlimage.segmentation.models.coding import Coding
from mdlimage.segmentation.noise.evidence import (
    Evidence,
    Properties,
)
from mdlimage.segmentation.noise.groups import GroupCode, SampleGroups


@dataclass(frozen=True)
class Offer:
    """A pixel model's code for a sample's groups, with which it competes under "auto"."""

    model: PixelModel
    codes: list[GroupCode]  # of each band
    form: Any = None  # what `estimate` needs to know, if the model makes several offers
    is_certain: bool = False  # whether it wins as soon as it fits
    is_strongly_skewed: bool = False  # whether Gaussian noise could not stand in for it


class PixelModel(ABC):
    """A kind of noise. The module of its name holds one instance, `MODEL`."""

    kind: ClassVar[str]
    properties: ClassVar[tuple[str, ...]] = ()  # the fields of `NoiseModel` that only this kind has
    least_value: ClassVar[float] = -np.inf

    def excludes_rivals(self, groups: SampleGroups) -> bool:
        """Whether no kind but the Gaussian one needs to be tried against this one."""
        return False

    @abstractmethod
    def offers(self, groups: SampleGroups, scale: str | None, rival_scatter: float) -> list[Offer]:
        """The codes worth trying. `rival_scatter` is the least `scatter` of the offers so far."""

    @abstractmethod
    def estimate(self, evidence: Evidence, form: Any = None) -> tuple[Properties, Coding]:
        """Fit the noise. `form` is that of the winning offer, or None if the user named this kind."""
