"""The true area of regions, on the ellipsoid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._strips import runs, strips
from mdlimage.geo.grid import Grid

# A pixel's area varies slowly, so it is measured on a lattice. On a whole globe this errs by 2e-5.
_LATTICE_ROWS, _LATTICE_COLUMNS = 257, 32


def ground_areas(labels: Any, n_regions: int, grid: Grid) -> NDArray[np.float64] | None:
    """Return each region's area in square metres, or None if the grid is not tied to an ellipsoid."""
    if grid.world_crs is None:
        return None
    import pyproj
    from scipy.ndimage import map_coordinates

    crs = pyproj.CRS(grid.world_crs)
    if crs.ellipsoid is None:
        return None
    height, width = grid.shape
    row_count, column_count = min(height, _LATTICE_ROWS), min(width, _LATTICE_COLUMNS)
    rows = np.linspace(0.5, height - 0.5, row_count)
    columns = (np.arange(column_count) + 0.5) * width / column_count
    centres = np.stack(np.meshgrid(columns, rows), axis=-1)
    corners = grid.to_world(centres + np.array([(-0.5, -0.5), (0.5, 0.5), (0.5, -0.5), (-0.5, 0.5)])[:, None, None])
    # Cartesian coordinates in space have no trouble at the poles or the antimeridian.
    space = {"proj": "geocent", "a": crs.ellipsoid.semi_major_metre, "b": crs.ellipsoid.semi_minor_metre}
    x, y = np.moveaxis(corners, -1, 0)
    a, b, c, d = np.stack(pyproj.Transformer.from_crs(crs, space, always_xy=True).transform(x, y, 0 * x), axis=-1)
    with np.errstate(invalid="ignore"):  # pixels off the globe have no area
        pixel_areas = np.nan_to_num(np.linalg.norm(np.cross(b - a, d - c), axis=-1) / 2, posinf=0)
    area_to_the_left = np.pad(pixel_areas.cumsum(axis=1) * width / column_count, ((0, 0), (1, 0)))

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
