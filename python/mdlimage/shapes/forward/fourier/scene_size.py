"""The size of a scene, from how quickly its samples change between neighbouring frequencies."""

import numpy as np

from mdlimage._types import Complexes, Floats

_CHOSEN = 160  # samples
_RATIO = 1.25  # between the radii tried
_SIDE_PER_RADIUS = 3.0
# The noise levels tried. Each is a share of the power where the samples are weakest, and at least a share of each
# sample's expected power.
_NOISE_SHARES = ((0.0, 0.003), (0.1, 0.03), (0.7, 0.1))
_MOST_SPARSITY = 4.0  # the most cycles across the view, over the root of the number of samples
# The envelope is the samples' mean power by |k|. It is level below this share of the highest frequency, and is smoothed
# over this width in log |k|.
_ENVELOPE_CORE, _ENVELOPE_WIDTH = 0.05, 0.3
_CLIP_RANK, _CLIP_WINDOW = -3, _CHOSEN // 8  # no power counts for more than the third largest round it
_RANK_OFFSET = _CHOSEN / 4  # about this many of the lowest frequencies are chosen with none skipped
_LEAST_PHASE = 1e-9  # keeps a disc's correlation finite at no distance
# The gaps are measured from so many probes, within a third of the highest frequency, to the lowest frequencies.
_PROBES, _PROBED_PART, _MOST_PROBED = 256, 3, 2**16
_GOLDEN_TURN = 3 - np.sqrt(5)  # half turns between probes, which spreads them evenly as a sunflower's seeds are
_SPACING_PER_DISTANCE = 4


def scene_side(uv: Floats, values: Complexes, widest: float) -> float:
    """Return the side of a view that holds the scene, for frequencies in order of |k| up to 1.

    Along a spiral or a telescope's track, samples lie far closer than the scene needs, so their spacing gives only the
    `widest` view. The scene is taken to be white noise in a disc, whose radius is that of the shortest description.
    """
    from scipy.linalg import cholesky, solve_triangular
    from scipy.ndimage import rank_filter
    from scipy.special import j1

    narrowest, widest = _unaliased_side(uv), min(widest, _MOST_SPARSITY * np.sqrt(len(uv)))
    if widest < _RATIO * narrowest or not values.any():
        return widest
    # Ranks that rise geometrically give pairs at every distance.
    spread = np.geomspace(_RANK_OFFSET, len(uv) + _RANK_OFFSET, _CHOSEN, endpoint=False)
    ranks = np.unique((spread - _RANK_OFFSET).astype(int))
    places, chosen = uv[ranks] @ [1, 1j], values[:, ranks] / np.abs(values).max()
    powers = (np.abs(chosen) ** 2).sum(axis=0)
    powers = np.minimum(powers, rank_filter(powers, _CLIP_RANK, _CLIP_WINDOW, mode="mirror"))
    # The envelope must be smooth in |k|, or dividing by it would widen the scene.
    scales = np.log(np.abs(places) + _ENVELOPE_CORE)
    nearness = np.exp(-(((scales - scales[:, None]) / _ENVELOPE_WIDTH) ** 2) / 2)
    envelope = nearness @ powers / nearness.sum(axis=1)
    chosen = np.concatenate([chosen.real, chosen.imag]).T / np.sqrt(envelope + 1e-300)[:, None]
    turns = 2 * np.pi * np.abs(places - places[:, None]) + _LEAST_PHASE / widest

    def nats(side: float) -> float:
        phases = turns * side / _SIDE_PER_RADIUS
        correlations, lengths = 2 * j1(phases) / phases, []
        for share, least in _NOISE_SHARES:
            noise = np.maximum(share * envelope.min() / (envelope + 1e-300), least)
            signal = np.sqrt(1 - noise)
            lower = cholesky(correlations * np.outer(signal, signal) + np.diag(noise), lower=True, check_finite=False)
            root = solve_triangular(lower, np.eye(len(places)), lower=True, check_finite=False)
            whitened, precisions = root @ chosen, np.square(root).sum(axis=0)
            # The sample that the others predict worst is left out, since it may be a spike.
            surprises = np.square(root.T @ whitened).sum(axis=1) / precisions
            energy = max(np.square(whitened).sum() - surprises.max(), 1e-300)
            determinant = 2 * np.log(lower.diagonal()).sum() + np.log(precisions[surprises.argmax()])
            lengths.append(((len(places) - 1) * np.log(energy) + determinant) / 2)
        return float(min(lengths))

    count = int(np.log(widest / narrowest) / np.log(_RATIO)) + 1
    return float(min(np.geomspace(narrowest, widest, count + 1), key=nats))


def _unaliased_side(uv: Floats) -> float:
    """Return the view that the inner frequencies sample fully, going by the gaps between them."""
    from scipy.spatial import KDTree

    index = np.arange(_PROBES) + 0.5
    probes = np.sqrt(index / _PROBES) / _PROBED_PART * np.exp(1j * np.pi * _GOLDEN_TURN * index)
    distances = KDTree(uv[:_MOST_PROBED]).query(np.stack([probes.real, probes.imag], -1))[0]
    return 1 / (_SPACING_PER_DISTANCE * float(np.median(distances)))
