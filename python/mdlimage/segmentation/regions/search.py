"""From standardised pixels to labels and their graph."""

from mdlimage._native import segmentation as kernels
from mdlimage._types import Labels
from mdlimage.segmentation.models.coding import Planes
from mdlimage.segmentation.models.noise_model import NoiseModel, coding_of
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.transitions import dissolve_transitions


def find_regions(
    planes: Planes, base_cost: float, model: NoiseModel, method: str = "wddp", coarseness: float = 1.0, threads: int = 1
) -> tuple[Labels, RegionGraph]:
    """Segment standardised pixels. Only a coarseness under 1 acts here: `RegionGraph.merge` does the rest."""
    coding = coding_of(model)
    costs = coding.boundary_costs(coarseness)
    labels, statistics, edges = kernels.segment(
        planes, coding.kernel_model(), method, coding.is_intricate, costs, threads
    )
    if coding.is_blurred and len(edges):
        sizes, sums = statistics[:, :1], statistics[:, 1 :: (statistics.shape[1] - 1) // len(planes)]
        labels = dissolve_transitions(sizes[:, 0], sums / sizes, edges).take(labels)
        labels, statistics, edges = kernels.describe(planes, coding.kernel_model(), labels, costs, threads)
    return labels, RegionGraph(statistics, edges, base_cost)


def describe_regions(
    planes: Planes,
    base_cost: float,
    labels: Labels,
    model: NoiseModel,
    coarseness: float = 1.0,
    threads: int = 1,
) -> tuple[Labels, RegionGraph]:
    """Number the 4-connected parts of any labelling from 1, and return their graph. Invalid pixels get 0."""
    coding = coding_of(model)
    costs = coding.boundary_costs(coarseness)
    parts, statistics, edges = kernels.describe(planes, coding.kernel_model(), labels, costs, threads)
    return parts, RegionGraph(statistics, edges, base_cost)
