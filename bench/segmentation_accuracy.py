"""Scores `segment` at its defaults beside peers that were tuned on the truth, and prints Markdown tables.

    python bench/segmentation_accuracy.py [--seeds 1 2 3] [--peers]

The tables for measured data need MDLIMAGE_DATA.
"""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import rasterio
from skimage import segmentation

import mdlimage as mi
from timing import print_table
from yardstick import real, scene_peers, scenes, wide

FLOOD_CHIPS = ("India_900498", "Spain_7370579", "Sri-Lanka_534068")
# Pixels cut from the top and left. Scores on one real image move by about 0.02 with the position of the tree's grid.
SHIFTS = ((0, 0), (7, 11), (13, 5), (3, 18), (21, 26), (16, 9))
# Photographs and ultrasound are labelled by object, so one coarseness serves each of those sets.
COARSENESS = {"photos": 20, "ultrasound": 5}
MEASURED = ("fields", "nuclei", "membranes", "polsar", *COARSENESS)
Row = tuple[str, ...]


def best_installed_peer(kind: str, cases: Sequence[tuple[np.ndarray, np.ndarray]]) -> float:
    means = []
    for name in scene_peers.TUNED:
        try:
            found = [getattr(scene_peers, name)(image, kind) for image, _ in cases]
        except ImportError:
            continue
        means.append(np.mean([scenes.scores(labels, truth)["vi"] for labels, (_, truth) in zip(found, cases)]))
    return min(means)


def synthetic(seeds: Sequence[int], run_peers: bool) -> Iterator[Row]:
    ratios = []
    for kind in scenes.KINDS:
        cases = [scenes.scene(kind, seed) for seed in seeds]
        scores = [
            scenes.scores(mi.segment(image, channel_axis=-1 if image.ndim == 3 else None).labels, truth)
            for image, truth in cases
        ]
        vi, ari, boundary = (np.mean([score[name] for score in scores]) for name in ("vi", "ari", "bf"))
        peer = best_installed_peer(kind, cases) if run_peers else scenes.BEST_PEER[kind]
        ratios.append(vi / peer)
        yield f"`{kind}`", f"{vi:.3f}", f"{peer:.3f}", f"{vi / peer:.2f}", f"{ari:.3f}", f"{boundary:.3f}"
    yield "geometric mean", "", "", f"{np.exp(np.log(ratios).mean()):.2f}", "", ""


def wide_sets(sets: dict[str, list[wide.Case]]) -> Iterator[Row]:
    from yardstick import wide_peers

    for name, cases in sets.items():
        options = {"coarseness": COARSENESS.get(name, 1), "volume": name == "volume"}
        ours = np.mean(
            [
                wide.score(name, mi.segment(case.image, channel_axis=case.channel_axis, **options).labels, case)
                for case in cases
            ]
        )
        peer = np.mean([wide.score(name, wide_peers.regions(name, case), case) for case in cases])
        yield f"`{name}`", f"{ours:.3f}", f"{peer:.3f}", f"{ours / peer:.2f}" if peer > 0.01 else ""


def flevoland() -> Iterator[Row]:
    image, truth = real.flevoland()
    for name, bands, peer in (("three bands", image, "0.692, 1.48"), ("first band", image[..., :1], "0.579")):
        results = [mi.segment(bands[top:, left:], channel_axis=-1) for top, left in SHIFTS]
        covering = [real.covering(result.labels, truth[top:, left:]) for result, (top, left) in zip(results, SHIFTS)]
        vi = scenes.scores(results[0].labels, truth)["vi"]
        shifted = f"{np.mean(covering):.3f} ({min(covering):.3f} to {max(covering):.3f})"
        yield name, str(results[0].n_regions), f"{covering[0]:.3f}", f"{vi:.2f}", shifted, peer


def mstar(folder: Path) -> Iterator[Row]:
    overlaps = []
    for path in sorted(folder.glob("BMP2*[0-9]")):
        amplitude, classes = real.mstar(path)
        result = mi.segment(amplitude)
        overlaps.append([real.class_iou(result.labels, classes, wanted) for wanted in (1, 2)])
        yield path.name, str(result.n_regions), *(f"{overlap:.2f}" for overlap in overlaps[-1])
    yield "mean", "", *(f"{overlap:.3f}" for overlap in np.mean(overlaps, axis=0))


def floods(folder: Path) -> Iterator[Row]:
    for chip in FLOOD_CHIPS:
        with (
            rasterio.open(folder / f"{chip}_S1Hand.tif") as file,
            rasterio.open(folder / f"{chip}_LabelHand.tif") as truth,
        ):
            image, water = file.read(), truth.read(1)
        result = mi.segment(image, channel_axis=0)
        rarer = int((water == 1).sum() < (water == 0).sum())
        filled = np.nan_to_num(image, nan=np.nanmean(image))
        slic = max(
            real.class_iou(
                segmentation.slic(filled, result.n_regions, compactness, sigma=sigma, channel_axis=0), water, rarer
            )
            for compactness in (0.03, 0.1, 0.3, 1)
            for sigma in (1, 2, 4)
        )
        overlap = real.class_iou(result.labels, water, rarer)
        yield chip, ("land", "water")[rarer], str(result.n_regions), f"{overlap:.3f}", f"{slic:.3f}"


def main(seeds: Sequence[int] = (1, 2, 3), run_peers: bool = False) -> None:
    """Print every table."""
    print_table(["Scene", "VI", "Best peer's VI", "Ratio", "ARI", "Boundary F1"], synthetic(seeds, run_peers))
    header = ["Set", "Error", "Tuned peer's error", "Ratio"]
    print_table(header, wide_sets({kind: [wide.scene(kind, seed) for seed in range(1, 9)] for kind in wide.KINDS}))
    if folder := os.environ.get("MDLIMAGE_DATA"):
        print_table(header, wide_sets({name: wide.measured(name) for name in MEASURED}))
        print_table(["Flevoland", "Regions", "Covering", "VI", "Covering over six crops", "Best peer"], flevoland())
        print_table(["MSTAR chip", "Regions", "Target IoU", "Shadow IoU"], mstar(Path(folder) / "mstar"))
        print_table(
            ["Sentinel-1 chip", "Rarer class", "Regions", "IoU", "Best SLIC's IoU"], floods(Path(folder) / "sentinel1")
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--peers", action="store_true", help="run the installed peers instead of quoting their scores")
    arguments = parser.parse_args()
    main(arguments.seeds, arguments.peers)
