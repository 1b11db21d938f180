"""What boundaries cost, in nats. A nat is the unit of code length that goes with natural logarithms: 1.44 bits."""

import math
from typing import NamedTuple

type BoundaryCosts = tuple[float, float, float]
type Widths = tuple[float, float, float]  # through the slices, down and across
type FaceCosts = tuple[float, Widths]


class _Price(NamedTuple):
    """A cost in nats, and the powers of the noise's independence and of the number of bands that multiply it.

    The independence is the share of pixels that count as independent. Correlated noise hides detail, so boundaries
    through it are sent more coarsely and cost less.
    """

    nats: float
    independence_exponent: float
    # A pixel on a boundary mixes two regions in every band. More bands would thus make a false sliver of such pixels
    # more convincing, unless boundaries also cost more.
    bands_exponent: float = 0


# Each line has the price of a corner, of a unit of length, and of a unit of length while boundaries are smoothed. The
# first is for level regions with sharp edges. The second is for blurred or sloping ones (surfaces), which explain mixed
# pixels themselves and have rounder outlines. bench/segmentation_accuracy.py scores a change to these.
_AMONG_LEVELS = _Price(5, 0.25), _Price(1, 0.75, 1.2), _Price(1.25, 0.75)
_AMONG_SURFACES = _Price(3, 0.25), _Price(1.1, 0.45, 0.65), _Price(1.8, 0.35)
_MOST_MIXED_BANDS = 3
# A smooth boundary in a volume can be sent far more coarsely than voxel by voxel, so a voxel's face is cheap. Each
# boundary therefore also has a fixed cost. Without that, the brightest clumps of noise would become regions.
_NATS_PER_BOUNDARY, _FACES_PER_NAT = 14.0, 12.0
# A blur only shows where the contrast is high, and boundaries are then sent almost to the voxel.
_FACES_PER_NAT_UNDER_BLUR = 2.0


def face_costs(sides: Widths, lengths: Widths, coarseness: float, *, is_blurred: bool) -> FaceCosts:
    """The nats that a boundary in a volume costs, and those that each voxel face in it adds, for each axis.

    `sides` are those of a voxel, and `lengths` the number of voxels along each axis that share their noise.
    """
    faces = _FACES_PER_NAT_UNDER_BLUR if is_blurred else _FACES_PER_NAT
    through, down, across = (
        min(coarseness, 1) / (faces * side / math.prod(sides) + math.prod(lengths) / length - 1)
        for side, length in zip(sides, lengths)
    )
    return _NATS_PER_BOUNDARY * min(coarseness, 1), (through, down, across)


def boundary_costs(independence: float, bands: int, coarseness: float, *, among_surfaces: bool) -> BoundaryCosts:
    """The nats that a corner costs, a unit of length, and a unit of length while boundaries are smoothed."""
    corner, length, smoothing = (
        price.nats
        * independence**price.independence_exponent
        * min(bands, _MOST_MIXED_BANDS) ** price.bands_exponent
        * min(coarseness, 1)
        for price in (_AMONG_SURFACES if among_surfaces else _AMONG_LEVELS)
    )
    return corner, length, smoothing
