"""Chooses the kind of noise that codes small groups of pixels most briefly."""

import numpy as np

from mdlimage.segmentation.models.pixel_model import Offer
from mdlimage.segmentation.models.registry import MODELS
from mdlimage.segmentation.noise.groups import SampleGroups, scatter, total_cost

# Gaussian noise is tried first. A later kind must win by this many standard errors.
_SIGNIFICANCE = 3.0
_MOST_GAIN = 8.0  # the most nats that one group counts for, so that a few groups cannot decide
# Only Gaussian noise gives each region a variance of its own. So another kind is ruled out if half the groups depart
# further than this from the spread that it predicts, as they do in a photograph. noise/groups.py defines departures.
_MOST_SCATTER = 0.42


def best_offer(groups: SampleGroups, scale: str | None) -> Offer:
    """The offer that codes the groups most briefly, unless its lead over an earlier one could be chance."""
    best, *rivals = (offer for model in MODELS.values() for offer in model.offers(groups, scale) if groups.bands)
    rivals = [offer for offer in rivals if scatter([band.departure for band in offer.codes]) <= _MOST_SCATTER]
    for offer in [offer for offer in rivals if offer.excludes_rivals] or rivals:
        gains = np.clip(total_cost(best.codes) - total_cost(offer.codes), -_MOST_GAIN, _MOST_GAIN)
        if offer.is_certain or gains.sum() > max(_MOST_GAIN, _SIGNIFICANCE * gains.std() * np.sqrt(len(gains))):
            best = offer
        if offer.is_certain:
            break
    return best
