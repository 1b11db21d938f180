"""The published estimator: one curve of known intensity, its order chosen by two-part MDL."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdlimage._checks import check_integer
from mdlimage._progress import progress_bar
from mdlimage.shapes import descriptors
from mdlimage.shapes.arrays import Floats, frozen
from mdlimage.shapes.blas import single_threaded_blas
from mdlimage.shapes.contour import Contour
from mdlimage.shapes.data.measurements import Measurements, measure
from mdlimage.shapes.data.starts import first_sketch
from mdlimage.shapes.geometry import Shape, check_geometry, ring_area
from mdlimage.shapes.scene import Intensity
from mdlimage.shapes.single_curve import CurveFit, fit_order

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from shapely.geometry.base import BaseGeometry

MAX_SWEEP_ORDER = 128
_DEFAULT_ORDER_LIMIT = 64


@dataclass(frozen=True, eq=False, repr=False)
class OrderSweep:
    """The best curve of each order, and the description length that chooses among them.

    Attributes
    ----------
    orders
        The orders tried, less any that gave no curve free of crossings.
    description_lengths
        In nats, one for each of `orders`.
    contours
        One for each of `orders`.
    """

    orders: NDArray[np.int64]
    description_lengths: Floats
    contours: tuple[Contour, ...]

    def __post_init__(self) -> None:
        frozen(self.orders)
        frozen(self.description_lengths)

    def __reduce__(self) -> tuple[type[OrderSweep], tuple[object, ...]]:
        return OrderSweep, (self.orders, self.description_lengths, self.contours)

    def __repr__(self) -> str:
        return f"OrderSweep(order={self.order} of {self.orders[0]}..{self.orders[-1]}, area={self.contour.area:.6g})"

    @property
    def order(self) -> int:
        """The order with the shortest description."""
        return self.contour.order

    @property
    def contour(self) -> Contour:
        """The curve of that order."""
        return self.contour_at(int(self.orders[self.description_lengths.argmin()]))

    @property
    def geometry(self) -> BaseGeometry:
        """That curve as a shapely polygon."""
        return check_geometry("contour", self.contour)

    def contour_at(self, order: int) -> Contour:
        """Return the best curve of one of `orders`."""
        orders = self.orders.tolist()
        if check_integer("order", order, 1) not in orders:
            raise ValueError(f"order must be one of {orders}, got {order}")
        return self.contours[int(orders.index(order))]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the description length by order, with the chosen curve inset."""
        from mdlimage.plotting.outlines import plot_sweep

        return plot_sweep(self, ax)


def sweep_orders(
    uv: ArrayLike,
    samples: ArrayLike,
    *,
    noise_variance: ArrayLike | None = None,
    intensity: Intensity = 1.0,
    background: Intensity | None = None,
    fov: float | None = None,
    max_order: int | None = None,
    start: Shape | None = None,
    progress: bool = False,
    threads: int | None = None,
) -> OrderSweep:
    """Fit one curve of each order to Fourier samples, and choose the order by two-part MDL.

    This is the estimator of Schmid, Bresler and Moulin. It assumes one object of known intensity and
    does not check that; `fit_shape` assumes less, is more accurate and gives a verdict.

    Parameters
    ----------
    uv
        Frequencies, (..., 2), in cycles per unit length. Results are in that unit.
    samples
        The transform at `uv`, with the shape of `uv` less its last axis.
    noise_variance
        E|noise|², a number or one per sample. By default each order estimates it from its residual.
    intensity, background
        As in `Contour.transform`.
    fov
        The side of the square scene, centred on the origin. By default it follows from the spacing of `uv`.
    max_order
        By default the sweep ends once several orders in a row have not shortened the description, or at 64.
    start
        A first outline, as `tomia` takes it. By default it is cut from a total-variation image.
    progress
        Whether to show a progress bar.
    threads
        By default every core that the process may use. The result does not depend on it.
    """
    if intensity is None:
        raise TypeError(
            "intensity must be a number, a function of (x, y) or a Raster, got None; fit_shape estimates it"
        )
    if max_order is not None:
        max_order = check_integer("max_order", max_order, 1, MAX_SWEEP_ORDER)
    with single_threaded_blas():
        data = measure(
            uv,
            samples,
            coil_axis=None,
            noise_variance=noise_variance,
            intensity=intensity,
            background=background,
            fov=fov,
            threads=threads,
        )
        if max_order is not None and 4 * max_order + 1 >= 2 * len(data):
            raise ValueError(f"max_order={max_order} needs over {2 * max_order} samples, got {len(data)}")
        fits = _sweep(data, _first_outline(data, start), max_order, progress)
    return OrderSweep(
        orders=np.array([descriptors.order_of(fit.coefficients) for fit in fits]),
        description_lengths=np.array([fit.description_length + data.unit_nats for fit in fits]),
        contours=tuple(Contour(descriptors.normalized(fit.coefficients) * data.length_unit) for fit in fits),
    )


def _first_outline(data: Measurements, start: Shape | None) -> Floats:
    if start is not None:
        if not (rings := data.rings_from(start)):
            raise ValueError("start must enclose an area, got an empty shape")
        return max(rings, key=ring_area)
    speck = descriptors.circle(np.zeros(2), 1 / (8 * max(data.highest, 1)))
    return max(first_sketch(data), key=ring_area, default=speck)


def _sweep(data: Measurements, outline: Floats, max_order: int | None, progress: bool) -> list[CurveFit]:
    # Unless told otherwise, leave half of the independent numbers in the samples to tell the noise by.
    last = max_order or int(np.clip(len(data) // 8, 2, _DEFAULT_ORDER_LIMIT))
    first = descriptors.from_polygon(outline, last)
    # A shape with n-fold symmetry gains only at every n-th order, so wait for as many as the samples resolve.
    patience = int(np.clip(data.highest * descriptors.perimeter(first), 6, 12))
    fits: list[CurveFit] = []
    with progress_bar(progress, "orders", max_order) as advance:
        for order in range(1, last + 1):
            if (fit := fit_order(data, descriptors.with_order(first, order), fits[-1] if fits else None)) is not None:
                fits.append(fit)
            advance()
            best = min(fits, key=lambda fit: fit.description_length)
            if max_order is None and order >= descriptors.order_of(best.coefficients) + patience:
                break
    return fits
