"""Rectangular parts of an image."""

Window = tuple[slice, ...]  # rows and columns, after the slices if the image is a volume


def spans(size: int, step: int) -> list[slice]:
    """Cut an axis into stretches of `step`; the last may be shorter."""
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]
