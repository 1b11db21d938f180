"""What a user would do instead of fitting a contour, each at its best.

Each returns the outline (V, 2) for a `shapes.Problem`. Needs numpy, scipy, scikit-image, shapely.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import shapely
from scipy import optimize
from skimage import measure

from yardstick.shapes import Problem, area, tomia


def zero_filled(p: Problem) -> np.ndarray:
    """Adjoint transform, cut at the threshold that the truth shows to be best."""
    x, _, adjoint = _operators(p, p.fov, 128)
    image = adjoint(p.samples)
    outlines = [_outline(x, image, level * image.max()) for level in np.arange(0.2, 0.8, 0.05)]
    return min(outlines, key=lambda o: tomia(o, p.truth))


def total_variation(p: Problem) -> np.ndarray:
    """TV reconstruction within [0, 1], cut at 1/2; the truth picks the weight and the window."""
    scale = 30 / np.sqrt(area(p.truth))
    if np.abs(p.truth).max() < p.fov / 10:  # far below the resolution limit: zoom in, run long
        runs = [tv_once(p, w * scale, 3.5 * np.abs(p.truth).max(), 48, 3000) for w in (0.001, 0.01, 0.1)]
    else:
        runs = [tv_once(p, w * scale, p.fov) for w in (0.3, 1, 3, 6)]
    return min(runs, key=lambda o: tomia(o, p.truth))


def tv_once(p: Problem, weight: float, fov: float, size: int = 96, iterations: int = 300) -> np.ndarray:
    """One FISTA solve of chi-square + weight * perimeter."""
    x, forward, adjoint = _operators(p, fov, size)
    probe = np.random.default_rng(0).random((size, size))
    for _ in range(15):
        probe = adjoint(forward(probe / np.linalg.norm(probe)))
    step = 1 / (1.05 * np.linalg.norm(probe))
    mu = weight * (fov / size) * p.noise_variance / 2 * step
    image, ahead, dual, t = np.zeros((size, size)), np.zeros((size, size)), np.zeros((2, size, size)), 1.0
    for _ in range(iterations):
        target = ahead - step * adjoint(forward(ahead) - p.samples)
        for _ in range(3):
            smooth = np.clip(target + mu * _divergence(dual), 0, 1)
            dual[0, :-1] += np.diff(smooth, axis=0) / (8 * mu)
            dual[1, :, :-1] += np.diff(smooth, axis=1) / (8 * mu)
            dual /= np.maximum(1, np.hypot(*dual))
        new, t_new = np.clip(target + mu * _divergence(dual), 0, 1), (1 + np.sqrt(1 + 4 * t * t)) / 2
        image, ahead, t = new, new + (t - 1) / t_new * (new - image), t_new
    return _outline(x, image, 0.5)


def paper_recipe(p: Problem, max_order: int = 8, nodes: int = 64) -> np.ndarray:
    """The published procedure in NumPy: BFGS on finite differences, a falling length penalty, MDL."""
    t, weights = np.polynomial.legendre.leggauss(nodes)
    t, weights = (t + 1) / 2, weights / 2
    k2 = (p.uv**2).sum(1)
    radius = np.sqrt(np.abs(p.samples).max() / np.pi)
    theta, best = np.array([0, 0, radius, 0, 0, radius]), (np.inf, np.empty(0))

    def objective(theta: np.ndarray, alpha: float, basis: np.ndarray, slope: np.ndarray) -> float:
        s, ds = basis @ theta.reshape(-1, 2), slope @ theta.reshape(-1, 2) * weights[:, None]
        flux = np.exp(-2j * np.pi * (p.uv @ s.T)) @ ds
        model = 1j * (p.uv[:, 0] * flux[:, 1] - p.uv[:, 1] * flux[:, 0]) / (2 * np.pi * np.where(k2 > 0, k2, 1))
        model[k2 == 0] = s[:, 0] @ ds[:, 1]
        return float((np.abs(p.samples - model) ** 2).sum() / p.noise_variance + alpha * np.hypot(*ds.T).sum())

    for order in range(1, max_order + 1):
        bases = _harmonics(t, order)
        for alpha in (100 / radius, 10 / radius, 1 / radius, 0):
            result = optimize.minimize(
                objective, theta, (alpha, *bases), "BFGS", options={"maxiter": 100, "gtol": 1e-2}
            )
            theta = result.x
        length = result.fun + (4 * order + 1) / 2 * np.log(2 * len(p.uv))
        if length < best[0]:
            best = length, _harmonics(np.arange(512) / 512, order)[0] @ theta.reshape(-1, 2)
        theta = np.r_[theta, np.zeros(4)]
    return best[1]


def _harmonics(t: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    omega = 2 * np.pi * np.arange(1, order + 1)
    cos, sin = np.cos(np.outer(t, omega)), np.sin(np.outer(t, omega))
    basis = np.c_[np.ones_like(t), np.stack([cos, sin], -1).reshape(len(t), -1)]
    return basis, np.c_[np.zeros_like(t), np.stack([-omega * sin, omega * cos], -1).reshape(len(t), -1)]


def _operators(p: Problem, fov: float, size: int) -> tuple[np.ndarray, Callable, Callable]:
    x = (np.arange(size) - size / 2 + 0.5) * fov / size
    ex, ey = (np.exp(-2j * np.pi * np.outer(p.uv[:, i], x)) * fov / size for i in (0, 1))
    return x, lambda image: ((ey @ image) * ex).sum(1), lambda r: (ey.conj().T @ (r[:, None] * ex.conj())).real


def _divergence(dual: np.ndarray) -> np.ndarray:
    out = dual[0] + dual[1]
    out[1:] -= dual[0, :-1]
    out[:, 1:] -= dual[1, :, :-1]
    return out


def _outline(x: np.ndarray, image: np.ndarray, level: float) -> np.ndarray:
    found = measure.find_contours(np.pad(image, 1, constant_values=min(image.min(), 0)), level)
    largest = max((c for c in found if len(c) > 3), key=lambda c: shapely.Polygon(c).area, default=np.eye(3, 2))
    return x[0] + (largest[:, ::-1] - 1) * (x[1] - x[0])


def bart_seconds(uv: np.ndarray, samples: np.ndarray, fov: float) -> float:
    """BART's time, on one thread, for one TV image of (coils, N) Cartesian samples: ESPIRiT, then `pics`."""
    grid = np.zeros((128, 128, 1, len(samples)), "c8")
    grid[(*(np.round(uv * fov).astype(int) + 64).T, 0)] = samples.T
    with tempfile.TemporaryDirectory() as folder:
        grid.ravel("F").tofile(f"{folder}/k.cfl")
        Path(folder, "k.hdr").write_text(f"# Dimensions\n128 128 1 {len(samples)}\n")
        start = time.perf_counter()
        for step in ("ecalib -m1 -r 20 k maps", "pics -S -i 100 -R T:3:0:0.01 k maps image"):
            subprocess.run(
                ["bart", *step.split()],
                cwd=folder,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                check=True,
                capture_output=True,
            )
        return time.perf_counter() - start
