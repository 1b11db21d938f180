"""What boundaries cost."""

import math
from typing import NamedTuple

type BoundaryCosts = tuple[float, float, float]
type Widths = tuple[float, float, float]  # through the slices, down and across
type FaceCosts = tuple[float, Widths]


class _Price(NamedTuple):
    """A cost in nats. Correlated noise hides detail, so boundaries through it are sent more coarsely."""

    nats: float
    independence_exponent: float
    # Pixels along a boundary are mixed in every band, and each band that shows a sliver adds to the case for it.
    bands_exponent: float = 0


# Of a corner, of a unit of length, and of a unit of length while smoothing. bench/segmentation_accuracy.py scores a
# change to any of these on every data set. Surfaces account for mixed pixels themselves, and have rounder outlines.
_AMONG_LEVELS = _Price(5, 0.25), _Price(1, 0.75, 1.2), _Price(1.25, 0.75)
_AMONG_SURFACES = _Price(3, 0.25), _Price(1.1, 0.45, 0.65), _Price(1.8, 0.35)
_MOST_MIXED_BANDS = 3
# A smooth surface can be sent far more coarsely than voxel by voxel, so a face is cheap. A boundary must then pay for
# its place in the volume, or the brightest clumps of noise would be regions.
_PER_SURFACE, _FACES_PER_NAT = 14.0, 12.0
# A blur only shows where the contrast is high, and boundaries are then sent almost to the voxel.
_FACES_PER_NAT_UNDER_BLUR = 2.0


def face_costs(sides: Widths, lengths: Widths, coarseness: float, *, is_blurred: bool) -> FaceCosts:
    """In nats: for each boundary in a volume, and for each voxel face in it that lies across each axis.

    `sides` are those of a voxel, and `lengths` the number of voxels along each axis that share their noise.
    """
    faces = _FACES_PER_NAT_UNDER_BLUR if is_blurred else _FACES_PER_NAT
    through, down, across = (
        min(coarseness, 1) / (faces * side / math.prod(sides) + math.prod(lengths) / length - 1)
        for side, length in zip(sides, lengths)
    )
    return _PER_SURFACE * min(coarseness, 1), (through, down, across)


def boundary_costs(independence: float, bands: int, coarseness: float, *, among_surfaces: bool) -> BoundaryCosts:
    """In nats: for each corner, for each unit of length, and for each unit of length while smoothing."""
    corner, length, smoothing = (
        price.nats
        * independence**price.independence_exponent
        * min(bands, _MOST_MIXED_BANDS) ** price.bands_exponent
        * min(coarseness, 1)
        for price in (_AMONG_SURFACES if among_surfaces else _AMONG_LEVELS)
    )
    return corner, length, smoothing
