#pragma once

#include "segmentation/graph/region_graph.hpp"
#include "segmentation/labels/zones.hpp"
#include "segmentation/models/surface.hpp"

namespace mdlimage::segmentation {

// Finds regions that may slope and whose edges may be blurred, by merging basins and moving boundaries in turn.
// `smoothing` is the cost per unit length with which boundaries are moved. A curved region is first found as several
// flat facets, which are joined at the end.
RegionGraph grow_surfaces(const Image& image, const PixelModel& model, const Surface& surface, const BoundaryCode& code,
                          double smoothing, Grid<Label> labels, const Zones& zones, const Workers& workers);

// The labels of those facets, in which the noise is measured. A label may have several parts.
void draft_surfaces(const Image& image, const PixelModel& model, const Surface& surface, const BoundaryCode& code,
                    double smoothing, Grid<Label> labels, const Workers& workers);

// As describe_regions, with the statistics of surfaces. If `residual` is given, it gets what they leave of the image,
// and no edges are traced.
RegionGraph describe_surfaces(const Image& image, const PixelModel& model, const Surface& surface,
                              const BoundaryCode& code, Grid<Label> labels, float* residual, const Workers& workers);

}  // namespace mdlimage::segmentation
