"""Lesions in an anatomy that an earlier image shows, as a forward model of Fourier samples."""
