#pragma once

#include "segmentation/graph/region_graph.hpp"
#include "segmentation/models/surface.hpp"

namespace mdlimage::segmentation {

// Sets each edge's evidence to the nats that it would cost to make the planes on its two sides meet. A curved region is
// coded as several planes, and these meet in a crease, while different regions meet in a step.
void weigh_steps(const Surface& surface, Grid<const Label> labels, RegionGraph& graph, const Workers& workers);

}  // namespace mdlimage::segmentation
