"""Segment an image file, or several on one grid, into regions."""

import argparse
import os
import sys
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from mdlimage._checks import check_integer, check_positive
from mdlimage._progress import progress_bar
from mdlimage.cli import cluster, common
from mdlimage.cli.segment_tables import extra_columns, printed_classes
from mdlimage.images.decibels import SCALES
from mdlimage.images.zones import Zones
from mdlimage.io import Scene, open_image, write_classes, write_labels, write_means, write_polygons, write_table
from mdlimage.io.images.display import PALETTE_CHOICES
from mdlimage.io.images.file import Choices
from mdlimage.io.images.formats import IMAGE_SUFFIXES, writer_for
from mdlimage.io.images.names import distinct_names
from mdlimage.io.images.scene import open_on_grid
from mdlimage.io.images.vectors import is_vector_file
from mdlimage.io.paths import check_outputs
from mdlimage.io.polygons import POLYGON_SUFFIXES, check_polygon_path
from mdlimage.io.zones import read_zones
from mdlimage.partition import partition
from mdlimage.segment import segment
from mdlimage.segmentation.classes.clustering import MOST_CLASSES
from mdlimage.segmentation.models.noise_model import KINDS, NoiseModel
from mdlimage.segmentation.objects.description import check_fits

EXAMPLES = """examples:
  mdlimage segment scene.tif -o labels.tif --plot regions.png
  mdlimage segment vv.tif vh.tif -o labels.tif --polygons regions.gpkg --simplify 1.5
  mdlimage segment s2.tif --bands B4,B8 --stats dem.tif -o labels.tif --table regions.csv
  mdlimage segment scene.tif --bbox 500000 3990000 510000 4000000 --mask farm.gpkg -o labels.tif --means means.tif
  mdlimage segment nuclei.tif --objects -o nuclei_labels.tif --table nuclei.csv
  mdlimage segment rock.tif --volume --spacing 2 0.5 0.5 --classes 2 -o labels.tif --class-map phases.tif
  mdlimage segment s1.tif --within parcels.gpkg --categories crops.tif -o labels.tif --table regions.csv
  mdlimage segment chips/*.tif --each -o 'out/{name}.tif' --table 'out/{name}.csv'"""

_RASTERS = {"output": write_labels, "means": write_means, "class_map": write_classes}
_SUFFIXES = {
    **dict.fromkeys(_RASTERS, IMAGE_SUFFIXES),
    "polygons": POLYGON_SUFFIXES,
    "table": (".csv",),
    "class_table": (".csv",),
    "plot": common.FIGURE_SUFFIXES,
}
# How the names of a batch's outputs end, in a folder. The other outputs end in "regions".
_BATCH_ENDINGS = {"means": "means", "class_map": "classes", "class_table": "classes"}
_GOES_WITH = {
    "simplify": ("polygons",),
    **dict.fromkeys(("stats", "categories"), ("table", "polygons")),
    **dict.fromkeys(("class_map", "class_table"), ("classes",)),
    **dict.fromkeys(("object_band", "object_shade"), ("objects",)),
}
_READ_OPTIONS = ("mask", "channel_axis", "volume", "bbox", "frame", "series", "palette")
_MOST_NAMES_IN_A_TITLE = 3


@dataclass(frozen=True)
class _Job:
    inputs: list[str]
    scene: Scene
    stats: dict[str, Scene]
    categories: dict[str, Scene]
    zones: Zones | None
    outputs: dict[str, str]

    @property
    def files(self) -> list[str]:
        sources = self.scene, *self.stats.values(), *self.categories.values(), self.zones
        return [file for source in sources if source for file in source.files]

    @property
    def title(self) -> str:
        names = [Path(name).name for name in self.inputs]
        return " + ".join(names if len(names) <= _MOST_NAMES_IN_A_TITLE else [names[0], f"{len(names) - 1} more"])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="IN", help="image files, or a PolSARpro folder; stacked as bands")

    add = parser.add_argument_group("outputs").add_argument
    add("-o", "--output", required=True, metavar="FILE", help=f"the labels: {', '.join(IMAGE_SUFFIXES)}")
    add("--means", metavar="FILE", help="an image of the regions' means, in the same formats")
    add("--class-map", metavar="FILE", help="with --classes, an image of them, in the same formats")
    add("--class-table", metavar="FILE", help="with --classes, a row per class: .csv")
    add("--polygons", metavar="FILE", help="the regions with their table: .gpkg or .geojson")
    add("--simplify", type=float, nargs="?", const=1.5, metavar="PIXELS", help="straighten the polygons (1.5)")
    add("--table", metavar="FILE", help="a row per region: .csv")
    add("--stats", nargs="+", action="extend", default=[], metavar="FILE", help="more columns, from other rasters")
    add("--categories", nargs="+", action="extend", default=[], metavar="FILE", help="the same for rasters of classes")
    add("--plot", metavar="FILE", help="the boundaries over the image: .png, .svg or .pdf")

    add = parser.add_argument_group("reading").add_argument
    add("--bands", nargs="+", metavar="BAND", help="names, variables or numbers from 1, such as VV,VH or 4 3 2")
    add("--mask", metavar="FILE", help="a raster that is nonzero where pixels are valid, or polygons around them")
    add(
        "--bbox",
        type=float,
        nargs=4,
        metavar=("LEFT", "BOTTOM", "RIGHT", "TOP"),
        help="crop, in the image's coordinates",
    )
    add("--channel-axis", type=int, metavar="N", help="the axis of the bands, if the file does not say")
    add("--volume", action="store_true", help="take pages, or several files, as slices")
    add("--spacing", type=float, nargs="+", metavar="SIZE", help="of a pixel: one size, Y X, or Z Y X")
    add("--frame", type=int, metavar="N", help="the time point or page to read, from 1")
    add("--series", type=int, metavar="N", help="which of a file's separate images to read, from 1")
    add("--palette", choices=PALETTE_CHOICES, default="auto", help="what a palette image holds (default: detected)")
    add("--each", action="store_true", help="a batch, not a stack; outputs are folders or contain {name}")

    add = parser.add_argument_group("segmenting").add_argument
    add("--classes", type=_class_count, metavar="N|auto", help="find this many levels that regions share")
    add("--objects", action="store_true", help="objects on a background: fill holes, and split those that touch")
    add("--object-band", type=int, metavar="N", help="the band that shows them, from 1 (default: all)")
    add("--object-shade", choices=("bright", "dark"), help="against their background (default: detected)")
    add("--within", metavar="FILE", help="zones that no region crosses: a label raster, or polygons")
    add("--method", choices=("wddp", "arp", "cart"), default="wddp", help="the tree to start from (default: wddp)")
    add("--model", choices=(*KINDS, "published"), help="the noise (default: auto)")
    add("--scale", choices=SCALES, help="what speckled values are (default: detected)")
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


def _class_count(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a count or auto, got {text!r}")
    return text if text == "auto" else int(text)


def run(arguments: argparse.Namespace) -> int:
    _check_options(arguments)
    jobs, failures = _open_jobs(arguments)
    check_outputs(
        [name for job in jobs for name in job.outputs.values()],
        [*arguments.inputs, *(file for job in jobs for file in job.files)],
    )
    with (
        cluster.worker_count(arguments.workers),
        cluster.connected(arguments.scheduler) as client,
        progress_bar(arguments.progress and arguments.each, "files", len(jobs)) as advance,
    ):
        while jobs:  # a job that is done lets go of its pixels
            try:
                with cluster.plain_cluster_errors(client, arguments.scheduler):
                    _run_job(jobs.popleft(), arguments)
            except ConnectionError:
                raise
            except common.USER_ERRORS as error:
                common.report(error)
                failures += 1
            advance()
    return 1 if failures else 0


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_options(arguments: argparse.Namespace) -> None:
    if arguments.simplify:
        check_positive("--simplify", arguments.simplify)
    given = {
        name for name, value in vars(arguments).items() if value is not None and value is not False and value != []
    }
    for name, needed in _GOES_WITH.items():
        if name in given and not given & set(needed):
            raise ValueError(f"{_flag(name)} goes with {' or '.join(map(_flag, needed))}")
    for option in _SUFFIXES:
        if "{name}" in (vars(arguments)[option] or "") and not arguments.each:
            raise ValueError(f"{{name}} in {_flag(option)} goes with --each; without it, the inputs are stacked")
    if arguments.leaves and (arguments.tile is not None or arguments.coarseness != 1 or arguments.min_size != 1):
        raise ValueError("--tile, --coarseness and --min-size do not go with --leaves")
    if arguments.leaves and (unfit := sorted(given & {"classes", "objects", "within", "spacing"})):
        raise ValueError(f"{_flag(unfit[0])} does not go with --leaves")
    if vectors := list(filter(is_vector_file, [*arguments.stats, *arguments.categories])):
        raise ValueError(f"{vectors[0]}: --stats and --categories take rasters; --within takes polygons")
    if isinstance(arguments.classes, int):
        check_integer("--classes", arguments.classes, 1, MOST_CLASSES)
    for size in arguments.spacing or ():
        check_positive("--spacing", size)
    if not arguments.leaves and (arguments.method == "cart" or arguments.model == "published"):
        raise ValueError("--method cart and --model published go with --leaves")
    for name in ("looks", "gain"):
        if vars(arguments)[name] is not None:
            check_positive(f"--{name}", vars(arguments)[name])


def _open_jobs(arguments: argparse.Namespace) -> tuple[deque[_Job], int]:
    """Open every input before any work starts. One bad file does not stop a batch."""
    if not arguments.each:
        return deque([_open_job(arguments.inputs, common.named_outputs(vars(arguments), _SUFFIXES), arguments)]), 0

    jobs: deque[_Job] = deque()
    names = distinct_names(arguments.inputs)
    for path, name in zip(arguments.inputs, names):
        given = {option: _batch_output(option, text, name) for option in _SUFFIXES if (text := vars(arguments)[option])}
        outputs = common.named_outputs(given, _SUFFIXES)
        try:
            jobs.append(_open_job([path], outputs, arguments))
        except common.USER_ERRORS as error:
            common.report(error)
    return jobs, len(names) - len(jobs)


def _open_job(inputs: list[str], outputs: dict[str, str], arguments: argparse.Namespace) -> _Job:
    words = [word.strip() for text in arguments.bands or () for word in text.split(",")]
    bands = [int(word) if word.isdecimal() else word for word in words] or None
    scene = open_image(*inputs, bands=bands, **{name: vars(arguments)[name] for name in _READ_OPTIONS})
    choices = Choices(channel_axis=arguments.channel_axis, frame=arguments.frame, palette=arguments.palette)
    stats = {name: open_on_grid(name, scene.grid, choices, inputs[0]) for name in arguments.stats}
    choices = replace(choices, palette="values")
    categories = {name: open_on_grid(name, scene.grid, choices, inputs[0]) for name in arguments.categories}
    zones = None if arguments.within is None else read_zones(arguments.within, scene.grid)
    if arguments.spacing and len(arguments.spacing) not in (1, len(scene.grid.shape)):
        raise ValueError(f"{inputs[0]}: --spacing must have one size, or one for each axis of {scene.grid.shape}")
    if arguments.objects:
        check_fits(scene.grid.shape)
        check_integer(
            "--object-band", 1 if arguments.object_band is None else arguments.object_band, 1, scene.shape[-1]
        )
    for option in _RASTERS.keys() & outputs:
        writer_for(outputs[option], scene.grid)
    if "polygons" in outputs:
        if scene.grid.is_volume:
            raise ValueError(f"{inputs[0]}: --polygons needs a flat image, got a volume of shape {scene.grid.shape}")
        check_polygon_path(outputs["polygons"], scene.grid.world_crs)
    return _Job(inputs, scene, stats, categories, zones, outputs)


def _batch_output(option: str, pattern: str, name: str) -> str:
    if "{name}" in pattern:
        return pattern.replace("{name}", name)
    if Path(pattern).suffix and not (Path(pattern).is_dir() or pattern.endswith(("/", os.sep))):
        raise ValueError(f"with --each, {_flag(option)} must be a folder or contain {{name}}, got {pattern}")
    return str(Path(pattern, f"{name}_{_BATCH_ENDINGS.get(option, 'regions')}{_SUFFIXES[option][0]}"))


def _run_job(job: _Job, arguments: argparse.Namespace) -> None:
    if arguments.each:
        for name in job.outputs.values():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
    if job.scene.grid.uncropped and arguments.bbox is None:
        shared = "{:,} × {:,}".format(*job.scene.grid.shape[-2:])
        print(
            f"mdlimage: the files' footprints differ; the outputs cover the {shared} pixels in all of them",
            file=sys.stderr,
        )

    with common.staged_outputs(job.outputs) as scratch:
        try:
            regions = _regions(job, arguments)
            result = _objects(regions, arguments) if arguments.objects else regions
        except ValueError as error:
            raise ValueError(f"{job.title}: {error}") from None
        noun = "object" if arguments.objects else "region"
        found = f"{job.title}: {result.n_regions:,} {noun}{'s' * (result.n_regions != 1)}"
        for option in _RASTERS.keys() & scratch:
            _RASTERS[option](scratch[option], regions if option == "class_map" else result)
        if "class_table" in scratch:
            write_table(scratch["class_table"], regions.class_table)
        more = extra_columns(result, job.stats, job.categories)
        if "table" in scratch:
            write_table(scratch["table"], {**result.regions, **more})
        if "polygons" in scratch:
            write_polygons(scratch["polygons"], result, simplify=arguments.simplify or 0, columns=more)
        if "plot" in scratch:
            common.save_figure(scratch["plot"], [(found, partial(result.plot, image=job.scene))], side=10)
    count = len(job.scene.band_names)
    print(f"{found}{f' in {count} bands' * (count > 1)} under {result.model}")
    if arguments.classes:
        print(printed_classes(regions.class_table))


def _regions(job: _Job, arguments: argparse.Namespace) -> Any:
    given = vars(arguments)
    options = {"method": arguments.method, "threads": arguments.threads}
    if fixed := {name: given[name] for name in ("scale", "looks", "gain", "correlation") if given[name] is not None}:
        options["model"] = NoiseModel(arguments.model or "auto", **fixed)
    elif arguments.model:
        options["model"] = arguments.model
    if arguments.leaves:
        return partition(job.scene, **options)
    options |= {name: given[name] for name in ("coarseness", "min_size", "tile", "classes")}
    spacing = arguments.spacing[0] if arguments.spacing and len(arguments.spacing) == 1 else arguments.spacing
    options |= {"spacing": spacing, "within": job.zones}
    return segment(job.scene, progress=arguments.progress and not arguments.each, **options)


def _objects(regions: Any, arguments: argparse.Namespace) -> Any:
    band = None if arguments.object_band is None else arguments.object_band - 1
    return regions.separate_objects(band=band, bright=arguments.object_shade and arguments.object_shade == "bright")
