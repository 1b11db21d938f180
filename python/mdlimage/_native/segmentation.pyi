"""The C++ segmentation kernels.

`planes` is (bands, rows, columns) with NaN at invalid pixels. A model is the name of a pixel model and a BAND for each
plane. A surface is None for level regions with sharp edges; otherwise it holds each band's weight and variance, the
blur, the noise's width, the slope, the floor on variances, and whether bands have gaps.
A graph is a row of statistics for each region and an EDGE for each pair of neighbours.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type _Planes = NDArray[np.float32]
type _Labels = NDArray[np.int32]
type _Floats = NDArray[np.float64]
type _Records = NDArray[np.void]
type _Model = tuple[str, _Records]
type _Surface = tuple[list[tuple[float, float]], float, float, float, float, bool]
type _Costs = tuple[float, float, float]
type _Widths = tuple[float, float, float]
type _Faces = tuple[float, _Widths]
# The values on the even scale as (bands, slices, rows, columns), the model, the blur, the labels, and their levels.
type _Levels = tuple[_Planes, _Model, _Widths, _Labels, _Planes]

KINDS: list[str]
BAND: np.dtype[np.void]
EDGE: np.dtype[np.void]

def partition(planes: _Planes, model: _Model, method: str, threads: int, /) -> tuple[_Labels, _Records, float]: ...
def segment(
    planes: _Planes,
    model: _Model,
    surface: _Surface | None,
    method: str,
    fine: bool,
    costs: _Costs,
    zones: _Labels | None,
    threads: int,
    /,
) -> tuple[_Labels, _Floats, _Records]: ...
def draft(planes: _Planes, model: _Model, surface: _Surface | None, fine: bool, costs: _Costs, /) -> _Labels: ...
def describe(
    planes: _Planes, model: _Model, surface: _Surface | None, labels: _Labels, costs: _Costs, threads: int, /
) -> tuple[_Labels, _Floats, _Records]: ...
def residual(
    planes: _Planes, model: _Model, surface: _Surface, labels: _Labels, /
) -> tuple[_Planes, _Floats, _Records]: ...
def cell_products(planes: _Planes, labels: _Labels, lags: int, /) -> NDArray[np.float32]: ...
def whitened_squares(planes: _Planes, labels: _Labels, whitening: list[list[float]], /) -> _Floats: ...
def step_phases(plane: _Planes, down: int, across: int, frequency: float, /) -> list[float]: ...
def scale_bands(
    values: NDArray[np.floating[Any]],
    valid: NDArray[np.bool_] | None,
    scalings: list[tuple[int, float, float]],
    planes: _Planes,
    top: int,
    /,
) -> None: ...
def log_sum(values: _Planes, /) -> float: ...
def tame_outliers(planes: _Planes, least_ranges: list[float], threads: int, /) -> NDArray[np.uint8]: ...
def boundaries(labels: _Labels, count: int, costs: _Costs, threads: int, /) -> _Records: ...
def merge(
    statistics: _Floats,
    edges: _Records,
    model: _Model,
    surface: _Surface | None,
    limit: float,
    min_size: float,
    threads: int,
    /,
) -> tuple[_Labels, _Floats, _Records]: ...
def log_contrast(evened: _Planes, variances: list[float], lag: int, threads: int, /) -> _Planes: ...
def merge_texture(
    log_contrast: _Planes,
    labels: _Labels,
    levels: _Floats,
    edges: _Records,
    margin: int,
    settings: tuple[float, float, float],
    threads: int,
    /,
) -> _Labels: ...
def even(planes: _Planes, model: _Model, /) -> None: ...
def describe_solids(
    values: _Planes,
    model: _Model,
    surface: _Surface,
    blur: _Widths,
    labels: _Labels,
    zones: _Labels | None,
    code: _Faces,
    threads: int,
    /,
) -> tuple[_Labels, _Floats, _Records]: ...
def faces(labels: _Labels, code: _Faces, threads: int, /) -> _Records: ...
def level_residual(levels: _Levels, threads: int, /) -> _Planes: ...
def split_by_residual(levels: _Levels, detectors: list[tuple[_Widths, list[float]]], threads: int, /) -> _Labels: ...
def move_by_mean_field(
    levels: _Levels,
    precisions: list[float],
    widths: _Widths,
    pooling: _Widths,
    cohesion: float,
    roundness: float,
    steps: int,
    are_classes: bool,
    unsettled: NDArray[np.bool_],
    threads: int,
    /,
) -> _Labels: ...
def region_costs(statistics: _Floats, model: _Model, surface: _Surface | None, /) -> _Floats: ...
def measure(
    labels: _Labels, count: int, values: NDArray[np.floating[Any]], scales: list[float], threads: int, /
) -> tuple[_Floats, _Floats]: ...
def measure_geometry(labels: _Labels, centres: _Floats, weights: list[float], threads: int, /) -> _Floats: ...
def best_outlines(
    heights: NDArray[np.uint16], relief: _Planes, spacing: list[float], least_slope: float, power: float, /
) -> tuple[_Labels, _Floats, _Floats]: ...
def label_hills(heights: NDArray[np.uint16], parts: _Labels, /) -> tuple[_Labels, int]: ...
def smooth(values: NDArray[Any], widths: list[float], threads: int, /) -> _Planes: ...
def measure_depth(inside: NDArray[np.bool_], spacing: list[float], threads: int, /) -> _Planes: ...
