"""Results as images: labels, means and classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.io.images.formats import writer_for
from mdlimage.io.images.painting import Painting
from mdlimage.io.paths import PathLike, check_outputs, staged
from mdlimage.segmentation.results import Regions, Segmentation

_MOST_ROUNDING = 1e-4  # of the range of a band's means


def write_labels(path: PathLike, result: Regions) -> None:
    """Write the labels, with 0 as nodata, and with the image's georeferencing or pixel size.

    The name sets the format: .tif, .ome.tif, .nii, .nii.gz, .mrc, .zarr, .nc or .npy.
    """
    count = _checked(result).n_regions
    _write(path, result, np.arange(count + 1, dtype=np.uint16 if count < 2**16 else np.uint32)[None])


def write_means(path: PathLike, result: Regions) -> None:
    """Write each region's mean in every band, as `write_labels` writes labels, with NaN as nodata."""
    means = np.pad(_checked(result).means.T, ((0, 0), (1, 0)), constant_values=np.nan)
    names = result.band_names or tuple(str(band + 1) for band in range(len(means)))
    with np.errstate(over="ignore"):
        single = means.astype(np.float32)
    # Single precision will do unless it blurs the differences between regions.
    error, spread = np.fmax.reduce(np.abs(single - means), axis=1), np.fmax.reduce(means, 1) - np.fmin.reduce(means, 1)
    is_blurred = error > _MOST_ROUNDING * np.where(spread > 0, spread, np.fmax.reduce(np.abs(means), axis=1))
    _write(path, result, means if is_blurred.any() else single, names)


def write_classes(path: PathLike, result: Segmentation) -> None:
    """Write each pixel's class, as `write_labels` writes labels. The result must be one of `segment(classes=)`."""
    if "class" not in (table := _checked(result).regions):
        raise ValueError('result must have classes: pass a count or "auto" as `classes` to segment')
    _write(path, result, np.r_[0, table["class"]].astype(np.uint8)[None])


def _checked(result: object) -> Regions:
    if not isinstance(result, Regions):
        raise TypeError(f"result must be what segment or partition returned, got {type(result).__name__}")
    return result


def _write(path: PathLike, result: Regions, values: NDArray[Any], names: tuple[str, ...] | None = None) -> None:
    write = writer_for(path, result.grid)
    check_outputs([path], result.files)
    with staged(path) as scratch:
        write(scratch, Painting(result.label_array, values, result.grid, names))
