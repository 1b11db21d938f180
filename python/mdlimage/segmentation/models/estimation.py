"""Estimates the noise of an image: the one step that looks at the scene as a whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mdlimage.images.pixels import Pixels
from mdlimage.segmentation.models.choice import best_offer
from mdlimage.segmentation.models.noise_model import NoiseModel, coding_of
from mdlimage.segmentation.models.pixel_model import PixelModel
from mdlimage.segmentation.models.registry import MODELS
from mdlimage.segmentation.noise.evidence import Evidence, Properties
from mdlimage.segmentation.noise.sample import take_sample
from mdlimage.segmentation.noise.variogram import is_noiseless

_LEAST_USUAL_INDEPENDENCE = 0.1


def estimate_noise(windows: Sequence[Pixels], model: NoiseModel) -> NoiseModel:
    """Fill in what `model` leaves open, from one image or from windows of one scene.

    Raises:
        ValueError: If the values cannot have that kind of noise.
    """
    band_count = windows[0].values.shape[2]
    if model.kind != "auto" and not _admits(MODELS[model.kind], windows):
        least = MODELS[model.kind].least_value
        raise ValueError(f"model {model.kind!r} needs values of at least {least:g}, got {_lowest(windows):g} in image")
    if model.coding is not None:
        if model.coding.band_count != band_count:
            raise ValueError(f"model was estimated for {model.coding.band_count} bands, got an image with {band_count}")
        return model

    sample = take_sample(windows)
    scale = model.scale
    if windows[0].was_complex:
        if scale not in (None, "amplitude"):
            raise ValueError(f"model must have the scale 'amplitude' for a complex image, got {scale!r}")
        scale = "amplitude"
    given = Properties(scale, model.looks, model.correlation, model.gain)
    evidence = Evidence(sample, given, band_count, is_noiseless(sample.cells))
    if model.kind != "auto":
        return _fit(MODELS[model.kind], evidence)

    gaussian = MODELS["gaussian"]
    offer = None if evidence.noiseless else best_offer(sample, scale)
    if offer is None or not _admits(offer.model, windows):
        return _fit(gaussian, evidence)
    # Only the Gaussian model allows for shading, and it will do for noise that is no more skewed than counts are.
    if not offer.is_strongly_skewed and evidence.variogram.is_smooth:
        return _fit(gaussian, evidence)
    found = _fit(offer.model, evidence, offer.form)
    # Among tiny regions the choice saw the spread of their means, not the noise.
    coding = coding_of(found)
    is_doubtful = coding.is_intricate or coding.independence < _LEAST_USUAL_INDEPENDENCE
    return _fit(gaussian, evidence) if is_doubtful and evidence.has_even_noise_between_edges() else found


def _fit(model: PixelModel, evidence: Evidence, form: Any = None) -> NoiseModel:
    properties, coding = model.estimate(evidence, form)
    return NoiseModel(model.kind, *properties).with_coding(coding)


def _admits(model: PixelModel, windows: Sequence[Pixels]) -> bool:
    return model.least_value == -np.inf or _lowest(windows) >= model.least_value


def _lowest(windows: Sequence[Pixels]) -> float:
    return min(window.band_range(band)[0] for window in windows for band in range(window.values.shape[2]))
