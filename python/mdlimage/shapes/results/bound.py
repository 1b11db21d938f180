"""The result of `cramer_rao_bound`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mdlimage._types import Floats
from mdlimage.shapes.arrays import frozen
from mdlimage.shapes.curves.uncertainty import band_round, expected_misclassified_area
from mdlimage.shapes.results.contour import Contour

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry


@dataclass(frozen=True, eq=False, repr=False)
class CramerRaoBound:
    """The least standard deviations that an unbiased estimate of a contour can have.

    Attributes:
        contour: The curve that the bound is for.
        area_std: Of the enclosed area.
        boundary_std: Across the boundary, at ``contour.points(len(boundary_std))``.
    """

    contour: Contour
    area_std: float
    boundary_std: Floats

    def __post_init__(self) -> None:
        frozen(self.boundary_std)

    def __reduce__(self) -> tuple[type[CramerRaoBound], tuple[object, ...]]:
        return CramerRaoBound, (self.contour, self.area_std, self.boundary_std)

    def __repr__(self) -> str:
        return f"CramerRaoBound(area_std={self.area_std:.4g}, tomia={self.tomia:.4g})"

    @property
    def tomia(self) -> float:
        """The mean misclassified area of an estimate that attains the bound."""
        return expected_misclassified_area(self.contour.coefficients, self.boundary_std)

    def band(self, level: float = 0.95) -> BaseGeometry:
        """Return the narrowest strip that can hold each point of such an estimate with this probability."""
        return band_round(self.contour.coefficients, self.boundary_std, level)
