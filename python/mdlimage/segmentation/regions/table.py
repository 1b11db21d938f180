"""The region table, and the sums behind it, which tiles can share and merges can regroup."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Columns, Floats, Labels
from mdlimage.images.decibels import NEPERS_PER_DECIBEL
from mdlimage.segmentation.noise.statistics import power_of_two

_PLACES = (("centroid_slice", "centroid_row", "centroid_column"), ("front", "top", "left"), ("back", "bottom", "right"))


@dataclass(frozen=True)
class RegionSums:
    """Row i describes label i + 1. Columns of (regions, bands) count only finite values."""

    size: Floats
    position: Floats  # (regions, axes): sums of the coordinates
    box: Floats  # (regions, 2, axes): the first and the end
    count: Floats
    mean: Floats
    deviation: Floats
    power: Floats | None  # for values in dB, the mean of their power
    scale: str | None

    def shifted(self, *corner: int) -> RegionSums:
        """The sums of a tile or block whose first pixel lies at `corner` of the whole image."""
        offset = np.array(corner)
        return replace(self, position=self.position + self.size[:, None] * offset, box=self.box + offset)

    @staticmethod
    def concatenate(parts: Sequence[RegionSums]) -> RegionSums:
        """Each part's labels follow those of the part before."""
        arrays = (name for name, value in vars(parts[0]).items() if isinstance(value, np.ndarray))
        columns: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays}
        return replace(parts[0], **columns)

    def regroup(self, mapping: Labels) -> RegionSums:
        """The sums after label k has become mapping[k]. The new labels must have no gaps."""
        order = np.argsort(mapping[1:], kind="stable")
        starts = np.flatnonzero(np.diff(mapping[1:][order], prepend=0))

        def combine(values: Floats, how: np.ufunc = np.add) -> Floats:
            return np.asarray(how.reduceat(values[order], starts))

        count, group = combine(self.count), mapping[1:] - 1
        with np.errstate(invalid="ignore"):  # a region without finite values has NaN
            share = self.count / count[group]

        def counted(values: Floats) -> Floats:
            return np.where(self.count > 0, values, 0)

        mean = combine(share * counted(self.mean))
        about_mean = counted(np.hypot(self.deviation, self.mean - mean[group]))
        return RegionSums(
            combine(self.size),
            combine(self.position),
            np.stack([combine(self.box[:, 0], np.minimum), combine(self.box[:, 1], np.maximum)], axis=1),
            count,
            mean,
            combine(np.sqrt(share) * about_mean, np.hypot),
            None if self.power is None else combine(share * counted(self.power)),
            self.scale,
        )

    def means(self) -> Floats:
        """(regions, bands) in the input's unit; taken over power if that is amplitude or dB."""
        if self.power is not None:
            return np.log(self.power) / NEPERS_PER_DECIBEL
        return np.hypot(self.mean, self.deviation) if self.scale == "amplitude" else self.mean

    def is_fill(self) -> NDArray[np.bool_]:
        """For each region and band, whether it is constant or, under speckle, nearly all zeros."""
        is_power = self.scale in ("intensity", "amplitude")
        return np.asarray((self.deviation == 0) | (is_power & (self.deviation > 3 * self.mean)))

    def table(self, band_names: Sequence[str] | None = None) -> Columns:
        """The columns of `.regions`."""
        columns: Columns = {"label": np.arange(1, len(self.size) + 1), "size": self.size.astype(np.int64)}
        rank = self.position.shape[1]
        centroids, (firsts, ends) = self.position.T / self.size, self.box.astype(np.int64).transpose(1, 2, 0)
        for headings, values in zip(_PLACES, (centroids, firsts, ends)):
            columns.update(zip(headings[-rank:], values))
        names = band_names or range(1, self.mean.shape[1] + 1)
        for name, mean, deviation in zip(names, self.means().T, self.deviation.T, strict=True):
            columns[f"mean_{name}"], columns[f"std_{name}"] = mean.copy(), deviation.copy()
        return columns

    def integrated(self, band_names: Sequence[str] | None = None) -> Columns:
        """The sum of each region's values. Decibels are summed as power, and given in dB again."""
        with np.errstate(over="ignore", divide="ignore"):
            totals = self.count * (self.mean if self.power is None else self.power)
            totals = totals if self.power is None else np.log(totals) / NEPERS_PER_DECIBEL
        names = band_names or range(1, self.mean.shape[1] + 1)
        return {f"integrated_{name}": total for name, total in zip(names, totals.T, strict=True)}


def measure_regions(
    values: NDArray[np.floating[Any]], labels: Labels, count: int, scale: str | None, threads: int
) -> RegionSums:
    """Sum `values`, with the bands last, over flat or 3-D labels 1..count. `scale` is the noise model's."""
    shapes, finite, mean, deviation = _moments(values, labels, count, threads)
    power = None
    if scale == "dB":
        with np.errstate(over="ignore"):
            power = np.clip(values, -300, 300) * values.dtype.type(NEPERS_PER_DECIBEL)
            power = _moments(np.exp(power, out=power), labels, count, threads)[2]
    places = shapes[:, 1:].reshape(-1, 3, 3)[..., -labels.ndim :]
    return RegionSums(shapes[:, 0], places[:, 0], places[:, 1:], finite, mean, deviation, power, scale)


def _moments(
    values: NDArray[np.floating[Any]], labels: Labels, count: int, threads: int
) -> tuple[Floats, Floats, Floats, Floats]:
    def measure(unit: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        shapes, sums = kernels.measure(labels, count, values, list(1 / unit), threads)
        finite, origin, total, squares = sums.transpose(2, 0, 1)
        with np.errstate(all="ignore"):  # a region without finite values has NaN
            shift = total / finite
            return shapes, finite, (origin + shift) * unit, np.sqrt(np.abs(squares / finite - shift**2)) * unit

    moments = measure(np.ones(values.shape[-1]))
    # Squares of very large or very small values leave the range of double, so those are measured again.
    largest = np.fmax.reduce(np.abs(moments[2]), axis=0, initial=0)
    if ((largest > 1e100) | ((largest < 1e-100) & (largest > 0))).any():
        return measure(power_of_two(largest))
    return moments
