"""Sums of another image over labelled regions, for images of any size."""

import numpy as np

from mdlimage._checks import check_threads
from mdlimage._types import Labels
from mdlimage.images.pixels import check_bands
from mdlimage.images.source import Source, computed
from mdlimage.images.strips import strips
from mdlimage.segmentation.regions.table import RegionSums, measure_regions


def measure_in_strips(source: Source, labels: Labels, count: int, scale: str | None) -> RegionSums:
    """Sum the image's finite, unmasked values over labels 1..count."""

    def measure(top: int, part: Labels, part_count: int) -> RegionSums:
        window = computed(source.window(slice(top, top + len(part))))
        values, hidden = check_bands("other", window, source.channel_axis, source.is_volume)
        if hidden is not None:
            values = np.ascontiguousarray(np.where(hidden, np.nan, values))
        corner = (top,) + (0,) * (part.ndim - 1)
        return measure_regions(values, part, part_count, scale, check_threads(None)).shifted(*corner)

    if isinstance(labels, np.ndarray):
        return measure(0, labels, count)
    parts, owners = [], []
    for top, strip in strips(labels):
        is_present = np.zeros(count + 1, bool)
        is_present[strip] = True
        is_present[0] = False
        owners.append(np.flatnonzero(is_present))
        parts.append(measure(top, is_present.cumsum(dtype=np.int32)[strip], len(owners[-1])))
    return RegionSums.concatenate(parts).regroup(np.concatenate([[0], *owners], dtype=np.int32))
