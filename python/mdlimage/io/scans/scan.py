"""What a file of Fourier samples holds, whatever its format."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

SIGN = "sign exp(−2πj(ux + vy))"


@dataclass(frozen=True)
class Frame:
    """One slice or time point: the arguments for one call of `fit_shape`."""

    name: str
    uv: NDArray[Any]  # (N, 2)
    samples: NDArray[Any]  # (N,), or (coils, N)
    noise_variance: NDArray[Any] | None = None

    @property
    def coil_axis(self) -> int | None:
        return 0 if self.samples.ndim == 2 else None


@dataclass(frozen=True)
class Scan:
    """The frames of a file, and the convention by which they were read."""

    frames: tuple[Frame, ...]
    unit: str  # of lengths in the results
    convention: str  # a sentence for the user
    fov: float | None
    files: tuple[str, ...]


def make_frame(name: str, uv: NDArray[Any], by_coil: NDArray[Any], variance: NDArray[Any] | None = None) -> Frame:
    """Build a frame from samples, and any variances, of shape (coils, N). A single coil loses that axis."""
    if len(by_coil) > 1:
        return Frame(name, uv, by_coil, variance)
    return Frame(name, uv, by_coil[0], None if variance is None else variance[0])
