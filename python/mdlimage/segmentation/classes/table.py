"""The order of the classes, and their table."""

from collections.abc import Sequence

import numpy as np

from mdlimage._types import Columns, Floats, Labels
from mdlimage.segmentation.regions.table import RegionSums


def darkest_first(classes: Labels, sums: RegionSums) -> Labels:
    """Number the regions' classes again from 1, by their mean over all bands. Class 0 stays."""
    present, totals = _class_sums(classes, sums)
    brightness = np.where(present > 0, np.nan_to_num(totals.means()).mean(axis=1), -np.inf)
    ranks = brightness.argsort(kind="stable").argsort() + (present[0] > 0)
    return np.asarray(ranks[np.searchsorted(present, classes)], np.int32)


def class_table(classes: Labels, count: int, sums: RegionSums, band_names: Sequence[str] | None) -> Columns:
    """A row for each class from 1 to `count`. One that has no pixels has NaN for its means."""
    present, totals = _class_sums(classes, sums)

    def spread(values: Floats, otherwise: float) -> Floats:
        column = np.full(count + 1, otherwise, values.dtype)
        column[present] = values
        return column[1:]

    table = totals.table(band_names)
    sizes = spread(table["size"], 0)
    return {
        "class": np.arange(1, count + 1),
        "size": sizes,
        "share": sizes / sizes.sum(),
        "regions": np.bincount(classes, minlength=count + 1)[1:],
    } | {name: spread(column, np.nan) for name, column in table.items() if name.startswith(("mean_", "std_"))}


def _class_sums(classes: Labels, sums: RegionSums) -> tuple[Labels, RegionSums]:
    present, index = np.unique(classes, return_inverse=True)
    return present, sums.regroup(np.r_[0, index + 1].astype(np.int32))
