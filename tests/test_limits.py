import os
import shutil
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np, mdlimage as mi
huge = lambda *shape: np.broadcast_to(np.float32(1), shape)
for call in (
    lambda: mi.segment(huge(100_000, 100_000)),
    lambda: mi.partition(huge(100_000, 100_000)),
    lambda: mi.segment(huge(1000, 1000, 5000), channel_axis=-1),
    lambda: mi.fit_shape(huge(10**9, 2), huge(10**9)),
    lambda: mi.sweep_orders(huge(10**9, 2), huge(10**9)),
    lambda: mi.sweep_orders(np.eye(500, 2), huge(500), max_order=10**9),
    lambda: mi.Contour.from_points([(0, 0), (1, 0), (0, 1)], 10**9),
):
    try:
        call()
    except ValueError as error:
        print(error)
"""


@pytest.mark.memory_cap
@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
def test_calls_past_a_limit_are_refused_within_a_gigabyte_and_seconds():
    line = ["prlimit", f"--as={2**30}", "--cpu=10", sys.executable, "-c", PROGRAM]
    refusals = subprocess.check_output(line, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}).splitlines()
    assert ["at most" in refusal for refusal in refusals] == [True] * 7
