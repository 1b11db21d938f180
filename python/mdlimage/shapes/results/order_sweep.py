"""The result of `sweep_orders`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mdlimage._checks import check_integer
from mdlimage._types import Floats
from mdlimage.shapes.arrays import frozen
from mdlimage.shapes.results.contour import Contour
from mdlimage.shapes.results.geometry import check_geometry

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from shapely.geometry.base import BaseGeometry


@dataclass(frozen=True, eq=False, repr=False)
class OrderSweep:
    """The best curve of each order, and the description length that chooses among them.

    Attributes:
        orders: The orders tried, less any that gave no curve free of crossings.
        description_lengths: In nats, one for each of `orders`.
        contours: One for each of `orders`.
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

        return plot_sweep(self.orders, self.description_lengths, self.contour.points(), ax)
