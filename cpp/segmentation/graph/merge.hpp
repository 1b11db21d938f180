#pragma once

#include <vector>

#include "segmentation/graph/region_graph.hpp"
#include "segmentation/models/surface.hpp"
#include "segmentation/texture/texture_code.hpp"

namespace mdlimage::segmentation {

// Merges neighbours in rising order of (growth in data cost) / (boundary and parameter cost saved), until that ratio
// passes `limit`. The order does not depend on the limit, so a higher one only adds merges. Regions under `min_size`
// then join their best neighbour. Replaces the graph with the merged one, and returns each old label's new one.
std::vector<Label> merge_regions(RegionGraph& graph, const PixelModel& model, double limit, double min_size,
                                 const Workers& workers);

// The same for surfaces.
std::vector<Label> merge_regions(RegionGraph& graph, const Surface& surface, double limit, double min_size,
                                 const Workers& workers);

// The same, with the edges' evidence in place of the growth in data cost.
std::vector<Label> merge_by_evidence(RegionGraph& graph, double limit, const Workers& workers);

// The same, until the ratio of a TextureCode passes 1.
std::vector<Label> merge_texture(RegionGraph& graph, const TextureCode& code, const Workers& workers);

// The code length of each region's parameters and pixels, less the model's constant per pixel.
std::vector<double> region_costs(const RegionGraph& graph, const PixelModel& model);
std::vector<double> region_costs(const RegionGraph& graph, const Surface& surface);

}  // namespace mdlimage::segmentation
