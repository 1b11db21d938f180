"""The caller's first outlines, in units of the field of view."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdlimage._polygons import rings_of
from mdlimage._types import Floats
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.curve import MAX_CURVE_ORDER, Curve
from mdlimage.shapes.curves.nesting import alternating_signs
from mdlimage.shapes.forward.model import ForwardModel
from mdlimage.shapes.results.contour import Contour
from mdlimage.shapes.results.geometry import Shape, check_geometry
from mdlimage.shapes.results.shape_fit import ShapeFit
from mdlimage.shapes.starts.sketch import curves_from

type Start = Shape | Sequence[Contour]

_ORDER_RANGE = (6, MAX_CURVE_ORDER // 4)  # of a first curve; it grows as the data ask


def start_curves(start: object, data: ForwardModel) -> list[Curve]:
    """Return a curve for each of a fit's curves, each contour of a list, or each ring of a shape."""
    if isinstance(start, ShapeFit):
        contours, contrasts = start.contours, start._relative_contrasts
    elif _is_contour_list(start):
        contours, contrasts = tuple(sorted(start, key=lambda contour: -contour.area)), None  # type: ignore[call-overload]
    else:
        return curves_from(start_rings(start, data.length_unit), data.max_curves)
    if len(contours) > data.max_curves:
        raise ValueError(f"start may hold at most {data.max_curves} contours, got {len(contours)}")
    curves = [
        Curve.of(descriptors.with_order(c.coefficients, int(np.clip(c.order, *_ORDER_RANGE))) / data.length_unit)
        for c in contours
    ]
    outlines = _in_view([curve.vertices for curve in curves], data.length_unit)
    if contrasts is not None and data.contrasts_can_differ:
        return [
            replace(
                curve, contrast=contrast if data.is_complex else contrast.real, own_contrast=contrast not in (1, -1)
            )
            for curve, contrast in zip(curves, contrasts)
        ]
    # Nothing says what fills these curves, so they begin as objects and holes in turn.
    return [
        replace(curve, contrast=sign, own_contrast=index > 0 and data.contrasts_can_differ)
        for index, (curve, sign) in enumerate(zip(curves, alternating_signs(outlines)))
    ]


def start_rings(start: object, length_unit: float) -> list[Floats]:
    """Return the rings of a shape; those of holes run clockwise."""
    return _in_view([ring / length_unit for ring in rings_of(check_geometry("start", start))], length_unit)


def _is_contour_list(start: object) -> bool:
    return isinstance(start, list | tuple) and all(isinstance(item, Contour) for item in start)


def _in_view(rings: list[Floats], length_unit: float) -> list[Floats]:
    if (reach := max((np.abs(ring).max() for ring in rings), default=0)) > 1:
        raise ValueError(
            f"start must lie in the field of view, {length_unit:.3g} wide, got a point at {reach * length_unit:.3g}"
        )
    return rings
