#pragma once

#include "segmentation/graph/region_graph.hpp"
#include "segmentation/labels/zones.hpp"

namespace mdlimage::segmentation {

// Gives each 4-connected part of a labelling its own label, in place, and returns their graph.
RegionGraph describe_regions(const Image& image, const PixelModel& model, const BoundaryCode& code, Grid<Label> labels,
                             const Workers& workers);

// Turns a tree's leaves into regions, in place, by merging neighbours and moving boundaries in turn.
// `smoothing` is the cost per unit length with which boundaries are first moved.
RegionGraph grow_regions(const Image& image, const PixelModel& model, const BoundaryCode& code, double smoothing,
                         Grid<Label> labels, const Zones& zones, const Workers& workers);

// The first half of that search, whose regions are good enough to measure the noise in.
RegionGraph draft_regions(const Image& image, const PixelModel& model, const BoundaryCode& code, double smoothing,
                          Grid<Label> labels, const Zones& zones, const Workers& workers);

}  // namespace mdlimage::segmentation
