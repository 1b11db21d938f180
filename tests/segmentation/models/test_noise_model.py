import dataclasses

import numpy as np
import pytest

import mdlimage as mi
from segmentation.helpers import blurred_noise, three_regions
from yardstick import scenes

LEVELS = 1 + 2.0 * three_regions(256)


@pytest.mark.parametrize("looks", [1, 4, 20])
def test_looks_are_estimated(looks):
    model = mi.segment(LEVELS * np.random.default_rng(0).gamma(looks, 1e-3, LEVELS.shape)).model
    assert (model.kind, model.scale, model.correlation) == ("speckle", "intensity", (0, 0))
    assert model.looks == pytest.approx(looks, rel=0.08)


@pytest.mark.parametrize("gain", [1, 0.37, 1e4])
def test_gain_is_estimated(gain):
    model = mi.segment(gain * np.random.default_rng(0).poisson(LEVELS)).model
    assert (model.kind, model.gain) == ("poisson", pytest.approx(gain))


def test_correlation_is_estimated_for_each_axis():
    model = mi.segment(4 * LEVELS + blurred_noise(np.random.default_rng(0), LEVELS.shape, (0.8, 0))).model
    assert model.correlation == pytest.approx((np.exp(-1 / (4 * 0.8**2)), 0), abs=0.04)


def test_correlated_speckle_is_measured_through_its_edges():
    model = mi.segment(scenes.scene("correlated", 0)[0]).model
    assert model.correlation == pytest.approx((0.55, 0.55), abs=0.04)
    assert model.looks == pytest.approx(4, rel=0.1)


def test_fixed_properties_are_kept_and_the_rest_estimated():
    image = mi.datasets.speckled_fields(128, rng=0)[0]
    model = mi.segment(image, model=mi.NoiseModel(looks=3, correlation=0.2)).model
    assert (model.kind, model.scale, model.looks, model.correlation) == ("speckle", "intensity", 3, (0.2, 0.2))
    assert str(model) == "speckle in intensity, 3 looks, correlation 0.20 down and 0.20 across"
    # A changed copy is estimated afresh, and so takes effect.
    assert mi.segment(image, model=dataclasses.replace(model, looks=0.02)).n_regions == 1


def test_estimated_model_adds_up_over_parts():
    image = mi.datasets.speckled_fields(128, rng=0)[0]
    model = mi.segment(image).model
    valid = np.ones(image.shape, bool)
    valid[64] = False
    parts = [mi.description_length(part, np.ones(part.shape, int), model=model) for part in (image[:64], image[65:])]
    assert mi.description_length(image, valid, mask=valid, model=model) == pytest.approx(sum(parts))


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"kind": "rayleigh"}, ValueError, "kind.*rayleigh"),
        ({"scale": "db"}, ValueError, "scale.*db"),
        ({"looks": 0}, ValueError, "looks.*0"),
        ({"looks": "4"}, TypeError, "looks.*4"),
        ({"gain": -1}, ValueError, "gain.*-1"),
        ({"correlation": 1}, ValueError, "correlation.*1"),
        ({"correlation": (0.1, 0.2, 0.3)}, TypeError, "correlation.*0.3"),
        ({"kind": "gaussian", "looks": 4}, ValueError, "looks.*gaussian"),
        ({"looks": 4, "gain": 1}, ValueError, "gain.*speckle"),
    ],
)
def test_bad_fields_are_refused(fields, error, message):
    with pytest.raises(error, match=message):
        mi.NoiseModel(**fields)


@pytest.mark.parametrize("function", [mi.segment, mi.partition])
def test_model_that_cannot_fit_is_refused_by_name(function):
    signed = np.random.default_rng(0).normal(size=(32, 32))
    with pytest.raises(ValueError, match="model 'poisson'.*-"):
        function(signed, model="poisson")
    with pytest.raises(ValueError, match="model 'speckle'.*intensity"):
        function(signed, model=mi.NoiseModel(scale="intensity"))
    with pytest.raises(ValueError, match="model 'speckle'"):
        function(1e4 * signed, model="speckle")
    with pytest.raises(ValueError, match="model.*1 bands.*2"):
        function([signed, signed.T], channel_axis=0, model=function(signed).model)


@pytest.mark.parametrize("model", ["auto", "poisson", mi.NoiseModel(gain=2)])
def test_camera_offset_is_found(model):
    rates = np.kron([[5, 40], [120, 15]], np.ones((96, 96)))
    found = mi.segment(2 * np.random.default_rng(0).poisson(rates) + 500, model=model).model
    assert found.kind == "poisson"
    np.testing.assert_allclose([found.gain, found.offset - 490], [2, 10], rtol=0.25)
