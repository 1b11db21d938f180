"""A closed curve given by Fourier descriptors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mdlimage._checks import check_integer, check_numbers, check_threads
from mdlimage._types import Complexes, Floats
from mdlimage.shapes.arrays import MAX_JACOBIAN_ENTRIES, MAX_ORDER, MAX_SAMPLES, check_size, check_uv, frozen
from mdlimage.shapes.curves import descriptors
from mdlimage.shapes.curves.quadrature import EXACT, Precision, SmoothPath
from mdlimage.shapes.forward.fourier.intensities import Intensities, Intensity

# From here on time matters, and equal steps reach the accuracy of Gauss-Legendre nodes with 2 / π as many.
MANY_FREQUENCIES = 4096
_EQUAL_STEPS = Precision(EXACT.tolerance / 100, equispaced=True)
_LOWER_SHARE = 0.7  # frequencies below this share of the highest are transformed apart, as they need fewer nodes


def check_vertices(name: str, xy: object) -> Floats:
    """Return the vertices of a polygon as (V, 2)."""
    check_size(name, xy, 2 * MAX_SAMPLES)
    vertices = check_numbers(name, xy).astype(np.float64)
    if vertices.ndim != 2 or vertices.shape[1] != 2 or len(vertices) < 3:
        raise ValueError(f"{name} must be at least 3 vertices, (V, 2), got shape {vertices.shape}")
    return vertices


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Contour:
    """The closed curve s(t) = a₀ + Σ aₖ cos 2πkt + bₖ sin 2πkt, for t from 0 to 1.

    Args:
        coefficients: (2·order + 1, 2): rows constant, cos 1, sin 1, cos 2, ...; columns x, y. A clockwise curve is
            reversed, so that every contour runs counter-clockwise.
    """

    coefficients: Floats

    def __init__(self, coefficients: ArrayLike) -> None:
        check_size("coefficients", coefficients, 4 * MAX_ORDER + 2)
        array = check_numbers("coefficients", coefficients).astype(np.float64, order="C")
        if array.ndim != 2 or array.shape[1] != 2 or len(array) % 2 == 0 or not 3 <= len(array) <= 2 * MAX_ORDER + 1:
            raise ValueError(
                f"coefficients must be (2·order + 1, 2) with order from 1 to {MAX_ORDER}, got shape {array.shape}"
            )
        object.__setattr__(self, "coefficients", frozen(descriptors.counter_clockwise(array)))

    @classmethod
    def from_points(cls, xy: ArrayLike, order: int) -> Contour:
        """Return the first `order` harmonics of a polygon traced at constant speed.

        The vertices, (V, 2), may run either way, start anywhere and repeat.
        """
        vertices, order = check_vertices("xy", xy), check_integer("order", order, 1, MAX_ORDER)
        if np.linalg.matrix_rank(vertices - vertices[0]) < 2:
            raise ValueError(f"xy must enclose an area, got {len(vertices)} vertices on one line")
        return cls(descriptors.normalized(descriptors.from_polygon(vertices, order)))

    def __reduce__(self) -> tuple[type[Contour], tuple[Floats]]:
        return Contour, (self.coefficients,)

    def __repr__(self) -> str:
        return f"Contour(order={self.order}, area={self.area:.6g})"

    @property
    def order(self) -> int:
        """The highest harmonic."""
        return descriptors.order_of(self.coefficients)

    @property
    def area(self) -> float:
        """The enclosed area."""
        return descriptors.signed_area(self.coefficients)

    def points(self, n: int = 256) -> Floats:
        """Return (n, 2) points at equal steps of t. The first is not repeated at the end."""
        count = check_integer("n", n, 1, MAX_SAMPLES)
        spectrum = np.zeros((count, 2), np.complex128)
        spectrum[0] = self.coefficients[0]
        harmonics = self.coefficients[1::2] - 1j * self.coefficients[2::2]
        np.add.at(spectrum, np.arange(1, self.order + 1) % count, harmonics)
        return np.fft.ifft(spectrum, axis=0, norm="forward").real.copy()

    def transform(
        self,
        uv: ArrayLike,
        *,
        intensity: Intensity = 1.0,
        background: Intensity | None = None,
        fov: float | None = None,
        threads: int | None = None,
    ) -> Complexes:
        """Return G(u, v) = ∫∫ scene(x, y) exp(−2πj (ux + vy)) dx dy, by quadrature along the curve.

        The error is at most 1e-10 of the area times the intensity, or 1e-4 with a `Raster`.

        Args:
            uv: Frequencies, (..., 2), in cycles per unit length. The result has this shape less its last axis.
            intensity: The scene inside the curve: a complex number, a smooth vectorised ``f(x, y)`` or a
                `Raster`. A function must be defined throughout the curve's convex hull.
            background: The scene outside it, of the same kinds.
            fov: The side of the square, centred on the origin, that the background fills. A constant or function
                background needs it.
            threads: By default every core that the process may use. The result does not depend on it.
        """
        frequencies, shape = check_uv(uv)
        scene, threads = Intensities.checked(intensity, background, fov), check_threads(threads)
        outline = SmoothPath(self.coefficients)
        if len(frequencies) < MANY_FREQUENCIES:
            values = scene.object_transform(outline, frequencies, EXACT, threads)
        else:
            values, radii = np.empty(len(frequencies), np.complex128), np.abs(frequencies.view(np.complex128)[:, 0])
            lower = radii < _LOWER_SHARE * radii.max()
            parts = (lower, ~lower) if scene.is_uniform else (np.ones_like(lower),)
            for part in map(np.flatnonzero, parts):
                values[part] = scene.object_transform(outline, frequencies.take(part, axis=0), _EQUAL_STEPS, threads)
        if background is not None:
            values += scene.background_transform(frequencies, threads)
        return values.reshape(shape)

    def jacobian(
        self,
        uv: ArrayLike,
        *,
        intensity: Intensity = 1.0,
        background: Intensity | None = None,
        fov: float | None = None,
        threads: int | None = None,
    ) -> Complexes:
        """Return the derivative of `transform`, which takes the same arguments, with respect to `coefficients`.

        Its shape is that of the transform followed by that of `coefficients`.
        """
        frequencies, shape = check_uv(uv)
        if len(frequencies) * self.coefficients.size > MAX_JACOBIAN_ENTRIES:
            raise ValueError(
                f"uv is too long for one Jacobian of at most {MAX_JACOBIAN_ENTRIES:,} entries, "
                f"got {len(frequencies):,} frequencies at order {self.order}"
            )
        scene = Intensities.checked(intensity, background, fov)
        rows = scene.jacobian(self.coefficients, frequencies, EXACT, check_threads(threads))
        return rows.T.reshape(shape + self.coefficients.shape)
