"""Regions as a layer of polygons, written as they are made."""

import io
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdlimage._extras import require
from mdlimage.io.geopackage import layers_of
from mdlimage.io.paths import PathLike, check_outputs, staged, suffix_of
from mdlimage.segmentation.results import Regions

POLYGON_SUFFIXES = (".gpkg", ".geojson", ".json")
_LAYER = "regions"
_BYTES_PER_BATCH = 2**24
_BYTES_PER_CELL = 8
_FEATURES = b'"features": ['


def check_polygon_path(path: PathLike, crs: Any = None) -> None:
    """Refuse a wrong suffix, a GeoPackage whose other layers would be lost, and GeoJSON that is not of the Earth."""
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
    if not (is_result or hasattr(polygons, "set_geometry")):
        raise TypeError(f"polygons must be a result or a GeoDataFrame, got {type(polygons).__name__}")
    crs = polygons.grid.world_crs if is_result else polygons.crs and polygons.crs.to_wkt()
    check_polygon_path(path, crs)
    check_outputs([path], polygons.files if is_result else ())
    if simplify and not is_result:
        raise ValueError("simplify applies to a result; a GeoDataFrame is simplified by to_geopandas")
    with staged(path) as scratch, _plain_errors(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        if is_result:
            import pandas

            from mdlimage.geo.polygons import polygon_batches

            table = pandas.DataFrame(polygons.regions, copy=False)
            batches = polygon_batches(polygons.label_array, polygons.n_regions, polygons.grid, simplify)
        else:
            table = polygons.drop(columns=polygons.geometry.name)
            if any(table.index.names) or table.index.dtype.kind not in "iu":
                table = table.reset_index()
            batches = iter([(np.arange(len(table)) + 1, np.array(polygons.geometry, object))])
        table = table.assign(**{name: np.asarray(values) for name, values in (columns or {}).items()})
        with scratch.with_name("waiting.wkb").open("w+b") as file:
            features = _Features(table, crs, batches, file)
            (_write_geopackage if Path(path).suffix.lower() == ".gpkg" else _write_geojson)(scratch, features)


class _Features:
    """A table and its polygons. Those are finished in any order, so they wait in a file until their turn comes."""

    def __init__(self, table: Any, crs: str | None, batches: Iterable[tuple[Any, Any]], file: IO[bytes]) -> None:
        import shapely

        self.table, self.crs, self._file = table, crs, file
        self._starts, self._sizes = np.zeros((2, len(table)), np.int64)
        kinds: set[int] = set()
        for numbers, polygons in batches:
            encoded = [content or b"" for content in shapely.to_wkb(polygons)]
            self._sizes[numbers - 1] = sizes = np.array(list(map(len, encoded)), np.int64)
            self._starts[numbers - 1] = file.tell() + sizes.cumsum() - sizes
            file.writelines(encoded)
            del encoded
            kinds.update(np.unique(shapely.get_type_id(polygons)).tolist())
        kinds.discard(shapely.GeometryType.MISSING)
        single, multiple = shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON
        self._kind = "Polygon" if kinds <= {single} else "MultiPolygon" if kinds <= {single, multiple} else "Unknown"

    def batches(self) -> Iterator[tuple[slice, NDArray[np.object_]]]:
        """Runs of the table's rows, with their polygons as WKB."""
        batch_of_row = (self._sizes + _BYTES_PER_CELL * self.table.shape[1]).cumsum() // _BYTES_PER_BATCH
        for first, last in pairwise([0, *(np.flatnonzero(np.diff(batch_of_row)) + 1), len(self.table)]):
            encoded = np.empty(last - first, object)
            for row in range(first, last):
                self._file.seek(int(self._starts[row]))
                encoded[row - first] = self._file.read(int(self._sizes[row])) or None
            yield slice(first, last), encoded

    def write(self, target: Any, rows: slice, encoded: NDArray[np.object_], **options: Any) -> None:
        """Write some rows. pyogrio.write_dataframe would lose a CRS that the first version of WKT cannot hold."""
        from pyogrio import raw

        values, missing = [], []
        for _, column in self.table.iloc[rows].items():
            if isinstance(column.dtype, np.dtype) or not hasattr(column.dtype, "numpy_dtype"):
                values.append(column.to_numpy())
            else:
                values.append(column.to_numpy(column.dtype.numpy_dtype, na_value=0))
            missing.append(column.isna().to_numpy())
        kind = {"geometry_type": self._kind, "promote_to_multi": self._kind == "MultiPolygon"}
        names = list(map(str, self.table.columns))
        raw.write(target, encoded, values, names, missing, _LAYER, crs=self.crs, **kind, **options)


@contextmanager
def _plain_errors(path: PathLike) -> Iterator[None]:
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        yield
    except (DataLayerError, DataSourceError) as error:
        raise ValueError(f"{Path(path).name}: cannot be written: {error}") from None


def _write_geopackage(path: Path, features: _Features) -> None:
    # pyogrio cuts a name at "!" or ";" and would write to another file, so it is given a name without them.
    with tempfile.TemporaryDirectory(dir=None if "!" in str(path.parent) else path.parent) as folder:
        plain = Path(folder, f"{_LAYER}.gpkg")
        _fill_geopackage(plain, features)
        shutil.move(plain, path)


def _fill_geopackage(path: Path, features: _Features) -> None:
    import pyogrio

    try:
        for rows, encoded in features.batches():
            version = {} if rows.start else {"VERSION": "1.2"}  # older QGIS warns of newer versions
            features.write(str(path), rows, encoded, driver="GPKG", append=rows.start > 0, dataset_options=version)
        if pyogrio.read_info(path, force_feature_count=True)["features"] != len(features.table):
            raise pyogrio.errors.DataLayerError("some of its features were lost")
    except pyogrio.errors.DataLayerError, pyogrio.errors.DataSourceError:
        # SQLite hides why a write failed, so the system is asked by trying another.
        with path.open("ab") as file:
            file.write(bytes(2**24))
        raise


def _write_geojson(path: Path, features: _Features) -> None:
    """GDAL cannot append to GeoJSON without reading it back, so the batches' features are spliced."""
    import pyproj
    import shapely

    options = {"RFC7946": "YES" if features.crs else "NO", "COORDINATE_PRECISION": 12}
    is_geographic = features.crs and pyproj.CRS(features.crs).is_geographic
    with path.open("wb") as file:
        for rows, encoded in features.batches():
            content = io.BytesIO()
            encoded = shapely.to_wkb(_on_the_globe(shapely.from_wkb(encoded))) if is_geographic else encoded
            features.write(content, rows, encoded, driver="GeoJSON", layer_options=options)
            head, mark, body = content.getvalue().partition(_FEATURES)
            file.write((b"," if rows.start else head + mark) + body.rpartition(b"]")[0].rstrip())
        file.write(b"\n]\n}\n")


def _on_the_globe(polygons: Any) -> Any:
    """Cut latitudes off at ±90°, because pixels that are centred on a pole reach beyond it."""
    import shapely

    return shapely.transform(polygons, lambda points: points.clip((-np.inf, -90), (np.inf, 90)))
