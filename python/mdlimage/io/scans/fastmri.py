"""fastMRI's HDF5 files: k-space as an array, beside an ISMRMRD header."""

from xml.etree import ElementTree

import numpy as np

from mdlimage.io.paths import PathLike, reading
from mdlimage.io.scans.hdf5 import has_dataset
from mdlimage.io.scans.scan import SIGN, Scan, make_frame
from mdlimage.shapes.sampling import fft_uv


def is_fastmri(path: PathLike) -> bool:
    return has_dataset(path, "kspace")


def read_fastmri(path: PathLike) -> Scan:
    """Read (slices, coils, readout, lines), or the same without coils, in millimetres if there is a header."""
    import h5py

    with reading(path, "fastMRI"), h5py.File(path) as file:
        kspace, header = file["kspace"], file.get("ismrmrd_header")
        if kspace.ndim not in (3, 4) or kspace.dtype.kind != "c" or not kspace.size:
            raise ValueError(
                f"kspace must be complex, of (slices, [coils,] readout, lines), got {kspace.dtype} {kspace.shape}"
            )
        *_, samples, lines = kspace.shape
        fov = (samples, lines) if header is None else _encoded_fov(header[()])
        uv = fft_uv((lines, samples), spacing=(fov[1] / lines, fov[0] / samples), shifted=True)
        uv = uv.swapaxes(0, 1).reshape(-1, 2)
        frames = []
        for index, plane in enumerate(kspace):
            by_coil = plane.reshape(-1, len(uv))
            measured = by_coil.any(axis=0)  # padding and what a mask hides are zeros
            frames.append(make_frame(f"slice {index}", uv[measured], by_coil[:, measured]))
    unit = "pixels" if header is None else "mm"
    layout = "k = 0 at index N // 2, x along the readout"
    convention = f"fastMRI, {layout}, encoded field of view {fov[0]:g} × {fov[1]:g} {unit}, {SIGN}"
    return Scan(tuple(frames), unit, convention, float(max(fov)), (str(path),))


def _encoded_fov(header: bytes) -> tuple[float, float]:
    root = ElementTree.fromstring(header)
    x, y = (float(root.findtext(f"{{*}}encoding/{{*}}encodedSpace/{{*}}fieldOfView_mm/{{*}}{a}") or 0) for a in "xy")
    if not (np.isfinite([x, y]).all() and min(x, y) > 0):
        raise ValueError("its ismrmrd_header gives no encoded field of view")
    return x, y
