"""What each kind of proposal and each rule of fit_shape's search is worth, as a Markdown table.

python bench/shape_ablation.py [--scenes N] [--most N]

Every scene is fitted once. Then each kind is switched off, and up to `--most` of the scenes in which it was kept are
fitted again. A scene is good if the fit is ok and within 8%. The measured scenes need MDLIMAGE_DATA.
"""

import argparse
import re
import time
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import shapely

import mdlimage as mi
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.fit import fitted
from mdlimage.shapes.forward.fourier.measurements import measure
from mdlimage.shapes.search.fourier import BUDGET
from mdlimage.shapes.search.queue import LEAST_GAIN, Search
from timing import print_table
from yardstick import battery, real, shapes

UNBEATABLE = ("sketch", "settle", "more samples")  # steps that have no alternative


class Scene(NamedTuple):
    uv: np.ndarray
    samples: np.ndarray  # (coils, ...)
    error: Callable[[shapely.Geometry], float]
    noise_variance: float | None = None
    intensity: float | None = None


class Result(NamedTuple):
    error: float
    is_good: bool
    seconds: float
    tried: set[str]
    kept: set[str]


def against_outline(truth: np.ndarray, found: shapely.Geometry) -> float:
    return shapes.tomia(found, truth) / shapes.area(truth)


def against_mask(truth: np.ndarray, spacing: float, origin: float, found: shapely.Geometry) -> float:
    return (real.rasterize(found, len(truth), spacing, origin) != truth).sum() / truth.sum()


def scenes(count: int) -> Iterator[Scene]:
    """The measured scans, the yardstick's problems and silhouettes with and without their gain, and the battery."""
    if real.DATA.is_dir():
        choices = [7 + np.arange(count) * 180 // count for count in (10, 6, 4)] + [np.arange(80)]
        for name, views in product(("ta", "tb", "tc", "td"), choices):
            scan = np.load(real.DATA / "ct" / f"{name}.npz")
            spacing = float(scan["spacing"])
            uv, samples = mi.sinogram_to_fourier(scan["sinogram"][views], scan["angles"][views], spacing=spacing)
            yield Scene(uv, samples[None], partial(against_mask, scan["truth"], spacing, 255.5))
        radial, (fov, truth) = np.load(real.DATA / "mri" / "bottle_radial.npz"), real.bottle()[2:]
        for uv, samples in [
            *(real.bottle(h)[:2] for h in (6, 10, 16)),
            (radial["uv"][::16], radial["samples"][:, ::16]),
        ]:
            yield Scene(uv, samples, partial(against_mask, truth, fov / 256, 128))
    outlines = [real.silhouette(path) for path in sorted((real.DATA / "silhouettes").glob("*.png"))]
    problems = [shapes.problem(kind, seed) for kind in shapes.KINDS for seed in range(6)]
    problems += [shapes.problem(kind, *numbered) for kind in ("radial", "random") for numbered in enumerate(outlines)]
    for index, p in enumerate(problems):
        yield Scene(p.uv, p.samples[None] * np.exp(2.4j * index), partial(against_outline, p.truth))
        yield Scene(p.uv, p.samples[None], partial(against_outline, p.truth), p.noise_variance, 1.0)
    for s in map(battery.scene, range(count)):
        yield Scene(s.uv, s.samples, partial(battery.error, s=s))


def run(scene: Scene, disabled: Collection[str] = ()) -> Result:
    start, known = time.process_time(), {"noise_variance": scene.noise_variance, "intensity": scene.intensity}
    with single_threaded_blas():
        data = measure(scene.uv, scene.samples, coil_axis=0, threads=1, background=None, fov=None, **known)
        fit = fitted(data, None, Search(disabled=disabled, budget=BUDGET))
    seconds, error = time.process_time() - start, scene.error(fit.geometry)
    steps = [step._replace(kind=re.sub(r" [\d.]+$", "", step.kind)) for step in fit.trace]
    # The rule "margin" makes some proposals win by more than rounding.
    margin = {"margin" for step in steps if step.gain > LEAST_GAIN and not step.kept}
    tried, kept = {step.kind for step in steps} | margin, {step.kind for step in steps if step.kept} | margin
    return Result(min(error, 1), fit.ok and error < 0.08, seconds, tried, kept)


def rows(count: int, most: int) -> Iterator[list[object]]:
    results = [(scene, run(scene)) for scene in scenes(count)]
    for kind in sorted({kind for _, result in results for kind in result.tried}.difference(UNBEATABLE)):
        kept = [(scene, result) for scene, result in results if kind in result.kept]
        row = [f"`{kind}`", sum(kind in result.tried for _, result in results), len(kept)]
        if not kept:
            yield [*row, "", "", ""]
            continue
        chosen = [kept[i] for i in np.unique(np.linspace(0, len(kept) - 1, most).round().astype(int))]
        on = np.array([result[:3] for _, result in chosen])
        off = np.array([run(scene, [kind])[:3] for scene, _ in chosen])
        yield [
            *row,
            f"{on[:, 0].mean():.1%} → {off[:, 0].mean():.1%}",
            f"{on[:, 1].sum():.0f} → {off[:, 1].sum():.0f} of {len(chosen)}",
            f"{off[:, 2].sum() / on[:, 2].sum():.1f}×",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=100, help="of the battery")
    parser.add_argument("--most", type=int, default=4)
    arguments = parser.parse_args()
    header = ["Kind or rule", "Scenes that try it", "That keep it", "Error, on → off", "Good scenes", "Time when off"]
    print_table(header, rows(arguments.scenes, arguments.most))


if __name__ == "__main__":
    main()
