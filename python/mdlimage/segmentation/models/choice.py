"""Chooses the kind of noise that codes small groups of pixels most briefly."""

from mdlimage.segmentation.models.pixel_model import Offer
from mdlimage.segmentation.models.registry import MODELS
from mdlimage.segmentation.noise.groups import SampleGroups, scatter

# Only Gaussian noise gives each region a variance of its own. So another kind is ruled out if half the groups depart
# further than this from the spread that it predicts, as they do in a photograph. noise/groups.py defines departures.
_MOST_SCATTER = 0.42


def best_offer(groups: SampleGroups, scale: str | None) -> Offer:
    """The offer that codes the groups most briefly, unless its lead over an earlier one could be chance.

    Gaussian noise comes first.
    """
    best, *rivals = (offer for model in MODELS.values() for offer in model.offers(groups, scale) if groups.bands)
    rivals = [offer for offer in rivals if scatter([band.departure for band in offer.codes]) <= _MOST_SCATTER]
    for offer in [offer for offer in rivals if offer.excludes_rivals] or rivals:
        if offer.is_certain or offer.beats(best):
            best = offer
        if offer.is_certain:
            break
    return best
