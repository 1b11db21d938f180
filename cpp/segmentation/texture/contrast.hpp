#pragma once

#include <span>

#include "segmentation/graph/region_graph.hpp"

// A pixel's contrast is the root mean square of its differences from four neighbours, in deviations of the noise.
namespace mdlimage::segmentation {

// Writes the logarithm of each pixel's contrast. `evened` is on the scale where the noise is even, and has these
// variances in its bands. The neighbours lie `lag` pixels away, and those without a value are left out.
void measure_contrast(const Image& evened, std::span<const double> variances, int lag, Grid<float> log_contrast,
                      const Workers& workers);

// The graph that TextureCode merges. `levels` has a row for each label from 1, and `edges` are the boundaries that may
// go. A pixel is inside a region if the pixels `margin` away on all four sides belong to it too.
RegionGraph texture_graph(Grid<const float> log_contrast, Grid<const Label> labels, Grid<const double> levels,
                          int margin, std::vector<Edge> edges, const Workers& workers);

}  // namespace mdlimage::segmentation
