"""Run both jobs on made-up data, draw them and say what was found."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from mdlimage import datasets
from mdlimage.cli.common import save_figure
from mdlimage.partition import partition
from mdlimage.segment import segment
from mdlimage.shapes import fft_uv, fit_shape, simulate, sweep_orders, tomia

EXAMPLES = "examples:\n  mdlimage demo\n  mdlimage demo -o pictures"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", default="mdlimage-demo", metavar="DIR", help="default: %(default)s")


def run(arguments: argparse.Namespace) -> int:
    folder = Path(arguments.output)
    folder.mkdir(parents=True, exist_ok=True)
    _segmentation(folder / "segmentation.png")
    _shape(folder / "shape.png")
    return 0


def _segmentation(figure: Path) -> None:
    image, truth = datasets.speckled_fields(256, rng=0)
    leaves, regions = partition(image, model="speckle"), segment(image)
    print(f"Segmentation: {truth.max()} fields under 4-look speckle, 256 × 256 pixels")
    print(f"  partition     {leaves.n_regions} leaves")
    print(f"  segment       {regions.n_regions} regions under {regions.model}")

    def show_input(ax: Any) -> None:
        decibels = 10 * np.log10(image)
        ax.imshow(decibels, cmap="gray", clim=np.percentile(decibels, (1, 99)))

    panels: list[tuple[str, Any]] = [
        ("input, in dB", show_input),
        (f"partition: {leaves.n_regions} leaves", leaves.plot),
        (f"segment: {regions.n_regions} regions", regions.plot),
    ]
    save_figure(figure, panels)
    print(f"  drawn in {figure}")


def _shape(figure: Path) -> None:
    import shapely

    truth, uv = datasets.lobed_outline(), fft_uv((13, 13), spacing=100 / 13)
    area = shapely.Polygon(truth).area
    samples, _ = simulate(truth, uv, snr_db=25, rng=0)
    sweep, fit = sweep_orders(uv, samples), fit_shape(uv, samples)
    print(f"Shape: an object of area {area:.0f} from 13 × 13 Fourier samples at 25 dB")
    print(f"  sweep_orders  order {sweep.order}, {tomia(sweep.contour, truth) / area:.1%} of the area misplaced")
    print(f"  fit_shape     area {fit.area:.0f} ± {fit.area_std:.0f}, {tomia(fit, truth) / area:.1%} misplaced")

    def show_fit(ax: Any) -> None:
        fit.plot(ax=ax).plot(*truth.T, "w:", linewidth=1.2)

    save_figure(figure, [("sweep_orders", sweep.plot), ("fit_shape, and the truth dotted", show_fit)])
    print(f"  drawn in {figure}")
