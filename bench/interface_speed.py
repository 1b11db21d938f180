"""Times what surrounds the two jobs: the import, tables, polygons, figures, files and the commands.

All times are processor time, summed over threads.
"""

import io
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.features
from matplotlib.figure import Figure

import mdlimage as mi
from timing import best_times, print_table
from yardstick import scenes, shapes

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 400_000, 0, -10, 5_000_000)}


def write_geotiff(path: Path, image: np.ndarray) -> Path:
    with rasterio.open(path, "w", "GTiff", *image.shape[::-1], 1, dtype=image.dtype, **UTM) as file:
        file.write(image, 1)
    return path


def children_time() -> float:
    """The processor seconds of all child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_command(folder: Path, line: str) -> tuple[float, int]:
    """The processor seconds and the peak bytes of one command, from a fresh interpreter. Linux only."""
    # A child's own account of its peak would include what it inherited from this process.
    code = "import mdlimage.cli as c; assert not c.main(); print(open('/proc/self/status').read())"
    start = children_time()
    output = subprocess.check_output([sys.executable, "-c", code, *line.split()], cwd=folder, text=True)
    return children_time() - start, 1024 * int(output.split("VmHWM:")[1].split()[0])


def imports() -> None:
    calls = (partial(subprocess.check_call, [sys.executable, "-c", f"import {name}"]) for name in ("mdlimage", "numpy"))
    ours, numpy = best_times(*calls, clock=children_time)
    print_table(
        ["Import", "ms", "× `import numpy`"], [["`import mdlimage`", f"{1e3 * ours:.0f}", f"{ours / numpy:.2f}"]]
    )


def outputs(folder: Path, size: int) -> Iterator[list[str]]:
    image = scenes.scene("speckle4", 11, size)[0]
    scene = mi.io.open_image(write_geotiff(folder / "in.tif", image))
    result = mi.segment(scene)
    layer = result.to_geopandas()

    def draw(plot: Callable[[Any], object]) -> None:
        figure = Figure()
        plot(figure.subplots())
        figure.savefig(io.BytesIO(), format="png")

    calls = {
        "`.regions` with `area_m2`": (lambda: result.coarsen(1).regions, None),
        "`.mean_image()`": (result.mean_image, None),
        "`.summarize()`": (partial(result.summarize, image), None),
        "`.coarsen(4)`": (partial(result.coarsen, 4), None),
        "`.adjacency`": (lambda: result.adjacency, None),
        "`description_length`": (partial(mi.description_length, image, result.labels, threads=1), None),
        "`.to_geopandas()`": (result.to_geopandas, lambda: list(rasterio.features.shapes(np.array(result.labels)))),
        "`.plot()` to PNG": (partial(draw, result.plot), partial(draw, lambda ax: ax.imshow(image[:64, :64]))),
        "read GeoTIFF": (lambda: scene[:], None),
        "`write_labels`": (partial(mi.io.write_labels, folder / "out.tif", result), None),
        "`write_table`": (partial(mi.io.write_table, folder / "out.csv", result.regions), None),
        "`write_polygons`": (
            partial(mi.io.write_polygons, folder / "out.gpkg", layer),
            partial(layer.to_file, folder / "bare.gpkg"),
        ),
    }
    (whole,) = best_times(partial(mi.segment, image, threads=1), clock=time.process_time)
    for name, (call, library) in calls.items():
        own, *bare = best_times(call, *filter(None, [library]), repeats=3, clock=time.process_time)
        yield [name, f"{size}²", f"{1e3 * own:.1f}", f"{own / whole:.2f}", f"{bare[0] / whole:.2f}" if bare else ""]


def commands(folder: Path) -> Iterator[list[str]]:
    for size in (128, 2048):
        write_geotiff(folder / f"{size}.tif", scenes.scene("speckle4", 11, size)[0])
    problem = shapes.problem("radial", 11)
    np.savez(folder / "radial.npz", uv=problem.uv, samples=problem.samples)
    uv = mi.fft_uv((256, 256), spacing=100 / 256)
    np.savez(folder / "full.npz", uv=uv, samples=mi.simulate(problem.truth, uv, snr_db=15, rng=11)[0])
    for line in (
        "demo",
        "segment 128.tif -o out.tif",
        "segment 2048.tif -o out.tif",
        "segment 2048.tif -o out.tif --table out.csv --polygons out.gpkg --plot out.png",
        "shape radial.npz -o out.csv",
        "shape full.npz -o out.csv",
    ):
        seconds, peak = min(run_command(folder, line) for _ in range(2))
        yield [f"`mdlimage {line}`", f"{seconds:.2f}", f"{peak / 2**20:.0f}"]


def main() -> None:
    imports()
    with tempfile.TemporaryDirectory() as folder:
        rows = (row for size in (512, 2048) for row in outputs(Path(folder), size))
        print_table(["Output", "`speckle4`", "ms", "× `segment`", "the library alone, × `segment`"], rows)
        print_table(["Command", "seconds", "peak MiB"], commands(Path(folder)))


if __name__ == "__main__":
    main()
