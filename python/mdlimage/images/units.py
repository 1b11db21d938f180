"""Units of length, which every file format spells in its own way."""

import math
from collections.abc import Sequence

METRES = {"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "inch": 0.0254, "m": 1.0, "km": 1e3}
# As OME-Zarr spells them.
LONG_NAMES = {
    "pm": "picometer", "Å": "angstrom", "nm": "nanometer", "µm": "micrometer", "mm": "millimeter",
    "cm": "centimeter", "inch": "inch", "m": "meter", "km": "kilometer",
}  # fmt: skip
_SPELLINGS = {
    **{name: unit for unit, name in LONG_NAMES.items()},
    **{unit.casefold(): unit for unit in METRES},
    **dict.fromkeys(("um", "micron", "\\u00b5m"), "µm"),
    **dict.fromkeys(("in", "inche"), "inch"),
    "\\u00c5": "Å",
}


def common_unit(
    sizes: Sequence[float], units: Sequence[str | None]
) -> tuple[tuple[float, ...], str | None] | tuple[None, None]:
    """Express a pixel's sides in the unit of the last. Units that are not lengths count as none."""
    if not all(math.isfinite(size) and size > 0 for size in sizes):
        return None, None
    known = [_SPELLINGS.get(str(unit).casefold().replace("metre", "meter").removesuffix("s")) for unit in units]
    if (last := known[-1]) is None:
        return (None, None) if set(sizes) == {1} else (tuple(map(float, sizes)), None)
    return tuple(float(size) * (METRES[unit or last] / METRES[last]) for size, unit in zip(sizes, known)), last
