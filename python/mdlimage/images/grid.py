"""Where an image's pixels lie."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdlimage._types import Floats
from mdlimage.images.windows import Window

IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
SAME_GRID_PIXELS = 0.01
_SAME_SPACING = 1e-3  # relative; file formats round it
_POINTS_ALONG_A_SIDE = 33  # of a box that the georeferencing may bend


@dataclass(frozen=True)
class Grid:
    """An image's size, pixel size and georeferencing. Pixel coordinates count from its outer upper left corner.

    Of `transform` (in rasterio's order), `gcps` and `rpcs`, the first that is present places the rows and columns.
    """

    shape: tuple[int, ...]  # rows and columns, after the slices if it is a volume
    crs: str | None = None  # as WKT
    transform: tuple[float, ...] = IDENTITY
    gcps: tuple[Any, ...] = ()
    gcp_crs: str | None = None
    rpcs: Any = None
    spacing: tuple[float, ...] | None = None  # the size of a pixel along each axis, as microscopes and scanners give it
    unit: str | None = None  # of `spacing`
    # By the name of a file format, what else labels in that format need in order to lie on the image.
    native: Mapping[str, Any] = field(default_factory=dict, compare=False)
    corner: tuple[int, int] = (0, 0)  # the first row and column, in the file that this was cropped from
    uncropped: tuple[int, ...] | None = None  # the shape of that file

    @classmethod
    def of_dataset(cls, dataset: Any) -> Grid:
        """The grid of an open rasterio dataset."""
        gcps, gcp_crs = dataset.gcps
        crs, gcp_crs = (system.to_wkt() if system else None for system in (dataset.crs, gcp_crs))
        return cls(dataset.shape, crs, tuple(dataset.transform)[:6], tuple(gcps), gcp_crs, dataset.rpcs)

    @property
    def is_volume(self) -> bool:
        return len(self.shape) == 3

    @property
    def is_placed(self) -> bool:
        return self.transform != IDENTITY or self._gcps_suffice or bool(self.rpcs)

    @property
    def is_map(self) -> bool:
        """Whether it takes a geographic format. Coordinates that only repeat a microscope's pixel size do not."""
        return bool(self.crs or self.gcps or self.rpcs) or (self.is_placed and self.unit in (None, "m", "km"))

    @property
    def world_crs(self) -> str | None:
        """The system that `to_world` answers in."""
        if self.transform != IDENTITY:
            return self.crs
        if self._gcps_suffice:
            return self.gcp_crs
        return "EPSG:4326" if self.rpcs else None

    @property
    def reaches_past_180_east(self) -> bool:
        """Whether a transform gives longitudes beyond 180°, as on the many global grids that run from 0° to 360°."""
        import pyproj

        is_in_degrees = self.transform != IDENTITY and self.crs and pyproj.CRS(self.crs).is_geographic
        return bool(is_in_degrees and self.to_world(self._corners)[:, 0].max() > 180)

    @property
    def _gcps_suffice(self) -> bool:
        """Whether the ground control points place every pixel, which points along one line do not."""
        return len(self.gcps) > 2 and bool(np.linalg.matrix_rank([(1, p.row, p.col) for p in self.gcps], 1e-6) == 3)

    @property
    def is_affine(self) -> bool:
        return self.transform != IDENTITY or not self.is_placed

    def to_world(self, points: ArrayLike) -> Floats:
        """Map (..., 2) pixel coordinates, column first, to x and y."""
        pixels = np.asarray(points, np.float64)
        columns, rows = pixels.reshape(-1, 2).T
        if self.is_affine or not pixels.size:
            a, b, c, d, e, f = self.transform
            world = a * columns + b * rows + c, d * columns + e * rows + f
        else:
            with self._transformer() as transformer:
                world = transformer.xy(rows, columns, zs=self._heights(len(rows)), offset="ul")
        return np.stack(world, axis=-1).reshape(pixels.shape)

    def to_pixels(self, points: ArrayLike) -> Floats:
        """The inverse of `to_world`."""
        world = np.asarray(points, np.float64)
        if self.is_affine or not world.size:
            a, b, c, d, e, f = self.transform
            return np.asarray((world - (c, f)) @ np.linalg.inv([(a, d), (b, e)]))
        x, y = world.reshape(-1, 2).T
        with self._transformer() as transformer:
            x = x % 360 if self._crosses_antimeridian else x
            rows, columns = transformer.rowcol(x, y, zs=self._heights(len(x)), op=np.positive)
        return np.stack([columns, rows], axis=-1).reshape(world.shape)

    def _heights(self, count: int) -> NDArray[Any] | None:
        return None if self._gcps_suffice else np.full(count, self.rpcs.height_off)

    @property
    def _crosses_antimeridian(self) -> bool:
        from rasterio.crs import CRS

        if not (self._gcps_suffice and self.gcp_crs and CRS.from_wkt(self.gcp_crs).is_geographic):
            return False
        x = np.array([point.x for point in self.gcps])
        return bool(np.ptp(x) > 180 and np.ptp(x % 360) < 180)

    def _transformer(self) -> Any:
        from rasterio.control import GroundControlPoint
        from rasterio.transform import GCPTransformer, RPCTransformer

        if not self._gcps_suffice:
            return RPCTransformer(self.rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-4, RPC_MAX_ITERATIONS=50)
        x = np.array([point.x for point in self.gcps])
        x = x % 360 if self._crosses_antimeridian else x
        # A spline passes through every point, where a polynomial misses by the terrain's relief.
        return GCPTransformer([GroundControlPoint(p.row, p.col, east, p.y) for p, east in zip(self.gcps, x)], tps=True)

    def cropped(self, window: Window) -> Grid:
        """The grid of some rows and columns. The window's bounds must be given, and lie inside."""
        rows, columns = window
        top, left = rows.start, columns.start
        shape = (*self.shape[:-2], rows.stop - top, columns.stop - left)
        if shape == self.shape:
            return self
        a, b, c, d, e, f = self.transform
        moved = (a, b, c + a * left + b * top, d, e, f + d * left + e * top)
        rpcs = self.rpcs
        if rpcs:
            offsets = {"line_off": rpcs.line_off - top, "samp_off": rpcs.samp_off - left}
            rpcs = type(rpcs)(**rpcs.to_dict() | offsets)
        return replace(
            self,
            shape=shape,
            transform=IDENTITY if self.transform == IDENTITY else moved,
            gcps=tuple(type(p)(p.row - top, p.col - left, p.x, p.y, p.z, p.id, p.info) for p in self.gcps),
            rpcs=rpcs,
            corner=(self.corner[0] + top, self.corner[1] + left),
            uncropped=self.uncropped or self.shape,
        )

    def window_of(self, bbox: ArrayLike) -> Window:
        """The rows and columns that a box (left, bottom, right, top) touches."""
        left, bottom, right, top = np.asarray(bbox, np.float64)
        x, y = (np.linspace(*ends, _POINTS_ALONG_A_SIDE) for ends in ((left, right), (bottom, top)))
        pixels = self.to_pixels(np.stack(np.meshgrid(x, y), axis=-1)).reshape(-1, 2)[:, ::-1]
        first = np.clip(np.floor(pixels.min(axis=0) + SAME_GRID_PIXELS), 0, self.shape[-2:])
        last = np.clip(np.ceil(pixels.max(axis=0) - SAME_GRID_PIXELS), 0, self.shape[-2:])
        if not (first < last).all():
            corners = self.to_world(self._corners)
            bounds = " ".join(f"{value:.9g}" for value in (*corners.min(axis=0), *corners.max(axis=0)))
            raise ValueError(f"bbox must overlap the image, whose left, bottom, right and top are {bounds}")
        return slice(int(first[0]), int(last[0])), slice(int(first[1]), int(last[1]))

    @property
    def _corners(self) -> NDArray[Any]:
        *_, height, width = self.shape
        return np.array([(0, 0), (width, 0), (0, height), (width, height)])

    def locate(self, other: Grid) -> tuple[int, int]:
        """The row and column of this grid at which another begins. It may cover more or less, on the same lattice.

        Raises:
            ValueError: Saying how `other` lies on another grid.
        """
        are_placed = self.is_placed and other.is_placed
        whole = self.uncropped or self.shape
        if other.shape[:-2] != self.shape[:-2] or not (are_placed or other.shape in (self.shape, whole)):
            raise ValueError(f"it has {_sides(other.shape)} pixels, not {_sides(whole)}")
        if not are_placed:
            own, theirs = self.spacing, other.spacing
            if (
                own
                and theirs
                and self.unit
                and self.unit == other.unit
                and not np.allclose(own, theirs, _SAME_SPACING, 0)
            ):
                raise ValueError(f"its pixels measure {_sides(theirs)}, not {_sides(own)} {self.unit}")
            return (0, 0) if other.shape == self.shape else (-self.corner[0], -self.corner[1])

        corners = other.to_world(other._corners)
        origin, right, down = self.to_world([(0, 0), (1, 0), (0, 1)])
        per_unit = np.linalg.pinv([right - origin, down - origin])
        if self.world_crs and other.world_crs and self.world_crs != other.world_crs:
            _check_same_system(self.world_crs, other.world_crs, corners, per_unit)
        start = np.nan_to_num(np.rint(self.to_pixels(corners[0])), posinf=0, neginf=0)
        offset = np.abs((corners - self.to_world(other._corners + start)) @ per_unit).max()
        if not offset <= SAME_GRID_PIXELS:
            ratio = np.linalg.norm((other.to_world((1, 0)) - corners[0]) @ per_unit)
            cause = "" if abs(ratio - 1) < _SAME_SPACING else f", because its pixels are {ratio:.4g} times as wide"
            raise ValueError(f"it lies {offset:.3g} pixels off{cause}; resample it first")
        if (start >= self.shape[:-3:-1]).any() or (start + other.shape[:-3:-1] <= 0).any():
            raise ValueError("the two do not overlap")
        return int(start[1]), int(start[0])


def _sides(values: tuple[float, ...]) -> str:
    return " × ".join(f"{value:.7g}" for value in values)


def _check_same_system(own: str, other: str, points: Floats, pixels_per_unit: Floats) -> None:
    """Formats spell one system in different ways, so it is the same if a point has the same coordinates in both."""
    import pyproj

    ours, theirs = pyproj.CRS(own), pyproj.CRS(other)
    if ours == theirs:
        return
    try:
        moved = np.transpose(pyproj.Transformer.from_crs(theirs, ours, always_xy=True).transform(*points.T))
    except pyproj.exceptions.ProjError:
        moved = np.full_like(points, np.nan)
    if not (np.isfinite(moved).all() and np.abs((moved - points) @ pixels_per_unit).max() <= SAME_GRID_PIXELS):
        raise ValueError(f"its coordinate system is {theirs.to_string()[:40]}, not {ours.to_string()[:40]}")
