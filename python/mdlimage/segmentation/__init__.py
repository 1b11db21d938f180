"""Regions of noisy images."""

from mdlimage.segmentation.noise_model import NoiseModel
from mdlimage.segmentation.partitioning import partition
from mdlimage.segmentation.results import Partition, Segmentation
from mdlimage.segmentation.segmenting import description_length, segment

__all__ = ["NoiseModel", "Partition", "Segmentation", "description_length", "partition", "segment"]
