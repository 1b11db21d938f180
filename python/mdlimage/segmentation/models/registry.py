"""The kinds of noise, as `PixelModel` in cpp/segmentation/models/pixel_model.hpp lists them."""

from importlib import import_module

from mdlimage._native import segmentation as kernels
from mdlimage.segmentation.models.pixel_model import PixelModel

# In the order in which "auto" tries them.
MODELS: dict[str, PixelModel] = {
    kind: import_module(f"mdlimage.segmentation.models.{kind}").MODEL for kind in kernels.KINDS
}
