"""Outlines as CSV and GeoJSON. Coordinates are in the data's own unit, not on the globe."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._polygons import assembled
from mdlimage.io.paths import PathLike, reading, staged, suffix_of
from mdlimage.io.tables import read_table, write_rows

if TYPE_CHECKING:
    import shapely

OUTLINE_SUFFIXES = (".csv", ".geojson", ".json")


@dataclass(frozen=True)
class FrameOutline:
    """The area that one frame's curves enclose, and what GeoJSON should say of it."""

    frame: str
    geometry: shapely.Geometry | None  # None where the frame failed
    curves: Sequence[tuple[NDArray[np.float64], bool]]  # vertices, and whether they bound a hole
    properties: Mapping[str, Any]


def write_outlines(path: PathLike, outlines: Iterable[FrameOutline]) -> None:
    """Write a row per vertex as CSV, or a feature per frame as GeoJSON."""
    import shapely

    if suffix_of(path, OUTLINE_SUFFIXES) == ".csv":
        rows = (
            (outline.frame, curve, is_hole, x, y)
            for outline in outlines
            for curve, (vertices, is_hole) in enumerate(outline.curves)
            for x, y in vertices.tolist()
        )
        write_rows(path, ("frame", "curve", "is_hole", "x", "y"), rows)
        return
    features = [
        {
            "type": "Feature",
            "properties": {"frame": outline.frame, **outline.properties},
            "geometry": json.loads(shapely.to_geojson(shapely.orient_polygons(outline.geometry)))
            if outline.geometry
            else None,
        }
        for outline in outlines
    ]
    write_json(path, {"type": "FeatureCollection", "features": features}, indent=None)


def write_json(path: PathLike, content: Any, indent: int | None = 2) -> None:
    """Write standard JSON, in which NaN and infinity are null."""
    plain = json.loads(json.dumps(content, default=lambda value: value.tolist()), parse_constant=lambda _: None)
    with staged(path) as scratch:
        scratch.write_text(json.dumps(plain, indent=indent, ensure_ascii=False) + "\n", encoding="utf-8")


def read_outline(path: PathLike) -> shapely.Geometry:
    """Read the outline of one frame, as `write_outlines` wrote it or as a table of x and y."""
    import shapely

    if suffix_of(path, OUTLINE_SUFFIXES) != ".csv":
        with reading(path, "GeoJSON"):
            return shapely.union_all(shapely.get_parts(shapely.from_geojson(Path(path).read_text("utf-8-sig"))))
    table = read_table(path, ("x", "y"))
    vertices = table.numbers("x", "y")
    if len(frames := set(table.labels("frame"))) > 1:
        raise ValueError(f"{path}: an outline must be of one frame, got {len(frames)}")
    curve = np.array(table.labels("curve"))
    column = next((name for name in ("is_hole", "ishole", "hole") if name in table.columns), None)
    is_hole = table.flags(column) if column else np.zeros(len(vertices), bool)
    with reading(path, "an outline"):
        curves = [(shapely.Polygon(vertices[curve == name]), is_hole[curve == name].any()) for name in np.unique(curve)]
        return assembled(curves)
