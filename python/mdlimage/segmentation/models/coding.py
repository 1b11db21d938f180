"""Turns pixel values into what the kernels code, the same way for every part of a scene.

These terms are used throughout the segmentation:

- A *nat* is the unit of code length that goes with natural logarithms: 1.44 bits.
- *Planes* are the image's bands as the kernels take them: shifted, scaled, and NaN where invalid.
- The *even scale* is a function of the values on which the noise has the same variance at every level. It is the
  logarithm for speckle, and the square root for counts.
- The *grain* is the noise's variance on the even scale, and its correlation between neighbouring pixels.
- A *surface* is a region that may slope and have blurred edges. It is coded with Gaussian noise on the even scale.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._native import segmentation as kernels
from mdlimage._types import Floats
from mdlimage.images.pixels import Pixels
from mdlimage.segmentation.boundary_code import BoundaryCosts, FaceCosts, Widths, boundary_costs, face_costs
from mdlimage.segmentation.noise.artefacts import Fill
from mdlimage.segmentation.noise.grain import Depth, Grain
from mdlimage.segmentation.noise.sample import Sample
from mdlimage.segmentation.noise.statistics import gaussian_entropy
from mdlimage.segmentation.noise.texture import NO_TEXTURE, Texture

Planes = NDArray[np.float32]
KernelModel = tuple[str, NDArray[np.void]]
KernelSurface = tuple[list[tuple[float, float]], float, float, float, float, bool]

# Standardised values are clipped, so that an outlier cannot swamp the running sums of its neighbours.
LARGEST_DEVIATION = 1e7
POWER_RANGE = (1e-9, 1e9)
SMALLEST_MEAN = 1e-9
# Regions that are merged beyond the shortest code grow rough, and a rough region would then swallow any other.
# Adding this many typical variances to each makes their means count for more than their roughness.
_COARSENING_FLOOR = 5
# Such regions also grow wide, and the usual slope could then bridge the step between any two of them. So only this
# share of it is allowed.
_COARSENING_SLOPE = 0.25
_LEAST_OUTLIER_RANGE = 2  # in standard deviations: an outlier's neighbours are taken to span at least this range


class Properties(NamedTuple):
    """The fields of a `NoiseModel` that a user may fix, other than its kind. None means unknown or not applicable."""

    scale: str | None = None
    looks: float | None = None
    correlation: tuple[float, float] | float | None = None
    gain: float | None = None
    blur: float | None = None
    slope: float | None = None
    texture: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Coding:
    """Everything that the estimate fixes. Arrays have an entry for each band in `bands`.

    Each kind of noise turns values into planes, and its C++ half turns those onto a scale where the noise is even.
    """

    kernel: str  # the name of the C++ pixel model
    band_count: int  # of the image
    bands: NDArray[np.intp]  # those that are neither constant nor copies
    offset: Floats
    unit: Floats
    fills: tuple[Fill, ...]
    band_share: Floats  # how much each band counts, given how much of its noise the others repeat
    log_steps: Floats  # the log of how many steps of the values' precision fit in a unit of the even scale
    least_variance: Floats  # the variance that rounding alone gives, on the even scale
    known_variance: Floats | None = None  # on the even scale, if it is not to be measured

    grain: Grain
    blur: float = 0.0  # the standard deviation of an edge's profile, in pixels
    slope: float = 0.0  # of a typical region, in standard deviations of the noise for each pixel
    texture: Texture = NO_TEXTURE
    depth: Depth | None = None  # the noise and the blur through the slices of a volume
    has_gaps: bool = False  # whether pixels may lack some of their bands
    has_outliers: bool = False  # whether lone extreme pixels are noise
    is_even: bool = False  # whether regions are coded as surfaces even if they are level and sharp
    is_intricate: bool = False  # whether regions of a few pixels are likely, and worth a slower search

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _frozen(self) == _frozen(other)

    def __hash__(self) -> int:
        return hash(_frozen(self))

    @cached_property
    def share(self) -> Floats:
        """How much a pixel of each band counts."""
        return self.grain.independence * self.band_share / (1 if self.depth is None else self.depth.length)

    @property
    def per_deviation(self) -> Floats:
        """For each band, the factor from the even scale to standard deviations of the noise in an independent pixel."""
        return np.sqrt(self.share / self.grain.variance)

    @property
    def sides(self) -> Widths:
        return (1, 1, 1) if self.depth is None else self.depth.sides

    @property
    def blurs(self) -> Widths:
        return 0 if self.depth is None else self.depth.blur, self.blur, self.blur

    @property
    def correlation_lengths(self) -> Floats:
        """(bands, 3): through the slices, down and across."""
        through = np.ones(len(self.bands)) if self.depth is None else self.depth.length
        return np.column_stack([through, np.maximum(self.grain.length, self.grain.repeats)])

    @property
    def has_surfaces(self) -> bool:
        """Whether regions are surfaces. If not, they are level and sharp, and the exact likelihood codes them."""
        return self.blur > 0 or self.slope > 0 or self.has_gaps or self.depth is not None or self.is_even

    @property
    def lost_on_even_scale(self) -> float:
        """The share of a pixel's evidence that surfaces lose, by taking the noise on the even scale to be Gaussian."""
        return 0.0

    def boundary_costs(self, coarseness: float) -> BoundaryCosts:
        independence = float(self.grain.independence.max())
        return boundary_costs(independence, len(self.bands), coarseness, among_surfaces=self.has_surfaces)

    def as_levels(self) -> Coding:
        """The coding of regions that are level, and are fitted on the even scale."""
        return replace(self, slope=0.0, is_even=True)

    def without_blur(self) -> Coding:
        return replace(self, blur=0.0, depth=self.depth and replace(self.depth, blur=0.0))

    def face_costs(self, coarseness: float) -> FaceCosts:
        through, down, across = self.correlation_lengths.min(axis=0).tolist()
        return face_costs(self.sides, (through, down, across), coarseness, is_blurred=any(self.blurs))

    def refitted(self, given: Properties, grain: Grain, **changes: Any) -> Coding:
        """The coding with this grain and these changes. What the user or the kind of noise has fixed is kept."""
        if given.correlation is not None:
            grain = replace(grain.correlated(np.array(given.correlation)), repeats=np.ones_like(grain.repeats))
        known = self.known_variance
        variance = np.maximum(grain.variance, self.least_variance) if known is None else known
        changes |= {name: value for name in ("blur", "slope") if (value := getattr(given, name)) is not None}
        return replace(self, grain=replace(grain, variance=variance), **changes)

    def kernel_model(self, *, for_regions: bool = True) -> KernelModel:
        """The pixel model as the kernels take it, for `segment`'s regions or for the paper's leaves."""
        bands = np.zeros(len(self.bands), kernels.BAND)
        bands["weight"], bands["floor"] = self._weight(), SMALLEST_MEAN
        return self.kernel, bands

    def surface(self, *, coarsening: bool = False) -> KernelSurface:
        floor = float(np.mean(self.least_variance / self.grain.variance)) + _COARSENING_FLOOR * coarsening
        bands = list(zip(self.share.tolist(), self.grain.variance.tolist()))
        slope = self.slope * (_COARSENING_SLOPE if coarsening else 1)
        return bands, max(self.blurs), self.grain.width, slope, floor, self.has_gaps

    def kernel_arguments(self, *, coarsening: bool = False) -> tuple[KernelModel, KernelSurface | None]:
        return self.kernel_model(), self.surface(coarsening=coarsening) if self.has_surfaces else None

    def properties(self, given: Properties) -> Properties:
        """What was given, and what was found of the rest."""
        down, across = np.median(self.grain.correlation, axis=0).tolist()
        return given._replace(
            correlation=(down, across), blur=self.blur, slope=self.slope, texture=self.texture.strength
        )

    def findings(self) -> dict[str, Any]:
        """The fields of a `NoiseModel` that can only be found."""
        found = {"fill": tuple(dict.fromkeys(fill.value for fill in self.fills)), "outliers": self.has_outliers}
        if self.depth is None:
            return found
        return found | {"slice_correlation": float(np.median(self.depth.correlation)), "slice_blur": self.depth.blur}

    def standardize(
        self, pixels: Pixels, threads: int = 1, counted: NDArray[np.bool_] | None = None
    ) -> tuple[Planes, float]:
        """Return (bands, rows, columns), NaN where invalid, and the nats that no labelling changes.

        Those nats are for the `counted` pixels, or for all.
        """
        planes = np.empty((len(self.bands), *pixels.values.shape[:2]), np.float32)
        pixel_cost = self._surface_pixel_cost() if self.has_surfaces else self._pixel_cost()
        scalings = list(zip(self.bands.tolist(), self.offset.tolist(), (1 / self.unit).tolist()))

        def fill(rows: slice) -> float:
            values, valid = pixels.values[rows], None if pixels.valid is None else pixels.valid[rows]
            kernels.scale_bands(values, valid, scalings, planes, rows.start)
            self._finish(planes[:, rows], (values[..., band] for band in self.bands))
            coded = planes[:, rows].reshape(len(planes), -1)
            if counted is not None:
                coded = coded.compress(counted.reshape(planes.shape[1:])[rows].ravel(), axis=1)
            counts = coded.shape[1] if valid is None else np.array([np.count_nonzero(band == band) for band in coded])
            varying = self._log_stretch(coded) if self.has_surfaces else self._value_cost(coded)
            return float(self.share @ (pixel_cost * counts + varying))

        base_cost = sum(pixels.map_strips(fill, threads))
        if pixels.has_gaps and not self.has_gaps and pixels.valid is not None:
            _bridge_gaps(planes, pixels.valid)
        return planes, base_cost

    def tame_outliers(self, planes: Planes, threads: int) -> NDArray[np.bool_]:
        """Move lone outliers towards their neighbours, in place. Returns the pixels too far out to be noise."""
        least_ranges = _LEAST_OUTLIER_RANGE * np.sqrt(self.grain.variance)
        return kernels.tame_outliers(planes, least_ranges.tolist(), threads).view(np.bool_)

    def planes_of(self, sample: Sample) -> Planes:
        planes, values = np.empty(sample.values.shape, np.float32), sample.values * sample.unit[:, None, None]
        for plane, band, offset, factor in zip(planes, values, self.offset.tolist(), (1 / self.unit).tolist()):
            kernels.scale_bands(band[..., None], None, [(0, offset, factor)], plane[None], 0)
        self._finish(planes, values)
        return planes

    def _finish(self, planes: Planes, originals: Iterable[NDArray[Any]]) -> None:
        """Turn scaled values into planes, in place. `originals` are the same bands in the image's unit."""
        with np.errstate(all="ignore"):
            self._transform(planes)

    def _surface_pixel_cost(self) -> Floats:
        return self.log_steps + gaussian_entropy(self.grain.variance)

    def _transform(self, planes: Planes) -> None:
        """Turn values, less `offset` and over `unit`, into planes, in place."""
        raise NotImplementedError

    def _weight(self) -> Floats:
        """What multiplies the pixel model's cost."""
        return self.share

    def _pixel_cost(self) -> Floats:
        """The nats of an independent pixel that the pixel model leaves out, and that do not depend on its value."""
        return self.log_steps + gaussian_entropy(1.0)

    def _value_cost(self, values: Planes) -> Floats | float:
        """The omitted nats that do depend on the value, summed over the pixels of (bands, pixels) that are not NaN."""
        return 0.0

    def _log_stretch(self, values: Planes) -> Floats | float:
        """The log Jacobian of the even scale, less that at a typical level, summed over (bands, pixels)."""
        return 0.0


def shared_fields(sample: Sample, offset: Floats, unit: Floats) -> dict[str, Any]:
    """The fields of a `Coding` that every kind fills alike, from an offset and a unit in those of the sample."""
    return {
        "band_count": sample.band_count,
        "bands": sample.bands,
        "offset": offset * sample.unit,
        "unit": np.maximum(unit * sample.unit, np.finfo(np.float64).tiny),
        "fills": sample.fills,
        "grain": Grain.white(np.ones(len(unit))),
    }


def _bridge_gaps(planes: Planes, valid: NDArray[np.bool_]) -> None:
    """Give each missing value the nearest one of its band, for a coding that does not allow gaps."""
    from scipy import ndimage

    for plane in planes:
        if (gaps := valid & np.isnan(plane)).any():
            rows, columns = ndimage.distance_transform_edt(np.isnan(plane), return_distances=False, return_indices=True)
            plane[gaps] = np.nan_to_num(plane[rows[gaps], columns[gaps]], nan=1)


def _frozen(value: Any) -> Any:
    if is_dataclass(value):
        return tuple(_frozen(getattr(value, field.name)) for field in fields(value))
    return value.tobytes() if isinstance(value, np.ndarray) else value
