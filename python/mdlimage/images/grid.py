"""Where an image's pixels lie."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
SAME_GRID_PIXELS = 0.01


@dataclass(frozen=True)
class Grid:
    """An image's size and georeferencing. Pixel coordinates count from its outer upper left corner.

    Of `transform` (in rasterio's order), `gcps` and `rpcs`, the first that is present places the pixels.
    """

    shape: tuple[int, int]
    crs: str | None = None  # as WKT
    transform: tuple[float, ...] = IDENTITY
    gcps: tuple[Any, ...] = ()
    gcp_crs: str | None = None
    rpcs: Any = None

    @classmethod
    def of_dataset(cls, dataset: Any) -> Grid:
        """The grid of an open rasterio dataset."""
        gcps, gcp_crs = dataset.gcps
        crs, gcp_crs = (system.to_wkt() if system else None for system in (dataset.crs, gcp_crs))
        return cls(dataset.shape, crs, tuple(dataset.transform)[:6], tuple(gcps), gcp_crs, dataset.rpcs)

    @property
    def is_placed(self) -> bool:
        return self.transform != IDENTITY or bool(self.gcps or self.rpcs)

    @property
    def world_crs(self) -> str | None:
        """The system that `to_world` answers in."""
        if self.transform != IDENTITY:
            return self.crs
        if self.gcps:
            return self.gcp_crs
        return "EPSG:4326" if self.rpcs else None

    def to_world(self, points: ArrayLike) -> NDArray[np.float64]:
        """Map (..., 2) pixel coordinates, column first, to x and y."""
        pixels = np.asarray(points, np.float64)
        columns, rows = pixels.reshape(-1, 2).T
        if self.transform != IDENTITY or not self.is_placed or not pixels.size:
            a, b, c, d, e, f = self.transform
            world = a * columns + b * rows + c, d * columns + e * rows + f
        else:
            with self._transformer() as transformer:
                height = None if self.gcps else np.full(len(rows), self.rpcs.height_off)
                world = transformer.xy(rows, columns, zs=height, offset="ul")
        return np.stack(world, axis=-1).reshape(pixels.shape)

    def _transformer(self) -> Any:
        from rasterio.control import GroundControlPoint
        from rasterio.crs import CRS
        from rasterio.transform import GCPTransformer, RPCTransformer

        if not self.gcps:
            return RPCTransformer(self.rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-4, RPC_MAX_ITERATIONS=50)
        x = np.array([point.x for point in self.gcps])
        if self.gcp_crs and CRS.from_wkt(self.gcp_crs).is_geographic and np.ptp(x) > 180 and np.ptp(x % 360) < 180:
            x %= 360  # the scene lies across the antimeridian
        # A spline passes through every point, where a polynomial misses by the terrain's relief.
        return GCPTransformer([GroundControlPoint(p.row, p.col, east, p.y) for p, east in zip(self.gcps, x)], tps=True)

    def difference(self, other: Grid) -> str | None:
        """Say how `other` lies on another grid, or return None if it does not."""
        if other.shape != self.shape:
            return "it has {} × {} pixels, not {} × {}".format(*other.shape, *self.shape)
        if not (self.is_placed and other.is_placed):
            return None
        from rasterio.crs import CRS

        if self.world_crs and other.world_crs:
            own, theirs = CRS.from_user_input(self.world_crs), CRS.from_user_input(other.world_crs)
            if own != theirs:
                return f"its coordinate system is {theirs.to_string()[:40]}, not {own.to_string()[:40]}"
        corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * self.shape[::-1]
        origin, right, down = self.to_world([(0, 0), (1, 0), (0, 1)])
        shifts = (other.to_world(corners) - self.to_world(corners)) @ np.linalg.pinv([right - origin, down - origin])
        offset = np.abs(shifts).max()
        return f"it lies {offset:.3g} pixels off" if offset > SAME_GRID_PIXELS else None
