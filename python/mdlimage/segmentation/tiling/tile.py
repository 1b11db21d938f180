"""One tile's work. What it returns is small, so a scene's worth fits in memory and crosses a network."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Labels
from mdlimage.images.pixels import Pixels
from mdlimage.images.strips import runs
from mdlimage.images.windows import Window
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.search import CodedImage
from mdlimage.segmentation.regions.table import RegionSums, measure_regions

# A tile is segmented with this many of its neighbours' pixels, so that its boundaries meet theirs.
# The halo starts at a multiple of it, so that the tree's blocks lie where they do in the whole image.
HALO = 64


@dataclass(frozen=True)
class PackedLabels:
    """A label image as deflated runs."""

    shape: tuple[int, ...]
    content: bytes

    @classmethod
    def pack(cls, labels: Labels) -> PackedLabels:
        run = runs(labels)
        return cls(labels.shape, zlib.compress(np.array([run.labels, run.lengths], np.int32).tobytes(), 1))

    def unpack(self, new_labels: Labels) -> Labels:
        """The image with label k replaced by new_labels[k]."""
        labels, lengths = np.frombuffer(zlib.decompress(self.content), np.int32).reshape(2, -1)
        return np.repeat(new_labels[labels], lengths).reshape(self.shape)


@dataclass(frozen=True)
class Side:
    """The pixels along one side of a tile."""

    labels: Labels
    continues: NDArray[np.bool_]  # whether this tile saw the pixel's region go on across the seam


@dataclass(frozen=True)
class Tile:
    labels: PackedLabels
    graph: RegionGraph
    sums: RegionSums
    sides: dict[str, Side]  # "top", "bottom", "left", "right"


def with_halo(core: slice, size: int) -> slice:
    return slice(max(core.start // HALO - 1, 0) * HALO, min(core.stop + HALO, size))


def segment_tile(pixels: Pixels, core: Window, noise: NoiseModel, method: str, coarseness: float, threads: int) -> Tile:
    """Segment the pixels of `core` and its halo, and keep what lies in `core`, a window of the scene."""
    top, left = (span.start - with_halo(span, span.stop).start for span in core)
    bottom, right = top + core[0].stop - core[0].start, left + core[1].stop - core[1].start
    inner = np.s_[top:bottom, left:right]
    image = CodedImage.of(pixels, noise, coarseness, threads, counted=inner)
    padded, _ = image.find_regions(method, pixels.zones)
    labels, graph = image.crop(inner).describe_regions(padded[inner])
    kept = pixels.crop(inner)
    graph = graph.grouped(labels, kept.zones).shifted(noise, core[0].start, core[1].start)
    sums = measure_regions(kept.values, labels, graph.count, noise.scale, threads)

    def side(own: Labels, lines: Any, inside: int, outside: int) -> Side:
        return Side(own.copy(), lines[inside] == lines[np.clip(outside, 0, len(lines) - 1)])

    rows, columns = padded[:, left:right], padded[top:bottom].T
    sides = {
        "top": side(labels[0], rows, top, top - 1),
        "bottom": side(labels[-1], rows, bottom - 1, bottom),
        "left": side(labels[:, 0], columns, left, left - 1),
        "right": side(labels[:, -1], columns, right - 1, right),
    }
    return Tile(PackedLabels.pack(labels), graph, sums.shifted(core[0].start, core[1].start), sides)
