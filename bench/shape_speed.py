"""Time and peak memory of the shape calls beside their peers, as Markdown tables.

python bench/shape_speed.py [--cpu]    # --cpu: process time, for a busy machine; leaves out the threads table

The measured scans need BART, and the data in the folder that MDLIMAGE_DATA names.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import finufft
import numpy as np
from threadpoolctl import threadpool_limits

import mdlimage as mi
from mdlimage._native import shapes as kernels
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.quadrature import EXACT
from mdlimage.shapes.results.contour import MANY_FREQUENCIES
from timing import best_times, peak_memory, print_table
from yardstick import real, shape_peers, shapes

Clock = Callable[[], float]
CONTOUR = mi.Contour.from_points(shapes.blob(np.random.default_rng(0), 22), 8)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f} ms" if seconds > 0.1 else f"{seconds * 1e3:.3g} ms"


def mebibytes(call: Callable[[], object]) -> str:
    return f"{peak_memory(call) / 2**20:.1f} MiB"


def estimators(clock: Clock) -> Iterator[list[str]]:
    """Ours is the mean over eight problems, since the number of steps varies; the peers run on the first."""
    tv_once = partial(shape_peers.tv_once, weight=1.0, fov=100.0)
    for name, kind, estimate, peer_name, peer in [
        (
            "sweep_orders(max_order=8)",
            "grid",
            partial(mi.sweep_orders, max_order=8),
            "paper_recipe",
            shape_peers.paper_recipe,
        ),
        ("fit_shape", "grid", mi.fit_shape, "tv_once", tv_once),
        ("fit_shape", "radial", mi.fit_shape, "tv_once", tv_once),
    ]:
        problems = [shapes.problem(kind, seed) for seed in range(8)]
        calls = [
            partial(estimate, p.uv, p.samples, noise_variance=p.noise_variance, intensity=1.0, threads=1)
            for p in problems
        ]
        ours = np.mean(best_times(*calls, repeats=3, clock=clock))
        (theirs,) = best_times(partial(peer, problems[0]), repeats=3 if peer is tv_once else 1, clock=clock)
        yield [
            f"`{name}`",
            f"`{kind}`",
            milliseconds(ours),
            mebibytes(calls[0]),
            f"`{peer_name}`",
            milliseconds(theirs),
            f"{theirs / ours:.0f}×",
        ]


def from_sums(sums: np.ndarray, uv: np.ndarray) -> np.ndarray:
    return 1j * (uv[:, 0] * sums[1] - uv[:, 1] * sums[0]) / (2 * np.pi * (uv**2).sum(axis=1))


def trace(rule: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Points on the contour and weighted tangents, at the nodes of a rule."""
    basis, coefficients = descriptors.basis_at(rule[0], CONTOUR.order), CONTOUR.coefficients
    return basis @ coefficients, basis @ descriptors.derivative(coefficients) * rule[1][:, None]


def by_numpy(rule: tuple[np.ndarray, np.ndarray], uv: np.ndarray) -> np.ndarray:
    points, steps = trace(rule)
    parts = [np.exp(-2j * np.pi * (uv[i : i + 1000] @ points.T)) @ steps for i in range(0, len(uv), 1000)]
    return from_sums(np.concatenate(parts).T, uv)


def by_finufft(rule: tuple[np.ndarray, np.ndarray], uv: np.ndarray, eps: float) -> np.ndarray:
    points, steps = trace(rule)
    masses, targets = steps.T.astype(complex, order="C"), (2 * np.pi * uv).T.copy()
    return from_sums(finufft.nufft2d3(*points.T.copy(), masses, *targets, eps=eps, isign=-1, nthreads=1), uv)


def transforms(clock: Clock) -> Iterator[list[object]]:
    """The peers get our rule ready made, and FINUFFT its loosest setting that is within 1e-10 of the area."""
    for cycles, count in product((3, 15, 50), (100, 1_000, 10_000, 100_000)):
        rng = np.random.default_rng(count)
        uv = np.sqrt(rng.random(count)) * np.exp(2j * np.pi * rng.random(count)) * cycles / 22
        uv, equispaced = np.c_[uv.real, uv.imag], count >= MANY_FREQUENCIES
        t = kernels.trace(CONTOUR.coefficients, cycles / 22, EXACT.tolerance / (100 if equispaced else 1), equispaced)[
            :, 4
        ]
        rule = (t, np.full(len(t), 1 / len(t))) if equispaced else kernels.gauss_legendre(len(t))
        exact, settings = CONTOUR.transform(uv), (10.0**-digits for digits in range(7, 15))
        eps = next(e for e in settings if np.abs(by_finufft(rule, uv, e) - exact).max() < 1e-10 * CONTOUR.area)
        call, repeats = partial(CONTOUR.transform, uv, threads=1), int(np.clip(10**7 / (count * len(t)), 1, 100))
        ours, nufft = (
            best_times(c, repeats=repeats + 2, clock=clock)[0] for c in (call, partial(by_finufft, rule, uv, eps))
        )
        (numpy,) = best_times(partial(by_numpy, rule, uv), repeats=repeats, clock=clock)
        yield [
            cycles,
            len(t),
            f"{count:,}",
            milliseconds(ours),
            mebibytes(call),
            f"{numpy / ours:.0f}×",
            f"{nufft / ours:.1f}×",
        ]


def large_calls(count: int, threads: int) -> dict[str, Callable[[], object]]:
    uv = np.random.default_rng(0).uniform(-0.5, 0.5, (count, 2))
    samples, _ = mi.simulate(CONTOUR, uv, snr_db=10, rng=0)
    return {
        "Contour.transform": partial(CONTOUR.transform, uv, threads=threads),
        "Contour.jacobian": partial(CONTOUR.jacobian, uv, threads=threads),
        "sweep_orders(max_order=8)": partial(mi.sweep_orders, uv, samples, fov=100, max_order=8, threads=threads),
        "fit_shape": partial(mi.fit_shape, uv, samples, fov=100, threads=threads),
    }


def scaling(clock: Clock) -> Iterator[list[str]]:
    few, many = large_calls(10_000, 1), large_calls(100_000, 1)
    for name in few:
        times = best_times(few[name], many[name], repeats=3 if name.startswith("Contour") else 1, clock=clock)
        sizes = peak_memory(few[name]), peak_memory(many[name])
        growth = f"{times[1] / times[0]:.1f}×", f"{sizes[1] / max(sizes[0], 1):.1f}×"
        yield [f"`{name}`", milliseconds(times[1]), growth[0], f"{sizes[1] / 2**20:.0f} MiB", growth[1]]


def threading() -> Iterator[list[str]]:
    single, double = large_calls(100_000, 1), large_calls(100_000, 2)
    if real.DATA.is_dir():
        for calls, threads in (single, 1), (double, 2):
            calls["fit_shape(bottle)"] = partial(mi.fit_shape, *real.bottle(256)[:2], coil_axis=0, threads=threads)
    for name in single:
        one, two = best_times(single[name], double[name], repeats=5)
        yield [f"`{name}`", milliseconds(one), milliseconds(two), f"{one / two:.2f}×"]


def measured_scans(clock: Clock) -> Iterator[list[str]]:
    """BART makes one image of the central samples. The full scan is set against its time for the 33 × 33."""
    bottle, coils = real.bottle(256), np.load(real.DATA / "mri" / "round_32_coils.npz")
    scans = {"bottle": bottle[:3], "round phantom": (coils["uv"], coils["samples"], float(coils["fov"]))}
    ratios, theirs = [], {}
    for (name, (uv, samples, fov)), half in product(scans.items(), (10, 16)):
        kept = np.abs(uv * fov).max(axis=-1) < half + 0.5
        call = partial(mi.fit_shape, uv[kept], samples[:, kept], coil_axis=0, threads=1)
        (ours,) = best_times(call, repeats=3, clock=clock)
        theirs[name] = min(bart_seconds(uv[kept], samples[:, kept], fov, clock) for _ in range(2))
        ratios.append(ours / theirs[name])
        yield [
            f"{name}, {len(samples)} coils, {2 * half + 1}²",
            f"{ours:.2f} s",
            f"{theirs[name]:.2f} s",
            f"{ratios[-1]:.2f}",
        ]
    yield ["geometric mean", "", "", f"{np.exp(np.log(ratios).mean()):.2f}"]
    (ours,) = best_times(partial(mi.fit_shape, *bottle[:2], coil_axis=0, threads=1), repeats=2, clock=clock)
    yield ["bottle, 4 coils, all 256²", f"{ours:.2f} s", "that of 33²", f"{ours / theirs['bottle']:.1f}"]


def bart_seconds(uv: np.ndarray, samples: np.ndarray, fov: float, clock: Clock) -> float:
    before, wall, after = os.times(), shape_peers.bart_seconds(uv, samples, fov), os.times()
    return sum(after[2:4]) - sum(before[2:4]) if clock is time.process_time else wall


def main(cpu: bool = False) -> None:
    clock = time.process_time if cpu else time.perf_counter
    with threadpool_limits(1):
        print_table(["Call", "Input", "Time", "Peak memory", "Peer", "Its time", "Speed-up"], estimators(clock))
        header = [
            "`Contour.transform`: cycles per radius",
            "Nodes",
            "Samples",
            "Time",
            "Peak memory",
            "Over NumPy",
            "Over FINUFFT",
        ]
        print_table(header, transforms(clock))
        print_table(
            ["100,000 samples", "Time", "Over that of 10,000", "Peak memory", "Over that of 10,000"], scaling(clock)
        )
        if real.DATA.is_dir():
            print_table(["Measured scan", "`fit_shape`", "BART", "Ratio"], measured_scans(clock))
        if not cpu:
            print_table(["100,000 samples", "One thread", "Two threads", "Speed-up"], threading())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true")
    main(parser.parse_args().cpu)
