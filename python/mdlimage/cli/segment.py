"""Segment an image file, or several on one grid, into regions."""

import argparse
import sys
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from mdlimage._checks import check_integer
from mdlimage._progress import progress_bar
from mdlimage.cli import cluster, common
from mdlimage.cli.segment_options import EXAMPLES as EXAMPLES
from mdlimage.cli.segment_options import OUTPUT_SUFFIXES, batch_output, check_options
from mdlimage.cli.segment_options import add_arguments as add_arguments
from mdlimage.cli.segment_tables import extra_columns, printed_classes
from mdlimage.images.zones import Zones
from mdlimage.io import Scene, open_image, write_classes, write_labels, write_means, write_polygons, write_table
from mdlimage.io.images.file import Choices
from mdlimage.io.images.formats import writer_for
from mdlimage.io.images.names import distinct_names
from mdlimage.io.images.scene import open_on_grid
from mdlimage.io.paths import check_outputs
from mdlimage.io.polygons import check_polygon_path
from mdlimage.io.zones import read_zones
from mdlimage.partition import partition
from mdlimage.segment import segment
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.objects.description import check_fits

_RASTERS = {"output": write_labels, "means": write_means, "class_map": write_classes}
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


def run(arguments: argparse.Namespace) -> int:
    check_options(arguments)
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


def _open_jobs(arguments: argparse.Namespace) -> tuple[deque[_Job], int]:
    """Open every input before any work starts, and count those that fail. One bad file does not stop a batch."""
    if not arguments.each:
        outputs = common.named_outputs(vars(arguments), OUTPUT_SUFFIXES)
        return deque([_open_job(arguments.inputs, outputs, arguments)]), 0

    jobs: deque[_Job] = deque()
    names = distinct_names(arguments.inputs)
    for path, name in zip(arguments.inputs, names):
        given = {
            option: batch_output(option, text, name) for option in OUTPUT_SUFFIXES if (text := vars(arguments)[option])
        }
        outputs = common.named_outputs(given, OUTPUT_SUFFIXES)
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
    if arguments.object_band is not None:
        check_integer("--object-band", arguments.object_band, 1, scene.shape[-1])
    for option in _RASTERS.keys() & outputs:
        writer_for(outputs[option], scene.grid)
    if "polygons" in outputs:
        if scene.grid.is_volume:
            raise ValueError(f"{inputs[0]}: --polygons needs a flat image, got a volume of shape {scene.grid.shape}")
        check_polygon_path(outputs["polygons"], scene.grid.world_crs)
    return _Job(inputs, scene, stats, categories, zones, outputs)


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
