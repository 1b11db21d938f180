"""Structure in noisy data by minimum description length, with nothing to tune."""

from mdlimage.shapes import Contour, Raster, fft_uv, simulate, sinogram_to_fourier, sweep_orders, tomia

__all__ = ["Contour", "Raster", "fft_uv", "simulate", "sinogram_to_fourier", "sweep_orders", "tomia"]

__version__ = "0.1.0"
