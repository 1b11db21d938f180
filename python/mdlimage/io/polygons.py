"""Regions as a layer of polygons, written as they are made."""

import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._extras import require
from mdlimage.io.geopackage import layers_of
from mdlimage.io.paths import PathLike, check_outputs, staged, suffix_of
from mdlimage.segmentation.results import Regions

POLYGON_SUFFIXES = (".gpkg", ".geojson", ".json")
_LAYER = "regions"
_FEATURES = b'"features": ['


def check_polygon_path(path: PathLike, crs: Any = None) -> None:
    """Refuse a name of the wrong kind, a GeoPackage whose other layers would be lost, and GeoJSON of another world."""
    suffix = suffix_of(path, POLYGON_SUFFIXES)
    require("geopandas", "writing polygons")
    if suffix == ".gpkg":
        is_there = Path(path).is_file() and Path(path).stat().st_size
        if others := set(layers_of(path) if is_there else ()) - {_LAYER}:
            raise ValueError(f"{path}: replacing it would lose its layers {', '.join(sorted(others))}")
    elif crs:
        import pyproj

        try:
            pyproj.Transformer.from_crs(crs, "EPSG:4326")
        except pyproj.exceptions.ProjError:
            raise ValueError(
                f"{path}: GeoJSON is in the Earth's longitude and latitude, to which {pyproj.CRS(crs).name!r} "
                "does not lead; write a .gpkg"
            ) from None


def write_polygons(
    path: PathLike, polygons: Any, *, simplify: float = 0, columns: Mapping[str, ArrayLike] | None = None
) -> None:
    """Write regions as GeoPackage, or as GeoJSON in longitude and latitude.

    Args:
        path: Ends in .gpkg, .geojson or .json.
        polygons: A GeoDataFrame, or a result, whose polygons are then never all in memory at once.
        simplify: For a result, as in its `to_geopandas`.
        columns: More columns, with an entry for each region.
    """
    is_result = isinstance(polygons, Regions)
    check_polygon_path(path, polygons.grid.world_crs if is_result else polygons.crs)
    if is_result:
        from mdlimage.geo.polygons import polygon_frames

        check_outputs([path], polygons.files)
        table = {**polygons.regions, **{name: np.asarray(values) for name, values in (columns or {}).items()}}
        frames = polygon_frames(polygons.label_array, polygons.grid, table, simplify)
    elif simplify:
        raise ValueError("simplify applies to a result; a GeoDataFrame is simplified by to_geopandas")
    else:
        frames = iter([polygons.assign(**columns or {})])
    with staged(path) as scratch, _plain_errors(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        if Path(path).suffix.lower() == ".gpkg":
            _write_geopackage(scratch, frames, is_result)
        else:
            _write_geojson(scratch, frames)


@contextmanager
def _plain_errors(path: PathLike) -> Iterator[None]:
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        yield
    except (DataLayerError, DataSourceError) as error:
        raise ValueError(f"{Path(path).name}: cannot be written: {error}") from None


def _write_geopackage(path: Path, frames: Iterable[Any], is_by_label: bool) -> None:
    import pyogrio

    count = 0
    try:
        for index, frame in enumerate(frames):
            # Features are read back in the order of their ids, whatever the order in which they were finished.
            frame = frame.assign(fid=frame["label"]) if is_by_label else frame
            version = {} if index else {"VERSION": "1.2"}  # older QGIS warns of newer versions
            pyogrio.write_dataframe(frame, path, _LAYER, "GPKG", append=index > 0, dataset_options=version)
            count += len(frame)
        if pyogrio.read_info(path, force_feature_count=True)["features"] != count:
            raise pyogrio.errors.DataLayerError("some of its features were lost")
    except (pyogrio.errors.DataLayerError, pyogrio.errors.DataSourceError):
        # SQLite hides why a write failed, so the system is asked by trying another.
        with path.open("ab") as file:
            file.write(bytes(2**24))
        raise


def _write_geojson(path: Path, frames: Iterable[Any]) -> None:
    """GDAL cannot append to GeoJSON without reading it back, so the batches' features are spliced."""
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            content = io.BytesIO()
            options = {"RFC7946": "YES" if frame.crs else "NO", "COORDINATE_PRECISION": 12}
            _on_the_globe(frame).to_file(content, driver="GeoJSON", layer=_LAYER, engine="pyogrio", **options)
            head, mark, rest = content.getvalue().partition(_FEATURES)
            file.write((b"," if index else head + mark) + rest.rpartition(b"]")[0].rstrip())
        file.write(b"\n]\n}\n")


def _on_the_globe(frame: Any) -> Any:
    """Pixels that are centred on a pole reach beyond it."""
    if not (frame.crs and frame.crs.is_geographic and np.abs(frame.total_bounds[1::2]).max() > 90):
        return frame
    return frame.set_geometry(frame.geometry.transform(lambda points: points.clip((-np.inf, -90), (np.inf, 90))))
