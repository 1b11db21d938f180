"""Loaders for the measured data in the folder that MDLIMAGE_DATA names, and the scores quoted for it.

Needs numpy, scipy, scikit-image and shapely.
"""

import os
import re
from pathlib import Path

import numpy as np
import shapely
from scipy import io, ndimage
from skimage import filters, measure, metrics
from skimage import io as image_io

DATA = Path(os.environ.get("MDLIMAGE_DATA", "data"))


def flevoland() -> tuple[np.ndarray, np.ndarray]:
    """Three linear intensity bands (581, 605, 3) and their 255 labelled regions."""
    folder = DATA / "flevoland"
    bands = [np.fromfile(folder / f"T{k}.bin", "<f4").reshape(736, 1024) for k in (11, 22, 33)]
    return np.stack(bands, -1)[121:702, 308:913], io.loadmat(folder / "dense_TrueSeg.mat")["TrueSeg"].astype(int)


def mstar(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A chip's amplitude and its mask: 0 clutter, 1 target, 2 shadow."""
    raw = path.read_bytes()
    field = {key.decode(): int(value) for key, value in re.findall(rb"(\w+)=\s*(\d+)\s*\n", raw[:4096])}
    shape = field["NumberOfRows"], field["NumberOfColumns"]
    start = field["PhoenixHeaderLength"] + field["native_header_length"]
    amplitude = np.frombuffer(raw, ">f4", shape[0] * shape[1], start).reshape(shape).astype(np.float32)
    return amplitude, np.loadtxt(f"{path}.csv", delimiter=",", dtype=int)


def silhouette(path: Path, radius: float = 30) -> np.ndarray:
    """Counter-clockwise outline of a dark object, centred and scaled to the given half-width."""
    dark = np.pad(image_io.imread(path, as_gray=True).astype(float), 2, "maximum")
    outline = max(measure.find_contours(ndimage.gaussian_filter(dark, 0.7), dark.max() / 2), key=len)[:-1, ::-1]
    outline = (outline - (outline.max(0) + outline.min(0)) / 2) * 2 * radius / np.ptp(outline, axis=0).max()
    return outline if shapely.is_ccw(shapely.LinearRing(outline)) else outline[::-1]


def ct_views(name: str, count: int) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """(sinogram, angles, spacing, true mask) with `count` evenly spread views."""
    scan = np.load(DATA / "ct" / f"{name}.npz")
    views = 7 + np.arange(count) * 180 // count
    return scan["sinogram"][views], scan["angles"][views], float(scan["spacing"]), scan["truth"]


def bottle(half_width: int = 10) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """(uv, samples (coils, N), fov, reference mask): central k-space, and the full scan's mask."""
    scan = np.load(DATA / "mri" / "bottle_cartesian.npz")
    uv, samples, fov = scan["uv"], scan["samples"], float(scan["fov"])
    coils = np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(samples, (1, 2))), (1, 2))
    image = ndimage.gaussian_filter(np.sqrt((np.abs(coils) ** 2).sum(0)), 1)
    keep = np.abs(uv * fov).max(-1) < half_width + 0.5
    return uv[keep], samples[:, keep], fov, image > 0.6 * filters.threshold_otsu(image)


def rasterize(geometry: shapely.Geometry, size: int, spacing: float, origin: float) -> np.ndarray:
    """Mask indexed [y, x]; `origin` is the index of coordinate zero (255.5 for CT, 128 for the bottle)."""
    axis = (np.arange(size) - origin) * spacing
    return shapely.contains_xy(geometry, *np.meshgrid(axis, axis))


def mcc(mask: np.ndarray, truth: np.ndarray) -> float:
    """Matthews correlation, the score of the Helsinki Tomography Challenge."""
    return float(np.corrcoef(mask.ravel(), truth.ravel())[0, 1])


def covering(labels: np.ndarray, truth: np.ndarray) -> float:
    """Area-weighted mean, over true regions, of the best intersection over union."""
    table = metrics.contingency_table(truth, labels).tocoo()
    true_size, found_size = (np.asarray(table.sum(axis)).ravel() for axis in (1, 0))
    best = np.zeros(len(true_size))
    np.maximum.at(best, table.row, table.data / (true_size[table.row] + found_size[table.col] - table.data))
    return float(best @ true_size / true_size.sum())


def class_iou(labels: np.ndarray, classes: np.ndarray, wanted: int) -> float:
    """Intersection over union of one class after each region takes its majority class (-1: ignore)."""
    known = classes >= 0
    majority = metrics.contingency_table(labels[known], classes[known]).toarray().argmax(1)
    found, truth = majority[labels[known]] == wanted, classes[known] == wanted
    return float((found & truth).sum() / (found | truth).sum())
