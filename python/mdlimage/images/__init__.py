"""Pixels, validity, grids and sources: what both the readers and segmentation need."""
