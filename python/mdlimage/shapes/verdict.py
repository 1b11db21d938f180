"""The reasons not to trust a fit."""

from mdlimage.shapes.settling import MAX_CURVES, Settled

_MOST_DOUBT = 0.1  # of the area


def problems_of(settled: Settled, doubt: float) -> tuple[str, ...]:
    """Return what is wrong with a fit. `doubt` is the share of its area that it expects to have misclassified."""
    state, found = settled.explanation, []
    if not settled.converged:
        found.append("the search did not settle")
    if len(state.curves) >= MAX_CURVES:
        found.append(f"the limit of {MAX_CURVES} curves was reached")
    if state.data.noise_known and (excess := state.noise.sample_levels.mean()) > 1.5:
        found.append(f"the residual has {excess:.3g} times the variance of the stated noise")
    if doubt > _MOST_DOUBT:
        found.append(f"the samples barely fix the outline: expect {doubt:.0%} of its area to be wrong")
    return tuple(found)
