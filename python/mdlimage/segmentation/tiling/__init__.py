"""Scenes too large for memory: tiles under one noise model, joined on the region graph."""

from mdlimage.segmentation.tiling.plan import check_tile, segment_in_tiles

__all__ = ["check_tile", "segment_in_tiles"]
