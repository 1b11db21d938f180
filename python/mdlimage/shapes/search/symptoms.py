"""What an explanation of Fourier samples still leaves to be explained."""

from typing import cast

import numpy as np

from mdlimage._types import Complexes
from mdlimage.shapes.forward.fourier.misfit import Unexplained
from mdlimage.shapes.forward.fourier.model import FourierModel
from mdlimage.shapes.forward.fourier.noise import BandedNoise
from mdlimage.shapes.forward.fourier.rendering import FourierRendering
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.search.births import missing_discs

_NOTABLE_SHARE = 1e-3  # slow proposals are worth their time if this share of the signal's energy is unexplained


def band_of(state: Explanation) -> FourierModel:
    """Return the samples that are explained, which may be only a band of the lowest frequencies."""
    return cast(FourierModel, state.data)


def noise_of(state: Explanation) -> BandedNoise:
    return cast(BandedNoise, state.noise)


def rendering_of(state: Explanation) -> FourierRendering:
    return cast(FourierRendering, state.rendering)


def gains_of(state: Explanation) -> Complexes:
    return state.interior.at(np.zeros((1, 2)))[:, 0]


def unexplained(state: Explanation) -> Unexplained:
    return rendering_of(state).unexplained(noise_of(state))


def leaves_much(state: Explanation) -> bool:
    return unexplained(state).share > _NOTABLE_SHARE


def is_incomplete(state: Explanation) -> bool:
    """Return whether the residual is more than white noise."""
    return noise_of(state).shows_misfit or any(disc.is_glaring for disc in missing_discs(state))
