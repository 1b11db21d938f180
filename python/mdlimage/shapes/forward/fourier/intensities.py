"""The known intensities of a scene, and the Fourier transform of an object placed in it."""

import cmath
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_numbers, check_positive
from mdlimage._native import shapes as kernels
from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.descriptors import order_of
from mdlimage.shapes.curves.quadrature import EXACT, ClosedPath, PolygonPath, Precision, SmoothPath, area_nodes
from mdlimage.shapes.curves.rings import clipped
from mdlimage.shapes.forward.fourier.raster import Raster, raster_transform
from mdlimage.shapes.forward.fourier.sums import point_transform

Function = Callable[[Floats, Floats], ArrayLike]
Intensity = complex | Function | Raster

# A raster has kinks, so no rule is exact. It is treated as a wave of two cycles per pixel, held within
# these cycles per object radius, which leaves under 1e-4 even of white noise.
_RASTER_CYCLES_PER_RADIUS = (100, 500)
_RASTER_TOLERANCE = 1e-8
_RASTER_THINNING = 8  # for the looser tolerance of a fit
_MOST_CYCLES_PER_RADIUS = 64
_PROBE_FREQUENCIES = np.array([[0, 0], [0.3, 0.1], [-0.1, 0.3]])  # cycles per radius, at which integrals must settle
_LOOSE = Precision(0.1, equispaced=False)
_SAME_BOX = 1e-12


@dataclass(frozen=True)
class IntensityTerm:
    """An intensity, gain · source(unit · position), that is zero outside its box."""

    name: str
    source: Function | None  # None stands for 1
    gain: complex = 1.0
    unit: float = 1.0
    box: Floats | None = None  # the lower and upper corner, (2, 2)

    def at(self, points: Floats) -> Complexes:
        """Return the intensity at each point."""
        values = np.full(len(points), self.gain, np.complex128)
        if self.source is not None:
            found = check_numbers(f"{self.name}(x, y)", self.source(*(self.unit * points.T)), allow_complex=True)
            if found.shape not in ((), values.shape):
                raise ValueError(
                    f"{self.name}(x, y) must return one value per point, {values.shape}, got {found.shape}"
                )
            values *= found
        if self.box is not None:
            values *= self._contains(points)
        return values

    def _contains(self, points: Floats) -> Floats:
        assert self.box is not None
        return np.asarray(((points >= self.box[0]) & (points <= self.box[1])).all(axis=1))

    def detail_within(self, outline: ClosedPath, tolerance: float) -> float:
        """Return the highest frequency that matters; a function's is found by refining until integrals settle."""
        if self.source is None:
            return 0.0
        radius = float(np.ptp(outline.vertices, axis=0).max()) / 2 or 1.0
        if isinstance(self.source, Raster):
            sides = np.diff(self.source.box, axis=0)[0] / self.source.values.shape[::-1]
            cycles = float(np.clip(2 * radius * self.unit / sides.min(), *_RASTER_CYCLES_PER_RADIUS))
            return cycles / radius / (1 if tolerance < _RASTER_TOLERANCE else _RASTER_THINNING)
        probes = _PROBE_FREQUENCIES / radius
        cycles, before = 1.0, np.zeros(len(probes), np.complex128)
        while cycles <= _MOST_CYCLES_PER_RADIUS:
            # A loose rule has few nodes to spare, so the point at which it settles shows what the function needs.
            points, weights = area_nodes(outline.nodes(cycles / radius, _LOOSE), cycles / radius, _LOOSE.tolerance)
            masses = weights * replace(self, box=None).at(points)
            now = kernels.point_transform(points, masses, probes, 1)
            if np.abs(now - before).max() <= tolerance * np.abs(masses).sum():
                break
            cycles, before = 2 * cycles, now
        return cycles / 2 / radius

    def transform(self, outline: ClosedPath, uv: Floats, precision: Precision, threads: int) -> Complexes:
        """Return the Fourier transform of this intensity over the inside of the outline."""
        if self.box is None or self._contains(outline.vertices).all():
            return self._integrate(outline, uv, precision, threads)
        total = np.zeros(len(uv), np.complex128)
        for part in clipped(outline.vertices, self.box):
            total += self._integrate(PolygonPath(part), uv, precision, threads)
        return total

    def _integrate(self, outline: ClosedPath, uv: Floats, precision: Precision, threads: int) -> Complexes:
        frequency = kernels.largest_norm(uv)
        if self.source is None:
            values = kernels.region_transform(outline.nodes(frequency, precision), uv, threads)
            return values if self.gain == 1 else values * self.gain
        frequency += self.detail_within(outline, precision.tolerance)
        if isinstance(self.source, Raster):
            precision = precision._replace(tolerance=max(precision.tolerance, _RASTER_TOLERANCE))
        points, weights = area_nodes(outline.nodes(frequency, precision), frequency, precision.tolerance)
        masses = weights * self.at(points)
        return np.asarray(point_transform(points, masses[None], uv, precision.tolerance, threads)[0])

    def whole_transform(self, uv: Floats, threads: int) -> Complexes:
        """Return the Fourier transform over the whole box."""
        assert self.box is not None
        if isinstance(self.source, Raster) and np.allclose(self.box * self.unit, self.source.box, _SAME_BOX, 0):
            return raster_transform(self.source, uv / self.unit) * (self.gain / self.unit**2)
        corners = self.box[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]
        return self._integrate(PolygonPath(corners), uv, EXACT, threads)

    def rescaled(self, length: float, signal: float) -> IntensityTerm:
        """Return the term as it is when lengths and samples are measured in these units."""
        return replace(
            self,
            gain=self.gain * (length / signal * length),
            unit=self.unit * length,
            box=None if self.box is None else self.box / length,
        )


def _term(name: str, value: object) -> IntensityTerm:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, float | numbers.Complex) and not isinstance(value, bool):
        if not cmath.isfinite(value):
            raise ValueError(f"{name} must be finite, got {value}")
        return IntensityTerm(name, None, complex(value))
    if isinstance(value, Raster):
        return IntensityTerm(name, value, box=value.box)
    if callable(value):
        return IntensityTerm(name, value)
    raise TypeError(f"{name} must be a number, a function of (x, y) or a Raster, got {type(value).__name__}")


@dataclass(frozen=True)
class Intensities:
    """The step h = f − g that an object makes in the scene, as terms to add, and the background g."""

    terms: tuple[IntensityTerm, ...]
    background: IntensityTerm | None

    @classmethod
    def checked(cls, intensity: object, background: object, fov: object) -> Intensities:
        """Build the scene from a public function's arguments."""
        side = None if fov is None else check_positive("fov", fov)
        inside = _term("intensity", intensity)
        if background is None:
            return cls((inside,), None)
        outside = _term("background", background)
        if side is not None:
            box = np.array([[-side, -side], [side, side]]) / 2
            outside = replace(outside, box=box if outside.box is None else np.clip(outside.box, *box))
        elif outside.box is None:
            raise ValueError("fov must be given with a constant or function background, got None")
        return cls((inside, replace(outside, gain=-outside.gain)), outside)

    @property
    def is_uniform(self) -> bool:
        """Whether the step is the same throughout the field of view."""
        return all(term.source is None for term in self.terms)

    @property
    def constant_step(self) -> complex:
        """The part of f − g that is constant within the field of view."""
        return sum(term.gain for term in self.terms if term.source is None)

    def varying_part(self) -> Intensities:
        """Return the scene less `constant_step`."""
        return Intensities(tuple(term for term in self.terms if term.source is not None), None)

    def step_at(self, points: Floats) -> Complexes:
        """Return f − g at each point."""
        return np.asarray(np.sum([term.at(points) for term in self.terms], axis=0))

    def object_transform(self, outline: ClosedPath, uv: Floats, precision: Precision, threads: int) -> Complexes:
        """Return what the object adds to the samples of the background."""
        total = self.terms[0].transform(outline, uv, precision, threads)
        for term in self.terms[1:]:
            total += term.transform(outline, uv, precision, threads)
        return total

    def background_transform(self, uv: Floats, threads: int) -> Complexes | float:
        """Return C(u, v), the samples of the scene without an object."""
        return 0.0 if self.background is None else self.background.whole_transform(uv, threads)

    def jacobian(self, coefficients: Floats, uv: Floats, precision: Precision, threads: int) -> Complexes:
        """Return the derivative of `object_transform`, a row for each descriptor."""
        outline = SmoothPath(coefficients)
        detail = max(term.detail_within(outline, precision.tolerance) for term in self.terms)
        boundary = outline.nodes(kernels.largest_norm(uv) + detail, precision)
        steps = self.step_at(boundary[:, :2])
        return kernels.region_jacobian(boundary, order_of(coefficients), steps, uv, None, threads)

    def rescaled(self, length: float, signal: float) -> Intensities:
        """Return the scene as it is when lengths and samples are measured in these units."""
        background = self.background and self.background.rescaled(length, signal)
        return Intensities(tuple(term.rescaled(length, signal) for term in self.terms), background)
