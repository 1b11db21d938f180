"""Fourier samples of lesions in a known anatomy, as a forward model."""

from dataclasses import dataclass, fields
from typing import cast

import numpy as np

from mdlimage._types import Complexes
from mdlimage.shapes.forward.anatomy.anatomy import Anatomy
from mdlimage.shapes.forward.anatomy.earlier_image import EarlierImage
from mdlimage.shapes.forward.fourier.intensities import Intensities
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.raster import Raster
from mdlimage.shapes.forward.fourier.rendering import FourierRendering
from mdlimage.shapes.forward.parameters import Parameters

_MOST_LESIONS = 12
# More coils are kept than for objects alone, since their gains are reported.
_MOST_COILS, _LEFT_OUT_SHARE = 6, 1e-4
_MOST_CYCLES = 256  # across the earlier image


@dataclass(frozen=True, kw_only=True)
class AnatomyModel(FourierModel):
    """Samples from which nothing has been subtracted. Their interior is an `Anatomy`."""

    earlier: EarlierImage
    level: complex | None  # of every lesion, on the scale of `earlier`, if the caller gave it

    has_backdrop = True
    max_curves = _MOST_LESIONS

    @classmethod
    def of(cls, data: FourierModel, scene: Intensities) -> AnatomyModel | None:
        """Return the model of a scene on a raster, or None if the samples cannot show that."""
        assert scene.background is not None and scene.background.box is not None
        raster = cast(Raster, scene.background.source).cropped(scene.background.box)
        if raster is None or not np.any(raster.values):
            return None
        earlier = EarlierImage.of(raster, data.length_unit)
        if data.below(0).highest * earlier.side > _MOST_CYCLES:
            return None
        data = data.with_few_coils(_MOST_COILS, _LEFT_OUT_SHARE)
        level = scene.terms[0].gain / earlier.scale if data.intensity_known else None
        return cls(**{field.name: getattr(data, field.name) for field in fields(data)}, earlier=earlier, level=level)

    def within_reach(self) -> AnatomyModel:
        """Return the samples that are fitted. Finer detail than this would take too large a grid."""
        return self.below(_MOST_CYCLES / self.earlier.side)

    def render(self, parameters: Parameters, noise: BandedNoise) -> FourierRendering:
        precision = noise.precision
        backdrop: Complexes = cast(Anatomy, parameters.interior).backdrop(self.frequencies, precision).samples
        return FourierRendering(self, parameters, precision, backdrop)
