"""The C++ segmentation kernels."""
