"""The true area of regions, on the ellipsoid."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.images.grid import Grid
from mdlimage.images.strips import runs, strips

# A pixel's area varies slowly, so it is measured at a lattice of so many rows and columns, and interpolated.
_COARSE, _FINE = (17, 16), (257, 64)  # on a whole globe the fine one errs by 2e-5
_MOST_COARSE_VARIATION = 0.01  # of a pixel's area over the image; more takes the fine lattice


def ground_areas(labels: Any, n_regions: int, grid: Grid) -> NDArray[np.float64] | None:
    """Return each region's area in square metres, or None if the grid is not tied to an ellipsoid."""
    if grid.is_volume or grid.world_crs is None or _to_space(grid.world_crs) is None:
        return None
    from scipy.ndimage import map_coordinates

    lattice = _pixel_areas(grid, *_COARSE)
    if np.ptp(lattice) >= _MOST_COARSE_VARIATION * lattice.max():
        lattice = _pixel_areas(grid, *_FINE)
    (height, width), (row_count, column_count) = grid.shape, lattice.shape
    area_to_the_left = np.pad(lattice.cumsum(axis=1) * width / column_count, ((0, 0), (1, 0)))

    areas = np.zeros(n_regions + 1)
    for top, strip in strips(labels):
        run = runs(strip)
        row, first = np.divmod(run.starts, width)
        lattice_row = (top + row) * (row_count - 1) / max(height - 1, 1)
        start, end = (
            map_coordinates(area_to_the_left, [lattice_row, column * column_count / width], order=1, mode="nearest")
            for column in (first, first + run.lengths)
        )
        areas += np.bincount(run.labels, end - start, n_regions + 1)
    return areas[1:]


@lru_cache(maxsize=8)
def _to_space(crs: str) -> Any:
    """The map to Cartesian metres, which have no trouble at the poles or the antimeridian; None if there is none."""
    import pyproj

    if (ellipsoid := pyproj.CRS(crs).ellipsoid) is None:
        return None
    space = {"proj": "geocent", "a": ellipsoid.semi_major_metre, "b": ellipsoid.semi_minor_metre}
    return pyproj.Transformer.from_crs(crs, space, always_xy=True)


def _pixel_areas(grid: Grid, row_count: int, column_count: int) -> NDArray[np.float64]:
    """The areas of pixels in rows from the first to the last, at the middles of equal stretches along them."""
    height, width = grid.shape
    row_count, column_count = min(height, row_count), min(width, column_count)
    rows, columns = np.linspace(0.5, height - 0.5, row_count), (np.arange(column_count) + 0.5) * width / column_count
    centres = np.stack(np.meshgrid(columns, rows), axis=-1)
    corners = grid.to_world(centres + np.array([(-0.5, -0.5), (0.5, 0.5), (0.5, -0.5), (-0.5, 0.5)])[:, None, None])
    x, y = np.moveaxis(corners, -1, 0)
    a, b, c, d = np.stack(_to_space(grid.world_crs).transform(x, y, np.zeros_like(x)), axis=-1)
    with np.errstate(invalid="ignore"):  # pixels off the globe have no area
        return np.asarray(np.nan_to_num(np.linalg.norm(np.cross(b - a, d - c), axis=-1) / 2, posinf=0))
