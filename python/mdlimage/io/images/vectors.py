"""Polygons as an image on a grid: each pixel has the number of the last polygon that holds its centre."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._extras import is_instance, require
from mdlimage.images.grid import Grid
from mdlimage.io.geopackage import layers_of
from mdlimage.io.images.file import Band, Facts, ImageFile, Spans
from mdlimage.io.paths import reading

_SUFFIXES = (".geojson", ".json", ".shp", ".zip", ".fgb", ".kml", ".kmz", ".gml", ".gdb", ".gpkg")
_NAME_COLUMNS = ("zone", "name", "id", "label")
_LONGEST_EDGE = 1 / 64  # of a polygon's extent; a longer one would not bend with the coordinates


def _file_and_layer(name: str) -> tuple[str, str | None]:
    file, _, layer = name.rpartition(":")
    return (file, layer) if not Path(name).exists() and Path(file).suffix.lower() in _SUFFIXES else (name, None)


def is_vector_file(name: str) -> bool:
    """Whether a name is that of a file of polygons, or of one of its layers as FILE:LAYER."""
    file, layer = _file_and_layer(name)
    suffix = Path(file).suffix.lower()
    if suffix != ".gpkg" or layer or not Path(file).is_file():
        return suffix in _SUFFIXES
    return "features" in layers_of(file).values()


def are_polygons(value: Any) -> bool:
    """Whether an argument holds shapely's geometry: one, a list, a GeoSeries or a GeoDataFrame."""
    if hasattr(value, "__geo_interface__"):
        return True
    is_list = isinstance(value, list | tuple) or (
        isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    )
    return is_list and len(value) > 0 and is_instance(value[0], "shapely", "Geometry")


class PolygonImage(ImageFile):
    """Polygons with a CRS are reprojected to the grid's. Without georeferencing, they are in the file's pixels."""

    def __init__(self, polygons: Any, grid: Grid) -> None:
        require("geopandas", "reading polygons")
        files: Sequence[str] = ()
        if isinstance(polygons, str | os.PathLike):
            name, layer = _file_and_layer(os.fspath(polygons))
            with reading(name, "polygons"):
                polygons = _read_layer(name, layer)
                self._polygons = _in_pixels(polygons, grid)
            files = [str(Path(name).absolute())]
        else:
            self._polygons = _in_pixels(polygons, grid)
        self.names = _names(polygons, len(self._polygons))
        self.facts = Facts(
            grid, (Band(),), np.dtype(np.float32 if len(self._polygons) < 2**24 else np.float64), tuple(files)
        )

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        import shapely
        from rasterio import Affine
        from rasterio.features import rasterize

        *_, rows, columns = spans
        shape = tuple(span.stop - span.start for span in spans)
        left, top, right, bottom = shapely.bounds(self._polygons).T
        near = np.flatnonzero(
            (left < columns.stop) & (right > columns.start) & (top < rows.stop) & (bottom > rows.start)
        )
        numbers = np.zeros(shape[-2:], self.facts.dtype)
        if len(near):
            # Rows are counted upwards here only because rasterio warns of an identity transform.
            mirrored = shapely.transform(self._polygons[near], lambda points: points * (1, -1))
            place = Affine(1, 0, columns.start, 0, -1, -rows.start)
            rasterize(zip(mirrored, near + 1), out=numbers, transform=place)
        return np.broadcast_to(numbers, (1, *shape)).copy()


def _read_layer(name: str, layer: str | None) -> Any:
    import geopandas

    Path(name).stat()
    address = name
    if {"!", ";"} & set(name):  # pyogrio would cut the name there, unless it begins as one of GDAL's own
        address = f"{'/vsizip/' if name.lower().endswith('.zip') else '/vsisubfile/0,'}{Path(name).absolute()}"
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        layers = geopandas.list_layers(address).dropna()["name"].tolist()
        if layer is None and len(layers) > 1:
            raise ValueError(f"it has the layers {', '.join(layers)}: pick one, as in {name}:{layers[0]}")
        return geopandas.read_file(address, layer=layer or (layers or [None])[0])


def _names(polygons: Any, count: int) -> NDArray[Any]:
    """The polygons' names: a table's own index, or a column of unique names, or else their numbers from 1."""
    candidates = []
    if hasattr(polygons, "iloc"):
        columns = {str(name).casefold(): name for name in getattr(polygons, "columns", ())}
        candidates = [polygons[columns[name]] for name in _NAME_COLUMNS if name in columns]
        if polygons.index.name or polygons.index.dtype.kind not in "iu":
            candidates.insert(0, polygons.index.to_flat_index())
    for names in candidates:
        if names.is_unique and not names.hasnans:
            return np.array(names.tolist() if names.dtype.kind in "iuf" else list(map(str, names)))
    return np.arange(1, count + 1)


def _in_pixels(polygons: Any, grid: Grid) -> NDArray[np.object_]:
    import geopandas
    import shapely

    series = polygons.geometry if hasattr(polygons, "geometry") else geopandas.GeoSeries(polygons)
    shapes = np.array(series.values, object)
    if (dimensions := shapely.get_dimensions(shapes[~shapely.is_empty(shapes)])).size and {0, 1} & set(dimensions):
        raise ValueError("polygons must all enclose an area, got points or lines")
    is_reprojected = series.crs and grid.world_crs and series.crs != grid.world_crs
    if is_reprojected or not grid.is_affine:
        left, bottom, right, top = shapely.bounds(shapes).T
        extent = np.nan_to_num(np.hypot(right - left, top - bottom))
        shapes = shapely.segmentize(shapes, np.where(extent > 0, extent * _LONGEST_EDGE, 1))
    if is_reprojected:
        shapes = np.array(geopandas.GeoSeries(shapes, crs=series.crs).to_crs(grid.world_crs).values, object)
    if grid.reaches_past_180_east:
        once_round = shapely.transform(shapes, lambda points: points + np.array([360, 0]))
        shapes = np.asarray(shapely.geometrycollections(np.stack([shapes, once_round], axis=-1)))
    shapes = shapely.transform(shapes, grid.to_pixels if grid.is_placed else lambda points: points - grid.corner[::-1])
    shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None  # beyond the edge of the projection
    left, top, right, bottom = shapely.bounds(shapes).T
    if not ((left < grid.shape[-1]) & (right > 0) & (top < grid.shape[-2]) & (bottom > 0)).any():
        lacking = "; the image has" if not grid.world_crs else "; they have" if not series.crs else ""
        hint = lacking and f"{lacking} no coordinate system"
        raise ValueError(f"none of the {len(shapes):,} polygons lies on the image{hint}")
    return shapes
