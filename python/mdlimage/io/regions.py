"""Segmentations as GeoTIFF labels and as polygon layers."""

from __future__ import annotations

import io
import shutil
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdlimage._extras import require
from mdlimage.images.grid import IDENTITY
from mdlimage.images.strips import strips
from mdlimage.io.layers import gdal_session
from mdlimage.io.paths import PathLike, reading, staged, suffix_of

if TYPE_CHECKING:
    from mdlimage.segmentation.results import Regions

LABEL_SUFFIXES = (".tif", ".tiff", ".npy")
POLYGON_SUFFIXES = (".gpkg", ".geojson", ".json")
_LAYER = "regions"


def write_labels(path: PathLike, result: Regions) -> None:
    """Write the labels as a compressed GeoTIFF with nodata 0 and the input's georeferencing, or as .npy."""
    dtype = np.dtype(np.uint16 if result.n_regions < 2**16 else np.uint32)
    is_array = suffix_of(path, LABEL_SUFFIXES) == ".npy"
    with staged(path) as scratch, scratch.open("wb") as file:
        if is_array:
            header = {"descr": dtype.str, "fortran_order": False, "shape": result.grid.shape}
            np.lib.format.write_array_header_1_0(file, header)
            for _, strip in strips(result.labels):
                file.write(strip.astype(dtype).tobytes())
        else:
            _write_geotiff(file, result, dtype)


def _write_geotiff(file: io.BufferedWriter, result: Regions, dtype: np.dtype[Any]) -> None:
    require("rasterio", "writing a GeoTIFF")
    import rasterio

    grid = result.grid
    height, width = grid.shape
    if grid.transform != IDENTITY:
        place = {"crs": grid.crs, "transform": rasterio.Affine(*grid.transform)}
    elif grid.gcps:
        place = {"crs": grid.gcp_crs or rasterio.CRS(), "gcps": list(grid.gcps)}
    else:
        place = {"crs": grid.crs}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    # GDAL does not report every failed write, so it writes to memory and Python to the disk.
    with gdal_session(), rasterio.MemoryFile() as memory:
        with memory.open(
            "GTiff", width, height, 1, dtype=dtype, nodata=0, rpcs=grid.rpcs, **place, **layout
        ) as dataset:
            for top, strip in strips(result.labels):
                dataset.write(strip.astype(dtype)[None], window=((top, top + len(strip)), (0, width)))
        shutil.copyfileobj(memory, file)


def check_polygon_path(path: PathLike) -> None:
    """Refuse a name of the wrong kind, and a GeoPackage whose other layers would be lost."""
    suffix = suffix_of(path, POLYGON_SUFFIXES)
    require("geopandas", "writing polygons")
    if suffix == ".gpkg" and Path(path).is_file() and Path(path).stat().st_size:
        import sqlite3
        from contextlib import closing

        # Not pyogrio.list_layers, which leaves out raster layers.
        address = f"{Path(path).absolute().as_uri()}?mode=ro"
        with reading(path, "a GeoPackage to replace"), closing(sqlite3.connect(address, uri=True)) as package:
            others = {name for (name,) in package.execute("SELECT table_name FROM gpkg_contents")} - {_LAYER}
        if others:
            raise ValueError(f"{path}: replacing it would lose its layers {', '.join(sorted(others))}")


def write_polygons(path: PathLike, polygons: Any) -> None:
    """Write the GeoDataFrame of `.to_geopandas()` as GeoPackage, or as GeoJSON in longitude and latitude."""
    check_polygon_path(path)
    if Path(path).suffix.lower() == ".gpkg":
        options: dict[str, Any] = {"driver": "GPKG", "VERSION": "1.2"}  # older QGIS warns of newer versions
    else:
        options = {"driver": "GeoJSON", "RFC7946": "YES" if polygons.crs else "NO", "COORDINATE_PRECISION": 12}
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        polygons.to_file(content, layer=_LAYER, engine="pyogrio", **options)
    with staged(path) as scratch:
        scratch.write_bytes(content.getbuffer())
