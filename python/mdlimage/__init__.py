"""Structure in noisy data by minimum description length, with nothing to tune."""

from mdlimage import datasets, io
from mdlimage.partition import partition
from mdlimage.segment import description_length, segment
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.results import Partition, Segmentation
from mdlimage.shapes import (
    Contour,
    CramerRaoBound,
    OrderSweep,
    Raster,
    ShapeFit,
    cramer_rao_bound,
    fft_uv,
    fit_shape,
    fit_sinogram,
    simulate,
    sinogram_to_fourier,
    sweep_orders,
    tomia,
)

__all__ = [
    "Contour",
    "CramerRaoBound",
    "NoiseModel",
    "OrderSweep",
    "Partition",
    "Raster",
    "Segmentation",
    "ShapeFit",
    "cramer_rao_bound",
    "datasets",
    "description_length",
    "fft_uv",
    "fit_shape",
    "fit_sinogram",
    "io",
    "partition",
    "segment",
    "simulate",
    "sinogram_to_fourier",
    "sweep_orders",
    "tomia",
]

__version__ = "0.1.0"
