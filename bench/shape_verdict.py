"""How far fit_shape's verdict and error bars can be trusted, and its lesions in a real brain, as Markdown tables.

python bench/shape_verdict.py [faults] [lesions] [nested] [--seeds N] [--first-seed N]

The last two need the measured data, in the folder that MDLIMAGE_DATA names.
"""

import time
from collections.abc import Iterator
from itertools import combinations

import numpy as np

import mdlimage as mi
from timing import print_chosen, print_table
from yardstick import anatomy, battery, real


def faults(seeds: range) -> None:
    def outcome(seed: int) -> tuple[str, bool, float]:
        s = battery.scene(seed)
        fit = mi.fit_shape(s.uv, s.samples, coil_axis=0)
        return s.fault, fit.ok, battery.error(fit.geometry, s)

    def row(name: str, chosen: np.ndarray) -> list[object]:
        own, wrong = ok[chosen], errors[chosen]
        return [
            name,
            len(own),
            f"{np.mean(own & (wrong < 0.08)):.1%}",
            np.sum(own & (wrong > 0.12)),
            f"{np.median(wrong):.1%}",
        ]

    kinds, ok, errors = map(np.array, zip(*map(outcome, seeds)))
    rows = [row(fault, kinds == fault) for fault in battery.FAULTS if fault in kinds] + [row("all", kinds != "")]
    print_table(["Fault", "Scenes", "`ok` and within 8%", "`ok` but over 12% wrong", "Median error"], rows)


def lesions(seeds: range) -> None:
    def outcome(seed: int) -> list[float]:
        c, start = anatomy.case(seed), time.process_time()
        fit = mi.fit_shape(c.uv, c.samples, coil_axis=0, background=mi.Raster(c.prior, c.extent), fov=c.fov, threads=1)
        seconds = time.process_time() - start
        return [anatomy.error(anatomy.difference_image(c), c), anatomy.error(fit.geometry, c), fit.ok, seconds]

    def row(name: str, outcomes: np.ndarray) -> list[str]:
        peer, ours, ok, seconds = outcomes.mean(axis=0)
        return [name, f"{peer:.1%}", f"{ours:.1%}", f"{ours / peer:.2f}", f"{ok:.0%}", f"{seconds:.1f} s"]

    outcomes = np.array([outcome(seed) for seed in seeds[:16]])
    names = ["32 × 32, 1 coil", "32 × 32, 6 coils", "24 spokes, 1 coil", "24 spokes, 6 coils"]
    rows = [row(name, outcomes[np.array(seeds[:16]) % 4 == rank]) for rank, name in enumerate(names)]
    print_table(["Scan", "Difference image", "`fit_shape`", "Ratio", "`ok`", "Time"], [*rows, row("all", outcomes)])


def nested(_: range) -> None:
    def fits(name: str) -> Iterator[mi.ShapeFit]:
        scan = np.load(real.DATA / "mri" / f"{name}.npz")
        uv, samples = scan["uv"], np.moveaxis(scan["samples"], int(scan.get("coil_axis", 0)), 0)
        for half in (6, 8, 10, 13, 16, 24, 32):
            kept = np.abs(uv * scan["fov"]).max(axis=-1) < half + 0.5
            yield mi.fit_shape(uv[kept], samples[:, kept], coil_axis=0)

    def row(name: str) -> list[str]:
        found = list(fits(name))
        gaps = [abs(a.area - b.area) / np.hypot(a.area_std, b.area_std) for a, b in combinations(found, 2)]
        first, last = (f"{fit.area_std / fit.area:.2%}" for fit in (found[0], found[-1]))
        return [
            f"`{name}`",
            f"{first} to {last}",
            f"{max(gaps):.1f}",
            f"{sum(fit.ok for fit in found)} of {len(found)}",
        ]

    header = ["Central 13² to 65² samples of", "`area_std` ÷ `area`", "Largest difference, in deviations", "`ok`"]
    print_table(header, map(row, ("bottle_cartesian", "round_32_coils", "acr_spiral")))


if __name__ == "__main__":
    print_chosen(__doc__, [faults, lesions, nested], range(1000, 1300))
