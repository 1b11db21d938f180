"""Results as images: labels, means and classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.io.images.formats import writer_for
from mdlimage.io.images.painting import Painting
from mdlimage.io.paths import PathLike, check_outputs, staged
from mdlimage.segmentation.results import Regions, Segmentation


def write_labels(path: PathLike, result: Regions) -> None:
    """Write the labels, with 0 as nodata, and with the image's georeferencing or pixel size.

    The name sets the format: .tif, .ome.tif, .nii, .nii.gz, .mrc, .zarr, .nc or .npy.
    """
    _write_integers(path, result, np.arange(1, result.n_regions + 1))


def write_means(path: PathLike, result: Regions) -> None:
    """Write each region's mean in every band, as `write_labels` writes labels, with NaN as nodata."""
    means = np.pad(result.means.T, ((0, 0), (1, 0)), constant_values=np.nan)
    names = result.band_names or tuple(str(band + 1) for band in range(len(means)))
    with np.errstate(over="ignore"):
        single = means.astype(np.float32)
    # Single precision will do unless it blurs the differences between regions.
    error, spread = np.fmax.reduce(np.abs(single - means), axis=1), np.fmax.reduce(means, 1) - np.fmin.reduce(means, 1)
    is_blurred = error > 1e-4 * np.where(spread > 0, spread, np.fmax.reduce(np.abs(means), axis=1))
    _write(path, result, means if is_blurred.any() else single, names)


def write_classes(path: PathLike, result: Segmentation) -> None:
    """Write each pixel's class, as `write_labels` writes labels. The result must be one of `segment(classes=)`."""
    if "class" not in (table := result.regions):
        raise ValueError('result must have classes: pass a count or "auto" as `classes` to segment')
    _write(path, result, np.r_[0, table["class"]].astype(np.uint8)[None])


def _write_integers(path: PathLike, result: Regions, values: NDArray[Any]) -> None:
    _write(path, result, np.r_[0, values].astype(np.uint16 if values.max(initial=0) < 2**16 else np.uint32)[None])


def _write(path: PathLike, result: Regions, values: NDArray[Any], names: tuple[str, ...] | None = None) -> None:
    write = writer_for(path, result.grid)
    check_outputs([path], result.files)
    with staged(path) as scratch:
        write(scratch, Painting(result.label_array, values, result.grid, names))
