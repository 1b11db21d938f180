"""The command on a cluster whose workers run in another folder."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
from distributed import LocalCluster
from numpy.testing import assert_array_equal

import mdlimage as mi

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends signals")

IMAGE = mi.datasets.speckled_fields(128, rng=0)[0].astype(np.float32)
LOCAL = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}


@pytest.fixture
def start(tmp_path, write_raster):
    """Starts a cluster and the command. Returns both once the command has handed over its work."""
    write_raster("a.tif", IMAGE, tiled=True, blockxsize=32, blockysize=32, compress="deflate")
    with ExitStack() as stack:

        def start(workers):
            cluster = stack.enter_context(LocalCluster(n_workers=workers, threads_per_worker=1, **LOCAL))
            line = f"-m mdlimage segment a.tif -o labels.npy --tile 64 --scheduler {cluster.scheduler_address}"
            process = subprocess.Popen(
                [sys.executable, *line.split()],
                cwd=tmp_path,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            while not workers and not cluster.scheduler.tasks and process.poll() is None:
                time.sleep(0.02)
            return cluster, process

        yield start


def ending(process):
    return process.communicate(timeout=90)[1], process.returncode


def test_relative_paths_reach_the_workers(start, tmp_path):
    assert ending(start(workers=1)[1]) == ("", 0)
    assert_array_equal(np.load(tmp_path / "labels.npy"), mi.segment(IMAGE, tile=64).labels)


def test_a_workers_read_error_is_one_line(start, tmp_path):
    cluster, process = start(workers=0)
    content = (tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(content[:2000] + bytes(len(content) - 2000))
    cluster.scale(1)
    errors, status = ending(process)
    assert (errors.count("\n"), status) == (1, 1)
    assert "a.tif: cannot be read" in errors


def test_a_lost_scheduler_is_one_line(start):
    cluster, process = start(workers=0)
    address = cluster.scheduler_address
    cluster.close()
    assert ending(process) == (f"mdlimage: error: the scheduler at {address} was lost, or cancelled the work\n", 1)


def test_an_interrupt_is_one_line(start, tmp_path):
    _, process = start(workers=0)
    process.send_signal(signal.SIGINT)
    assert ending(process) == ("mdlimage: interrupted\n", 130)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]
