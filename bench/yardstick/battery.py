"""Seeded random scenes, each with a layout, a sampling, an interior and a fault that real scans have.

    s = scene(0)
    error(mi.fit_shape(s.uv, s.samples, coil_axis=0).geometry, s)

The field of view is 100 wide, and is never told. Samples come from closed forms or from a fine raster.
"""

from dataclasses import dataclass
from itertools import product

import finufft
import numpy as np
import shapely
from shapely import affinity

from yardstick import shapes

LAYOUTS = ("blob", "polygon", "hole", "insert", "several", "contrasts")
SAMPLINGS = ("grid", "half plane", "lines", "spokes", "spiral", "random", "tracks")
INTERIORS = ("constant", "constant", "constant coils", "smooth", "smooth coils")
FAULTS = ("none", "zeros", "copies", "no noise", "pixels", "wrap", "spike", "filtered", "halo", "texture")
_ON_A_GRID = ("zeros", "pixels", "wrap")
_RASTER = 600


@dataclass(frozen=True)
class Scene:
    uv: np.ndarray  # (N, 2)
    samples: np.ndarray  # (coils, N)
    truth: shapely.Geometry
    layout: str
    sampling: str
    interior: str
    fault: str


def scene(seed: int) -> Scene:
    rng = np.random.default_rng([seed, 14])
    fault, layout, interior = FAULTS[seed % len(FAULTS)], str(rng.choice(LAYOUTS)), str(rng.choice(INTERIORS))
    sampling = str(rng.choice(SAMPLINGS[: 2 if fault == "pixels" else 3] if fault in _ON_A_GRID else SAMPLINGS))
    if sampling not in ("grid", "spokes", "spiral"):  # too few samples for a varying phase
        interior = interior.replace("smooth", "constant")
    (parts, truth), (uv, taken) = _layout(rng, layout), _sampling(rng, sampling)
    coils = int(rng.integers(2, 9)) if "coils" in interior else 1
    size = 2 * int(np.abs(uv).max() * 200 + 8) if fault == "pixels" else _RASTER
    samples = _samples(rng, parts, uv, coils, "smooth" in interior, fault == "texture", size)
    radii = np.hypot(*uv.T) / np.hypot(*uv.T).max()
    if fault == "filtered":
        samples *= np.exp(-rng.uniform(0.3, 1.5) * radii**2)
    if fault == "halo":  # scatter: a share of the signal is spread far beyond the edges
        samples *= 1 + rng.uniform(0.05, 0.15) * np.exp(-2 * (np.pi * rng.uniform(5, 12) * np.hypot(*uv.T)) ** 2)
    if fault == "wrap":
        shift = rng.uniform(25, 45, 2) * rng.choice([-1, 1], 2)
        samples, truth = samples * np.exp(-2j * np.pi * uv @ shift), affinity.translate(truth, *shift)
    if fault != "no noise" and (fault != "pixels" or rng.random() < 0.5):
        deviation = np.sqrt(np.mean(np.abs(samples[:, taken]) ** 2) / 2) * 10 ** (-rng.uniform(20, 40) / 20)
        samples += rng.normal(0, deviation, (*samples.shape, 2)) @ [1, 1j]
    if fault == "copies":
        samples = np.concatenate([samples, *(samples[:1] * np.exp(1j * rng.normal()) for _ in range(3))])
    if fault == "spike":
        strength = np.abs(samples).max() * 10 ** rng.uniform(-1.3, 0.7)
        samples[:, rng.choice(np.flatnonzero(taken))] += strength * np.exp(2j * np.pi * rng.random(len(samples)))
    if fault == "zeros":
        taken &= np.abs(uv[:, 0]) < 0.8 * np.abs(uv[:, 0]).max()
        samples, taken = samples * taken, np.ones(len(uv), bool)
    return Scene(uv[taken], samples[:, taken] * 10 ** rng.uniform(-6, 6), truth, layout, sampling, interior, fault)


def error(found: shapely.Geometry, s: Scene) -> float:
    """The misclassified share of the area. On a grid, an object may be found in any period."""

    def folded(shape: shapely.Geometry) -> shapely.Geometry:
        copies = [affinity.translate(shape, *shift) for shift in product((-100, 0, 100), repeat=2)]
        return shapely.union_all(copies).intersection(shapely.box(-50, -50, 50, 50))

    a, b = (folded(found), folded(s.truth)) if s.fault == "wrap" else (found, s.truth)
    return a.symmetric_difference(b).area / s.truth.area


def _blob(rng: np.random.Generator, radius: float, centre: np.ndarray | float = 0.0) -> shapely.Polygon:
    return shapely.Polygon(shapes.blob(rng, radius) + centre).buffer(0)


def _layout(rng: np.random.Generator, kind: str) -> tuple[list[tuple[shapely.Polygon, float]], shapely.Geometry]:
    """Polygons with the step across each, and what is solid."""
    if kind == "polygon":
        count = rng.integers(3, 7)
        angles = 2 * np.pi * (np.arange(count) + rng.uniform(-0.2, 0.2, count) + rng.random()) / count
        body = shapely.Polygon(np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(22, 36, 2) + rng.uniform(-5, 5, 2))
        return [(body, 1.0)], body
    if kind in ("several", "contrasts"):
        count = rng.integers(2, 4)
        places = 24 * np.exp(2j * np.pi * (np.arange(count) / count + rng.random()))
        bodies = [_blob(rng, rng.uniform(11, 14), np.array([z.real, z.imag])) for z in places]
        steps = rng.uniform(0.4, 1, count) if kind == "contrasts" else np.ones(count)
        return list(zip(bodies, steps)), shapely.union_all(bodies)
    body = _blob(rng, rng.uniform(18, 27) if kind == "blob" else 28)
    if kind == "blob":
        return [(body, 1.0)], body
    centre, wall = (shapely.Point(xy) for xy in shapely.maximum_inscribed_circle(body).coords)
    inner = affinity.scale(centre.buffer(centre.distance(wall) * rng.uniform(0.4, 0.6)), 1, rng.uniform(0.7, 1))
    if kind == "hole":
        return [(body, 1.0), (inner, -1.0)], body.difference(inner)
    return [(body, 1.0), (inner, rng.choice([rng.uniform(-0.7, -0.4), rng.uniform(0.4, 1.5)]))], body


def _sampling(rng: np.random.Generator, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and which of them were taken."""
    reach = int(rng.integers(8, 15))
    if kind in ("grid", "half plane", "lines"):
        axis = np.arange(-reach, reach + rng.integers(2))
        z = np.add.outer(1j * axis, axis).ravel()
        lines = axis[(np.abs(axis) < 4) | (rng.random(len(axis)) < 0.6)]
        taken = {"grid": np.ones(len(z), bool), "half plane": z.imag > -2, "lines": np.isin(z.imag, lines)}[kind]
        return np.c_[z.real, z.imag] / 100, taken
    if kind == "spokes":
        count = rng.integers(10, 24)
        z = np.outer(np.exp(1j * np.pi * np.arange(count) / count), np.arange(-reach - 3, reach + 3) + 0.5)
    elif kind == "spiral":
        arms, t = rng.integers(1, 7), np.linspace(0, 1, 1500) ** rng.uniform(0.5, 1)
        z = np.outer(np.exp(2j * np.pi * np.arange(arms) / arms), (t * np.exp(2j * np.pi * t * reach / arms))[::arms])
        z *= reach
    elif kind == "random":
        z = rng.normal(0, reach / 2, (rng.integers(200, 500), 2)) @ [1, 1j]
    else:  # the baselines of an array of telescopes as the Earth turns
        stations = rng.normal(0, 1, (10, 2)) @ [1, 1j] * rng.uniform(0.2, 1, 10)
        baselines = np.subtract.outer(stations, stations)[np.triu_indices(10, 1)]
        z = np.outer(baselines / np.abs(baselines).max(), np.exp(1j * np.linspace(0, rng.uniform(1.2, 2.2), 30)))
        z = 1.4 * reach * (z.real + 1j * rng.uniform(0.6, 1) * z.imag)
    return np.c_[z.real.ravel(), z.imag.ravel()] / 100, np.ones(z.size, bool)


def _samples(
    rng: np.random.Generator,
    parts: list[tuple[shapely.Polygon, float]],
    uv: np.ndarray,
    coils: int,
    smooth: bool,
    textured: bool,
    size: int,
) -> np.ndarray:
    phases = np.exp(2j * np.pi * rng.random((coils, 1))) * rng.uniform(0.5, 1, (coils, 1))
    if not (smooth or textured) and size == _RASTER:
        rings = [(np.array(shapely.orient_polygons(polygon).exterior.coords)[:-1], step) for polygon, step in parts]
        return phases * sum(step * shapes.transform(ring, uv) for ring, step in rings)
    x, y = np.meshgrid(*[(np.arange(size) - size // 2) * 100 / size] * 2)
    image = sum(step * shapely.contains_xy(polygon, x, y) for polygon, step in parts).astype(complex)
    if textured:
        waves = zip(*rng.normal(0, 0.3, (2, 12)), rng.uniform(0, 2 * np.pi, 12))
        image *= 1 + rng.uniform(0.005, 0.02) * sum(np.cos(u * x + v * y + phase) for u, v, phase in waves)
    images = [image] * coils
    if smooth:
        z, (a, b, c, d) = (x + 1j * y) / 100, rng.normal(0, [3, 3, 5, 5])
        image = image * np.exp(1j * (a * z.real + b * z.imag + c * abs(z) ** 2 + d * z.real * z.imag))
        places = np.exp(2j * np.pi * (np.arange(coils) / coils + rng.random()))
        images = [image * np.exp(1j * (z * p.conj()).imag) / (1 + 3 * abs(z - 0.6 * p) ** 2) for p in places]
    sums = finufft.nufft2d2(*(2 * np.pi * 100 / size * uv.T[::-1]).copy(), np.array(images), eps=1e-7, nthreads=1)
    return phases * sums * (100 / size) ** 2
