"""What one call of `segment` looks for, and the search for it in an image that is held whole."""

from dataclasses import dataclass
from typing import Literal

from mdlimage._types import Labels
from mdlimage.images.pixels import Pixels
from mdlimage.images.source import Source
from mdlimage.images.windows import Window
from mdlimage.segmentation.classes.search import Classes, Draft, describe_classes
from mdlimage.segmentation.models.estimation import check_values, estimate_noise
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.search import CodedImage
from mdlimage.segmentation.volumes.bricks import bricks_of
from mdlimage.segmentation.volumes.estimation import estimate_volume_noise

type ClassCount = int | Literal["auto"] | None


@dataclass(frozen=True)
class Search:
    """The settings that every tile of a scene is searched with."""

    noise: NoiseModel
    method: str
    coarseness: float
    classes: Classes | None = None

    def coded(self, pixels: Pixels, threads: int, core: Window | None = None) -> CodedImage:
        return CodedImage.of(pixels, self.noise, self.coarseness, threads, core)

    def whole(self, pixels: Pixels, count: ClassCount, threads: int) -> tuple[Labels, RegionGraph]:
        """Segment an image in one piece. With a `count`, its regions are sorted into that many classes."""
        image = self.coded(pixels, threads)
        if count is None:
            return image.find_regions(self.method, pixels.zones)
        draft = Draft.of(image, self.method)
        classes = Classes.fit([draft.totals], draft.image.coding, count).classify(draft)
        del draft
        return describe_classes(image, classes.reshape(image.planes.shape[1:]), pixels.zones)


def estimate_whole(pixels: Pixels, source: Source, model: NoiseModel) -> NoiseModel:
    """Estimate what `model` leaves open, for an image or a volume that is held in memory."""
    if not source.is_volume:
        return estimate_noise([pixels], model)
    check_values([pixels], model)
    return estimate_volume_noise(bricks_of(pixels), model, source.origin.grid.spacing)
