"""Scores `segment(classes=...)` beside k-means on denoised values, tuned on the truth, and prints a Markdown table.

    python bench/class_accuracy.py

The measured sets need MDLIMAGE_DATA.
"""

import os
from collections.abc import Iterator

import numpy as np

import mdlimage as mi
from timing import print_table
from yardstick import wide, wide_peers

SEEDS = range(1, 11)


def rows() -> Iterator[tuple[str, ...]]:
    for name in wide.CLASSED:
        if name not in wide.KINDS and not os.environ.get("MDLIMAGE_DATA"):
            continue
        cases = [wide.scene(name, seed) for seed in SEEDS] if name in wide.KINDS else wide.measured(name)
        ours, peer, right = np.mean([scores(name, case) for case in cases], axis=0)
        yield (
            f"`{name}`",
            f"{ours:.3f}",
            f"{peer:.3f}",
            f"{ours / peer:.2f}",
            f"{right * len(cases):.0f} of {len(cases)}",
        )


def scores(name: str, case: wide.Case) -> tuple[float, float, bool]:
    count = len(np.unique(case.classes[case.classes > 0]))
    told, chosen = (
        mi.segment(case.image, channel_axis=case.channel_axis, volume=case.truth.ndim == 3, classes=classes).classes
        for classes in (count, "auto")
    )
    return wide.class_error(told, case), wide.class_error(wide_peers.classes(name, case), case), chosen.max() == count


if __name__ == "__main__":
    print_table(["Set", "Error", "Tuned peer's error", "Ratio", '`"auto"` finds the count'], rows())
