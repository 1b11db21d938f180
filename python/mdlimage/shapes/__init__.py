"""Outlines of objects from sparse, noisy samples of their Fourier transform."""

from mdlimage.shapes.bound import cramer_rao_bound
from mdlimage.shapes.fit import fit_shape
from mdlimage.shapes.forward.fourier.raster import Raster
from mdlimage.shapes.results.bound import CramerRaoBound
from mdlimage.shapes.results.contour import Contour
from mdlimage.shapes.results.geometry import tomia
from mdlimage.shapes.results.order_sweep import OrderSweep
from mdlimage.shapes.results.shape_fit import ShapeFit
from mdlimage.shapes.sampling import fft_uv, sinogram_to_fourier
from mdlimage.shapes.simulation import simulate
from mdlimage.shapes.sinogram import fit_sinogram
from mdlimage.shapes.sweep import sweep_orders

__all__ = [
    "Contour",
    "CramerRaoBound",
    "OrderSweep",
    "Raster",
    "ShapeFit",
    "cramer_rao_bound",
    "fft_uv",
    "fit_shape",
    "fit_sinogram",
    "simulate",
    "sinogram_to_fourier",
    "sweep_orders",
    "tomia",
]
