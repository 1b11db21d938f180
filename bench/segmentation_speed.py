"""Times `partition` and `segment` beside OpenCV's graph segmentation, and prints Markdown tables.

python bench/segmentation_speed.py [--cpu-time] [TABLE ...]
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import mdlimage as mi
from timing import best_times, peak_memory, print_table
from yardstick import awkward, scene_peers, scenes, wide, wide_peers

SIDE = 2048
SEED = 7
CALLS = {
    "`segment`": partial(mi.segment, threads=1),
    "`partition`, WDDP": partial(mi.partition, threads=1),
    "`partition`, ARP": partial(mi.partition, method="arp", threads=1),
}
Row = tuple[str, ...]
Timer = Callable[..., list[float]]


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.1f} ms" if seconds < 0.1 else f"{1000 * seconds:,.0f} ms"


def against_opencv(image: np.ndarray, timer: Timer) -> Iterator[Row]:
    calls = {
        **CALLS,
        "`partition`, CART": partial(mi.partition, method="cart", threads=1),
        "`segment`, from ARP": partial(mi.segment, method="arp", threads=1),
    }
    peer = partial(scene_peers.opencv_graph, image, "speckle4")
    reference, *times = timer(peer, *(partial(call, image) for call in calls.values()), repeats=3)
    yield "`opencv_graph`", milliseconds(reference), "1×", f"{peak_memory(peer) / image.size:.0f}"
    for (name, call), seconds in zip(calls.items(), times):
        memory = peak_memory(partial(call, image)) / image.size
        yield name, milliseconds(seconds), f"{reference / seconds:.1f}×", f"{memory:.0f}"


def mirrored(kind: str, side: int) -> wide.Case:
    case = wide.scene(kind, SEED)
    return case._replace(image=np.pad(case.image, [(0, side - size) for size in case.image.shape], "symmetric"))


def blurred_and_solid(timer: Timer) -> Iterator[Row]:
    volume = mirrored("volume", 256)
    for name, image, options, peer in (
        *(
            (f"`{kind}`, {SIDE}²", mirrored(kind, SIDE).image, {}, partial(scene_peers.opencv_graph, kind="fields"))
            for kind in ("foam", "shaded")
        ),
        ("`volume`, 256³", volume.image, {"volume": True}, lambda _: wide_peers.regions("volume", volume)),
        (
            "`volume`, 256³, two classes",
            volume.image,
            {"volume": True, "classes": 2},
            lambda _: wide_peers.classes("volume", volume),
        ),
    ):
        call = partial(mi.segment, image, threads=1, **options)
        ours, theirs = timer(call, partial(peer, image), repeats=2)
        yield (
            name,
            milliseconds(ours),
            milliseconds(theirs),
            f"{theirs / ours:.1f}×",
            f"{peak_memory(call) / image.size:.0f}",
        )


def small_images(timer: Timer) -> Iterator[Row]:
    """Each kind at its own size, beside the peer that was tuned for it."""
    speed_ups = []
    for kind in wide.KINDS:
        cases = [wide.scene(kind, seed) for seed in range(1, 5)]
        options = {"channel_axis": cases[0].channel_axis, "volume": kind == "volume", "threads": 1}
        ours, theirs = np.mean(
            [
                timer(partial(mi.segment, case.image, **options), partial(wide_peers.regions, kind, case), repeats=2)
                for case in cases
            ],
            axis=0,
        )
        speed_ups.append(theirs / ours)
        yield f"`{kind}`", milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.2f}×"
    yield "geometric mean", "", "", f"{np.exp(np.log(speed_ups).mean()):.2f}×"


def with_two_threads(image: np.ndarray) -> Iterator[Row]:
    for name, call in CALLS.items():
        one, two = best_times(partial(call, image), partial(call, image, threads=2))
        yield name, milliseconds(one), milliseconds(two), f"{one / two:.2f}×"


def scaling(image: np.ndarray, timer: Timer) -> Iterator[Row]:
    side = round(SIDE / np.sqrt(10))
    small, truth = scenes.scene("speckle4", SEED, side)
    rng = np.random.default_rng(SEED)
    bands = (10 ** rng.uniform(0, 1.4, (truth.max() + 1, 20))[truth] * rng.gamma(4, 0.25, (side, side, 20))).astype(
        "f4"
    )
    pairs = {"pixels": (small, image, None), "bands": (bands[..., :2].copy(), bands, -1)}
    rows = [
        (name, what, *(partial(call, values, channel_axis=axis) for values in inputs))
        for name, call in CALLS.items()
        for what, (*inputs, axis) in pairs.items()
    ]
    segment = CALLS["`segment`"]
    volumes = (partial(segment, mirrored("volume", size).image, volume=True) for size in (100, 215))
    zones = (partial(segment, small, within=square_zones(side, size)) for size in (38, 12))
    cells = (segment(mirrored("cells", size).image).separate_objects for size in (400, 1265))
    rows += [
        ("`segment`", "voxels", *volumes),
        ("`segment`", "zones", *zones),
        ("`separate_objects`", "pixels", *cells),
    ]
    for name, what, less, more in rows:
        short, long = timer(less, more, repeats=2)
        yield name, what, f"{long / short:.1f}×", f"{peak_memory(more) / peak_memory(less):.1f}×"


def square_zones(side: int, size: int) -> np.ndarray:
    rows, columns = np.indices((side, side)) // size
    return 1 + rows * (columns.max() + 1) + columns


def awkward_images(usual: np.ndarray) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(SEED)
    rows, columns = np.indices(usual.shape)
    noise = rng.standard_normal(usual.shape)
    blocks = rng.uniform(0, 200, (len(usual) // 4,) * 2)
    radii = np.hypot(rows - len(usual) / 2, columns - len(usual) / 2)
    images = {
        "flat": np.ones(usual.shape),
        "steep ramp": 5 * (columns + 0.3 * rows) + noise,
        "stripes, 8 px": 20 * (columns // 8 % 2) + noise,
        "rings, 8 px": 20 * (radii // 8 % 2) + noise,
        "faint rings, 5 px": 6 * (radii // 5 % 2) + noise,
        "a region per 4×4 block": blocks[rows // 4, columns // 4] + noise,
        "wide strip, 8 px": np.hstack(np.split(usual, len(usual) // 8)),
        "tall strip, 8 px": np.vstack(np.split(usual, len(usual) // 8, axis=1)),
        "half NaN": np.where(columns > rows, usual, np.nan),
        "half NaN, scattered": np.where(rng.random(usual.shape) < 0.5, usual, np.nan),
    }
    return {name: image.astype(np.float32) for name, image in images.items()}


def extremes(timer: Timer) -> Iterator[Row]:
    usual = scenes.scene("speckle4", SEED, 1024)[0]
    references = timer(*(partial(call, usual) for call in CALLS.values()))
    for name, image in awkward_images(usual).items():
        times = timer(*(partial(call, image) for call in CALLS.values()), repeats=2)
        yield name, *(f"{seconds / reference:.1f}×" for seconds, reference in zip(times, references))


def artefacts(timer: Timer) -> Iterator[Row]:
    """The small images of yardstick/awkward.py, each beside `speckle4` of its size."""
    for name, (make, _) in awkward.COUNTS.items():
        image = make()
        usual = scenes.scene("speckle4", SEED, len(image))[0]
        seconds, reference = timer(*(partial(awkward.count_regions, values) for values in (image, usual)), repeats=3)
        yield name, f"{len(image)}²", milliseconds(seconds), f"{seconds / reference:.1f}×"


def chips(image: np.ndarray, timer: Timer) -> Iterator[Row]:
    cuts = [image[start : start + 128, start : start + 128].copy() for start in range(0, SIDE, 128)]
    for name, call in CALLS.items():
        small, large = timer(lambda call=call: [call(cut) for cut in cuts], partial(call, image), repeats=3)
        yield name, milliseconds(small / len(cuts)), f"{small / (len(cuts) * 128**2) / (large / image.size):.1f}×"


def main(clock: Callable[[], float] = time.perf_counter, chosen: Sequence[str] = ()) -> None:
    """Print the chosen tables, or all. Calls use one thread unless a table says otherwise."""
    cv2.setNumThreads(1)
    image = scenes.scene("speckle4", SEED, SIDE)[0]
    timer = partial(best_times, clock=clock)
    beside_peer, memory = ["Time", "Peer's time", "Speed-up"], "Peak bytes a pixel"
    tables = {
        "opencv": ([f"`speckle4`, {SIDE}²", "Time", "Faster than OpenCV", memory], against_opencv(image, timer)),
        "blurred": (["`segment` of", *beside_peer, memory], blurred_and_solid(timer)),
        "small": (["`segment` of", *beside_peer], small_images(timer)),
        "threads": (["Call", "One thread", "Two threads", "Speed-up"], with_two_threads(image)),
        "scaling": (["Call", "Ten times the", "Time", "Peak memory"], scaling(image, timer)),
        "extremes": (["Time against `speckle4`, 1024²", *CALLS], extremes(timer)),
        "artefacts": (["`segment` of", "Size", "Time", "Against `speckle4` of that size"], artefacts(timer)),
        "chips": (["128² chip", "Time", "Time per pixel against a large image"], chips(image, timer)),
    }
    with threadpool_limits(1):
        for name in chosen or tables:
            print_table(*tables[name])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", nargs="*", help="opencv, blurred, small, threads, scaling, extremes, artefacts, chips"
    )
    parser.add_argument("--cpu-time", action="store_true", help="time by the process's CPU clock, on a busy machine")
    arguments = parser.parse_args()
    main(time.process_time if arguments.cpu_time else time.perf_counter, arguments.tables)
