import os
from importlib import import_module
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import rasterio
from hypothesis import settings

from mdlimage import _native

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of measured data, which is not part of the repository."""
    if not os.environ.get("MDLIMAGE_DATA"):
        pytest.skip("MDLIMAGE_DATA is not set")
    return Path(os.environ["MDLIMAGE_DATA"])


@pytest.fixture(params=_native.LEVELS)
def kernels(request, monkeypatch):
    """Runs a test once for each instruction set, by swapping the kernels under the public functions."""
    build = import_module(f"mdlimage._native._kernels_{request.param}")
    for name in ("rays", "segmentation", "shapes"):
        for attribute, value in vars(getattr(build, name)).items():
            if not attribute.startswith("__"):
                monkeypatch.setattr(getattr(_native, name), attribute, value)
    return build


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import_module("matplotlib.pyplot").close("all")


@pytest.fixture
def write_raster(tmp_path):
    """Writes (rows, columns) or (bands, rows, columns). `edit` sets attributes of the open dataset."""

    utm = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}

    def write(name, values, edit=None, **profile):
        values = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
        count, height, width = values.shape
        profile = {"dtype": values.dtype, **utm, **profile}
        with rasterio.open(tmp_path / name, "w", width=width, height=height, count=count, **profile) as dataset:
            for attribute, value in (edit or {}).items():
                setattr(dataset, attribute, value)
            dataset.write(values)
        return tmp_path / name

    return write
