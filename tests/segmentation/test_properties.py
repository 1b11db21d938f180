import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import mdlimage as mi
from segmentation.helpers import assert_sound

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@st.composite
def scenes(draw):
    """Random rectangles under one of the three kinds of noise, with some invalid pixels."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 90)), draw(st.integers(1, 90)), draw(st.integers(1, 3))
    level = np.ones(shape)
    for top, left, height, width in rng.integers(0, 60, (draw(st.integers(0, 8)), 4)):
        level[top : top + height, left : left + width] = rng.uniform(1, 20, shape[2])
    image = draw(st.sampled_from([rng.normal, lambda mean: rng.gamma(3, mean), rng.poisson]))(level).astype(float)
    image[1:][rng.random(shape)[1:] < draw(st.sampled_from([0, 0.02, 0.4]))] = np.nan
    return image


@given(scenes(), st.integers(-300, 300))
def test_unit_changes_nothing(image, exponent):
    # Model choice can read values as dB, which have a unit of their own; these scenes are not in dB.
    for function in (mi.segment, mi.partition):
        expected = function(image, channel_axis=-1).labels
        np.testing.assert_array_equal(function(image * 2.0**exponent, channel_axis=-1).labels, expected)


@given(scenes(), st.lists(st.floats(1, 1000), min_size=2, max_size=4))
def test_coarsen_never_gives_more_regions(image, levels):
    result = mi.segment(image, channel_axis=-1)
    counts = [result.n_regions] + [result.coarsen(level).n_regions for level in sorted(levels)]
    assert counts == sorted(counts, reverse=True)


@given(scenes(), st.sampled_from(["wddp", "arp"]), st.floats(0.05, 20), st.integers(1, 200))
def test_labels_are_sound(image, method, coarseness, min_size):
    result = mi.segment(image, channel_axis=-1, method=method, coarseness=coarseness, min_size=min_size)
    assert_sound(result, np.isfinite(image).any(axis=-1))


@settings(max_examples=200)
@given(
    arrays.arrays(
        st.sampled_from(["f8", "f4", "u1", "i8", "?", "c8"]), arrays.array_shapes(min_dims=3, max_dims=3, max_side=20)
    ),
    st.sampled_from(["auto", "gaussian", "speckle", "poisson"]),
    st.sampled_from([mi.segment, mi.partition]),
    st.sampled_from(["wddp", "arp"]),
)
def test_any_array_gives_sound_labels_or_a_clear_refusal(image, model, function, method):
    try:
        result = function(image, channel_axis=0, model=model, method=method)
    except ValueError as error:
        assert str(error).startswith(("image must have a valid pixel", f"model '{model}' needs"))
    else:
        with np.errstate(over="ignore"):
            valid = np.isfinite(np.abs(image) if image.dtype.kind == "c" else image).any(axis=0)
        assert_sound(result, valid, connected=function is mi.segment)
