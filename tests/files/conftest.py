import numpy as np
import pytest
import rasterio

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}


@pytest.fixture
def write_raster(tmp_path):
    """Writes (rows, columns) or (bands, rows, columns). `edit` sets attributes of the open dataset."""

    def write(name, values, edit=None, **profile):
        values = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
        count, height, width = values.shape
        profile = {"dtype": values.dtype, **UTM, **profile}
        with rasterio.open(tmp_path / name, "w", width=width, height=height, count=count, **profile) as dataset:
            for attribute, value in (edit or {}).items():
                setattr(dataset, attribute, value)
            dataset.write(values)
        return tmp_path / name

    return write
