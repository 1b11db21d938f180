"""Every reader must give samples that match the closed form of one off-centre polygon."""

import os
import shutil
import subprocess

import ismrmrd
import numpy as np
import pytest
import scipy.io
from ismrmrd import xsd

from mdlimage.io import read_scan
from mdlimage.io.scans.bart import read_cfl
from yardstick import shapes

POLYGON = np.array([(2.0, -14), (21, -9), (17, 3), (9, 0), (4, 11)])
UV = np.random.default_rng(0).normal(0, 0.05, (6, 5, 2))
GAINS = np.array([1, 2j, -0.5])


def exact(uv):
    return shapes.transform(POLYGON, uv.reshape(-1, 2)).reshape(uv.shape[:-1])


def assert_exact(frame, gains=1):
    np.testing.assert_allclose(frame.samples, np.multiply.outer(gains, exact(frame.uv)), atol=2e-3)


def write_cfl(base, array):
    base.with_suffix(".hdr").write_text(f"# Dimensions\n{' '.join(map(str, array.shape))} \n")
    array.astype("<c8").T.tofile(base.with_suffix(".cfl"))
    return base.with_suffix(".cfl")


def run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    plain = os.environ | {"LD_PRELOAD": ""}  # a sanitizer's runtime is for our code, and hangs theirs
    subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, env=plain, timeout=60)


@pytest.fixture(params=[".npz", ".mat"])
def save(request, tmp_path):
    def save(name="scan", **arrays):
        path = tmp_path / f"{name}{request.param}"
        np.savez(path, **arrays) if request.param == ".npz" else scipy.io.savemat(path, arrays)
        return path

    return save


def test_arrays_with_their_options(save):
    uv = UV.reshape(-1, 2)
    scan = read_scan(save(UV=uv, Samples=exact(uv), fov=80.0, noise_variance=np.arange(30.0) + 1))
    (frame,) = scan.frames
    assert_exact(frame)
    assert (scan.fov, frame.coil_axis) == (80, None)
    np.testing.assert_array_equal(frame.noise_variance, np.arange(30) + 1)


def test_arrays_with_a_separate_trajectory(save):
    scan = read_scan(save(samples=exact(UV)), trajectory=save("trajectory", u=UV[..., 0], v=UV[..., 1]))
    assert_exact(scan.frames[0])


def test_an_extra_axis_must_be_named(save):
    path = save(uv=UV, samples=exact(UV)[..., None] * GAINS)
    with pytest.raises(ValueError, match=r"\(6, 5, 3\).*\(6, 5, 2\).*coil_axis or frame_axis"):
        read_scan(path)
    assert_exact(read_scan(path, coil_axis=-1).frames[0], GAINS)
    for frame, gain in zip(read_scan(path, frame_axis=2).frames, GAINS, strict=True):
        assert_exact(frame, gain)


def test_frames_with_their_own_frequencies_and_coils(save):
    frames = read_scan(save(uv=UV, samples=np.multiply.outer(GAINS, exact(UV))), coil_axis=0, frame_axis=1).frames
    assert len(frames) == 6
    assert_exact(frames[4], GAINS)
    np.testing.assert_array_equal(frames[4].uv, UV[4])


def test_sinogram_of_a_gaussian(save):
    angles, offsets = np.array([0.2, 1.0, 2.5]), (np.arange(80) - 37) * 0.5
    sinogram = np.exp(-np.pi * ((offsets - (3 * np.cos(angles) - 2 * np.sin(angles))[:, None]) / 4) ** 2) * 4
    (frame,) = read_scan(save(sinogram=sinogram, angles=angles, spacing=0.5), center=37).frames
    expected = 16 * np.exp(-16 * np.pi * (frame.uv**2).sum(1) - 2j * np.pi * frame.uv @ [3, -2])
    np.testing.assert_allclose(frame.samples, expected, atol=1e-9)


def test_unknown_arrays_are_listed(save):
    with pytest.raises(ValueError, match="uv and samples.*got kdata"):
        read_scan(save(kdata=np.ones(3)))


def test_a_cut_off_file_is_named(save):
    path = save(uv=UV, samples=exact(UV))
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(ValueError, match=f"{path.name}: cannot be read"):
        read_scan(path)


@pytest.mark.parametrize("shape", [(16, 12), (15, 9)])
def test_bart_agrees_with_its_own_fft(tmp_path, shape):
    image = np.zeros(shape)
    image[shape[0] // 2 + 3, shape[1] // 2 - 2] = 1
    run("bart", "fft", 3, write_cfl(tmp_path / "image", image).with_suffix(""), tmp_path / "kspace")
    (frame,) = read_scan(tmp_path / "kspace", fov=200).frames
    position = np.array([3, -2]) / shape * 200
    np.testing.assert_allclose(frame.samples, np.exp(-2j * np.pi * frame.uv @ position), atol=1e-5)


def test_bart_agrees_with_its_own_transform_on_a_trajectory(tmp_path):
    image = np.zeros((16, 16))
    image[11, 6] = 1
    run("bart", "traj", "-r", "-x16", "-y5", tmp_path / "trajectory")
    write_cfl(tmp_path / "image", image)
    run("bart", "nufft", "-s", tmp_path / "trajectory", tmp_path / "image", tmp_path / "kspace")
    (frame,) = read_scan(tmp_path / "kspace.cfl", trajectory=tmp_path / "trajectory.cfl").frames
    expected = np.exp(-2j * np.pi * frame.uv @ [3 / 16, -2 / 16])
    np.testing.assert_allclose(frame.samples / np.abs(frame.samples), expected, atol=1e-4)


def test_bart_coils_frames_and_unsampled_lines(tmp_path):
    uv = np.stack(np.meshgrid(np.arange(8) - 4, np.arange(7) - 3, indexing="ij"), -1) / 100
    kspace = np.einsum("xy,c,t->xyct", exact(uv), GAINS, [1, 3]).reshape(8, 7, 1, 3, *[1] * 6, 2)
    kspace[:, ::2] = 0
    frames = read_scan(write_cfl(tmp_path / "kspace", kspace), fov=100).frames
    assert [frame.samples.shape for frame in frames] == [(3, 24), (3, 24)]
    assert_exact(frames[1], 3 * GAINS)


def test_bart_mistakes(tmp_path):
    path = write_cfl(tmp_path / "kspace", np.ones((1, 8, 3)))
    with pytest.raises(ValueError, match="give its trajectory"):
        read_scan(path)
    with pytest.raises(ValueError, match="does not fit"):
        read_scan(path, trajectory=write_cfl(tmp_path / "trajectory", np.ones((3, 8, 4))))
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="cut off"):
        read_cfl(path)


def write_mrd(path, kind, readouts):
    space = xsd.encodingSpaceType(
        matrixSize=xsd.matrixSizeType(x=16, y=8, z=1), fieldOfView_mm=xsd.fieldOfViewMm(x=200, y=100, z=5)
    )
    limits = xsd.encodingLimitsType(kspace_encoding_step_1=xsd.limitType(minimum=0, maximum=6, center=3))
    encoding = xsd.encodingType(
        encodedSpace=space, reconSpace=space, encodingLimits=limits, trajectory=xsd.trajectoryType(kind)
    )
    conditions = xsd.experimentalConditionsType(H1resonanceFrequency_Hz=63_500_000)
    with ismrmrd.File(str(path), "w") as file:
        file["dataset"].header = xsd.ismrmrdHeader(experimentalConditions=conditions, encoding=[encoding])
        file["dataset"].acquisitions = readouts
    return path


def readout_at(uv, trajectory=None, gain=1, **fields):
    data = np.outer(gain * GAINS, exact(uv)).astype(np.complex64)
    return ismrmrd.Acquisition.from_array(data, trajectory, **fields)


def test_mrd_cartesian_slices_without_noise_scans_and_discarded_samples(tmp_path):
    readouts = [readout_at(UV[0])]
    readouts[0].set_flag(ismrmrd.ACQ_IS_NOISE_MEASUREMENT)
    for line, position in np.ndindex(7, 2):
        uv = np.c_[(np.arange(14) - 6) / 200, np.full(14, (line - 3) / 100)]
        readouts.append(readout_at(uv, gain=1 + position, center_sample=6, discard_pre=1))
        readouts[-1].data[:, 0] = 1e6
        readouts[-1].idx.kspace_encode_step_1, readouts[-1].idx.slice = line, position
    scan = read_scan(write_mrd(tmp_path / "scan.h5", "cartesian", readouts))
    assert [(frame.name, len(frame.uv)) for frame in scan.frames] == [("slice 0", 91), ("slice 1", 91)]
    assert_exact(scan.frames[1], 2 * GAINS)


@pytest.mark.parametrize(
    ("unit", "scale"),
    [("cycles/fov", (200, 100)), ("cycles/pixel", 12.5), ("radians/pixel", 25 * np.pi), ("cycles/m", 1000)],
)
def test_mrd_trajectory_needs_its_unit(tmp_path, unit, scale):
    path = write_mrd(tmp_path / "scan.mrd", "radial", [readout_at(uv, np.float32(uv * scale)) for uv in UV])
    with pytest.raises(ValueError, match="give trajectory_unit"):
        read_scan(path)
    assert_exact(read_scan(path, trajectory_unit=unit).frames[0], GAINS)


def test_mrd_agrees_with_the_phantom_that_its_own_generator_stores(tmp_path):
    import h5py

    path = tmp_path / "phantom.h5"
    run("ismrmrd_generate_cartesian_shepp_logan", "-m", 32, "-c", 2, "-n", 0, "-C", "-o", path)
    (frame,) = read_scan(path).frames
    with h5py.File(path) as file:
        image = file["dataset/coil_images"][0, 1].view(np.complex64)
    y, x = ((np.arange(count) - count // 2) * 300 / 32 for count in image.shape)
    u, v = frame.uv.T
    direct = np.einsum("ny,yx,nx->n", np.exp(-2j * np.pi * np.outer(v, y)), image, np.exp(-2j * np.pi * np.outer(u, x)))
    np.testing.assert_allclose(frame.samples[1], direct / np.sqrt(image.size), atol=1e-4)
