"""One tile's work. What it returns is small, so a scene's worth fits in memory and crosses a network."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Labels
from mdlimage.images.pixels import Pixels
from mdlimage.images.strips import runs
from mdlimage.images.windows import Window
from mdlimage.segmentation.classes.search import Draft, describe_classes
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.levels import Totals
from mdlimage.segmentation.regions.table import RegionSums, measure_regions
from mdlimage.segmentation.search import Search

# The halo is a margin of the neighbours' pixels that is segmented with a tile, so that its boundaries meet theirs.
# It starts at a multiple of its width, so that the tree's blocks lie where they do in the whole image.
HALOS = {2: 64, 3: 16}  # by the number of axes


@dataclass(frozen=True)
class PackedLabels:
    """A label image, compressed as its runs of equal labels."""

    shape: tuple[int, ...]
    content: bytes

    @classmethod
    def pack(cls, labels: Labels) -> PackedLabels:
        run = runs(labels)
        return cls(labels.shape, zlib.compress(np.array([run.labels, run.lengths], np.int32).tobytes(), 1))

    def unpack(self, new_labels: Labels | None = None) -> Labels:
        """The image with label k replaced by new_labels[k]."""
        labels, lengths = np.frombuffer(zlib.decompress(self.content), np.int32).reshape(2, -1)
        return np.repeat(labels if new_labels is None else new_labels[labels], lengths).reshape(self.shape)


@dataclass(frozen=True)
class Side:
    """The pixels along one side of a tile."""

    labels: PackedLabels  # one pixel thick
    continues: NDArray[np.uint8]  # packed bits: whether this tile saw the pixel's region go on across the seam


@dataclass(frozen=True)
class Tile:
    """The regions of one tile, numbered from 1, with positions that count from the corner of the scene."""

    labels: PackedLabels
    graph: RegionGraph
    sums: RegionSums
    sides: list[tuple[Side, Side]]  # the first and the last along each axis
    draft: Totals | None  # if classes were asked for, the regions from which they were assigned


def with_halo(core: Window, shape: tuple[int, ...]) -> Window:
    halo = HALOS[len(shape)]
    return tuple(
        slice(max(span.start // halo - 1, 0) * halo, min(span.stop + halo, size)) for span, size in zip(core, shape)
    )


def segment_tile(pixels: Pixels, core: Window, padded: Window, search: Search, threads: int) -> Tile:
    """Segment the pixels of `padded`, and keep what lies in `core`. Both are windows of the scene."""
    inner = tuple(slice(span.start - outer.start, span.stop - outer.start) for span, outer in zip(core, padded))
    corner, kept = [span.start for span in core], pixels.crop(inner)
    image = search.coded(pixels, threads, inner)
    if search.classes is None:
        found, _ = image.find_regions(search.method, pixels.zones)
        labels, graph = image.crop(inner).describe_regions(found[inner])
        graph, totals = graph.grouped(labels, kept.zones), None
    else:
        draft = Draft.of(image, search.method)
        found, totals = search.classes.classify(draft).reshape(image.planes.shape[1:]), draft.totals
        del draft
        labels, graph = describe_classes(image.crop(inner), found[inner], kept.zones)
    graph = graph.shifted(search.noise, *corner)
    sums = measure_regions(kept.values, labels, graph.count, search.noise.scale, threads)

    def side(axis: int, own: int, inside: int, outside: int) -> Side:
        lines = found[tuple(slice(None) if other == axis else span for other, span in enumerate(inner))]
        continues = lines.take([inside], axis) == lines.take([outside], axis, mode="clip")
        return Side(PackedLabels.pack(labels.take([own], axis)), np.packbits(continues))

    sides = [
        (side(axis, 0, span.start, span.start - 1), side(axis, -1, span.stop - 1, span.stop))
        for axis, span in enumerate(inner)
    ]
    return Tile(PackedLabels.pack(labels), graph, sums.shifted(*corner), sides, totals)
