"""The result of a fit of outlines."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._polygons import assembled, filled
from mdlimage._types import Floats
from mdlimage.shapes.arrays import frozen
from mdlimage.shapes.curves.uncertainty import band_round
from mdlimage.shapes.forward.model import Preview
from mdlimage.shapes.forward.parameters import Estimate
from mdlimage.shapes.forward.problem import Problem
from mdlimage.shapes.results.contour import Contour
from mdlimage.shapes.results.geometry import contour_vertices
from mdlimage.shapes.search.queue import Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from shapely.geometry.base import BaseGeometry

_KINDS = {"object": "object", "hole": "hole", "dark": "dark insert", "bright": "bright insert"}
_PLOTTED_POINTS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class ShapeFit:
    """Every outline found, with error bars and a verdict. Lengths are in the unit of the data.

    Attributes:
        contours: The boundaries of objects and holes, largest first, all counter-clockwise.
        area: The area of `geometry`.
        area_std: Its standard deviation.
        noise_variance: E|noise|² as given or estimated, averaged over samples and coils.
        description_length: Of the samples under this explanation, in nats. It compares fits of the same samples.
        interior: ``"given"``, ``"constant"`` or ``"smooth"``: how the inside of the objects was modelled. Or
            ``"lesion"``: the background was registered, and each object has a level and mild texture. Or
            ``"magnitude"``: the phase of a full scan was too rough, so its magnitude image was fitted, and
            `description_length` is that of the image.
        problems: Why `ok` is False; empty otherwise. Each is a string, with a stable ``code``.
        trace: What the search tried and kept. Print it.
    """

    contours: tuple[Contour, ...]
    area: float
    area_std: float
    noise_variance: float
    description_length: float
    interior: str
    problems: tuple[Problem, ...]
    trace: Trace
    _calibration: tuple[tuple[str, Estimate], ...]
    _columns: tuple[tuple[str, NDArray[Any]], ...]
    _relative_contrasts: tuple[complex, ...]
    _deviations: tuple[Floats, ...]
    _preview: Preview

    def __post_init__(self) -> None:
        for _, column in self._columns:
            frozen(column)

    def __reduce__(self) -> tuple[type[ShapeFit], tuple[object, ...]]:
        return ShapeFit, tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        return f"ShapeFit(curves={len(self.contours)}, area={self.area:.6g} ± {self.area_std:.2g}, ok={self.ok})"

    @property
    def ok(self) -> bool:
        """The verdict: True if the search settled, the model explains the samples, and they fix the outlines."""
        return not self.problems

    @property
    def objects(self) -> dict[str, NDArray[Any]]:
        """A table, as a dict of columns, whose row i belongs to ``contours[i]``.

        ``parent`` is the row of the smallest curve round this one, or −1, and ``is_hole`` whether it
        cuts a hole in that. ``kind`` is "object", "hole", or "dark" or "bright" for an insert. ``ok`` is the
        verdict on this curve alone. ``area`` (holes not subtracted), ``diameter`` (of the disc of that area),
        ``centroid_x``, ``centroid_y`` and ``contrast`` each have a standard deviation in a column
        ending in ``_std``. The contrast is the complex step in intensity from outside to inside; with
        several coils, their root sum of squares stands for the gain.
        """
        return dict(self._columns)

    @property
    def calibration(self) -> dict[str, Estimate]:
        """What was estimated about the instrument, by name: each a ``value`` and its ``std``."""
        return dict(self._calibration)

    @cached_property
    def geometry(self) -> BaseGeometry:
        """The objects, less their holes, as a shapely Polygon or MultiPolygon; empty if none was found."""
        return assembled(zip((filled(contour_vertices(c)) for c in self.contours), self.objects["is_hole"]))

    def band(self, level: float = 0.95) -> BaseGeometry:
        """Return the strips, as shapely geometry, that hold each point of the true boundaries with this probability."""
        import shapely

        strips = [
            band_round(contour.coefficients, deviations, level)
            for contour, deviations in zip(self.contours, self._deviations)
        ]
        return shapely.union_all(strips) if strips else shapely.Polygon()

    def summary(self) -> str:
        """Return the verdict, with reasons, and the table of objects as text."""
        table = self.objects
        counts = [
            _count(count, noun)
            for kind, noun in _KINDS.items()
            if (count := int((table["kind"] == kind).sum())) or kind in ("object", "hole")
        ]
        lines = [
            "ok" if self.ok else "NOT ok:",
            *(f"  - {problem} [{problem.code}]" for problem in self.problems),
            f"{', '.join(counts[:-1])} and {counts[-1]}, area {_with_error(self.area, self.area_std)}",
            f"interior {self.interior}, noise variance {self.noise_variance:.3g}, "
            f"description length {self.description_length:.1f} nats",
        ]
        rows: list[tuple[str, ...]] = [
            ("curve", "kind", "inside", "area", "diameter", "centroid x", "centroid y", "|contrast|", "ok")
        ]
        for i, parent in enumerate(table["parent"]):
            values = {name: table[name][i] for name in ("area", "diameter", "centroid_x", "centroid_y")}
            values["contrast"] = abs(table["contrast"][i])
            cells = [_with_error(value, table[f"{name}_std"][i]) for name, value in values.items()]
            verdict = "yes" if table["ok"][i] else "NO"
            rows.append((str(i), _KINDS[table["kind"][i]], "-" if parent < 0 else str(parent), *cells, verdict))
        widths = [max(map(len, column)) for column in zip(*rows)]
        if self.contours:
            lines += ["  ".join(cell.rjust(width) for cell, width in zip(row, widths)) for row in rows]
        return "\n".join(lines)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the outlines, numbered as in `objects`, and their 95% bands over a plain image of the data."""
        from mdlimage.plotting.outlines import plot_fit

        outlines = [contour.points(_PLOTTED_POINTS) for contour in self.contours]
        title = f"area {self.area:.4g} ± {self.area_std:.2g}{'' if self.ok else ' (NOT ok)'}"
        kinds = [_KINDS[kind] for kind in self.objects["kind"]]
        return plot_fit(outlines, kinds, self.objects["ok"].tolist(), self.band(), *self._preview(outlines), title, ax)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _with_error(value: float, deviation: float) -> str:
    """Return the value to the second digit of its deviation."""
    if not 0 < deviation < np.inf:
        return f"{value:.6g}"
    return f"{round(float(value), 1 - int(np.floor(np.log10(deviation)))):.8g} ± {float(f'{deviation:.2g}'):g}"
