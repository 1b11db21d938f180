"""Figures of fitted outlines."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from mdlimage.shapes.geometry import rings_of

if TYPE_CHECKING:
    from mdlimage.shapes.raster import Raster
    from mdlimage.shapes.result import ShapeFit
    from mdlimage.shapes.sweep import OrderSweep

_OUTLINE = "tab:orange"


def plot_fit(fit: ShapeFit, image: Raster, ax: Axes | None) -> Axes:
    """Draw a fit's outlines and their 95% bands over an image."""
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.imshow(image.values, cmap="gray", extent=image.extent, origin="lower", vmin=0)
    if rings := rings_of(fit.band()):
        band = Path.make_compound_path(*(Path(np.vstack([ring, ring[:1]]), closed=True) for ring in rings))
        ax.add_artist(PathPatch(band, facecolor="deepskyblue", edgecolor="none", alpha=0.6))
    for contour in fit.contours:
        points = contour.points(1024)
        ax.plot(*np.vstack([points, points[:1]]).T, color=_OUTLINE, linewidth=1, scalex=False, scaley=False)
    ax.set(xlabel="x", ylabel="y", title=f"area {fit.area:.4g} ± {fit.area_std:.2g}{'' if fit.ok else ' (NOT ok)'}")
    return ax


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
