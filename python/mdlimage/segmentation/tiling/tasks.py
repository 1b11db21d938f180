"""Functions of windows of an image, run on Dask."""

import math
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from mdlimage._progress import progress_bar
from mdlimage._types import Labels
from mdlimage.images.pixels import Pixels, check_image
from mdlimage.images.source import Source
from mdlimage.images.stored import StoredImage
from mdlimage.images.windows import Window

MEMORY_BUDGET = 2**30  # bytes, for all the tiles that are in work at once
_WIDE_READ = 100 * 2**20  # bytes that windows side by side may read together


def working_bytes(source: Source, pixels: int) -> int:
    """About what segmenting this many pixels takes, with the image and its copies."""
    return pixels * (48 + 3 * source.band_count * max(int(source.array.dtype.itemsize), 4))


def map_windows[Result](
    name: str,
    source: Source,
    jobs: Sequence[tuple[Window, Callable[[Pixels], Result]]],
    workers: int,
    progress: bool = False,
) -> list[Result]:
    """Call each function on its window: on the user's Dask scheduler if one is set, or else on `workers` threads."""
    from dask import compute, config, delayed

    def tasks(advance: Callable[[], object] | None) -> list[Any]:
        return [
            delayed(partial(_run, function, source.channel_axis, source.is_volume, advance))(
                read,
                None if source.mask is None else source.mask[window],
                None if source.zones is None else source.zones.delayed(window),
                dask_key_name=f"{name}-{uuid.uuid4().hex}",
            )
            for (window, function), read in zip(jobs, _reads(source, [window for window, _ in jobs]))
        ]

    if config.get("scheduler", None):  # opening a distributed.Client sets this too
        return list(compute(*tasks(None)))
    # A pool of our own, because Dask's standing one hangs in a forked child.
    pool = ThreadPoolExecutor(workers)
    try:
        with progress_bar(progress, name, len(jobs)) as advance:
            return list(compute(*tasks(advance), scheduler="threads", pool=pool))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def default_workers(source: Source, tile_pixels: int, threads: int) -> int:
    """Dask's num_workers if the user set it; otherwise as many as there are threads and as fit in memory."""
    from dask import config

    each = working_bytes(source, tile_pixels) + _WIDE_READ * _is_stored_by_rows(source)
    return int(config.get("num_workers", None) or max(1, min(threads, MEMORY_BUDGET // each)))


def _run[Result](
    function: Callable[[Pixels], Result],
    channel_axis: int | None,
    volume: bool,
    advance: Callable[[], object] | None,
    image: Any,
    mask: Any,
    zones: Labels | None,
) -> Result:
    result = function(check_image(image, mask, channel_axis, allow_empty=True, volume=volume, zones=zones))
    if advance is not None:
        advance()
    return result


def _is_stored_by_rows(source: Source) -> bool:
    return isinstance(source.array, StoredImage) and source.array.stored_by_rows


def _reads(source: Source, windows: Sequence[Window]) -> list[Any]:
    """Each window as an argument of a task. A file is read by the workers, not here."""
    from dask import delayed

    if not isinstance(source.array, StoredImage):
        return [source.window(*window) for window in windows]
    # Windows side by side share a read if the file can only decode whole rows.
    bytes_per_pixel = source.band_count * source.array.dtype.itemsize
    groups: list[list[Window]] = []
    for window in windows:
        if _is_stored_by_rows(source) and groups and groups[-1][0][:-1] == window[:-1]:
            first, last = groups[-1][0][-1], groups[-1][-1][-1]
            pixels = (window[-1].stop - first.start) * math.prod(span.stop - span.start for span in window[:-1])
            if window[-1].start > last.start and pixels * bytes_per_pixel <= _WIDE_READ:
                groups[-1].append(window)
                continue
        groups.append([window])
    reads = []
    for group in groups:
        *lines, first = group[0]
        wide = delayed(partial(source.array.__getitem__, (*lines, slice(first.start, group[-1][-1].stop))))()
        reads += [wide[..., columns.start - first.start : columns.stop - first.start, :] for *_, columns in group]
    return reads
