#pragma once

#include <vector>

#include "segmentation/graph/region_graph.hpp"

namespace mdlimage::segmentation {

// Merges neighbours in rising order of (growth in data cost) / (boundary and parameter cost saved), until that ratio
// passes `limit`. The order does not depend on the limit, so a higher one only adds merges. Regions under `min_size`
// then join their best neighbour. Replaces the graph with the merged one, and returns each old label's new one.
std::vector<Label> merge_regions(RegionGraph& graph, const PixelModel& model, double limit, double min_size,
                                 const Workers& workers);

// The code length of all regions' parameters and pixels, less the model's constant per pixel.
double regions_cost(const RegionGraph& graph, const PixelModel& model);

}  // namespace mdlimage::segmentation
