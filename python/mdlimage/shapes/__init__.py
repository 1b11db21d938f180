"""Outlines of objects from sparse, noisy samples of their Fourier transform."""

from mdlimage.shapes.contour import Contour
from mdlimage.shapes.fit import fit_shape
from mdlimage.shapes.geometry import tomia
from mdlimage.shapes.raster import Raster
from mdlimage.shapes.result import ShapeFit
from mdlimage.shapes.sampling import fft_uv, sinogram_to_fourier
from mdlimage.shapes.simulation import simulate
from mdlimage.shapes.sweep import OrderSweep, sweep_orders
from mdlimage.shapes.uncertainty import CramerRaoBound, cramer_rao_bound

__all__ = [
    "Contour",
    "CramerRaoBound",
    "OrderSweep",
    "Raster",
    "ShapeFit",
    "cramer_rao_bound",
    "fft_uv",
    "fit_shape",
    "simulate",
    "sinogram_to_fourier",
    "sweep_orders",
    "tomia",
]
