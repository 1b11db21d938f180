"""Figures of fitted outlines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from mdlimage._polygons import rings_of
from mdlimage._types import Floats

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_OUTLINE = "tab:orange"
_COLOURS = {"object": _OUTLINE, "hole": "tab:red", "dark insert": "violet", "bright insert": "lime"}


def plot_fit(
    outlines: Sequence[Floats],
    kinds: Sequence[str],
    trusted: Sequence[bool],
    band: BaseGeometry,
    image: Floats,
    extent: tuple[float, float, float, float],
    title: str,
    ax: Axes | None,
) -> Axes:
    """Draw numbered outlines and their error band over an image: a colour for each kind, dashed if not trusted."""
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.imshow(image, cmap="gray", extent=extent, origin="lower", vmin=0)
    if rings := rings_of(band):
        path = Path.make_compound_path(*(Path(np.vstack([ring, ring[:1]]), closed=True) for ring in rings))
        ax.add_artist(PathPatch(path, facecolor="deepskyblue", edgecolor="none", alpha=0.6))
    for number, (points, kind, ok) in enumerate(zip(outlines, kinds, trusted)):
        colour, ring = _COLOURS[kind], np.vstack([points, points[:1]])
        ax.plot(*ring.T, "-" if ok else "--", color=colour, linewidth=1, scalex=False, scaley=False)
        ax.annotate(
            str(number),
            tuple(points[points.sum(axis=1).argmax()]),
            color=colour,
            fontsize="small",
            path_effects=[withStroke(linewidth=2, foreground="black")],
        )
    if len(set(kinds)) > 1:
        keys = [Line2D([], [], color=colour, label=kind) for kind, colour in _COLOURS.items() if kind in kinds]
        ax.legend(handles=keys, fontsize="x-small", loc="lower left")
    ax.set(xlabel="x", ylabel="y", title=title)
    return ax


def plot_sweep(orders: NDArray[np.int64], lengths: Floats, outline: Floats, ax: Axes | None) -> Axes:
    """Draw the description length by order, with the chosen curve inset."""
    ax = ax or plt.subplots(layout="constrained")[1]
    excess, chosen = lengths - lengths.min(), orders[lengths.argmin()]
    ax.plot(orders, excess, "o-", markersize=4)
    ax.plot(chosen, 0, "o", color=_OUTLINE, markersize=9)
    ax.set_yscale("symlog", linthresh=10)
    ax.set_ylim(-1, 30 * max(excess.max(), 10))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="order", ylabel="description length above the shortest (nats)", title=f"MDL picks order {chosen}")
    inset = ax.inset_axes((0.64, 0.62, 0.33, 0.35))
    inset.fill(*outline.T, facecolor="none", edgecolor=_OUTLINE)
    inset.set_aspect("equal")
    inset.tick_params(labelsize="x-small")
    return ax
