"""The three experiments of Ndili, Nowak and Figueiredo, with segment beside them."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import mdlimage as mi
from timing import print_table
from yardstick import real, scenes

Scores = Mapping[str, Callable[[np.ndarray], float]]


def synthetic(picture: Path) -> None:
    """Figure 1."""
    image, truth = scenes.scene("paper", 1)
    patches = {"IoU, patch of another mean": 1, "IoU, patch of another variance": 2}
    _compare(picture, "Synthetic", image, image, _class_scores(truth, patches))


def mstar(picture: Path) -> None:
    """Figure 2."""
    amplitude, classes = real.mstar(real.DATA / "mstar" / "BMP2_HB03787.000")
    scores = _class_scores(classes, {"IoU, target": 1, "IoU, shadow": 2})
    _compare(picture, "MSTAR", amplitude, np.sqrt(amplitude), scores)


def flevoland(picture: Path) -> None:
    """Figure 3, on the amplitude of the first band."""
    bands, truth = real.flevoland()
    amplitude = np.sqrt(bands[..., 0])
    _compare(picture, "Flevoland", amplitude, np.sqrt(amplitude), {"covering": partial(real.covering, truth=truth)})


def _class_scores(classes: np.ndarray, wanted: Mapping[str, int]) -> Scores:
    return {name: partial(real.class_iou, classes=classes, wanted=value) for name, value in wanted.items()}


def _compare(picture: Path, name: str, image: np.ndarray, shown: np.ndarray, scores: Scores) -> None:
    results = {method.upper(): mi.partition(image, method=method) for method in ("arp", "wddp", "cart")}
    results["segment"] = mi.segment(image)
    figure = Figure(figsize=(18, 4), layout="compressed")
    first, *axes = figure.subplots(1, 5)
    first.imshow(shown, cmap="gray", clim=np.percentile(shown, (0.5, 99.5)))
    first.set_title(name)
    for ax, (title, result) in zip(axes, results.items()):
        result.plot(ax=ax).set_title(f"{title}: {result.n_regions:,}")
    figure.savefig(picture, dpi=70 if name == "Synthetic" else 160)
    rows = [["leaves or regions", *(f"{result.n_regions:,}" for result in results.values())]]
    rows += [
        [title, *(f"{score(result.labels):.2f}" for result in results.values())] for title, score in scores.items()
    ]
    print_table([name, *results], rows)
