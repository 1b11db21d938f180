"""Switches off each rule of `segment`'s noise estimate in turn, and prints what that costs as a Markdown table.

    python bench/segmentation_rules.py

A rule pays if some set gets worse without it. The measured sets need MDLIMAGE_DATA.
"""

import os
import time
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

import mdlimage as mi
from segmentation_accuracy import COARSENESS
from timing import print_table
from yardstick import awkward, real, scenes, wide

SEEDS = (1, 2, 3)
# What to replace, under mdlimage.segmentation, and with what.
RULES = {
    "try level regions first": ("models.trial.Trial._try_levels", lambda trial: False),
    "surfaces must beat the exact likelihood": ("models.trial.Trial._do_surfaces_pay", lambda trial: True),
    "guess the first blur": ("models.trial.Trial._guess_blur", lambda trial: 0.8),
    "search finely among small regions": ("models.trial.Trial._has_small_regions", lambda trial: False),
    "cap a region's evidence for slopes": ("models.trial._MOST_SLOPE_GAIN", np.inf),
    "lone outliers are noise": ("models.trial._FEWEST_OUTLIERS", np.inf),
    "choose the kind again inside regions": ("models.trial.Trial.insides", lambda trial: None),
    "uneven texture is Gaussian": ("models.choice._MOST_SCATTER", np.inf),
    "calibrated backscatter is in dB": ("models.speckle._is_backscatter", lambda groups: False),
    "an offset must fit closely": ("models.speckle._MOST_SCATTER_WITH_OFFSET", np.inf),
    "find texture": ("noise.texture._STEPS", (1e9, 2e9)),
    "find clipping": ("models.gaussian.find_limits", lambda *_: ()),
    "find fill": ("noise.sample.find_fills", lambda values: ()),
    "find repeated pixels": ("noise.sample._LEAST_REPEATED", np.inf),
}


def errors() -> tuple[dict[str, float], float]:
    """The error on each set, and the seconds that all took."""
    start, found = time.process_time(), {}
    for name, cases in SETS.items():
        coarseness = COARSENESS.get(name, 1)
        results = (
            mi.segment(case.image, channel_axis=case.channel_axis, coarseness=coarseness, threads=1) for case in cases
        )
        found[name] = np.mean([wide.score(name, result.labels, case) for result, case in zip(results, cases)]) + 0.01
    for name, (image, count) in COUNTED.items():
        found[name] = np.exp(abs(np.log(awkward.count_regions(image) / count)))
    return found, time.process_time() - start


def rows() -> Iterator[tuple[str, ...]]:
    usual, seconds = errors()
    for rule, (target, replacement) in RULES.items():
        with patch(f"mdlimage.segmentation.{target}", replacement):
            without, longer = errors()
        ratios = {name: without[name] / usual[name] for name in usual}
        worst, mean = max(ratios, key=ratios.get), np.exp(np.log(list(ratios.values())).mean())
        yield rule, f"{mean:.2f}×", f"{worst}, {ratios[worst]:.2f}×", f"{longer / seconds:.1f}×"


def as_case(image: np.ndarray, truth: np.ndarray) -> wide.Case:
    return wide.Case(image, truth, channel_axis=-1 if image.ndim == 3 else None)


if __name__ == "__main__":
    SETS = {kind: [wide.scene(kind, seed) for seed in SEEDS] for kind in wide.KINDS if kind not in ("dates", "volume")}
    for kind in scenes.KINDS:
        image, truth = scenes.scene(kind, SEEDS[0])
        SETS[f"sharp {kind}"] = [as_case(image, wide.connected(truth))]
    if os.environ.get("MDLIMAGE_DATA"):
        SETS |= {name: wide.measured(name) for name in ("fields", "nuclei", *COARSENESS)}
        image, truth = real.flevoland()
        SETS |= {"Flevoland": [as_case(image, truth)], "one band of Flevoland": [as_case(image[..., 0], truth)]}
    COUNTED = {name: (make(), count) for name, (make, count) in awkward.COUNTS.items()}
    print_table(["Without the rule", "Mean error", "Set that suffers most", "Time"], rows())
