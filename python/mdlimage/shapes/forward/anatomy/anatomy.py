"""A scene of an earlier image with lesions in it, as coils with smooth gains see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdlimage._types import Complexes, Floats
from mdlimage.shapes.curves.canvas import Canvas
from mdlimage.shapes.curves.chebyshev_grid import ChebyshevGrid
from mdlimage.shapes.curves.curve import Curve
from mdlimage.shapes.curves.quadrature import Precision, SmoothPath
from mdlimage.shapes.forward.anatomy.earlier_image import EarlierImage
from mdlimage.shapes.forward.anatomy.lesion import Lesion
from mdlimage.shapes.forward.anatomy.tissues import Healthy, Insert, Replaced, Tissue
from mdlimage.shapes.forward.fourier.cosine_field import rescaled
from mdlimage.shapes.forward.fourier.interiors import Columns, Piece, Rows
from mdlimage.shapes.forward.fourier.samples import FourierSamples
from mdlimage.shapes.forward.fourier.smooth_interior import Lighting, SmoothInterior
from mdlimage.shapes.forward.fourier.waves import Frequencies, Waves
from mdlimage.shapes.forward.parameters import Estimate

# These are in cycles across the earlier image.
_GAIN_CYCLES = 8  # how far multiplying by the gains widens the image's spectrum
_HIDDEN_CYCLES = 48  # the least detail kept of the tissue that a lesion hides
_GAIN_JACOBIAN_CYCLES = 16  # higher frequencies say little about the gains, so their Jacobian leaves them out
_TYPICAL_TEXTURE = 0.05  # as a share of the level of bright tissue
_MOST_TEXTURE = 0.1  # as a share of the step into a lesion; stronger texture could imitate an edge
_ROUGH = Precision(1e-3, equispaced=True)  # enough for derivatives
_GAIN_MAP_SIZE = 16
_FIRST_PHASE_MODES = 20
_ROUGH_SHARE = 0.8  # of the strongest texture allowed, above which a lesion counts as rough
_SMOOTHED_TEXTURE = _TYPICAL_TEXTURE / 20
_PROBE_RADII = (0.3, 0.7)  # the tissue under a new lesion is read at these shares of the way to its outline


@dataclass(frozen=True, eq=False)
class Patch:
    """Some tissue on a grid, with the weights of a quadrature."""

    tissue: Tissue
    lighting: Lighting
    waves: Waves
    weights: Floats | float

    @cached_property
    def masses(self) -> NDArray[Any]:
        return np.asarray(self.weights * self.tissue.values(self.lighting.places))

    @cached_property
    def samples(self) -> Complexes:
        return self.waves.transform(self.masses * self.lighting.density)

    @cached_property
    def slopes(self) -> tuple[NDArray[np.intp], NDArray[Any]]:
        """`Tissue.slopes` of the masses."""
        indices, slopes = self.tissue.slopes(self.lighting.places)
        return indices, slopes * self.weights


class _Filling(NamedTuple):
    grid: ChebyshevGrid
    patch: Patch


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The `FourierInterior` of lesions. Its parameters are the gains', the registration's, then each lesion's."""

    earlier: EarlierImage
    coils: SmoothInterior
    registration: Floats
    level: complex | None  # of every lesion, if the caller gave it
    lesions: tuple[Lesion, ...] = ()
    texture: float = _TYPICAL_TEXTURE
    is_adjustable: bool = False  # whether more than the image's motion is fitted
    exact_jacobian = False
    is_flat = False

    @classmethod
    def unmoved(
        cls, earlier: EarlierImage, level: complex | None, images: Complexes, canvas: Canvas, data: FourierSamples
    ) -> Anatomy:
        """Return the anatomy where the image has it, with the phase of the zero-filled images, and no gains yet."""
        area = float(np.mean(np.abs(earlier.raster.values) ** 2) * np.prod(np.ptp(earlier.raster.box, axis=0)))
        coils = SmoothInterior.over(earlier.raster.box, area, images, canvas, data, _FIRST_PHASE_MODES)
        return cls(earlier, coils, np.zeros(len(earlier.deviations(False))), level)

    def with_lesion(self, curve: Curve, highest: float) -> Anatomy:
        """Return the anatomy with a new lesion for a curve, at first of the level of the tissue there."""
        places = _places(curve.vertices)
        within = np.outer(_PROBE_RADII, places - places.mean()) + places.mean()
        base = self._healthy(self._hidden_cycles).values(within).mean() if self.level is None else self.level
        lesion = Lesion.inside(curve.vertices, highest, complex(base), self.level is not None)
        return replace(self, lesions=(*self.lesions, lesion))

    @property
    def linear(self) -> int:
        return self.coils.linear

    @cached_property
    def first_own(self) -> int:
        """How many parameters the gains have. The anatomy's own follow."""
        return self.coils.linear + len(self.coils.phases)

    @cached_property
    def lesion_columns(self) -> list[slice]:
        """Where each lesion lies among the anatomy's own parameters."""
        ends = accumulate((len(lesion.amplitudes) for lesion in self.lesions), initial=len(self.registration))
        return [slice(*pair) for pair in pairwise(ends)]

    @cached_property
    def _own_prior(self) -> tuple[Floats, Floats]:
        deviations = [
            self.earlier.deviations(self.is_adjustable),
            *(lesion.deviations(self.texture) for lesion in self.lesions),
        ]
        values = [self.registration, *(lesion.amplitudes for lesion in self.lesions)]
        return np.concatenate(deviations) ** -2.0, np.concatenate(values)

    def prior(self) -> tuple[Floats, Floats]:
        precisions, values = zip(self.coils.prior(), self._own_prior)
        return np.concatenate(precisions), np.concatenate(values)

    def moved(self, step: Floats) -> Anatomy:
        own = step[self.first_own :]
        return replace(
            self,
            coils=self.coils.moved(step[: self.first_own]),
            registration=self.registration + own[: len(self.registration)],
            lesions=tuple(lesion.moved(own[columns]) for lesion, columns in zip(self.lesions, self.lesion_columns)),
        )

    def retuned(self, variances: Floats) -> Anatomy:
        texture = self.texture
        if self.lesions and self.level is None:
            modes = np.concatenate([np.arange(columns.start + 2, columns.stop) for columns in self.lesion_columns])
            precisions, values = (array[modes] for array in self._own_prior)
            determined = len(modes) - precisions @ variances[self.first_own :][modes]
            texture = rescaled(texture, float(precisions @ values**2), float(determined), _TYPICAL_TEXTURE)
            texture = min(texture, self._most_texture)
        return replace(self, coils=self.coils.retuned(variances[: self.first_own]), texture=texture)

    @property
    def _most_texture(self) -> float:
        return _MOST_TEXTURE * max([_TYPICAL_TEXTURE, *(abs(lesion.step) for lesion in self.lesions)])

    @property
    def is_rough(self) -> bool:
        """Whether the texture is about as strong as it may be, which suggests that it imitates a missing curve."""
        return self.texture > _ROUGH_SHARE * self._most_texture

    def smoothed(self) -> Anatomy:
        """Return the anatomy with level lesions, under a prior that keeps them so for a while."""
        lesions = tuple(
            replace(own, amplitudes=own.amplitudes * (np.arange(len(own.amplitudes)) < 2)) for own in self.lesions
        )
        return replace(self, lesions=lesions, texture=_SMOOTHED_TEXTURE)

    def _healthy(self, kept: float) -> Healthy:
        return Healthy(self.earlier, self.registration, kept)

    def at(self, points: Floats) -> Complexes:
        """Return the gains times the step into the nearest lesion, or times 1 if there is none."""
        if not self.lesions:
            return self.coils.at(points)
        centres = np.array([lesion.centre for lesion in self.lesions])
        steps = np.array([lesion.step for lesion in self.lesions])
        if self.level is not None:
            steps = self.level - self._healthy(self._hidden_cycles).values(centres)
        return np.asarray(self.coils.at(points) * steps[np.abs(_places(points)[:, None] - centres).argmin(axis=1)])

    @property
    def _hidden_cycles(self) -> float:
        return _HIDDEN_CYCLES / self.earlier.side

    def _kept(self, reach: Floats) -> float:
        """Return the frequency up to which the earlier image can reach samples with this largest |u| and |v|."""
        return float(reach.max()) + _GAIN_CYCLES / self.earlier.side

    def _patch(
        self,
        tissue: Tissue,
        axes: tuple[Floats, Floats],
        weights: Floats | float,
        uv: Frequencies,
        precision: Precision,
    ) -> Patch:
        return Patch(tissue, self.coils.lighting(axes), Waves(uv, *axes, precision.tolerance), weights)

    def backdrop(self, uv: Frequencies, precision: Precision) -> Patch:
        """Return the anatomy without lesions, on a grid just fine enough that nothing aliases onto the samples."""
        kept = self._kept(np.array([np.abs(uv.u).max(), np.abs(uv.v).max()]))
        step = 1 / (kept + self.earlier.highest(kept))
        x, y = (np.arange(low, high, step) for low, high in self.earlier.reach.T)
        return self._patch(self._healthy(kept), (x, y), step**2, uv, precision)

    def fill(self, curve: Curve, data: FourierSamples, precision: Precision) -> Piece:
        kept = max(self._kept(data.reach), self._hidden_cycles)
        nearest = int(np.argmin([abs(lesion.centre - complex(*curve.coefficients[0])) for lesion in self.lesions]))
        lesion, first = self.lesions[nearest], self.lesion_columns[nearest].start
        tissue = Insert(lesion, first) if curve.own_contrast else Replaced(self._healthy(kept), lesion, first)
        detail = self.earlier.highest(kept)
        boundary = SmoothPath(curve.coefficients).nodes(data.highest + detail, precision)
        grid = ChebyshevGrid.around(boundary[:, :2], data.reach + detail, precision.tolerance)
        patch = self._patch(tissue, grid.axes, grid.weights(boundary), data.frequencies, precision)
        return Piece(curve, boundary, patch.samples, _Filling(grid, patch))

    def edge(self, piece: Piece) -> Complexes:
        return np.asarray(self.coils.at(piece.boundary[:, :2]) * _step_along(piece))

    def jacobian(self, pieces: Sequence[Piece], data: FourierSamples, rows: Rows) -> list[Columns]:
        uv = data.uv[rows.chosen]
        low = max(int(np.searchsorted(data.radii[rows.chosen], _GAIN_JACOBIAN_CYCLES / self.earlier.side)), 1)
        every, lowest = Frequencies.of(uv), Frequencies.of(uv[:low])
        whole = self.backdrop(every, _ROUGH)
        coarse = whole if low == len(uv) else self.backdrop(lowest, _ROUGH)
        shared, dense = self.coils.columns(coarse.lighting, coarse.masses, lowest)
        own = np.zeros((len(self._own_prior[0]), len(data.samples), len(uv)), np.complex128)
        for contrast, patch in _weighted(whole, pieces):
            indices, slopes = patch.slopes
            masses = (slopes[:, None] * patch.lighting.density).reshape(-1, *slopes.shape[1:])
            own[indices] += contrast * Waves(every, *patch.lighting.axes).transform(masses).reshape(-1, *own.shape[1:])
            if patch is not whole:
                more = self.coils.columns(patch.lighting, contrast * patch.masses, lowest)
                shared, dense = shared + more[0], dense + more[1]
        return [Columns(shared, dense), Columns(None, own)]

    def back_projected(
        self, pieces: Sequence[Piece], data: FourierSamples, adjoint: Complexes
    ) -> tuple[list[Floats], Floats]:
        gradient, products = np.zeros(self.first_own + len(self._own_prior[0])), []
        for contrast, patch in _weighted(self.backdrop(data.frequencies, _ROUGH), pieces):
            images = patch.waves.transposed(contrast * adjoint)
            products.append(product := (images * patch.lighting.density).sum(axis=0))
            indices, slopes = patch.slopes
            gradient[: self.first_own] += self.coils.gradient(patch.lighting, patch.masses, images)
            gradient[self.first_own + indices] += np.tensordot(slopes, product).real
        pressures = [
            (piece.kept.grid.interpolated(product, piece.boundary[:, :2]) * _step_along(piece)).real
            for piece, product in zip(pieces, products[1:])
        ]
        return pressures, gradient

    def estimates(self, covariance: Floats, data: FourierSamples) -> dict[str, Estimate]:
        """Return the registration and the gains in the caller's units, given the covariance of all parameters here."""
        stds, unit = np.sqrt(covariance.diagonal()[self.first_own :]), data.length_unit
        (x0, x1, y0, y1), shares = self.earlier.raster.extent, (np.arange(_GAIN_MAP_SIZE) + 0.5) / _GAIN_MAP_SIZE
        points = np.stack(np.meshgrid(x0 + shares * (x1 - x0), y0 + shares * (y1 - y0)), -1).reshape(-1, 2)
        to_callers = data.to_callers_coils * (data.signal_unit / unit / unit / self.earlier.scale)
        gains, variances = self.coils.mixed_at(points, to_callers, covariance[: self.first_own, : self.first_own])
        shape = (-1, _GAIN_MAP_SIZE, _GAIN_MAP_SIZE)
        return {
            "shift": Estimate(self.registration[:2] * unit, stds[:2] * unit),
            "rotation": Estimate(float(self.registration[2]), float(stds[2])),
            "gains": Estimate(gains.reshape(shape), np.sqrt(variances).reshape(shape)),
        }


def _places(points: Floats) -> Complexes:
    return np.asarray(points @ np.array([1, 1j]))


def _step_along(piece: Piece) -> NDArray[Any]:
    return np.asarray(piece.kept.patch.tissue.values(_places(piece.boundary[:, :2])))


def _weighted(backdrop: Patch, pieces: Sequence[Piece]) -> Iterator[tuple[complex, Patch]]:
    yield 1.0, backdrop
    for piece in pieces:
        yield piece.curve.contrast, piece.kept.patch
