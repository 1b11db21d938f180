"""Accuracy and speed of fit_sinogram, as the Markdown tables of docs/sinograms.md.

python bench/sinograms.py [simulated] [challenge] [wedges] [tooth] [scaling] [pores] [threads] [--seeds N]

All but `simulated`, `scaling` and `pores` need the measured data, in the folder that MDLIMAGE_DATA names.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from shapely import affinity

import mdlimage as mi
from timing import best_times, peak_memory, print_table
from yardstick import helsinki, parts, real

TOOTH_AXIS = 296  # the cell that makes the reconstruction from all views sharpest


def timed[T](call: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def fit_disc(scan: helsinki.Scan, threads: int = 1) -> mi.ShapeFit:
    return mi.fit_sinogram(scan.sinogram, scan.angles, **helsinki.GEOMETRY, threads=threads)


def verdict(fit: mi.ShapeFit) -> str:
    return ", ".join(problem.code for problem in fit.problems) or "ok"


def simulated(seeds: range) -> None:
    def measured(kind: str, seed: int) -> tuple[float, bool, list[float], float]:
        case = parts.case(kind, seed)
        fit, seconds = timed(partial(mi.fit_sinogram, case.sinogram, case.angles, **case.geometry, threads=1))
        return parts.error(fit.geometry, case.part), fit.ok, parts.z_scores(fit.objects, case.part), seconds

    def row(name: str, results: list[tuple[float, bool, list[float], float]]) -> list[str]:
        errors, oks, scores, seconds = zip(*results)
        z = np.concatenate(scores)
        spread = f"{np.sqrt(np.mean(z**2)):.2f}" if z.size else ""
        mean = np.exp(np.log(errors).mean())
        return [
            name,
            f"{mean:.2%}",
            f"{max(errors):.2%}",
            f"{sum(oks)} of {len(oks)}",
            spread,
            f"{np.median(seconds):.1f} s",
        ]

    def rows() -> Iterator[list[str]]:
        every = []
        for kind in parts.KINDS:
            every += (results := [measured(kind, seed) for seed in seeds])
            yield row(f"`{kind}`", results)
        yield row("all", every)

    print_table(["Part", "Area error", "Worst", "`ok`", "Diameters' rms z", "Median time"], rows())


def challenge() -> None:
    def row(name: str) -> list[object]:
        scan = helsinki.load(name)
        (fit, ours), (mask, theirs) = timed(partial(fit_disc, scan)), timed(partial(helsinki.total_variation, scan))
        scores = helsinki.score(fit.geometry, scan), helsinki.WINNER[name], helsinki.score(mask, scan)
        span = f"{np.degrees(np.ptp(scan.angles)):.0f}°"
        return [name, span, *(f"{score:.4f}" for score in scores), verdict(fit), f"{ours:.1f} s", f"{theirs:.1f} s"]

    header = ["Scan", "Span", "`fit_sinogram`", "Winner", "TV", "Verdict", "Time", "TV's time"]
    print_table(header, map(row, helsinki.WINNER))


def wedges() -> None:
    def cell(name: str, first: int, span: int) -> str:
        scan = helsinki.load(name, slice(2 * first, 2 * (first + span) + 1))
        fit = fit_disc(scan)
        return f"{helsinki.score(fit.geometry, scan):.3f}{'' if fit.ok else ', not ok'}"

    cuts = [(first, span) for span in (40, 30) for first in (15, 200)]
    rows = ([name, *(cell(name, *cut) for cut in cuts)] for name in ("ta", "tb", "tc", "td"))
    print_table(["Scan", *(f"{first}° to {first + span}°" for first, span in cuts)], rows)


def tooth() -> None:
    def row(frame: mi.io.SinogramFrame) -> list[object]:
        views = np.arange(12) * len(frame.angles) // 12
        fit = mi.fit_sinogram(frame.sinogram[views], frame.angles[views])
        offset = fit.calibration["center"].value - TOOTH_AXIS
        return [frame.name, f"{offset:+.2f}", len(fit.contours), fit.objects["ok"].sum(), verdict(fit)]

    frames = mi.io.read_scan(real.DATA / "ct" / "tooth.h5").frames
    print_table(["Row", "Axis off by, cells", "Curves", "Of those `ok`", "Verdict"], map(row, frames))


def scaling() -> None:
    def row(views: int, zoom: int) -> list[str]:
        plate = parts.Part([(affinity.scale(parts.make("plate").solid, zoom, zoom, origin=(0, 0)), 1)])
        fit = partial(mi.fit_sinogram, *parts.scan(plate, views, 128 * zoom, sigma=0.5 * zoom), threads=1)
        (seconds,) = best_times(fit, repeats=3, clock=time.process_time)
        return [f"{views:,} × {128 * zoom:,}", f"{seconds:.2f} s", f"{peak_memory(fit) / 2**20:.0f} MiB"]

    sizes = [(12, 1), (120, 1), (1200, 1), (12, 10), (120, 10), (720, 16)]
    print_table(["Views × cells", "Time", "Peak memory"], (row(*size) for size in sizes))


def porous(count: int) -> parts.Part:
    """A disc with so many pores, as large and as close together as those of `pores100`."""
    radius = 45 * np.sqrt(count / 100)
    holes = parts._scatter(np.random.default_rng(0), count, (2.5, 6), radius, 1.5)
    return parts.Part([(parts._drilled(parts.disc(0, 0, 2 * radius), holes), 1)])


def pores() -> None:
    def row(count: int) -> list[object]:
        part, zoom = porous(count), np.sqrt(count / 100)
        faults = {"photons": 5e4, "mu": 0.025 / zoom, "hardening": 0.2, "axis_offset": 1.3, "blur": 0.3}
        scan = parts.scan(part, int(39 * zoom) | 1, int(128 * zoom), **faults)
        call = partial(mi.fit_sinogram, *scan, threads=1)
        memory, (fit, seconds) = peak_memory(call), timed(call)
        found = len(fit.contours) - 1, f"{parts.error(fit.geometry, part):.2%}"
        return [count, "{} × {}".format(*scan[0].shape), *found, f"{seconds:.1f} s", f"{memory / 2**20:.0f} MiB"]

    print_table(["Pores", "Views × cells", "Found", "Area error", "Time", "Peak memory"], map(row, (29, 100, 290)))


def threads() -> None:
    def row(name: str) -> list[str]:
        calls = [partial(fit_disc, helsinki.load(name), count) for count in (1, 2)]
        # The first call also imports libraries, so one is not enough.
        one, two = best_times(*calls, repeats=3)
        return [name, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}×"]

    print_table(["Scan", "One thread", "Two", "Gain"], map(row, ("06a", "07a")))


def main() -> None:
    tables = {table.__name__: table for table in (challenge, wedges, tooth, scaling, pores, threads)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", choices=["simulated", *tables])
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    tables = {"simulated": partial(simulated, seeds), **tables}
    for name in arguments.tables or tables:
        tables[name]()


if __name__ == "__main__":
    main()
