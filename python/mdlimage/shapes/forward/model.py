"""What the posterior, the search and the results need of a forward model.

Lengths are in units of the field of view, which is centred on the origin. Costs are in nats: −log likelihood is
`Rendering.misfit` plus `Noise.nats`, so the misfit of real data is χ² / 2, and that of complex data Σ|r|² / E|noise|².
"""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self

from numpy.typing import NDArray

from mdlimage._types import Floats
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.nesting import Nesting
from mdlimage.shapes.forward.parameters import Parameters
from mdlimage.shapes.forward.problem import Problem

SAME_NOISE = 0.03  # noises within this `Noise.distance` of each other count as the same


class Noise(Protocol):
    """What the residuals of some data are taken to be. Only the forward model looks inside."""

    @property
    def nats(self) -> float:
        """The normalisation of the likelihood, plus the code length of the noise's own parameters."""

    @property
    def is_coloured(self) -> bool:
        """Whether the residual is correlated, as misfit is."""

    @property
    def variance(self) -> float:
        """The mean variance of one datum's noise alone, in the caller's unit."""

    def on(self, data: Any) -> Self:
        """Return the same noise for a coarser or finer choice of the data."""

    def distance(self, other: Self) -> float:
        """Return the mean absolute log-ratio of the variances."""


class Posterior(Protocol):
    """What an estimate of the noise must know of the fit, which has absorbed some of it."""

    @property
    def determined(self) -> float:
        """The number of real parameters that the data fix."""

    def draws(self, count: int) -> Floats:
        """Return steps with the posterior's covariance, (count, parameters); the same ones every time."""


class Rendering(Protocol):
    """The data that some parameters predict. Derivatives follow `Parameters.layout`, and leave out the priors."""

    def misfit(self, noise: Any) -> float: ...

    def gradient(self, noise: Any) -> Floats:
        """Return the gradient of `misfit`."""

    def normal(self, noise: Any) -> Floats:
        """Return the Gauss-Newton form of the Hessian of `misfit`, whole and symmetric."""

    def serves(self, noise: Any) -> bool:
        """Return whether the prediction is accurate enough for this noise too."""

    def release(self) -> None:
        """Free whatever is large and can be computed again."""

    def white_noise(self, determined: float = 0.0, share: float = 1.0) -> Noise:
        """Return uncorrelated noise with a share of the residual's power, after a fit of so many parameters."""

    def refitted_noise(self, noise: Any, posterior: Posterior | None, may_colour: bool) -> Noise:
        """Return the noise that codes the residual most briefly, or `noise` itself if that is much the same."""

    def match_discs(self, noise: Any, canvas: Canvas, radii: Floats) -> tuple[NDArray[Any], Floats]:
        """Back-project the residual: return the best contrast of a disc at each pixel, and the disc's energy.

        Both are (radii, pixels). The disc would save energy · |contrast|² nats. Its energy is 0 outside the view.
        """

    def problems(self, noise: Any, nesting: Nesting) -> Iterable[Problem]:
        """Return the reasons for doubt that the residual or the sampling gives. Curves go by their index."""


class Preview(Protocol):
    """A backdrop for plots. It is kept in the result, so it must be small and pickle."""

    def __call__(self, outlines: Sequence[Floats]) -> tuple[Floats, tuple[float, float, float, float]]:
        """Return an image, [y, x], that shows these outlines, and its extent. Lengths are the caller's."""


class ForwardModel(Protocol):
    """Data, and how curves give rise to them."""

    @property
    def is_complex(self) -> bool:
        """Whether contrasts have a phase."""

    @property
    def count(self) -> int:
        """How many real numbers the data hold."""

    @property
    def highest(self) -> float:
        """The resolution, as the highest frequency that the data show."""

    @property
    def intensity_known(self) -> bool: ...

    @property
    def contrasts_can_differ(self) -> bool: ...

    @property
    def has_cheap_gradient(self) -> bool:
        """Whether a gradient takes much less time than a normal matrix."""

    @property
    def has_backdrop(self) -> bool:
        """Whether the interior predicts something outside the curves too, and so is fitted even without any."""

    @property
    def max_curves(self) -> int: ...

    @property
    def threads(self) -> int: ...

    @property
    def length_unit(self) -> float:
        """The side of the field of view, in the caller's unit."""

    @property
    def intensity_unit(self) -> float:
        """What an intensity of 1 is in the caller's unit."""

    @property
    def unit_nats(self) -> float:
        """What a description length gains when the data are coded in the caller's unit."""

    def work(self, parameters: Parameters) -> float:
        """Return about how many multiplications a normal matrix takes."""

    def below(self, frequency: float) -> Self:
        """Coarsen: return the data that show detail up to this frequency."""

    def first_noise(self) -> Noise:
        """Return white noise, far weaker than the signal, under which to fit the gains of first outlines."""

    def render(self, parameters: Parameters, noise: Any) -> Rendering:
        """Predict the data, with an error that is lost in this noise."""
