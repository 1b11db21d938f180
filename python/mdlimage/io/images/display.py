"""Alpha bands and palettes, which may be part of the data or only say how to show them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.io.images.file import Band, ImageFile, Spans

PALETTE_CHOICES = ("auto", "colors", "values")
OVERVIEW_SIDE = 512  # pixels that are looked at along each axis
_FEWEST_RAMP_COLORS = 16
# A ramp's steps are no larger than those of a rainbow, which moves one of red, green and blue by 255 six times.
_RAINBOW_LENGTH = 6 * 255
_SMALL_STEP = 16  # in a long table, which rounding or a few knots make uneven
_SMOOTH_SHARE = 0.9  # of the steps; the ends often mark what is out of range


def is_alpha_mask(overview: NDArray[Any], band: int) -> bool:
    """Whether most pixels of a band that is tagged as alpha are opaque or clear. GDAL tags any fourth byte so."""
    # A blank border is left out, because it is zero in a band of near infrared too.
    alpha = np.nan_to_num(overview[band][np.nan_to_num(overview).any(axis=0)]).real
    if not alpha.size:
        return True
    highest = float(alpha.max())
    opaque = highest if highest in (1, 2**8 - 1, 2**12 - 1, 2**15 - 1, 2**16 - 1) else 0
    return bool(np.mean((alpha == 0) | (alpha == opaque)) > 0.5)


def is_ramp(colors: NDArray[Any]) -> bool:
    """Whether (entries, 3) colours from 0 to 255 change smoothly."""
    steps = np.abs(np.diff(colors.astype(np.float64), axis=0)).max(axis=1, initial=0)
    steps = steps[steps > 0]
    if len(steps) + 1 < _FEWEST_RAMP_COLORS:
        return False
    return bool(np.mean(steps <= max(_RAINBOW_LENGTH / len(steps), _SMALL_STEP)) >= _SMOOTH_SHARE)


class PaletteFile(ImageFile):
    """A file whose first band holds indices into a table of red, green, blue and alpha."""

    def __init__(self, indices: ImageFile, table: NDArray[Any], choice: str) -> None:
        self._indices, facts = indices, indices.facts
        if choice == "values" or (choice == "auto" and is_ramp(table[:, :3])):
            columns, bands = np.arange(len(table))[None], facts.bands[:1]
        else:
            columns, bands = table[:, :3].T, (Band("red"), Band("green"), Band("blue"))
        self._columns = np.where(table[:, 3] > 0, columns, np.nan).astype(facts.dtype)
        self.facts = replace(facts, bands=bands + facts.bands[1:])

    def read(self, spans: Spans, bands: list[int]) -> NDArray[Any]:
        count = len(self._columns)
        indices, *others = self._indices.read(spans, [0, *(band - count + 1 for band in bands if band >= count)])
        entries, unchanged = np.nan_to_num(indices).astype(np.intp), iter(others)
        planes = [self._columns[band].take(entries, mode="clip") if band < count else next(unchanged) for band in bands]
        if count == 1 and 0 in bands:  # the values as read keep their scale, and may lie beyond the table
            planes[bands.index(0)] = np.where(np.isnan(planes[bands.index(0)]), np.nan, indices)
        return np.where(np.isnan(indices), np.nan, planes)
