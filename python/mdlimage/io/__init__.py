"""Files in and out. Each format's library loads on first use."""

from mdlimage.io.images.scene import Scene, open_image
from mdlimage.io.outlines import read_outline
from mdlimage.io.polygons import write_polygons
from mdlimage.io.rasters import write_classes, write_labels, write_means
from mdlimage.io.scans import Frame, Scan, SinogramFrame, read_scan
from mdlimage.io.tables import write_table

__all__ = [
    "Frame",
    "Scan",
    "Scene",
    "SinogramFrame",
    "open_image",
    "read_outline",
    "read_scan",
    "write_classes",
    "write_labels",
    "write_means",
    "write_polygons",
    "write_table",
]
