"""Chooses the kind of noise that codes small groups of pixels most briefly."""

import numpy as np

from mdlimage.segmentation.models.pixel_model import Offer
from mdlimage.segmentation.models.registry import MODELS
from mdlimage.segmentation.noise.groups import SampleGroups, scatter, total_cost
from mdlimage.segmentation.noise.sample import MOST_SCATTER, Sample

# Gaussian noise is tried first. A later kind must win by this many standard errors.
_SIGNIFICANCE = 3.0
_MOST_GAIN = 8.0  # nats a group, so that no few groups decide


def best_offer(sample: Sample, scale: str | None) -> Offer | None:
    """The offer that beats the Gaussian code and the others, if one does."""
    groups = SampleGroups(sample)
    if not groups.bands:
        return None
    best, shortest = None, total_cost(MODELS["gaussian"].offers(groups, scale, np.inf)[0].codes)
    for offer in _rivals(groups, scale):
        if _scatter_of(offer) > MOST_SCATTER:
            continue
        if offer.is_certain:
            return offer
        gains = np.clip(shortest - total_cost(offer.codes), -_MOST_GAIN, _MOST_GAIN)
        if gains.sum() > max(_MOST_GAIN, _SIGNIFICANCE * gains.std() * np.sqrt(len(gains))):
            best, shortest = offer, total_cost(offer.codes)
    return best


def _rivals(groups: SampleGroups, scale: str | None) -> list[Offer]:
    models = [model for kind, model in MODELS.items() if kind != "gaussian"]
    for model in models:
        if model.excludes_rivals(groups):
            return model.offers(groups, scale, np.inf)
    offers: list[Offer] = []
    for model in models:
        offers += model.offers(groups, scale, min(map(_scatter_of, offers), default=MOST_SCATTER))
    return offers


def _scatter_of(offer: Offer) -> float:
    return scatter([band.departure for band in offer.codes])
