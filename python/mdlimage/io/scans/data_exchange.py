"""Data Exchange HDF5, as synchrotrons write it: projections with flat and dark fields."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.io.paths import PathLike, reading
from mdlimage.io.scans.hdf5 import has_dataset
from mdlimage.io.scans.scan import Scan
from mdlimage.io.scans.sinograms import sinogram_scan


def is_data_exchange(path: PathLike) -> bool:
    return has_dataset(path, "exchange/data")


def read_data_exchange(path: PathLike, rows: Sequence[int] | None, geometry: Mapping[str, float]) -> Scan:
    """Return a frame for each row of the detector. A row is read from the file when its sinogram is asked for."""
    import h5py

    with reading(path, "Data Exchange"), h5py.File(path) as file:
        group = file["exchange"]
        if "data_white" not in group:
            raise ValueError("it has no flat fields, exchange/data_white, to take the logarithm against")
        if (data := group["data"]).ndim != 3:
            raise ValueError(f"exchange/data must be (views, rows, cells), got shape {data.shape}")
        count, views = data.shape[_row_axis(data)], data.shape[1 - _row_axis(data)]
        return sinogram_scan(partial(_sinogram, path), count, rows, _angles(group, views), geometry, (str(path),))


def _text(dataset: Any, attribute: str) -> str:
    value = np.ravel(dataset.attrs.get(attribute, ""))[0]
    return (value.decode() if isinstance(value, bytes) else str(value)).lower()


def _row_axis(dataset: Any) -> int:
    return 0 if dataset.ndim == 2 or _text(dataset, "axes").startswith("y") else 1


def _angles(group: Any, views: int) -> NDArray[np.float64]:
    """The angles in radians. The format has degrees, by default from 0 to 180, but some programs write radians."""
    if "theta" not in group:
        return np.linspace(0, np.pi, views)
    theta, unit = np.ravel(group["theta"]).astype(np.float64), _text(group["theta"], "units")
    return theta if unit.startswith("rad") or (not unit and np.ptp(theta) <= 2 * np.pi) else np.radians(theta)


def _sinogram(path: PathLike, row: int) -> NDArray[np.float64]:
    """Return −log of the transmission, with NaN where a reading or its flat field is no brighter than the dark."""
    import h5py

    def frames(dataset: Any) -> NDArray[np.float64]:
        return np.array(dataset[:, row] if _row_axis(dataset) else dataset[row], np.float64, ndmin=2)

    with reading(path, "Data Exchange"), h5py.File(path) as file:
        group = file["exchange"]
        dark = np.median(frames(group["data_dark"]), axis=0) if "data_dark" in group else 0.0
        light, white = frames(group["data"]) - dark, np.median(frames(group["data_white"]), axis=0) - dark
        return np.asarray(np.log(np.where(white > 0, white, np.nan) / np.where(light > 0, light, np.nan)))
