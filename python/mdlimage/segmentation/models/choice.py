"""Chooses the kind of noise that codes small groups of pixels most briefly."""

import numpy as np

from mdlimage.segmentation.models.pixel_model import Offer
from mdlimage.segmentation.models.registry import MODELS
from mdlimage.segmentation.noise.groups import SampleGroups, scatter, total_cost

# Gaussian noise is tried first. A later kind must win by this many standard errors.
_SIGNIFICANCE = 3.0
_MOST_GAIN = 8.0  # nats a group, so that no few groups decide
# The other kinds have no variance for each region. In a photograph, half the groups depart further than this from any
# law, in log spread.
_MOST_SCATTER = 0.42


def best_offer(groups: SampleGroups, scale: str | None) -> Offer:
    """The shortest code of the groups."""
    best, *rivals = (offer for model in MODELS.values() for offer in model.offers(groups, scale) if groups.bands)
    rivals = [offer for offer in rivals if scatter([band.departure for band in offer.codes]) <= _MOST_SCATTER]
    for offer in [offer for offer in rivals if offer.excludes_rivals] or rivals:
        gains = np.clip(total_cost(best.codes) - total_cost(offer.codes), -_MOST_GAIN, _MOST_GAIN)
        if offer.is_certain or gains.sum() > max(_MOST_GAIN, _SIGNIFICANCE * gains.std() * np.sqrt(len(gains))):
            best = offer
        if offer.is_certain:
            break
    return best
