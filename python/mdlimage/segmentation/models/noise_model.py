"""The description of an image's noise."""

import numbers
from dataclasses import dataclass, field

from mdlimage._checks import check_choice, check_finite, check_positive
from mdlimage.images.decibels import SCALES
from mdlimage.segmentation.models.coding import Coding, Properties
from mdlimage.segmentation.models.registry import MODELS
from mdlimage.segmentation.models.speckle import LOOKS_RANGE

KINDS = ("auto", *MODELS)
MOST_BLUR, _MOST_SLOPE = 32, 1000


@dataclass(frozen=True)
class NoiseModel:
    """The noise of an image. Build one to fix what you know; whatever is left as None is estimated.

    A result's `.model` has everything filled in, the image's unit and bands included. Pass it as `model` to code
    another part of the same scene in exactly the same way. Equal models act alike. The attributes from `deviation` on
    are only ever found, not given.

    Attributes:
        kind: "gaussian" (a mean and a variance per region), "speckle", "poisson", or "auto" to choose by code length.
        scale: For speckle, whether the values are "intensity", "amplitude" or "dB".
        looks: For speckle, the equivalent number of looks: the squared mean of the intensity over its variance.
        correlation: The correlation of the noise in neighbouring pixels, as (down, across) or one number for both.
        gain: For Poisson noise, the value of one count.
        blur: The standard deviation of the Gaussian that blurs the edges, in pixels. Zero means that edges are sharp.
        slope: How much a typical region's level changes from one pixel to the next, in standard deviations of the
            noise. Zero means that all regions are level.
        texture: From 0 to 1, how far a boundary must stand out from the variation inside regions. Zero keeps every
            boundary that noise cannot explain. Volumes have no texture.
        deviation: For Gaussian noise, its typical standard deviation in each band that was used.
        offset: For speckle and Poisson noise, the value at which there would be no noise.
        fill: Values that mark missing data, though nothing declared them. Their pixels form regions of their own.
        clipped: For Gaussian noise, values at which the data were cut off.
        outliers: Whether lone extreme pixels count as noise, and not as regions.
        slice_correlation: In a volume, the correlation of the noise in neighbouring slices.
        slice_blur: In a volume, the blur through the slices, in slices. `blur` is then that within them.
    """

    kind: str = "auto"
    scale: str | None = None
    looks: float | None = None
    correlation: tuple[float, float] | float | None = None
    gain: float | None = None
    blur: float | None = None
    slope: float | None = None
    texture: float | None = None
    # These are not arguments, so that dataclasses.replace starts a fresh estimate.
    deviation: tuple[float, ...] | None = field(default=None, init=False)
    offset: float | None = field(default=None, init=False)
    fill: tuple[float, ...] = field(default=(), init=False)
    clipped: tuple[float, ...] = field(default=(), init=False)
    outliers: bool = field(default=False, init=False)
    slice_correlation: float | None = field(default=None, init=False)
    slice_blur: float | None = field(default=None, init=False)
    coding: Coding | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, KINDS)
        if self.scale is not None:
            check_choice("scale", self.scale, SCALES)
        if self.looks is not None and not LOOKS_RANGE[0] <= check_positive("looks", self.looks) <= LOOKS_RANGE[1]:
            raise ValueError(f"looks must be from {LOOKS_RANGE[0]} to {LOOKS_RANGE[1]:,.0f}, got {self.looks}")
        if self.gain is not None:
            check_positive("gain", self.gain)
        for name, most in (("blur", MOST_BLUR), ("slope", _MOST_SLOPE), ("texture", 1)):
            if (value := getattr(self, name)) is not None and not 0 <= check_finite(name, value) <= most:
                raise ValueError(f"{name} must be from 0 to {most}, got {value}")
        if self.correlation is not None:
            object.__setattr__(self, "correlation", _check_correlation(self.correlation))
        for name, kind in ((name, kind) for kind, model in MODELS.items() for name in model.properties):
            if getattr(self, name) is None:
                continue
            if self.kind not in ("auto", kind):
                raise ValueError(f"{name} applies only to kind {kind!r}, got kind {self.kind!r}")
            object.__setattr__(self, "kind", kind)

    def __str__(self) -> str:
        parts = [self.kind if self.scale is None else f"{self.kind} in {self.scale}"]
        if self.looks is not None:
            parts.append(f"{self.looks:.3g} looks")
        if self.gain is not None:
            parts.append(f"gain {self.gain:.3g}")
        if self.offset:
            parts.append(f"offset {self.offset:.4g}")
        if self.deviation is not None and len(self.deviation) <= 4:
            parts.append(f"deviation {_listed(self.deviation, 3)}")
        if isinstance(pair := self.correlation, tuple):
            parts.append(f"correlation {pair[0]:.2f} down and {pair[1]:.2f} across" if any(pair) else "uncorrelated")
        shown = {
            f"blur {self.blur or 0:.2g} pixels": self.blur,
            f"correlation {self.slice_correlation or 0:.2f} between slices": self.slice_correlation,
            f"blur {self.slice_blur or 0:.2g} slices": self.slice_blur,
            f"slope {self.slope or 0:.2g}": self.slope,
            f"texture {self.texture or 0:.2g}": self.texture,
            f"fill {_listed(self.fill, 6)}": self.fill,
            f"clipped at {_listed(self.clipped[:4], 6)}": self.clipped,
            "lone outliers ignored": self.outliers,
        }
        return ", ".join(parts + [words for words, is_found in shown.items() if is_found])

    @property
    def given(self) -> Properties:
        return Properties(*(getattr(self, name) for name in Properties._fields))

    @staticmethod
    def found(kind: str, coding: Coding, given: Properties) -> NoiseModel:
        """The model that codes pixels in the given way."""
        model = NoiseModel(kind, *coding.properties(given))
        for name, value in (coding.findings() | {"coding": coding}).items():
            object.__setattr__(model, name, value)
        return model


def check_model(model: object, choices: tuple[str, ...] = KINDS) -> NoiseModel:
    """Return the `model` argument as a NoiseModel. `choices` are the names to list if it is none."""
    if isinstance(model, NoiseModel):
        return model
    if not isinstance(model, str):
        raise TypeError(f"model must be a NoiseModel or one of {', '.join(map(repr, choices))}, got {model!r}")
    return NoiseModel(check_choice("model", model, choices))


def coding_of(model: NoiseModel | Coding) -> Coding:
    """The coding of a model that `estimate_noise` returned."""
    if isinstance(model, Coding):
        return model
    if model.coding is None:
        raise ValueError(f"model must have been estimated, got {model}")
    return model.coding


def _listed(values: tuple[float, ...], digits: int) -> str:
    return " and ".join(f"{value:.{digits}g}" for value in values)


def _check_correlation(value: object) -> tuple[float, float]:
    pair = (value, value) if isinstance(value, numbers.Real) else value
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"correlation must be a number or a pair (down, across), got {value!r}")
    down, across = (check_finite("correlation", number) for number in pair)
    if not (0 <= down < 1 and 0 <= across < 1):
        raise ValueError(f"correlation must be at least 0 and under 1, got {value!r}")
    return down, across
