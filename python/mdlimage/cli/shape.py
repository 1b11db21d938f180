"""Estimate outlines from a file of Fourier samples or a sinogram."""

import argparse
import sys
from pathlib import Path
from typing import Any

from mdlimage._checks import check_positive, check_threads
from mdlimage._progress import progress_bar
from mdlimage.cli import common
from mdlimage.cli.shape_reports import FrameResult, write_reports
from mdlimage.io.outlines import OUTLINE_SUFFIXES, read_outline
from mdlimage.io.paths import check_outputs
from mdlimage.io.scans import Frame, Scan, SinogramFrame, read_scan
from mdlimage.io.scans.arrays import load_arrays
from mdlimage.io.scans.mrd import TRAJECTORY_UNITS
from mdlimage.io.scans.sinograms import GEOMETRY
from mdlimage.shapes import Raster, fit_shape, fit_sinogram, sweep_orders

EXAMPLES = """examples:
  mdlimage shape scan.npz -o outline.csv --plot outline.png
  mdlimage shape scan.npz --coil-axis 0 -o outline.geojson --table objects.csv
  mdlimage shape kspace.cfl --trajectory traj.cfl --fov 220 -o outline.csv
  mdlimage shape part.npz --spacing 0.2 --source-origin 410 --source-detector 550 -o part.csv --table holes.csv
  mdlimage shape beamline.h5 --rows 100 200 -o slices.geojson
  mdlimage shape cine.h5 --follow -o outlines.csv --table objects.csv --summary fits.json"""

_SUFFIXES = {
    "output": OUTLINE_SUFFIXES,
    "band": OUTLINE_SUFFIXES,
    "table": (".csv",),
    "summary": (".json",),
    "plot": common.FIGURE_SUFFIXES,
}
_READ_OPTIONS = ("trajectory", "trajectory_unit", "group", "fov", "coil_axis", "frame_axis", *GEOMETRY, "rows")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        metavar="IN",
        help=".npz, .mat, BART .cfl, .h5 (ISMRMRD, fastMRI, Data Exchange) or a table: u, v, real, imag",
    )

    add = parser.add_argument_group("outputs").add_argument
    add("-o", "--output", required=True, metavar="FILE", help="the outlines: .csv or .geojson")
    add("--band", metavar="FILE", help="the band that holds the true boundary: .csv or .geojson")
    add("--level", type=float, default=0.95, metavar="P", help="the band's probability (default: 0.95)")
    add("--table", metavar="FILE", help="a row per object or hole: .csv")
    add("--summary", metavar="FILE", help="each frame's verdict and totals: .json")
    add("--plot", metavar="FILE", help="a figure: .png, .svg or .pdf")

    add = parser.add_argument_group("reading").add_argument
    add("--trajectory", metavar="FILE", help="the frequencies, if IN lacks them: .cfl, .npy, .npz or .mat")
    add("--trajectory-unit", choices=TRAJECTORY_UNITS, metavar="UNIT", help=f"ISMRMRD: {', '.join(TRAJECTORY_UNITS)}")
    add("--group", metavar="NAME", help="ISMRMRD: the group to read, if there are several")
    add("--fov", type=float, metavar="SIDE", help="side of the scene; for BART, this sets the unit of length")
    add("--coil-axis", type=int, metavar="N", help=".npz and .mat: the axis of the coils")
    add("--frame-axis", type=int, metavar="N", help=".npz and .mat: the axis of the slices or frames")
    add("--spacing", type=float, metavar="WIDTH", help="sinogram: the width of a cell")
    add("--center", type=float, metavar="CELL", help="sinogram: the cell of the axis (default: estimated)")
    add("--source-origin", type=float, metavar="D", help="fan beam: the distance from the source to the axis")
    add("--source-detector", type=float, metavar="D", help="fan beam: the distance from the source to the detector")
    add("--rows", type=int, nargs="+", metavar="N", help="sinogram: the detector's rows to fit, from 0 (default: all)")

    add = parser.add_argument_group("fitting").add_argument
    add("--noise-variance", type=float, metavar="V", help="of one sample or reading (default: estimated)")
    add("--intensity", metavar="F", help="a number such as 1 or 2+1j, or .npz/.mat with values and extent")
    add("--background", metavar="G", help="as --intensity; an earlier image is registered (default: none)")
    add("--start", metavar="FILE", help="an outline to start from: .csv or .geojson")
    add("--follow", action="store_true", help="start each frame from the last one that was ok")
    add("--fixed-topology", action="store_true", help="neither add nor remove curves")
    add("--sweep", action="store_true", help="the published estimator: one curve, known intensity, no error bars")
    add("--max-order", type=int, metavar="N", help="with --sweep: the highest order to try")
    common.add_run_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    _check_options(arguments)
    outputs = common.named_outputs(vars(arguments), _SUFFIXES)
    scan = read_scan(arguments.input, **{name: getattr(arguments, name) for name in _READ_OPTIONS})
    fields = {name: text for name in ("intensity", "background") if (text := getattr(arguments, name))}
    check_outputs(outputs.values(), [*scan.files, *fields.values(), *filter(None, [arguments.start])])
    options: dict[str, Any] = {name: _number_or_raster(name, text) for name, text in fields.items()}
    options |= {"fov": scan.fov, "threads": check_threads(arguments.threads)}
    if arguments.noise_variance is not None:  # it overrides the file's
        options["noise_variance"] = check_positive("--noise-variance", arguments.noise_variance)
    options["start"] = arguments.start and read_outline(arguments.start)

    with common.staged_outputs(outputs) as scratch:
        print(f"{arguments.input}: {scan.convention}; lengths in {scan.unit}", flush=True)
        results = _fit_frames(scan, arguments, options)
        if all(result.fit is None for result in results):
            raise ValueError(f"{arguments.input}: {results[0].problems[0]}")
        write_reports(scratch, scan, results, arguments.level)
    for result in results:
        print(f"\nframe {result.name}: {result.summary()}" if len(results) > 1 else result.summary())
    if doubtful := sum(not result.ok for result in results):
        print(f"mdlimage: warning: {doubtful} of {len(results)} fits are not ok", file=sys.stderr)
    return 0


def _check_options(arguments: argparse.Namespace) -> None:
    if not 0 < arguments.level < 1:
        raise ValueError(f"--level must lie between 0 and 1, got {arguments.level}")
    if arguments.max_order is not None and not arguments.sweep:
        raise ValueError("--max-order goes with --sweep")
    if arguments.sweep and (arguments.band or arguments.fixed_topology):
        raise ValueError("--band and --fixed-topology do not go with --sweep, which fits one curve without error bars")


def _number_or_raster(name: str, text: str) -> complex | Raster:
    if Path(text).suffix.lower() in (".npz", ".mat"):
        arrays = load_arrays(text)
        if not {"values", "extent"} <= arrays.keys():
            raise ValueError(f"{text}: it must hold values and extent, got {', '.join(arrays)}")
        return Raster(arrays["values"], tuple(arrays["extent"].ravel()))
    try:
        return complex(text)
    except ValueError:
        raise ValueError(f"--{name} must be a number or a .npz or .mat file, got {text!r}") from None


def _fit_frames(scan: Scan, arguments: argparse.Namespace, options: dict[str, Any]) -> list[FrameResult]:
    results = []
    several = len(scan.frames) > 1
    options = options | {"progress": arguments.progress and not several}
    with progress_bar(arguments.progress and several, "frames", len(scan.frames)) as advance:
        for frame in scan.frames:
            result = _fit_frame(frame, arguments, options)
            if arguments.follow and result.ok and result.geometry:
                options["start"] = result.fit
            results.append(result)
            advance()
    return results


def _fit_frame(frame: Frame | SinogramFrame, arguments: argparse.Namespace, options: dict[str, Any]) -> FrameResult:
    # A sinogram is turned into Fourier samples for the options that `fit_sinogram` lacks.
    needs_samples = arguments.sweep or arguments.intensity or arguments.background
    try:
        if isinstance(frame, SinogramFrame) and not needs_samples:
            options = {"noise_variance": frame.reading_variance, **frame.geometry, **options}
            del options["fov"]
            fit = fit_sinogram(frame.sinogram, frame.angles, fixed_topology=arguments.fixed_topology, **options)
            return FrameResult.of_fit(frame.name, fit)
        options = {"noise_variance": frame.noise_variance, **options}
        if not arguments.sweep:
            options |= {"coil_axis": frame.coil_axis, "fixed_topology": arguments.fixed_topology}
            return FrameResult.of_fit(frame.name, fit_shape(frame.uv, frame.samples, **options))
        if frame.coil_axis is not None:
            raise ValueError(f"--sweep takes one coil, got {len(frame.samples)}")
        sweep = sweep_orders(frame.uv, frame.samples, max_order=arguments.max_order, **options)
        return FrameResult.of_sweep(frame.name, sweep)
    except ValueError as error:
        return FrameResult(frame.name, problems=(common.describe(error),))
