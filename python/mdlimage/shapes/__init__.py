"""Outlines of objects from sparse, noisy samples of their Fourier transform."""

from mdlimage.shapes.contour import Contour
from mdlimage.shapes.geometry import tomia
from mdlimage.shapes.raster import Raster
from mdlimage.shapes.sampling import fft_uv, sinogram_to_fourier
from mdlimage.shapes.simulation import simulate
from mdlimage.shapes.sweep import OrderSweep, sweep_orders

__all__ = ["Contour", "OrderSweep", "Raster", "fft_uv", "simulate", "sinogram_to_fourier", "sweep_orders", "tomia"]
