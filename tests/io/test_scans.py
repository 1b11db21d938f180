"""Every reader must give samples that match the closed form of one off-centre polygon."""

import os
import shutil
import subprocess
from pathlib import Path

import h5py
import ismrmrd
import numpy as np
import pytest
import scipy.io
from ismrmrd import xsd

from mdlimage.io import read_scan
from mdlimage.io.matlab import load_mat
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


def save_as_matlab_73(path, arrays):
    """HDF5 behind MATLAB's 512 bytes, with the axes in reverse and complex numbers as pairs."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            array = np.ascontiguousarray(np.atleast_2d(array).T)
            file[name] = array.view([("real", "f8"), ("imag", "f8")]) if np.iscomplexobj(array) else array
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.fixture(params=[".npz", ".mat", "_v73.mat"])
def save(request, tmp_path):
    def save(name="scan", **arrays):
        path = tmp_path / f"{name}{request.param}"
        if request.param == ".npz":
            np.savez(path, **arrays, notes={"TE": 5})
        else:
            (scipy.io.savemat if request.param == ".mat" else save_as_matlab_73)(path, arrays)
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


def test_an_axis_is_counted_past_one_of_size_1_and_may_be_a_double(save):
    path = save(uv=UV, samples=exact(UV)[..., None, None] * GAINS, coil_axis=3.0)
    assert_exact(read_scan(path).frames[0], GAINS)


def test_matlab_73_agrees_with_the_older_version_on_files_that_matlab_wrote():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    if not folder.is_dir():
        pytest.skip("SciPy came without its test data")
    new, old = (load_mat(folder / f"test{name}_7.4_GLNX86.mat") for name in ("hdf5", "double"))
    np.testing.assert_array_equal(new["testdouble"], old["testdouble"])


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
    with pytest.raises(ValueError, match=f"{path.name}: cannot be read") as caught:
        read_scan(path)
    assert "pickle" not in str(caught.value)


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
    path = write_cfl(tmp_path / "kspace", np.ones((1, 8, 3)) / np.c_[[9, 5, 3, 1, 1, 3, 5, 9]])
    with pytest.raises(ValueError, match="give its trajectory"):
        read_scan(path)
    with pytest.raises(ValueError, match="does not fit"):
        read_scan(path, trajectory=write_cfl(tmp_path / "trajectory", np.ones((3, 8, 4))))
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="cut off"):
        read_cfl(path)


@pytest.mark.parametrize("shape", [(1, 16, 12, 3), (16, 1, 12, 3)])
def test_bart_planes_in_other_dimensions(tmp_path, shape):
    uv = np.stack(np.meshgrid(np.arange(16) - 8, np.arange(12) - 6, indexing="ij"), -1) / 50
    (frame,) = read_scan(write_cfl(tmp_path / "k", (exact(uv)[..., None] * GAINS).reshape(shape)), fov=50).frames
    assert_exact(frame, GAINS)


@pytest.mark.parametrize("name", ["star_radial", "tubes_radial"])
def test_measured_spokes_are_not_taken_for_a_plane(data_dir, name):
    with pytest.raises(ValueError, match="give its trajectory"):
        read_scan(data_dir / "bart" / name)


def write_mrd(path, kind, readouts, group="dataset", partitions=1, **more):
    space = xsd.encodingSpaceType(
        matrixSize=xsd.matrixSizeType(x=64, y=32, z=partitions), fieldOfView_mm=xsd.fieldOfViewMm(x=200, y=100, z=5)
    )
    limits = xsd.encodingLimitsType(kspace_encoding_step_1=xsd.limitType(minimum=0, maximum=6, center=3))
    encoding = xsd.encodingType(
        encodedSpace=space, reconSpace=space, encodingLimits=limits, trajectory=xsd.trajectoryType(kind), **more
    )
    conditions = xsd.experimentalConditionsType(H1resonanceFrequency_Hz=63_500_000)
    with ismrmrd.File(str(path), "a") as file:
        file[group].header = xsd.ismrmrdHeader(experimentalConditions=conditions, encoding=[encoding])
        file[group].acquisitions = readouts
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
    [("cycles/fov", (200, 100)), ("cycles/pixel", 3.125), ("radians/pixel", 6.25 * np.pi), ("cycles/m", 1000)],
)
def test_mrd_trajectory_needs_its_unit(tmp_path, unit, scale):
    path = write_mrd(tmp_path / "scan.mrd", "radial", [readout_at(uv, np.float32(uv * scale)) for uv in UV])
    with pytest.raises(ValueError, match="give trajectory_unit"):
        read_scan(path)
    assert_exact(read_scan(path, trajectory_unit=unit).frames[0], GAINS)


def test_mrd_agrees_with_the_phantom_that_its_own_generator_stores(tmp_path):
    path = tmp_path / "phantom.h5"
    run("ismrmrd_generate_cartesian_shepp_logan", "-m", 32, "-c", 2, "-n", 0, "-C", "-o", path)
    (frame,) = read_scan(path).frames
    with h5py.File(path) as file:
        image = file["dataset/coil_images"][0, 1].view(np.complex64)
    y, x = ((np.arange(count) - count // 2) * 300 / 32 for count in image.shape)
    u, v = frame.uv.T
    direct = np.einsum("ny,yx,nx->n", np.exp(-2j * np.pi * np.outer(v, y)), image, np.exp(-2j * np.pi * np.outer(u, x)))
    np.testing.assert_allclose(frame.samples[1], direct / np.sqrt(image.size), atol=1e-4)


def echo_train(is_reversed, first=-32, mislabel=0, gain=1):
    """Lines -3 to 28, from k = `first` to 31. `mislabel` is added to the center_sample of reversed readouts."""
    readouts = []
    for line in range(32):
        steps = np.arange(first, 32)[:: -1 if is_reversed(line) else 1]
        center = int(np.flatnonzero(steps == 0)[0]) + mislabel * is_reversed(line)
        uv = np.c_[steps / 200, np.full(len(steps), (line - 3) / 100)]
        readouts.append(readout_at(uv, gain=gain, center_sample=center))
        readouts[-1].idx.kspace_encode_step_1 = line
        if is_reversed(line):
            readouts[-1].set_flag(ismrmrd.ACQ_IS_REVERSE)
    return readouts


def test_mrd_center_sample_is_a_stored_index_in_a_reversed_echo(tmp_path):
    path = write_mrd(tmp_path / "scan.h5", "cartesian", echo_train(lambda line: True, first=-16))
    assert_exact(read_scan(path).frames[0], GAINS)


@pytest.mark.parametrize(("first", "mislabel"), [(-32, 0), (-32, 1), (-16, 0), (-16, 1), (-16, -15)])
def test_mrd_finds_a_shift_between_the_two_directions(tmp_path, first, mislabel):
    scan = read_scan(write_mrd(tmp_path / "scan.h5", "epi", echo_train(lambda line: line % 2, first, mislabel)))
    assert_exact(scan.frames[0], GAINS)
    assert "as the data show" in scan.convention


def test_mrd_doubts_a_shift_that_noise_hides(tmp_path):
    readouts, rng = echo_train(lambda line: line % 2, gain=0), np.random.default_rng(0)
    for readout in readouts:
        readout.data[:] = rng.normal(size=(3, 64, 2)) @ [1, 1j]
    assert "at center_sample (which is in doubt" in read_scan(write_mrd(tmp_path / "a.h5", "epi", readouts)).convention


@pytest.mark.parametrize("delay", [30, 100])
def test_mrd_refuses_samples_on_the_ramps(tmp_path, delay):
    times = [xsd.userParameterLongType(name=n, value=v) for n, v in (("rampUpTime", 100), ("acqDelayTime", delay))]
    description = xsd.trajectoryDescriptionType(identifier="ConventionalEPI", userParameterLong=times)
    path = write_mrd(tmp_path / "a.h5", "epi", echo_train(lambda line: line % 2), trajectoryDescription=description)
    if delay < 100:
        with pytest.raises(ValueError, match="ramp-sampled EPI"):
            read_scan(path)
    else:
        assert_exact(read_scan(path).frames[0], GAINS)


def test_mrd_reads_one_partition_and_refuses_kz(tmp_path):
    readouts = echo_train(lambda line: False)
    assert_exact(read_scan(write_mrd(tmp_path / "a.h5", "cartesian", readouts, partitions=2)).frames[0], GAINS)
    readouts[5].idx.kspace_encode_step_2 = 1
    with pytest.raises(ValueError, match="non-zero kz"):
        read_scan(write_mrd(tmp_path / "b.h5", "cartesian", readouts, partitions=2))


@pytest.mark.parametrize(("third", "is_kz"), [(0, False), (np.arange(5), False), (0.02, True), (np.r_[-2:3], True)])
def test_mrd_tells_kz_from_density_weights(tmp_path, third, is_kz):
    readouts = [readout_at(uv, np.float32(np.c_[uv, third + np.zeros(5)])) for uv in UV]
    path = write_mrd(tmp_path / "a.h5", "spiral", readouts)
    if is_kz:
        with pytest.raises(ValueError, match="non-zero kz"):
            read_scan(path, trajectory_unit="cycles/mm")
    else:
        assert_exact(read_scan(path, trajectory_unit="cycles/mm").frames[0], GAINS)


def test_mrd_groups_are_listed_and_picked(tmp_path):
    for name, gain in (("first", 1), ("second", 2)):
        path = write_mrd(tmp_path / "a.h5", "cartesian", echo_train(lambda line: False, gain=gain), name)
    with pytest.raises(ValueError, match="first, second: pick one with `group`"):
        read_scan(path)
    assert_exact(read_scan(path, group="second").frames[0], 2 * GAINS)


@pytest.mark.parametrize("gains", [GAINS, 1])
def test_fastmri_slices_without_their_padding(tmp_path, gains):
    uv = np.stack(np.meshgrid(np.arange(-32, 32) / 200, np.arange(-15, 16) / 100, indexing="ij"), -1)
    kspace = np.multiply.outer([1, 3], np.multiply.outer(gains, exact(uv))).astype(np.complex64)
    kspace[..., :4] = 0
    with h5py.File(write_mrd(tmp_path / "raw.h5", "cartesian", [])) as raw, h5py.File(tmp_path / "a.h5", "w") as file:
        file["kspace"], file["ismrmrd_header"] = kspace, raw["dataset/xml"][0]
    scan = read_scan(tmp_path / "a.h5")
    assert ([len(frame.uv) for frame in scan.frames], scan.unit) == ([64 * 27] * 2, "mm")
    assert_exact(scan.frames[1], 3 * gains)
