"""Tiles against the whole image, and large scenes from file to file. Needs 2 GB of disk."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from scipy.spatial import KDTree

import mdlimage as mi
from interface_speed import UTM, run_command
from timing import best_times, print_table
from yardstick import real, scenes

ROWS, COLUMNS = 4_000, 25_000  # as wide as a Sentinel-1 scene, and a quarter as high


def seam_boundary(labels: np.ndarray, tile: int) -> int:
    """The pixel edges on the seams that part two regions."""
    return sum(np.count_nonzero(rows[tile - 1 : -1 : tile] != rows[tile::tile]) for rows in (labels, labels.T))


def agreement() -> Iterator[list[str]]:
    images = ((f"`{kind}`, 2048²", scenes.scene(kind, 11, 2048)[0], 512) for kind in scenes.KINDS)
    measured = [("Flevoland, 581 × 605", real.flevoland()[0], 256)] if real.DATA.is_dir() else []
    for name, image, tile in (*images, *measured):
        run = partial(mi.segment, image, channel_axis=-1 if image.ndim == 3 else None)
        whole, tiled = run().labels, run(tile=tile).labels
        seams = seam_boundary(tiled, tile), seam_boundary(whole, tile)
        yield [name, str(tile), f"{scenes.scores(tiled, whole)['ari']:.3f}", *map(str, seams)]


def file_to_file(folder: Path) -> Iterator[list[str]]:
    patch = scenes.scene("speckle4", 11, 2048)[0]
    (seconds,) = best_times(partial(mi.segment, np.tile(patch, (2, 2))), repeats=2, clock=time.process_time)
    in_memory = 4 * patch.size / seconds
    strip = np.tile(patch, (1, -(-COLUMNS // 2048)))[:, :COLUMNS]
    layouts = {
        "float32, tiled": (strip, {"tiled": True}),
        "float32, in rows": (strip, {}),
        "uint16 amplitude, in LZW rows": (np.rint(1000 * np.sqrt(strip)).astype(np.uint16), {"compress": "lzw"}),
    }
    for name, (values, layout) in layouts.items():
        with rasterio.open(
            folder / "in.tif", "w", "GTiff", COLUMNS, ROWS, 1, dtype=values.dtype, **UTM, **layout
        ) as file:
            for top in range(0, ROWS, 2048):
                rows = values[: ROWS - top]
                file.write(rows, 1, window=((top, top + len(rows)), (0, COLUMNS)))
        seconds, peak = run_command(folder, "segment in.tif -o labels.tif")
        speed = ROWS * COLUMNS / seconds
        yield [name, f"{seconds:.0f}", f"{speed / 1e6:.1f}", f"{speed / in_memory:.2f}", f"{peak / 2**20:.0f}"]


def many_polygons(folder: Path) -> Iterator[list[str]]:
    """12,000² pixels in about 360,000 regions."""
    rng, side, count = np.random.default_rng(0), 1500, 5625
    y, x = places = np.indices((side, side))
    nearest = KDTree(rng.uniform(0, side, (count, 2))).query(places.reshape(2, -1).T)[1].reshape(side, side)
    cells, holes = rng.uniform(20, 220, count)[nearest], 60 + 60 * ((y % 20 - 10) ** 2 + (x % 20 - 10) ** 2 < 30)
    for name, levels, options in (
        ("cells", cells, "--threads 1"),
        ("cells", cells, "--threads 8 --simplify --table regions.csv"),
        ("discs in one background", holes, "--threads 1"),
    ):
        image = np.tile(rng.normal(levels, 2).astype(np.uint8), (8, 8))
        with rasterio.open(folder / "in.tif", "w", "GTiff", *image.shape, 1, dtype="uint8", tiled=True, **UTM) as file:
            file.write(image, 1)
        _, peak = run_command(folder, f"segment in.tif -o labels.tif --polygons regions.gpkg {options}")
        yield [name, f"`{options}`", f"{(folder / 'regions.gpkg').stat().st_size / 2**20:.0f}", f"{peak / 2**20:.0f}"]


def main() -> None:
    print_table(["Scene", "tile", "adjusted Rand index", "boundary on seams", "untiled"], agreement())
    with tempfile.TemporaryDirectory() as folder:
        header = [f"{COLUMNS:,} × {ROWS:,} GeoTIFF", "processor seconds", "Mpx/s", "× in-memory speed", "peak MiB"]
        print_table(header, file_to_file(Path(folder)))
        print_table(["Regions", "options", "GeoPackage, MiB", "peak MiB"], many_polygons(Path(folder)))


if __name__ == "__main__":
    main()
