"""Figures of fitted outlines."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

if TYPE_CHECKING:
    from mdlimage.shapes.sweep import OrderSweep

_OUTLINE = "tab:orange"


def plot_sweep(sweep: OrderSweep, ax: Axes | None) -> Axes:
    """Draw the description length by order, with the chosen curve inset."""
    ax = ax or plt.subplots(layout="constrained")[1]
    excess = sweep.description_lengths - sweep.description_lengths.min()
    ax.plot(sweep.orders, excess, "o-", markersize=4)
    ax.plot(sweep.order, 0, "o", color=_OUTLINE, markersize=9)
    ax.set_yscale("symlog", linthresh=10)
    ax.set_ylim(-1, 30 * max(excess.max(), 10))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(
        xlabel="order", ylabel="description length above the shortest (nats)", title=f"MDL picks order {sweep.order}"
    )
    inset = ax.inset_axes((0.64, 0.62, 0.33, 0.35))
    inset.fill(*sweep.contour.points().T, facecolor="none", edgecolor=_OUTLINE)
    inset.set_aspect("equal")
    inset.tick_params(labelsize="x-small")
    return ax
