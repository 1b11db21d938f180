"""What a file of Fourier samples or sinograms holds, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from mdlimage.shapes.sampling import sinogram_to_fourier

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
class SinogramFrame:
    """One slice of a CT scan, for ``fit_sinogram(frame.sinogram, frame.angles, **frame.geometry)``.

    With a parallel beam it also has the Fourier samples of a `Frame`.
    """

    name: str
    angles: NDArray[Any]  # in radians
    geometry: dict[str, Any]  # those of spacing, center, source_origin and source_detector that are known
    _read: Callable[[], NDArray[Any]]
    reading_variance: NDArray[Any] | None = None  # the `noise_variance` of `fit_sinogram`, if the file has it

    coil_axis = None
    noise_variance = None

    @property
    def sinogram(self) -> NDArray[Any]:
        """Line integrals, (views, cells)."""
        return self._read()

    @property
    def uv(self) -> NDArray[Any]:
        return self._spectrum[0]

    @property
    def samples(self) -> NDArray[Any]:
        return self._spectrum[1]

    @cached_property
    def _spectrum(self) -> tuple[NDArray[Any], NDArray[Any]]:
        if "source_origin" in self.geometry:
            raise ValueError("a fan beam gives no Fourier samples: only fit_sinogram takes it")
        return sinogram_to_fourier(self.sinogram, self.angles, **self.geometry)


@dataclass(frozen=True)
class Scan:
    """The frames of a file, and the convention by which they were read."""

    frames: tuple[Frame | SinogramFrame, ...]
    unit: str  # of lengths in the results
    convention: str  # a sentence for the user
    fov: float | None
    files: tuple[str, ...]


def make_frame(name: str, uv: NDArray[Any], by_coil: NDArray[Any], variance: NDArray[Any] | None = None) -> Frame:
    """Build a frame from samples, and any variances, of shape (coils, N). A single coil loses that axis."""
    if len(by_coil) > 1:
        return Frame(name, uv, by_coil, variance)
    return Frame(name, uv, by_coil[0], None if variance is None else variance[0])
