"""The outputs of the shape command, in which every frame has a place, fitted or not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdlimage._polygons import ring_area, rings_of
from mdlimage.cli.common import save_figure
from mdlimage.io.outlines import FrameOutline, write_json, write_outlines
from mdlimage.io.scans import Scan
from mdlimage.io.tables import write_rows
from mdlimage.shapes import Contour, OrderSweep, ShapeFit

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_VERTICES = 512


@dataclass(frozen=True)
class FrameResult:
    """Either estimator's answer for one frame. `fit` is None where there is none."""

    name: str
    fit: ShapeFit | OrderSweep | None = None
    geometry: BaseGeometry | None = None
    contours: Sequence[Contour] = ()
    objects: Sequence[Mapping[str, Any]] = ()  # a row per contour
    totals: Mapping[str, Any] = field(default_factory=dict)
    problems: tuple[str, ...] = ()

    @property
    def calibration(self) -> dict[str, dict[str, Any]]:
        estimates = self.fit.calibration if isinstance(self.fit, ShapeFit) else {}
        return {name: _real_parts(estimate._asdict()) for name, estimate in estimates.items()}

    @classmethod
    def of_fit(cls, name: str, fit: ShapeFit) -> FrameResult:
        # In the files, the column "ok" is the verdict on the whole frame.
        columns = _real_parts({"curve_ok" if key == "ok" else key: column for key, column in fit.objects.items()})
        objects = [dict(zip(columns, row)) for row in zip(*(column.tolist() for column in columns.values()))]
        totals = {key: getattr(fit, key) for key in ("area", "area_std", "noise_variance", "description_length")}
        return cls(name, fit, fit.geometry, fit.contours, objects, totals, fit.problems)

    @classmethod
    def of_sweep(cls, name: str, sweep: OrderSweep) -> FrameResult:
        totals = {"area": sweep.contour.area, "order": sweep.order}
        return cls(name, sweep, sweep.geometry, [sweep.contour], [{"is_hole": False, **totals}], totals)

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def verdict(self) -> dict[str, Any]:
        return {"ok": self.ok, "problems": "; ".join(self.problems)}

    def summary(self) -> str:
        if isinstance(self.fit, ShapeFit):
            return self.fit.summary()
        return "order {order}, area {area:.6g}".format_map(self.totals) if self.fit else f"failed: {self.problems[0]}"

    def outline(self) -> FrameOutline:
        curves = [(contour.points(_VERTICES), row["is_hole"]) for contour, row in zip(self.contours, self.objects)]
        return FrameOutline(self.name, self.geometry, curves, {**self.verdict, **self.totals})

    def band(self, level: float) -> FrameOutline:
        band = self.fit.band(level) if isinstance(self.fit, ShapeFit) else None
        curves = [(ring, ring_area(ring) < 0) for ring in rings_of(band)] if band else []
        return FrameOutline(self.name, band, curves, {**self.verdict, "level": level})


def _real_parts(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values with each complex one split in two, since neither CSV nor JSON has complex numbers."""
    parts: dict[str, Any] = {}
    for key, value in values.items():
        parts |= {f"{key}_real": value.real, f"{key}_imag": value.imag} if np.iscomplexobj(value) else {key: value}
    return parts


def write_reports(paths: Mapping[str, Path], scan: Scan, results: Sequence[FrameResult], level: float) -> None:
    """Write the outputs that `paths` names, by option."""
    write_outlines(paths["output"], [result.outline() for result in results])
    if "band" in paths:
        write_outlines(paths["band"], [result.band(level) for result in results])
    if "table" in paths:
        # A frame without curves still gets a row, to carry its verdict.
        rows = [
            {"frame": result.name, "ok": result.ok, "curve": curve if row else None, **row, **result.verdict}
            for result in results
            for curve, row in enumerate(result.objects or [{}])
        ]
        fullest = max(rows, key=len)
        header = list(fullest)
        write_rows(paths["table"], header, (map(row.get, header) for row in rows))
    if "summary" in paths:
        frames = [
            {
                "frame": result.name,
                **result.verdict,
                **result.totals,
                "calibration": result.calibration,
                "objects": result.objects,
            }
            for result in results
        ]
        write_json(paths["summary"], {"convention": scan.convention, "unit": scan.unit, "frames": frames})
    if "plot" in paths:
        panels = [
            (
                (f"frame {result.name}" if len(results) > 1 else Path(scan.files[0]).name)
                + " (not ok)" * (not result.ok),
                result.fit.plot if result.fit else lambda ax: ax.set_axis_off(),
            )
            for result in results
        ]
        save_figure(paths["plot"], panels)
