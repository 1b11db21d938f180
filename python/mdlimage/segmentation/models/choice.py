"""Chooses the kind of noise that codes small groups of pixels most briefly."""

import numpy as np

from mdlimage.segmentation.models.pixel_model import Offer
from mdlimage.segmentation.models.registry import MODELS
from mdlimage.segmentation.noise.groups import SampleGroups, scatter, total_cost
from mdlimage.segmentation.noise.statistics import median

# Gaussian noise is tried first. A later kind must win by this many standard errors.
_SIGNIFICANCE = 3.0
_MOST_GAIN = 8.0  # nats a group, so that no few groups decide
# The other kinds have no variance for each region. In a photograph, half the groups depart further than this from any
# law, in log spread.
_MOST_SCATTER = 0.42
# Colours have faint noise, of which less than this share is each band's own. No law of photons or speckle fits that.
_LEAST_OWN_NOISE = 0.6
_FAINT_NOISE = 0.2  # of the level


def best_offer(groups: SampleGroups, scale: str | None) -> Offer:
    """The shortest code of the groups."""
    best, *rivals = (offer for model in MODELS.values() for offer in model.offers(groups, scale) if groups.bands)
    rivals = [offer for offer in rivals if scatter([band.departure for band in offer.codes]) <= _MOST_SCATTER]
    if rivals and _are_colours(groups):
        rivals = [offer for offer in rivals if offer.is_certain or offer.excludes_rivals]
    for offer in [offer for offer in rivals if offer.excludes_rivals] or rivals:
        gains = np.clip(total_cost(best.codes) - total_cost(offer.codes), -_MOST_GAIN, _MOST_GAIN)
        if offer.is_certain or gains.sum() > max(_MOST_GAIN, _SIGNIFICANCE * gains.std() * np.sqrt(len(gains))):
            best = offer
        if offer.is_certain:
            break
    return best


def _are_colours(groups: SampleGroups) -> bool:
    between = groups.sample.band_correlation
    own = np.linalg.cholesky(between + 1e-6 * np.eye(len(between))).diagonal()[1:] ** 2
    is_faint = all(median(band.variance - np.square(_FAINT_NOISE * band.level)) < 0 for band in groups.bands)
    return len(own) > 0 and is_faint and bool(np.median(own) < _LEAST_OWN_NOISE)
