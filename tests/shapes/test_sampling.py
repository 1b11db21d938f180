import numpy as np
import pytest
import shapely
from skimage.transform import radon

from mdlimage.shapes.sampling import fft_uv, sinogram_to_fourier
from yardstick import shapes

# Off centre and without symmetry, so that a wrong sign, axis order or origin shows.
POLYGON = np.array([(2.0, -14), (21, -9), (17, 3), (9, 0), (4, 11)])


def picture(x, y):
    """The share of each pixel that the polygon covers."""
    dx, dy = abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2
    x, y = np.meshgrid(x, y)
    cells = shapely.box(x - dx, y - dy, x + dx, y + dy)
    return shapely.area(shapely.intersection(cells, shapely.Polygon(POLYGON))) / (4 * dx * dy)


def low_frequency_error(uv, samples):
    """Half a pixel's shift makes this about 0.02."""
    low = np.linalg.norm(uv, axis=-1) < 0.08
    return np.abs(samples[low] - shapes.transform(POLYGON, uv[low])).max() / shapes.area(POLYGON)


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("shape", [(64, 96), (65, 97), (64, 97)])
def test_fft_grid_matches_the_closed_form(shape, shifted):
    height, width = 0.8, 0.6
    y, x = ((np.arange(n) - n // 2) * step for n, step in zip(shape, (height, width)))
    samples = np.fft.fft2(np.fft.ifftshift(picture(x, y))) * height * width
    uv = fft_uv(shape, spacing=(height, width), shifted=shifted)
    assert low_frequency_error(uv, np.fft.fftshift(samples) if shifted else samples) < 3e-3


@pytest.mark.parametrize("cells", [96, 97])
def test_skimage_radon_matches_the_closed_form(cells):
    axis = (np.arange(cells) - cells // 2) * 0.7
    degrees = np.array([0, 25, 90, 133.0])
    sinogram = radon(picture(axis, -axis), degrees).T * 0.7
    uv, samples = sinogram_to_fourier(sinogram, np.deg2rad(degrees), spacing=0.7, center=cells // 2)
    assert low_frequency_error(uv, samples) < 4e-3


@pytest.mark.parametrize("cells", [800, 801])
def test_default_center_is_the_middle_of_the_detector(cells):
    angles, offsets = np.array([0.3, 1.9, 4.0]), (np.arange(cells) - (cells - 1) / 2) * 0.1
    normals = np.c_[np.cos(angles), np.sin(angles)][:, None, None]
    ends = normals * offsets[:, None, None] + normals[..., ::-1] * [-1, 1] * np.array([-99, 99])[:, None]
    chords = shapely.length(shapely.intersection(shapely.linestrings(ends), shapely.Polygon(POLYGON)))
    assert low_frequency_error(*sinogram_to_fourier(chords, angles, spacing=0.1)) < 1e-3


def test_no_sample_is_the_conjugate_of_another():
    uv, _ = sinogram_to_fourier(np.ones((1, 16)), [0.0])
    np.testing.assert_allclose(uv, np.c_[np.arange(8) / 16, np.zeros(8)])


@pytest.mark.parametrize(
    ("sinogram", "angles", "options", "message"),
    [
        (np.ones((4, 9)), [0, 10, 20, 30], {}, "radians"),
        (np.ones((9, 4)), [0, 1, 2, 3], {}, "transposed"),
        (np.ones(9), [0], {}, r"sinogram.*\(9,\)"),
        (np.full((1, 9), np.nan), [0], {}, "sinogram must be finite"),
        (np.ones((1, 9)), [0], {"spacing": 0}, "spacing"),
        (np.ones((1, 9)), [0], {"center": 12}, "center"),
    ],
)
def test_bad_sinograms_are_refused(sinogram, angles, options, message):
    with pytest.raises(ValueError, match=message):
        sinogram_to_fourier(sinogram, angles, **options)
