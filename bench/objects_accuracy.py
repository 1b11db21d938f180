"""Scores `separate_objects` beside a watershed that was tuned on the measured nuclei, and prints a Markdown table.

    python bench/objects_accuracy.py [--seeds 3]

The error is 1 - F1, where an object counts as found if it overlaps a true one by more than half of their union.
The rows of measured nuclei need MDLIMAGE_DATA.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import mdlimage as mi
import object_scenes
from timing import print_table
from yardstick import wide, wide_peers


def error_and_time(find: Callable[[], np.ndarray], case: wide.Case) -> tuple[float, float]:
    """The time is in CPU seconds a megapixel."""
    start = time.process_time()
    labels = find()
    seconds = time.process_time() - start
    return wide.score("nuclei", labels, case), 1e6 * seconds / labels.size


def objects_of(result: mi.Segmentation) -> np.ndarray:
    return result.separate_objects().labels


def rows(seeds: range) -> Iterator[tuple[str, ...]]:
    for name, make in object_scenes.sets(seeds).items():
        if name.startswith("nuclei") and not os.environ.get("MDLIMAGE_DATA"):
            continue
        cases = make()
        ours = [error_and_time(partial(objects_of, mi.segment(case.image)), case) for case in cases]
        peer = [error_and_time(partial(wide_peers.regions, "nuclei", case), case) for case in cases]
        yield name, *(f"{value:.2f}" for value in np.mean([ours, peer], axis=1).T.ravel())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="made-up images in each set")
    header = ("Set", "Error", "Peer's error", "Seconds a megapixel", "Peer's seconds")
    print_table(header, rows(range(1, parser.parse_args().seeds + 1)))


if __name__ == "__main__":
    main()
