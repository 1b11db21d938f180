"""What a GeoPackage holds."""

from contextlib import closing
from pathlib import Path

from mdlimage.io.paths import PathLike, reading


def layers_of(path: PathLike) -> dict[str, str]:
    """Each layer's kind, such as "features" or "tiles". pyogrio.list_layers would leave out the rasters."""
    import sqlite3

    address = f"{Path(path).absolute().as_uri()}?mode=ro"
    with reading(path, "a GeoPackage"), closing(sqlite3.connect(address, uri=True)) as package:
        return dict(package.execute("SELECT table_name, data_type FROM gpkg_contents"))
