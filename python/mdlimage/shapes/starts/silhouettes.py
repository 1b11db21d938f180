"""What a sinogram shows at a glance: the air, the noise, where each view's shadow ends, and the hull of those."""

from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.forward.rays.detector import FEWEST_CELLS, Views

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

MOST_VIEWS = 240
# Readings here are shares of the largest.
_SHADOW_DEVIATIONS = 3.5  # a shadow begins where two cells in a row exceed this many deviations of the noise
_LEAST_SHADOW = 0.02  # and exceed this, which scatter alone can reach
_MOST_NOISE = 0.04  # under stronger noise, cells are binned to find the shadow
_SMEAR = 0.5  # see `Views.binned`
_SECOND_OVER_FIRST = 1.7  # the ratio of a round shadow's first two readings, if it just covers the first cell
_BEND_DEVIATION = 6**0.5  # that of a second difference of unit noise

# Air is where so many cells in a row read little more than the lowest: by so many deviations, or a share of the range.
_AIR_CELLS, _AIR_DEVIATIONS, _AIR_RANGE = 4, 4.5, 0.01
_RANGE_QUANTILES = (0.005, 0.999)
# This share of the readings must be air. If the lowest reading is far from zero, it takes the larger share.
_LEAST_AIR, _LEAST_RAISED_AIR, _RAISED = 0.005, 0.1, 0.15

_SUPPORT_MARGIN, _LEAST_SUPPORT = 1.5, 4  # pixels round the hull, and the side of the smallest hull that is believed
_CONIC_MISS = 0.45  # the rms, in cells, by which a circle or an ellipse may miss the shadow's ends
_LEAST_TANGENTS, _CONIC_STEPS = 8, 30
_FARTHEST_CONIC = 0.6  # fields of view from the axis


def reading_noise(views: Views, share: float = 0.5) -> float:
    """Return the deviation of the readings, from the share of them that differ least from their neighbours."""
    bends = np.abs(np.diff(views.values, 2, axis=1))[views.valid[:, 1:-1]]
    expected = NormalDist(0, _BEND_DEVIATION).inv_cdf(0.5 + share / 2)
    return float(np.quantile(bends, share)) / expected if bends.size else 0.0


def air_of(views: Views) -> float:
    """Return the reading where the sinogram is low and flat, or 0 if the object fills the detector."""
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    low, high = np.quantile(uniform_filter1d(views.values, _AIR_CELLS, axis=1)[views.valid], _RANGE_QUANTILES)
    reach = low + max(_AIR_DEVIATIONS * reading_noise(views), _AIR_RANGE * (high - low))
    flat = (maximum_filter1d(views.values, _AIR_CELLS, axis=1, mode="mirror") <= reach) & views.valid
    if flat.mean() < (_LEAST_RAISED_AIR if low > _RAISED * high else _LEAST_AIR):
        return min(float(low), 0.0)
    return float(np.median(views.values[flat]))


class Silhouettes(NamedTuple):
    """The two ends of each view's shadow.

    Attributes:
        views: The views, with air at 0.
        ends: (views, 2), in cells. NaN where the shadow leaves the detector, or where there is none.
        is_cut: (views, 2): whether it leaves the detector.
    """

    views: Views
    ends: Floats
    is_cut: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]

    @classmethod
    def of(cls, views: Views) -> Silhouettes:
        cells = 1
        while reading_noise((binned := views.binned(cells, _SMEAR * (cells > 1))).thinned(MOST_VIEWS)) > _MOST_NOISE:
            if FEWEST_CELLS * (cells := cells + 1 + cells // 3) > views.cells:
                break
        views = binned.thinned(MOST_VIEWS)
        threshold, rows = max(_SHADOW_DEVIATIONS * reading_noise(views), _LEAST_SHADOW), np.arange(len(views.angles))
        ends, is_cut = [], []
        for values in (views.values, views.values[:, ::-1]):
            dark = np.minimum(values[:, :-1], values[:, 1:]) > threshold
            first = dark.argmax(axis=1)
            inner, next_in = values[rows, first], values[rows, first + 1]
            # The first dark cell is only partly covered if it reads much less than the next.
            covered = np.clip(_SECOND_OVER_FIRST * inner / np.maximum(next_in, threshold), 0, 1)
            ends.append(np.where(first > 0, first + 0.5 - covered, np.nan))
            is_cut.append(dark[:, 0])
        return cls(views, np.stack([ends[0], views.cells - 1 - ends[1]], axis=1), np.stack(is_cut, axis=1))

    @property
    def is_faint(self) -> bool:
        """Whether most views show no shadow above their noise."""
        return bool((np.isnan(self.ends) & ~self.is_cut).mean() > 0.5)

    def tangents(self, axis: float) -> tuple[Floats, Floats]:
        """Return the lines that graze the object, as unit normals that point away from it, and distances."""
        angles, distances = self.views.lines((self.ends - self.views.center_of(axis)) * self.views.pitch)
        seen, sides = np.isfinite(self.ends), np.array([-1, 1])
        return np.stack([np.cos(angles) * sides, np.sin(angles) * sides], axis=2)[seen], (distances * sides)[seen]

    def hull(self, axis: float, margin: float = 0.0) -> BaseGeometry:
        """Return the part of the field of view that lies in every shadow, or within a margin of it."""
        import shapely

        normals, distances = self.tangents(axis)
        directions = descriptors.circle(np.zeros(2), 1.0)
        reach = np.full(len(directions), 0.5)
        feet = np.concatenate([normals, directions]), np.concatenate([distances + margin, reach])
        middles, along = feet[0] * feet[1][:, None], feet[0][:, ::-1] * (2.0, -2.0)
        corners = [middles - along, middles + along, middles + along - 2 * feet[0], middles - along - 2 * feet[0]]
        return shapely.intersection_all(shapely.polygons(np.stack(corners, axis=1)))

    def support(self, axis: float, pitch: float) -> BaseGeometry:
        """Return the hull with room for pixels of some size, or the whole field if the shadows share nothing."""
        import shapely

        hull = self.hull(axis, _SUPPORT_MARGIN * pitch)
        return hull if hull.area > (_LEAST_SUPPORT * pitch) ** 2 else shapely.Point(0, 0).buffer(0.5)

    def conic(self, axis: float) -> Floats | None:
        """Return the descriptors of the circle, or else the ellipse, that casts these shadows, if one does."""
        from scipy.optimize import least_squares

        normals, distances = self.tangents(axis)
        if len(distances) < _LEAST_TANGENTS:
            return None

        def descriptors_of(values: Floats) -> Floats:
            x, y, radius, stretch, shear = values
            return np.array([[x, y], [radius + stretch, shear], [shear, radius - stretch]])

        def misses(values: Floats) -> Floats:
            centre, *axes = descriptors_of(values) @ normals.T
            return np.asarray((centre + np.hypot(*axes) - distances) / self.views.pitch)

        values = np.r_[np.linalg.lstsq(np.c_[normals, np.ones(len(normals))], distances, rcond=None)[0], 0, 0]
        if np.sqrt(np.mean(misses(values) ** 2)) > _CONIC_MISS:
            values = least_squares(misses, values, max_nfev=_CONIC_STEPS).x
        found = descriptors_of(values)
        fits = np.sqrt(np.mean(misses(values) ** 2)) <= _CONIC_MISS and descriptors.signed_area(found) > 0
        return found if fits and np.hypot(*descriptors.points_of(found).T).max() < _FARTHEST_CONIC else None
