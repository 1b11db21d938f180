"""What boundaries cost."""

BoundaryCosts = tuple[float, float, float]

# The boundary code, in nats. bench/segmentation_accuracy.py scores a change to any of these on every data set.
_CORNER_COST = 5.0
_LENGTH_COST = 1.0
_SMOOTHING_COST = 1.25
# Pixels along a boundary are mixed in every band, and each band that shows a sliver adds to the case for keeping it.
_MIXING_EXPONENT = 1.2
MOST_MIXED_BANDS = 3


def boundary_costs(scale: float, bands: int, coarseness: float = 1.0) -> BoundaryCosts:
    """In nats: for each corner, for each unit of length, and for each unit of length while smoothing."""
    discount = min(coarseness, 1)
    mixing = min(bands, MOST_MIXED_BANDS) ** _MIXING_EXPONENT
    return (
        _CORNER_COST * scale ** (1 / 3) * discount,
        _LENGTH_COST * scale * mixing * discount,
        _SMOOTHING_COST * scale * discount,
    )
