"""Seeded shape problems with exact Fourier data, and the area error that scores an estimate.

    p = problem("airplane", seed=0)
    tomia(estimate_xy, p.truth) / area(p.truth)

Truths are polygons, so their transform has a closed form that shares nothing with a quadrature.
G(u, v) is the integral of exp(-2j pi (u x + v y)) over the shape. Needs numpy and shapely.
"""

from dataclasses import dataclass

import numpy as np
import shapely

KINDS = ("airplane", "tumour", "grid", "radial", "random", "noisy")

_HALF_PLANE = [
    (0, 5),
    (0.45, 4.3),
    (0.65, 3),
    (0.65, 1.6),
    (4.6, -0.9),
    (4.6, -1.7),
    (0.65, -0.7),
    (0.5, -3.2),
    (1.9, -4.3),
    (1.9, -4.9),
    (0, -4.5),
]
AIRPLANE = np.array(_HALF_PLANE + [(-x, y) for x, y in _HALF_PLANE[-2:0:-1]], float)[::-1]


@dataclass(frozen=True)
class Problem:
    uv: np.ndarray  # (N, 2), cycles per unit length
    samples: np.ndarray  # (N,) complex, contrast 1 on an empty background
    noise_variance: float  # E|noise|^2
    truth: np.ndarray  # (V, 2) counter-clockwise vertices
    fov: float  # the shape lies in the square of this side around the origin


def problem(kind: str, seed: int = 0, truth: np.ndarray | None = None) -> Problem:
    """One noisy data set. `truth` replaces the kind's own shape; keep it within +-35."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    if kind == "airplane":  # the paper's first set-up: noise variance 0.2 at 29.9 dB fixes the size
        uv, snr, fov = _grid(21, 0.01), 29.9, 100.0
        own = AIRPLANE * 0.9029
    elif kind == "tumour":  # the paper's second set-up, background already subtracted
        uv, snr, fov = _grid(16, 0.02), 32.0, 50.0
        own = blob(rng, 11)
    else:
        snr, fov, own = (10.0 if kind == "noisy" else 25.0), 100.0, blob(rng, 22)
        if kind == "radial":  # 6 spokes
            angles, radii = np.arange(6) * np.pi / 6, (np.arange(64) - 31.5) * 0.01
            uv = np.stack([np.outer(np.cos(angles), radii), np.outer(np.sin(angles), radii)], -1).reshape(-1, 2)
        elif kind == "random":
            uv = rng.normal(0, 0.06, (120, 2))
        else:
            uv = _grid(32 if kind == "noisy" else 13, 0.01)
    truth = own if truth is None else truth
    clean = transform(truth, uv)
    variance = float(np.mean(np.abs(clean) ** 2) / 10 ** (snr / 10))
    noise = rng.normal(0, np.sqrt(variance / 2), (len(uv), 2)) @ np.array([1, 1j])
    return Problem(uv, clean + noise, variance, truth, fov)


def blob(rng: np.random.Generator, radius: float) -> np.ndarray:
    """A lobed, bent, off-centre outline with infinitely many Fourier descriptors."""
    t, k = np.linspace(0, 2 * np.pi, 360, endpoint=False), np.arange(2, 13)
    r = np.exp(np.cos(np.outer(t, k) + rng.uniform(0, 2 * np.pi, k.size)) @ (rng.normal(0, 0.5, k.size) / k**1.3))
    x, y = r * np.cos(t), r * np.sin(t)
    z = (x + 1j * (y + rng.uniform(0.1, 0.5) * x**2)) * np.exp(2j * np.pi * rng.random())
    z -= z.mean()
    z = z / np.abs(z).max() * radius * 1.3 + radius * 0.25 * (rng.uniform(-1, 1) + 1j * rng.uniform(-1, 1))
    return np.c_[z.real, z.imag]


def transform(polygon: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Exact transform of a counter-clockwise polygon's indicator function."""
    edges = np.roll(polygon, -1, axis=0) - polygon
    flux = np.outer(uv[:, 0], edges[:, 1]) - np.outer(uv[:, 1], edges[:, 0])
    terms = flux * np.sinc(uv @ edges.T) * np.exp(-2j * np.pi * uv @ (polygon + edges / 2).T)
    k2 = (uv**2).sum(1)
    return np.where(k2 > 0, 1j * terms.sum(1) / (2 * np.pi * np.where(k2 > 0, k2, 1)), area(polygon))


def area(polygon: np.ndarray) -> float:
    return float(shapely.Polygon(polygon).area)


def tomia(estimate: np.ndarray | shapely.Geometry, truth: np.ndarray) -> float:
    """Total misclassified image area: the area of the symmetric difference."""
    shape = shapely.Polygon(estimate) if isinstance(estimate, np.ndarray) else estimate
    return float(shapely.make_valid(shape).symmetric_difference(shapely.Polygon(truth)).area)


def _grid(count: int, step: float) -> np.ndarray:
    axis = (np.arange(count) - count // 2) * step
    return np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
