"""The two experiments of Schmid, Bresler and Moulin, with fit_shape beside them."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import mdlimage as mi
from timing import print_table
from yardstick import real, shapes

RUNS = 100


def airplane(picture: Path) -> None:
    """Figures 1 and 2."""
    problems = [shapes.problem("airplane", seed) for seed in range(RUNS)]
    truth, orders = shapely.Polygon(problems[0].truth), np.arange(1, 9)
    sweeps = [mi.sweep_orders(p.uv, p.samples, noise_variance=p.noise_variance, max_order=8) for p in problems]
    fits = [mi.fit_shape(p.uv, p.samples, noise_variance=p.noise_variance, intensity=1) for p in problems]
    lengths, errors = np.full((2, RUNS, len(orders)), np.nan)
    for run, sweep in enumerate(sweeps):
        lengths[run, sweep.orders - 1] = sweep.description_lengths
        errors[run, sweep.orders - 1] = [_error(contour, truth) for contour in sweep.contours]
    # Measured from each run's own shortest, so that a run that lacks an order does not shift its mean.
    lengths += np.nanmin(lengths, axis=1).mean() - np.nanmin(lengths, axis=1, keepdims=True)
    length, error = np.nanmean(lengths, axis=0), np.nanmean(errors, axis=0)
    picked = Counter(sweep.order for sweep in sweeps)
    fit_error = float(np.mean([_error(fit, truth) for fit in fits]))

    figure = Figure(figsize=(14, 7), layout="constrained")
    axes = figure.subplots(2, 4)
    shown = next(run for run, sweep in enumerate(sweeps) if {2, 4, 6, 8} <= set(sweep.orders))
    for ax, order in zip(axes[0], (2, 4, 6, 8)):
        _outlines(ax, f"order {order}", [sweeps[shown].contour_at(order)], truth)
    _outlines(axes[1, 0], "fit_shape", fits[shown].contours, truth)
    _by_order(axes[1, 1], axes[1, 2], orders, length, error, fit_error)
    axes[1, 3].bar(orders, [picked[order] for order in orders])
    axes[1, 3].set(xlabel="order", title=f"times picked in {RUNS} runs")
    figure.savefig(picture, dpi=80)

    rows = [
        ["mean description length, nats", *(f"{value:.0f}" for value in length)],
        ["mean error", *(f"{value:.0%}" for value in error)],
        ["times picked", *(picked[order] for order in orders)],
    ]
    print_table(["Airplane, order", *map(str, orders)], rows)
    chosen = np.mean([_error(sweep.contour, truth) for sweep in sweeps])
    print(f"Mean error: sweep_orders {chosen:.0%}, fit_shape {fit_error:.0%} ({sum(f.ok for f in fits)} ok)\n")


def tumour_scan(data: Path, seed: int) -> tuple[np.ndarray, np.ndarray, float, mi.Raster, shapely.Geometry]:
    """(uv, samples, noise variance, background, true shape), from the slice's pixels and not our quadrature."""
    scan = np.load(data / "mri" / "brain_slice.npz")
    image, pixel = scan["image"] / scan["image"].max(), 50 / 256
    x, uv = (np.arange(256) - 127.5) * pixel, mi.fft_uv((16, 16), spacing=50 / 16, shifted=True).reshape(-1, 2)
    along_x, along_y = (np.exp(-2j * np.pi * np.outer(k, x)) * pixel * np.sinc(k * pixel)[:, None] for k in uv.T)
    clean = ((along_y @ np.where(scan["tumour"], 1, image)) * along_x).sum(axis=1)
    variance = np.mean(np.abs(clean) ** 2) / 10**3.2
    noise = np.random.default_rng(seed).normal(0, np.sqrt(variance / 2), (len(uv), 2)) @ [1, 1j]
    rows, columns = np.nonzero(scan["tumour"])
    corners = [(index - 128) * pixel for index in (columns, rows, columns + 1, rows + 1)]
    return uv, clean + noise, variance, mi.Raster(image, (-25, 25, -25, 25)), shapely.union_all(shapely.box(*corners))


def tumour(picture: Path) -> None:
    """Figures 3 to 5."""
    uv, samples, variance, background, truth = tumour_scan(real.DATA, seed=0)
    known: dict[str, Any] = {"noise_variance": variance, "intensity": 1, "background": background}
    sweep, fit = mi.sweep_orders(uv, samples, max_order=25, **known), mi.fit_shape(uv, samples, **known)
    errors = np.array([_error(contour, truth) for contour in sweep.contours])

    x = (np.arange(256) - 127.5) * 50 / 256
    along_x, along_y = (np.exp(2j * np.pi * np.outer(x, k)) for k in uv.T)
    images = {
        "tumour on its background": np.where(shapely.contains_xy(truth, *np.meshgrid(x, x)), 1, background.values),
        "zero-filled": np.abs(along_y * samples @ along_x.T),
    }
    figure = Figure(figsize=(17, 7), layout="constrained")
    axes = figure.subplots(2, 5)
    for ax, (title, image) in zip(axes[1], images.items()):
        ax.imshow(image, cmap="gray", extent=background.extent, origin="lower")
        ax.set_title(title)
    # An order with no curve free of crossings gives way to the nearest one that has one.
    shown = [int(np.abs(sweep.orders - order).argmin()) for order in (3, 7, 16, 23)]
    for ax, index in zip(axes[0], shown):
        _outlines(ax, f"order {sweep.orders[index]}", [sweep.contours[index]], truth)
    _outlines(axes[0, 4], "fit_shape", fit.contours, truth)
    _outlines(axes[1, 2], f"MDL's choice: order {sweep.order}", [sweep.contour], truth)
    _by_order(axes[1, 3], axes[1, 4], sweep.orders, sweep.description_lengths, errors, _error(fit, truth))
    figure.savefig(picture, dpi=80)

    shown = sorted({*shown, int(sweep.description_lengths.argmin())})
    rows = [
        ["description length, nats", *(f"{value:.0f}" for value in sweep.description_lengths[shown])],
        ["error", *(f"{value:.1%}" for value in errors[shown])],
    ]
    print_table(["Tumour, order", *map(str, sweep.orders[shown])], rows)
    print(f"MDL picks order {sweep.order}; fit_shape's error is {_error(fit, truth):.1%}\n")


def _error(estimate: Any, truth: shapely.Geometry) -> float:
    return mi.tomia(estimate, truth) / truth.area


def _outlines(ax: Axes, title: str, contours: Any, truth: shapely.Geometry) -> None:
    for ring in shapely.get_rings(shapely.get_parts(truth)):
        ax.plot(*ring.xy, "k:", linewidth=1)
    for contour in contours:
        ax.fill(*contour.points().T, facecolor="none", edgecolor="tab:orange", linewidth=1.5)
    ax.set(aspect="equal", title=title)


def _by_order(left: Axes, right: Axes, orders: Any, lengths: Any, errors: Any, fit_error: float) -> None:
    left.plot(orders, lengths, "o-")
    left.set(xlabel="order", title="description length, nats", yscale="log")
    right.plot(orders, errors, "o-", label="sweep_orders")
    right.axhline(fit_error, color="tab:orange", label="fit_shape")
    right.set(xlabel="order", title="TOMIA over the true area", ylim=(0, None))
    right.legend()
