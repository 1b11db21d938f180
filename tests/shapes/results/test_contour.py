"""Contours, their transforms and areas, against closed forms."""

import pickle

import numpy as np
import pytest
import shapely
from scipy.special import j1, jv

import mdlimage as mi
from yardstick import shapes as yardstick

CENTRE = np.array([3.0, -2.0])
CIRCLE = mi.Contour([CENTRE, [5, 0], [0, 5]])


def frequencies(highest, count=200):
    """From exactly zero, through the range where Green's formula cancels, up to `highest`."""
    radii = np.r_[0, np.geomspace(1e-12, 1, count // 2), np.linspace(0, 1, count // 2)] * highest
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, len(radii))
    return radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def ellipse_transform(axes, uv):
    """Of the image of the unit disc under the rows of `axes`, moved to CENTRE."""
    q = np.maximum(2 * np.pi * np.hypot(*(uv @ np.transpose(axes)).T), 1e-100)
    return abs(np.linalg.det(axes)) * 2 * np.pi * j1(q) / q * np.exp(-2j * np.pi * uv @ CENTRE)


def blob(order, seed=0):
    return mi.Contour.from_points(yardstick.blob(np.random.default_rng(seed), 5), order)


@pytest.mark.parametrize("count", [200, 5000])
@pytest.mark.parametrize("cycles", [1e-3, 0.3, 4, 50])
@pytest.mark.parametrize("axes", [[[5, 0], [0, 5]], [[4, 3], [-0.3, 0.5]]])
def test_ellipse_matches_bessel_function(kernels, axes, cycles, count):
    contour, uv = mi.Contour([CENTRE, *axes]), frequencies(cycles / 5, count)
    assert np.abs(contour.transform(uv) - ellipse_transform(axes, uv)).max() < 1e-10 * contour.area


@pytest.mark.parametrize("order", [3, 23, 100])
@pytest.mark.parametrize("cycles", [0.5, 50])
def test_high_orders_match_extrapolated_polygons(order, cycles):
    contour, uv = blob(order), frequencies(cycles / 5, 20)
    uv = uv[np.hypot(*uv.T) > 0.01]
    coarse, fine = (yardstick.transform(contour.points(n), uv) for n in (20_000, 40_000))
    for copies in (1, 500):
        assert np.abs(contour.transform([uv] * copies) - (4 * fine - coarse) / 3).max() < 1e-10 * contour.area


@pytest.mark.parametrize("cycles", [0.2, 50])
@pytest.mark.parametrize("ripple", [0.02, 2.0])
def test_a_wave_inside_shifts_the_transform(cycles, ripple):
    contour, uv = blob(7), frequencies(cycles / 5)
    values = contour.transform(uv, intensity=lambda x, y: np.exp(2j * np.pi * ripple * (x - 0.5 * y)))
    assert np.abs(values - contour.transform(uv - [ripple, -0.5 * ripple])).max() < 1e-10 * contour.area


def test_a_paraboloid_on_a_disc():
    uv = frequencies(10)[120:]
    q = 2 * np.pi * 5 * np.hypot(*uv.T)
    expected = 4 * np.pi * 25 * jv(2, q) / q**2 * np.exp(-2j * np.pi * uv @ CENTRE)
    values = CIRCLE.transform(uv, intensity=lambda x, y: 1 - ((x - 3) ** 2 + (y + 2) ** 2) / 25)
    assert np.abs(values - expected).max() < 1e-10 * CIRCLE.area


@pytest.mark.parametrize(
    "background", [0.3j, lambda x, y: 0.3j + 0 * x, mi.Raster(np.full((3, 1), 0.3j), (-30, 30, -12, 12))]
)
def test_the_object_hides_the_background(background):
    uv = frequencies(10)
    square = 400 * np.sinc(20 * uv).prod(axis=1)
    expected = 0.3j * square + (2 - 0.3j) * ellipse_transform([[5, 0], [0, 5]], uv)
    tolerance = 1e-4 if isinstance(background, mi.Raster) else 1e-10
    values = CIRCLE.transform(uv, intensity=2, background=background, fov=20)
    assert np.abs(values - expected).max() < tolerance * CIRCLE.area


def pixel_sum(raster, inside, uv, count=1500):
    """The midpoint rule over a raster's extent, in NumPy."""
    x0, x1, y0, y1 = raster.extent
    x, y = (a + (b - a) * (np.arange(count) + 0.5) / count for a, b in ((x0, x1), (y0, y1)))
    image = raster(x[None], y[:, None]) * inside(x[None], y[:, None])
    along_x, along_y = np.exp(-2j * np.pi * np.outer(uv[:, 0], x)), np.exp(-2j * np.pi * np.outer(uv[:, 1], y))
    return ((along_y @ image) * along_x).sum(axis=1) * abs((x1 - x0) * (y1 - y0)) / count**2


@pytest.mark.parametrize("pixels", [(2, 3), (12, 10), (50, 60)])
@pytest.mark.parametrize("extent", [(-4, 9, -8, 4), (6, 0, -4, 5)], ids=["covers", "cuts"])
@pytest.mark.parametrize("cycles", [0.1, 50])
def test_raster_of_white_noise(pixels, extent, cycles):
    raster, uv = mi.Raster(np.random.default_rng(1).random(pixels), extent), frequencies(cycles / 5, 20)
    disc = pixel_sum(raster, lambda x, y: (x - 3) ** 2 + (y + 2) ** 2 < 25, uv)
    assert np.abs(CIRCLE.transform(uv, intensity=raster) - disc).max() < 1e-4 * CIRCLE.area
    rest = pixel_sum(raster, lambda x, y: 1, uv) - disc
    assert np.abs(CIRCLE.transform(uv, intensity=0, background=raster) - rest).max() < 1e-4 * CIRCLE.area


def test_raster_is_bilinear_and_zero_outside():
    raster = mi.Raster([[0, 2], [4, 10]], (0, 2, 10, 14))
    assert raster([0.5, 1.5, 1, 0.1, 2.1], [11, 11, 12, 13.9, 11]) == pytest.approx([0, 2, 4, 4, 0])


@pytest.mark.parametrize("scene", [{}, {"intensity": lambda x, y: np.exp(0.2j * x) + y, "background": 0.5, "fov": 40}])
def test_jacobian_matches_differences(kernels, scene):
    contour, uv = blob(4), frequencies(0.8, 12)
    jacobian = contour.jacobian(uv, **scene)
    for index in np.ndindex(contour.coefficients.shape):
        step = np.zeros_like(contour.coefficients)
        step[index] = 1e-5
        up, down = (mi.Contour(contour.coefficients + s).transform(uv, **scene) for s in (step, -step))
        assert np.abs(jacobian[:, *index] - (up - down) / 2e-5).max() < 1e-7 * contour.area


def test_jacobian_of_a_shift_is_exact_at_high_frequency(kernels):
    contour, uv = blob(23), frequencies(10)
    expected = -2j * np.pi * uv * contour.transform(uv)[:, None]
    assert np.abs(contour.jacobian(uv)[:, 0] - expected).max() < 1e-10 * contour.area


def test_threads_change_nothing():
    contour, uv = blob(9), frequencies(3, 8000)
    assert np.array_equal(contour.transform(uv, threads=1), contour.transform(uv, threads=3))
    assert np.array_equal(contour.jacobian(uv, threads=1), contour.jacobian(uv, threads=3))


def test_results_have_the_shape_of_uv():
    assert CIRCLE.transform([0, 0]) == pytest.approx(25 * np.pi)
    assert CIRCLE.transform(np.zeros((0, 2))).shape == (0,)
    assert CIRCLE.jacobian(np.zeros((4, 5, 2))).shape == (4, 5, 3, 2)


def test_from_points_ignores_direction_start_and_repeats():
    vertices = yardstick.AIRPLANE
    expected = mi.Contour.from_points(vertices, 12).coefficients
    assert expected[2, 0] == pytest.approx(expected[1, 1])
    for variant in (vertices[::-1], np.roll(vertices, 7, 0), np.repeat(vertices, 3, 0), np.r_[vertices, vertices[:1]]):
        assert mi.Contour.from_points(variant, 12).coefficients == pytest.approx(expected, abs=1e-3)
    assert mi.tomia(mi.Contour.from_points(vertices, 200), vertices) < 1e-3 * yardstick.area(vertices)


def test_contours_are_counter_clockwise_immutable_and_pickle():
    contour = pickle.loads(pickle.dumps(mi.Contour([[0, 0], [2, 0], [0, -1]])))
    assert contour.area == pytest.approx(2 * np.pi)
    assert contour.points(4) == pytest.approx(np.array([[2, 0], [0, 1], [-2, 0], [0, -1]]))
    with pytest.raises(ValueError, match="read-only"):
        contour.coefficients[0] = 1


def test_tomia_is_the_energy_of_the_difference_of_transforms():
    """The paper's eq. (7). The energy beyond a frequency K falls as 1 / K, which two values of K remove."""
    a, b = blob(5, seed=1), blob(5, seed=2)
    uv = mi.fft_uv((321, 321), spacing=20 / 321)
    energy, radius = np.abs(a.transform(uv) - b.transform(uv)) ** 2 / 400, np.linalg.norm(uv, axis=-1)
    assert 2 * energy[radius < 8].sum() - energy[radius < 4].sum() == pytest.approx(mi.tomia(a, b), rel=2e-3)


def test_tomia_takes_every_kind_of_shape():
    square = np.array([[0, 0], [2, 0], [2, 2], [0, 2]])
    assert mi.tomia(square[::-1], shapely.box(1, 0, 3, 2)) == pytest.approx(4)
    assert mi.tomia(CIRCLE, shapely.Polygon()) == pytest.approx(25 * np.pi, rel=1e-5)


def test_simulate_keeps_corners_and_holes():
    uv = frequencies(10)
    frame = shapely.box(-4, -3, 4, 3).difference(shapely.box(0, 0, 2, 1))
    hole = 2 * np.sinc(uv * [2, 1]).prod(axis=1) * np.exp(-2j * np.pi * uv @ [1, 0.5])
    samples, variance = mi.simulate(frame, uv, snr_db=np.inf)
    assert variance == 0
    assert np.abs(samples - (48 * np.sinc(uv * [8, 6]).prod(axis=1) - hole)).max() < 1e-10 * frame.area


def test_simulated_noise_has_the_stated_variance():
    uv = mi.fft_uv((100, 100))
    clean = CIRCLE.transform(uv)
    samples, variance = mi.simulate(CIRCLE, uv, snr_db=20, rng=3)
    assert variance == pytest.approx(np.mean(np.abs(clean) ** 2) / 100)
    assert np.var(samples - clean) == pytest.approx(variance, rel=0.03)
    assert np.array_equal(samples, mi.simulate(CIRCLE, uv, snr_db=20, rng=3)[0])
