"""Which library reads or writes a file."""

import os
from collections.abc import Callable
from pathlib import Path

from mdlimage._extras import require
from mdlimage.images.grid import IDENTITY, Grid
from mdlimage.io.arrays import ARRAY_SUFFIXES
from mdlimage.io.images import mrc, mstar, nifti, npy, ome_zarr, pictures, polsar, tiff, variables
from mdlimage.io.images.file import Choices, ImageFile
from mdlimage.io.images.gdal import open_gdal, write_geotiff
from mdlimage.io.images.named_arrays import NamedArrayFile
from mdlimage.io.images.painting import Painting
from mdlimage.io.paths import PathLike, is_store, side_files, suffix_of

IMAGE_SUFFIXES = (".tif", ".tiff", ".npy", ".nii", ".nii.gz", ".mrc", ".zarr", ".nc")


def open_file(path: PathLike, choices: Choices) -> ImageFile:
    """Open an image by its content or its name. GDAL gets what is not a local file, or has no reader here."""
    name, file = os.fspath(path), Path(path)
    lower = name.lower()
    if lower.endswith(".npy"):
        return npy.NumpyFile(name, choices)
    if lower.endswith(ARRAY_SUFFIXES):
        return NamedArrayFile(name, choices)
    if lower.endswith(nifti.SUFFIXES):
        return nifti.NiftiFile(name, choices)
    if is_store(file):
        return (variables.VariablesFile if ome_zarr.is_for_xarray(name) else ome_zarr.ZarrImage)(name, choices)
    if file.is_dir():
        if polsar.element_files(name):
            return polsar.PolarimetricFolder(name, choices)
        if slices := [part.suffix for part in file.iterdir() if part.suffix.lower() in (".tif", ".tiff", ".png")]:
            raise ValueError(f"{name} is a folder: name its files, as in {file / f'*{slices[0]}'}")
    if not file.is_file():
        if not file.exists() and ":" not in name and not name.startswith(("/vsi", "<")):
            file.stat()
        return open_gdal(name, choices)

    with file.open("rb") as stream:
        start = stream.read(256)
    if not start:
        raise ValueError(f"{name}: cannot be read as an image: it is empty")
    if mstar.SIGNATURE in start[:32]:
        return mstar.MstarFile(name, choices)
    if lower.endswith(mrc.SUFFIXES) and (not lower.endswith(".map") or start[208:211] == b"MAP"):
        return mrc.MrcFile(name, choices)
    if lower.endswith(variables.NETCDF_SUFFIXES):
        return variables.VariablesFile(name, choices)
    is_plain = not any(side.exists() for side in side_files(file, overviews=False))
    if start.startswith(tiff.SIGNATURES) and not tiff.is_for_gdal(name, not is_plain):
        return tiff.open_tiff(name, choices)
    if is_plain and lower.endswith(pictures.SUFFIXES) and not pictures.is_huge(name):
        return pictures.open_picture(name, choices)
    return open_gdal(name, choices)


def writer_for(path: PathLike, grid: Grid) -> Callable[[Path, Painting], None]:
    """The function that writes such a name. A format that would lose the georeferencing is refused, except .npy."""
    suffix = suffix_of(path, IMAGE_SUFFIXES)
    if suffix == ".npy":
        return npy.write_npy
    if suffix in (".tif", ".tiff"):
        if not grid.is_map:
            return tiff.write_tiff
        require("rasterio", "writing a GeoTIFF")
        return write_geotiff
    is_upright = grid.transform != IDENTITY and not (grid.transform[1] or grid.transform[3])
    if grid.is_map and not (is_upright and suffix in (".zarr", ".nc")):
        raise ValueError(f"{path}: a {suffix} file cannot hold the image's georeferencing; write a .tif")
    module, writer = {
        ".mrc": ("mrcfile", mrc.write_mrc),
        ".nc": ("netCDF4", variables.write_variables),
        ".zarr": ("zarr", variables.write_variables if grid.is_map else ome_zarr.write_ome_zarr),
    }.get(suffix, ("nibabel", nifti.write_nifti))
    require(module, f"writing {path}")
    return writer
