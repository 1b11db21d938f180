"""Estimates the model of an image: the one step that looks at the scene as a whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mdlimage._types import Labels
from mdlimage.images.pixels import Pixels
from mdlimage.segmentation.models.choice import best_offer
from mdlimage.segmentation.models.coding import Properties
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.models.pixel_model import PixelModel
from mdlimage.segmentation.models.registry import MODELS
from mdlimage.segmentation.models.trial import Trial
from mdlimage.segmentation.noise.groups import SampleGroups
from mdlimage.segmentation.noise.sample import Sample, take_sample


def estimate_noise(
    windows: Sequence[Pixels], model: NoiseModel, *, volume: bool = False, is_quick: bool = False
) -> NoiseModel:
    """Fill in what `model` leaves open, from one image or from the candidate windows of one scene.

    `volume` says that they are slices of one. `is_quick` looks for no blur, slope or texture, and takes white
    noise from close pixels alone, in a fraction of the time.

    Raises:
        ValueError: If the values cannot have that kind of noise.
    """
    band_count = windows[0].values.shape[2]
    check_values(windows, model)
    if model.coding is not None:
        if model.coding.band_count != band_count:
            raise ValueError(f"model was estimated for {model.coding.band_count} bands, got an image with {band_count}")
        if (model.coding.depth is not None) != volume:
            kinds = ("a flat image", "a volume")
            raise ValueError(f"model was estimated for {kinds[not volume]}, got {kinds[volume]}")
        return model

    given = model.given
    if windows[0].was_complex:
        if given.scale not in (None, "amplitude"):
            raise ValueError(f"model must have the scale 'amplitude' for a complex image, got {given.scale!r}")
        given = given._replace(scale="amplitude")
    sample = take_sample(windows)
    kind, form = _choose(sample, given) if model.kind == "auto" else (MODELS[model.kind], None)
    trial = Trial(sample, kind.coding(sample, given, form), given)
    trial.start(is_quick=is_quick)
    # Edges cannot imitate the long upper tail of speckle in intensity or amplitude, so that choice is safe. They can
    # imitate the long lower tail of speckle in dB.
    is_plain = trial.is_settled and trial.coding.properties(given).scale in ("intensity", "amplitude")
    if model.kind == "auto" and not (is_quick or is_plain):
        # The first choice saw few groups, and edges may have swayed it. The insides of the regions tell more.
        again, other_form = _choose(sample, given, trial.insides())
        if again is not kind or other_form != form:
            kind, trial = again, Trial(sample, again.coding(sample, given, other_form), given)
            trial.start()
    coding = trial.finish()
    return NoiseModel.found(kind.kind, coding, given if kind.kind == "speckle" else given._replace(scale=None))


def check_values(windows: Sequence[Pixels], model: NoiseModel) -> None:
    """Refuse values that the kind of noise which the user named cannot have."""
    if model.kind != "auto" and not model.offset and (least := MODELS[model.kind].least_value) > -np.inf:
        lowest = min(_lowest(window, model.fill) for window in windows)
        if lowest < least:
            raise ValueError(f"model {model.kind!r} needs values of at least {least:g}, got {lowest:g} in image")


def _choose(sample: Sample, given: Properties, labels: Labels | None = None) -> tuple[PixelModel, Any]:
    groups = SampleGroups(sample, labels)
    if sample.is_noiseless or not groups.bands:
        return MODELS["gaussian"], None
    offer = best_offer(groups, given.scale)
    return offer.model, offer.form


def _lowest(window: Pixels, fills: tuple[float, ...]) -> float:
    lowest = min(window.band_range(band)[0] for band in range(window.values.shape[-1]))
    return np.inf if lowest in fills else lowest
