"""Segment an image file, or several on one grid, into regions."""

import argparse
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mdlimage._checks import check_integer, check_positive
from mdlimage._extras import require
from mdlimage._progress import progress_bar
from mdlimage.cli import common
from mdlimage.io import Scene, open_image, write_labels, write_polygons, write_table
from mdlimage.io.images import check_same_grid
from mdlimage.io.regions import LABEL_SUFFIXES, POLYGON_SUFFIXES, check_polygon_path
from mdlimage.partition import partition
from mdlimage.segment import segment
from mdlimage.segmentation.models.noise_model import KINDS, NoiseModel

EXAMPLES = """examples:
  mdlimage segment scene.tif -o labels.tif --plot regions.png
  mdlimage segment vv.tif vh.tif -o labels.tif --polygons regions.gpkg --simplify 1.5
  mdlimage segment s2.tif --bands B4,B8 --stats dem.tif -o labels.tif --table regions.csv
  mdlimage segment chips/*.tif --each -o 'out/{name}.tif' --table 'out/{name}.csv'"""

_SUFFIXES = {"output": LABEL_SUFFIXES, "polygons": POLYGON_SUFFIXES, "table": (".csv",), "plot": common.FIGURE_SUFFIXES}


@dataclass(frozen=True)
class _Job:
    inputs: list[str]
    scene: Scene
    outputs: dict[str, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="IN", help="what rasterio reads, .npy or MSTAR; stacked as bands")

    add = parser.add_argument_group("outputs").add_argument
    add("-o", "--output", required=True, metavar="FILE", help="the labels: .tif or .npy")
    add("--polygons", metavar="FILE", help="the regions with their table: .gpkg or .geojson")
    add("--simplify", type=float, nargs="?", const=1.5, metavar="PIXELS", help="straighten the polygons (1.5)")
    add("--table", metavar="FILE", help="a row per region: .csv")
    add("--stats", nargs="+", action="extend", default=[], metavar="FILE", help="more columns, from other rasters")
    add("--plot", metavar="FILE", help="a figure: .png, .svg or .pdf")

    add = parser.add_argument_group("reading").add_argument
    add("--bands", nargs="+", metavar="BAND", help="names or numbers from 1, such as VV,VH or 4 3 2")
    add("--mask", metavar="FILE", help="a raster that is nonzero where pixels are valid")
    add("--channel-axis", type=int, metavar="N", help=".npy: the axis of the bands")
    add("--each", action="store_true", help="a batch, not a stack; outputs are folders or contain {name}")

    add = parser.add_argument_group("segmenting").add_argument
    add("--method", choices=("wddp", "arp", "cart"), default="wddp", help="the tree to start from (default: wddp)")
    add("--model", choices=(*KINDS, "published"), help="the noise (default: auto)")
    add("--scale", choices=("intensity", "amplitude", "dB"), help="what speckled values are (default: detected)")
    add("--looks", type=float, metavar="L", help="speckle's number of looks (default: estimated)")
    add("--gain", type=float, metavar="G", help="Poisson: the value of one count (default: estimated)")
    add("--correlation", type=float, nargs=2, metavar=("DOWN", "ACROSS"), help="of the noise (default: estimated)")
    add("--coarseness", type=float, default=1.0, metavar="C", help="above 1 for fewer regions, below for more")
    add("--min-size", type=int, default=1, metavar="PIXELS", help="merge smaller regions")
    add("--leaves", action="store_true", help="stop at the tree's leaves, as published; allows cart and published")

    add = common.add_run_arguments(parser).add_argument
    add("--tile", type=int, metavar="N", help="the side of a tile (default: tiles for large files only)")
    add("--workers", type=int, metavar="N", help="tiles at once (default: by cores and memory)")
    add("--scheduler", metavar="ADDRESS", help="run the tiles on this dask.distributed cluster")


def run(arguments: argparse.Namespace) -> int:
    _check_options(arguments)
    jobs, failures = _open_jobs(arguments)
    extras = {name: open_image(name, channel_axis=arguments.channel_axis) for name in arguments.stats}
    scenes = [*(job.scene for job in jobs), *extras.values()]
    outputs = [name for job in jobs for name in job.outputs.values()]
    common.check_outputs(outputs, [*arguments.inputs, *(file for scene in scenes for file in scene.files)])

    with _dask_settings(arguments), progress_bar(arguments.progress and arguments.each, "files", len(jobs)) as advance:
        for job in jobs:
            try:
                _run_job(job, extras, arguments)
            except common.USER_ERRORS as error:
                common.report(error)
                failures += 1
            advance()
    return 1 if failures else 0


def _check_options(arguments: argparse.Namespace) -> None:
    if arguments.simplify is not None:
        if not arguments.polygons:
            raise ValueError("--simplify goes with --polygons")
        if arguments.simplify:
            check_positive("--simplify", arguments.simplify)
    if arguments.stats and not (arguments.table or arguments.polygons):
        raise ValueError("--stats goes with --table or --polygons")
    if arguments.leaves and (arguments.tile or arguments.coarseness != 1 or arguments.min_size != 1):
        raise ValueError("--tile, --coarseness and --min-size do not go with --leaves")
    if not arguments.leaves and (arguments.method == "cart" or arguments.model == "published"):
        raise ValueError("--method cart and --model published go with --leaves")


def _open_jobs(arguments: argparse.Namespace) -> tuple[list[_Job], int]:
    """Open every input before any work starts. One bad file does not stop a batch."""
    words = [word.strip() for text in arguments.bands or () for word in text.split(",")]
    bands = [int(word) if word.isdecimal() else word for word in words] or None
    options: dict[str, Any] = {"bands": bands, "mask": arguments.mask, "channel_axis": arguments.channel_axis}
    if not arguments.each:
        outputs = common.named_outputs(vars(arguments), _SUFFIXES)
        return [_Job(arguments.inputs, open_image(*arguments.inputs, **options), outputs)], 0

    jobs = []
    stems = [Path(path).stem for path in arguments.inputs]
    names = stems if len(set(stems)) == len(stems) else [Path(path).name for path in arguments.inputs]
    for path, name in zip(arguments.inputs, names):
        given = {option: _batch_output(option, text, name) for option in _SUFFIXES if (text := vars(arguments)[option])}
        outputs = common.named_outputs(given, _SUFFIXES)
        try:
            jobs.append(_Job([path], open_image(path, **options), outputs))
        except common.USER_ERRORS as error:
            common.report(error)
    return jobs, len(names) - len(jobs)


def _batch_output(option: str, pattern: str, name: str) -> str:
    if "{name}" in pattern:
        return pattern.replace("{name}", name)
    if Path(pattern).suffix and not Path(pattern).is_dir():
        raise ValueError(f"with --each, --{option} must be a folder or contain {{name}}, got {pattern}")
    return str(Path(pattern, f"{name}_regions{_SUFFIXES[option][0]}"))


@contextmanager
def _dask_settings(arguments: argparse.Namespace) -> Iterator[None]:
    with ExitStack() as stack:
        if arguments.workers is not None:
            require("dask", "--workers")
            import dask

            stack.enter_context(dask.config.set(num_workers=check_integer("--workers", arguments.workers, 1)))
        if arguments.scheduler:
            require("distributed", "--scheduler")
            from distributed import Client

            stack.enter_context(Client(arguments.scheduler))
        yield


def _run_job(job: _Job, extras: Mapping[str, Scene], arguments: argparse.Namespace) -> None:
    title = " + ".join(Path(name).name for name in job.inputs)
    for name, extra in extras.items():
        check_same_grid(name, extra.grid, job.inputs[0], job.scene.grid)
    if not job.outputs["output"].lower().endswith(".npy"):
        require("rasterio", "writing a GeoTIFF")
    if "polygons" in job.outputs:
        check_polygon_path(job.outputs["polygons"])
    if arguments.each:
        for name in job.outputs.values():
            Path(name).parent.mkdir(parents=True, exist_ok=True)

    with common.staged_outputs(job.outputs) as scratch:
        try:
            result = _regions(job.scene, arguments)
        except ValueError as error:
            raise ValueError(f"{title}: {error}") from None
        found = f"{title}: {result.n_regions:,} region{'s' * (result.n_regions != 1)}"
        write_labels(scratch["output"], result)
        more = _extra_columns(result, extras)
        if "table" in scratch:
            write_table(scratch["table"], {**result.regions, **more})
        if "polygons" in scratch:
            write_polygons(scratch["polygons"], result.to_geopandas(simplify=arguments.simplify or 0).assign(**more))
        if "plot" in scratch:
            common.save_figure(scratch["plot"], [(found, result.plot)], side=10)
    print(f"{found} under {result.model}")


def _regions(scene: Scene, arguments: argparse.Namespace) -> Any:
    options = {"method": arguments.method, "threads": arguments.threads}
    fixed = {name: value for name in ("scale", "looks", "gain", "correlation") if (value := vars(arguments)[name])}
    if fixed:
        options["model"] = NoiseModel(arguments.model or "auto", **fixed)
    elif arguments.model:
        options["model"] = arguments.model
    if arguments.leaves:
        return partition(scene, **options)
    options |= {name: vars(arguments)[name] for name in ("coarseness", "min_size", "tile")}
    return segment(scene, progress=arguments.progress and not arguments.each, **options)


def _extra_columns(result: Any, extras: Mapping[str, Scene]) -> dict[str, Any]:
    """Means and deviations of other rasters, named after their files."""
    columns: dict[str, Any] = {}
    taken = {name.casefold() for name in result.regions} if extras else set()
    for path, extra in extras.items():
        table = result.summarize(extra)
        for band in extra.band_names:
            name = Path(path).stem + f"_{band}" * (len(extra.band_names) > 1)
            while f"mean_{name}".casefold() in taken:
                name += "_2"
            taken.add(f"mean_{name}".casefold())
            columns |= {f"{statistic}_{name}": table[f"{statistic}_{band}"] for statistic in ("mean", "std")}
    return columns
