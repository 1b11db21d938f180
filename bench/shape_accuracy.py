"""Accuracy of the shape estimators beside tuned total variation, as Markdown tables.

python bench/shape_accuracy.py [simulated] [error_bars] [ct] [ct_scatter] [mri] [--seeds N] [--first-seed N]

All but the first two need the measured data, in the folder that MDLIMAGE_DATA names.
"""

import time
from collections.abc import Iterator, Sequence

import numpy as np
import shapely

import mdlimage as mi
from timing import print_chosen, print_table
from yardstick import real, shape_peers, shapes

DISCS = ("ta", "tb", "tc", "td")


def given(p: shapes.Problem) -> mi.ShapeFit:
    return mi.fit_shape(p.uv, p.samples, noise_variance=p.noise_variance, intensity=1.0)


def mean_errors(problems: Sequence[shapes.Problem]) -> np.ndarray:
    """Of total variation, sweep_orders, fit_shape, and fit_shape on samples of unknown gain and phase."""
    errors = []
    for index, p in enumerate(problems):
        sweep = mi.sweep_orders(p.uv, p.samples, noise_variance=p.noise_variance)
        blind = mi.fit_shape(p.uv, p.samples * np.exp((0.7 + 2.4j) * index))
        outlines = shape_peers.total_variation(p), sweep.geometry, given(p).geometry, blind.geometry
        errors.append([shapes.tomia(outline, p.truth) / shapes.area(p.truth) for outline in outlines])
    return np.mean(errors, axis=0)


def simulated(seeds: range) -> None:
    def row(name: str, errors: np.ndarray) -> list[str]:
        return [name, *(f"{e:.2%}" for e in errors[:3]), f"{errors[2] / errors[0]:.2f}", f"{errors[3] / errors[2]:.2f}"]

    def rows() -> Iterator[list[str]]:
        errors = []
        for kind in shapes.KINDS:
            errors.append(mean_errors([shapes.problem(kind, seed) for seed in seeds]))
            yield row(f"`{kind}`", errors[-1])
        yield row("geometric mean", np.exp(np.log(errors).mean(axis=0)))
        outlines = [real.silhouette(path) for path in sorted((real.DATA / "silhouettes").glob("*.png"))]
        for kind in ("radial", "random") if outlines else ():
            problems = [shapes.problem(kind, seeds[0] + index, outline) for index, outline in enumerate(outlines)]
            yield row(f"silhouettes, `{kind}`", mean_errors(problems))

    print_table(["Problem", "Tuned TV", "`sweep_orders`", "`fit_shape`", "÷ TV", "Samples only ÷ given"], rows())


def error_bars(seeds: range) -> None:
    def scores(kind: str) -> Iterator[list[float]]:
        for seed in range(seeds.start, seeds.start + 4 * len(seeds)):
            fit, truth = given(p := shapes.problem(kind, seed)), shapely.Polygon(p.truth)
            held = fit.band().intersection(truth.exterior).length / truth.length
            yield [held, ((fit.area - truth.area) / fit.area_std) ** 2, fit.ok]

    means = {f"`{kind}`": np.mean(list(scores(kind)), axis=0) for kind in shapes.KINDS}
    means["all"] = np.mean(list(means.values()), axis=0)
    rows = ([name, f"{held:.1%}", f"{squares**0.5:.2f}", f"{ok:.0%}"] for name, (held, squares, ok) in means.items())
    print_table(["Problem", "True boundary in the 95% band", "Area error ÷ `area_std`, rms", "`ok`"], rows)


def fit_views(name: str, views: np.ndarray) -> tuple[mi.ShapeFit, float]:
    """The fit of some views of a disc, and its Matthews correlation."""
    scan = np.load(real.DATA / "ct" / f"{name}.npz")
    spacing = float(scan["spacing"])
    fit = mi.fit_shape(*mi.sinogram_to_fourier(scan["sinogram"][views], scan["angles"][views], spacing=spacing))
    return fit, real.mcc(real.rasterize(fit.geometry, 512, spacing, 255.5), scan["truth"])


def ct(_: range) -> None:
    def cell(name: str, views: np.ndarray) -> str:
        start = time.process_time()
        fit, score = fit_views(name, views)
        return f"{score:.3f}{'' if fit.ok else ', not ok'} ({time.process_time() - start:.0f} s)"

    choices = {f"{count} views": 7 + np.arange(count) * 180 // count for count in (10, 6, 4)}
    choices |= {f"{span}° in steps of 1°": np.arange(span) for span in (80, 40)}
    rows = ([label, *(cell(name, views) for name in DISCS)] for label, views in choices.items())
    print_table(["Matthews correlation (processor time)", *(f"`{name}`" for name in DISCS)], rows)


def ct_scatter(_: range) -> None:
    def row(name: str) -> list[str]:
        fits = [fit_views(name, first + 18 * np.arange(10)) for first in range(0, 18, 3)]
        tables = [fit.objects for fit, _ in fits]
        places = [table["centroid_x"] + 1j * table["centroid_y"] for table in tables]
        holes = [np.abs(places[0][tables[0]["is_hole"], None] - own).argmin(axis=1) for own in places]
        areas, stated = (np.array([t[column][h] for t, h in zip(tables, holes)]) for column in ("area", "area_std"))
        ratios = areas.std(axis=0, ddof=1) / np.sqrt((stated**2).mean(axis=0))
        spread = f"{ratios.min():.2f}–{ratios.max():.2f}"
        return [f"`{name}`", f"{np.sqrt(np.mean(ratios**2)):.2f}", spread, f"{min(score for _, score in fits):.3f}"]

    header = ["Six disjoint sets of 10 views", "Scatter ÷ `area_std`, rms over holes", "Range", "Lowest correlation"]
    print_table(header, map(row, DISCS))


def mri(_: range) -> None:
    def row(label: str, uv: np.ndarray, samples: np.ndarray) -> list[str]:
        start = time.process_time()
        fit = mi.fit_shape(uv, samples, coil_axis=0)
        wrong = (real.rasterize(fit.geometry, 256, fov / 256, 128) != truth).sum() / truth.sum()
        return [label, f"{wrong:.1%}", str(len(fit.contours)), str(fit.ok), f"{time.process_time() - start:.0f} s"]

    fov, truth = real.bottle()[2:]
    radial = np.load(real.DATA / "mri" / "bottle_radial.npz")
    scans = {f"central {2 * half + 1}×{2 * half + 1}": real.bottle(half)[:2] for half in (6, 10, 16)}
    scans["all 256×256"] = real.bottle(256)[:2]
    scans["16 radial spokes"] = radial["uv"][::16], radial["samples"][:, ::16]
    print_table(
        ["Bottle, 4 coils", "Error", "Curves", "`ok`", "Processor time"], (row(k, *v) for k, v in scans.items())
    )


if __name__ == "__main__":
    print_chosen(__doc__, [simulated, error_bars, ct, ct_scatter, mri], range(200, 210))
