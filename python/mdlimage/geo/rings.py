"""Traces the outlines of regions along the edges of their pixels, a strip of rows at a time.

An outline is a *ring* of pixel corners, walked with its region on the right. Each time that a ring passes a corner at
which any boundary turns or ends, it has a *stop*. Neighbours therefore have the same vertices along the edge that they
share, which rasterio's polygons lack, and only rings that are still open are carried from one strip to the next.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_LONGEST_EDGE = 16  # pixels; a longer one would not follow a curved georeference or a later reprojection
_NORTH, _EAST, _SOUTH, _WEST = range(4)
_POSITION_BITS = 31

# A pinch is a corner at which a region touches itself diagonally, and so has two stops.
_STOP = np.dtype([("label", "i4"), ("x", "i4"), ("y", "i4"), ("arrives", "i1"), ("leaves", "i1"), ("is_pinch", "?")])
type _Stops = NDArray[np.void]
type _Indices = NDArray[np.intp]


class Rings(NamedTuple):
    """Rings that neither cross nor touch themselves."""

    labels: NDArray[np.int32]
    is_hole: NDArray[np.bool_]
    sizes: _Indices  # the number of vertices of each
    vertices: NDArray[np.int32]  # (vertices, 2): x and y in pixels, one ring after the other

    @classmethod
    def concatenate(cls, parts: Iterable[Rings]) -> Rings:
        return cls(*map(np.concatenate, zip(*parts)))

    def take(self, indices: _Indices) -> Rings:
        """Some of the rings, in this order."""
        sizes = self.sizes[indices]
        positions = np.repeat(self.sizes.cumsum()[indices] - sizes.cumsum(), sizes)
        positions += np.arange(len(positions))
        return Rings(self.labels[indices], self.is_hole[indices], sizes, self.vertices[positions])


def trace_rings(strips: Iterable[tuple[int, NDArray[Any]]], height: int) -> Iterator[Rings]:
    """For each strip of labels, given with its first row, yield the rings whose lowest edge is known by its end."""
    waiting, above = np.empty(0, _STOP), 0
    for top, strip in strips:
        is_last = top + len(strip) == height
        padded = np.pad(strip, ((1, int(is_last)), (1, 1)))
        padded[0, 1:-1], above = above, strip[-1].copy()
        stops = np.concatenate([waiting, _stops(padded, top)])
        following = _following(stops)
        path = _paths(following)
        is_open = np.isin(path, path[following < 0])
        waiting, new_index = stops[is_open], np.cumsum(~is_open) - 1
        yield _closed_rings(stops[~is_open], new_index[following[~is_open]], path[~is_open])


def _stops(padded: NDArray[Any], top: int) -> _Stops:
    """The stops at the corners between the rows and the columns of `padded`, in reading order."""
    across, down = padded[:, 1:] != padded[:, :-1], padded[1:] != padded[:-1]
    has_upright, has_level = across[1:] | across[:-1], down[:, 1:] | down[:, :-1]
    y, x = np.divmod(at := np.flatnonzero(has_upright | has_level), has_level.shape[1])
    is_kept = (has_upright.flat[at] & has_level.flat[at]) | ((top + y + x) % _LONGEST_EDGE == 0)
    y, x = y[is_kept], x[is_kept]
    # The four pixels round each corner, clockwise. A ring that leaves in direction k has pixel k on its right.
    pixels = padded[y[:, None] + (0, 1, 1, 0), x[:, None] + (1, 1, 0, 0)]
    corner, leaves = np.nonzero((pixels > 0) & (pixels != np.roll(pixels, 1, axis=1)))
    label = pixels[corner, leaves]
    has_next, has_opposite = (pixels[corner, (leaves + step) % 4] == label for step in (1, 2))

    stops = np.empty(len(corner), _STOP)
    stops["label"], stops["x"], stops["y"] = label, x[corner], top + y[corner]
    # Round one pixel the ring turns right, past two it goes straight on, and round three it turns left.
    stops["arrives"], stops["leaves"] = (leaves - 1 + has_next + (has_next & has_opposite)) % 4, leaves
    stops["is_pinch"] = has_opposite & ~has_next
    return stops


def _following(stops: _Stops) -> _Indices:
    """For each stop the next one on its ring, or -1 if that lies in a later strip."""

    def places(direction: NDArray[Any]) -> NDArray[np.int64]:
        """Numbers that sort by direction, then by grid line, and then by the distance travelled along that line."""
        is_level = (direction == _EAST) | (direction == _WEST)
        line, along = np.where(is_level, stops["y"], stops["x"]), np.where(is_level, stops["x"], stops["y"])
        along = np.where((direction == _NORTH) | (direction == _WEST), 2**_POSITION_BITS - 1 - along, along)
        return np.asarray((4 * line.astype(np.int64) + direction) << _POSITION_BITS | along)

    arrivals, departures = places(stops["arrives"]), places(stops["leaves"])
    by_arrival, by_departure = np.argsort(arrivals), np.argsort(departures)
    arrivals, departures = np.append(arrivals[by_arrival], -1), departures[by_departure]
    nearest = np.searchsorted(arrivals[:-1], departures, "right")
    is_found = arrivals[nearest] >> _POSITION_BITS == departures >> _POSITION_BITS
    following = np.full(len(stops), -1)
    following[by_departure[is_found]] = by_arrival[nearest[is_found]]
    return following


def _links(following: _Indices) -> Any:
    from scipy.sparse import csr_array

    count = len(following)
    targets = np.where(following < 0, np.arange(count), following)
    return csr_array((np.ones(count), targets, np.arange(count + 1)), (count, count))


def _paths(following: _Indices) -> NDArray[np.int32]:
    """A number from 0 for each stop, which it shares with those that it is linked to."""
    from scipy.sparse.csgraph import connected_components

    return np.asarray(connected_components(_links(following), directed=False)[1], np.int32)


def _closed_rings(stops: _Stops, following: _Indices, path: NDArray[np.int32]) -> Rings:
    from scipy.sparse.csgraph import breadth_first_order

    if not len(stops):
        return Rings(np.empty(0, np.int32), np.empty(0, bool), np.empty(0, np.intp), np.empty((0, 2), np.int32))
    # A valid ring must not touch itself, so one that passes a pinch twice is parted there into two.
    pinches = np.flatnonzero(stops["is_pinch"])
    pinches = pinches[np.argsort(path[pinches], kind="stable")]
    places = np.stack([path[pinches], stops["x"][pinches], stops["y"][pinches]])
    repeats = np.flatnonzero(~np.diff(places).any(axis=0))
    one, other = pinches[repeats], pinches[repeats + 1]
    for exits in following, stops["leaves"]:
        exits[one], exits[other] = exits[other], exits[one]
    ring = _paths(following)

    # Each ring is cut before its first stop and tied to the next ring, so that one walk puts all stops in order.
    firsts = np.full(ring.max() + 1, len(ring))
    np.minimum.at(firsts, ring, np.arange(len(ring)))
    lasts = np.flatnonzero(following == firsts[ring])
    following[lasts] = np.append(firsts[1:], -1)[ring[lasts]]
    order = breadth_first_order(_links(following), int(firsts[0]), return_predecessors=False)
    vertices = np.stack([stops["x"][order], stops["y"][order]], axis=-1)
    # The first stop is a ring's upper left corner, which only a hole leaves downwards.
    return Rings(stops["label"][firsts], stops["leaves"][firsts] == _SOUTH, np.bincount(ring), vertices)
