"""Regions of noisy images. Nothing here opens a file."""
