"""The size of a scene, from how quickly its samples change between neighbouring frequencies."""

import numpy as np

from mdlimage._types import Complexes, Floats

_CHOSEN = 160  # samples
_RATIO = 1.25  # between the radii tried
_SIDE_PER_RADIUS = 3.0
_NOISE_SHARES = (0.003, 0.1)  # of a sample's expected power
_PROBES = 256


def scene_side(uv: Floats, values: Complexes, widest: float) -> float:
    """Return the side of a view that holds the scene, for frequencies in order of |k| up to 1.

    Along a spiral or a telescope's track, samples lie far closer than the scene needs, so their spacing gives only the
    `widest` view. The scene is taken to be white noise in a disc, whose radius is that of the shortest description.
    """
    from scipy.linalg import cholesky, solve_triangular
    from scipy.ndimage import uniform_filter1d
    from scipy.special import j1

    narrowest = _unaliased_side(uv)
    if widest < _RATIO * narrowest or not values.any():
        return widest
    # Ranks that rise geometrically give pairs at every distance.
    ranks = np.unique(
        (np.geomspace(_CHOSEN / 4, len(uv) + _CHOSEN / 4, _CHOSEN, endpoint=False) - _CHOSEN / 4).astype(int)
    )
    places, chosen = uv[ranks] @ [1, 1j], values[:, ranks] / np.abs(values).max()
    envelope = uniform_filter1d((np.abs(chosen) ** 2).sum(axis=0), _CHOSEN // 8, mode="nearest")
    chosen = np.concatenate([chosen.real, chosen.imag]).T / np.sqrt(envelope + 1e-300)[:, None]
    turns = 2 * np.pi * np.abs(places - places[:, None]) + 1e-9 / widest

    def nats(side: float) -> float:
        phases = turns * side / _SIDE_PER_RADIUS
        correlations, lengths = 2 * j1(phases) / phases, []
        for share in _NOISE_SHARES:
            lower = cholesky(correlations + share * np.eye(len(places)), lower=True, check_finite=False)
            energy = np.square(solve_triangular(lower, chosen, lower=True, check_finite=False)).sum()
            lengths.append(len(places) * np.log(energy + 1e-300) / 2 + np.log(lower.diagonal()).sum())
        return float(min(lengths))

    count = int(np.log(widest / narrowest) / np.log(_RATIO)) + 1
    return float(min(np.geomspace(narrowest, widest, count + 1), key=nats))


def _unaliased_side(uv: Floats) -> float:
    """Return the view that the inner frequencies sample fully, going by the gaps between them."""
    from scipy.spatial import KDTree

    index = np.arange(_PROBES) + 0.5
    probes = np.sqrt(index / _PROBES) / 3 * np.exp(1j * np.pi * (3 - np.sqrt(5)) * index)  # a sunflower's seeds
    distances = KDTree(uv[: 2**16]).query(np.stack([probes.real, probes.imag], -1))[0]
    return 1 / (4 * float(np.median(distances)))
