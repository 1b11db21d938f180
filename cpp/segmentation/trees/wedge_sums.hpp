#pragma once

#include <vector>

#include "segmentation/labels/grid.hpp"
#include "segmentation/trees/wedges.hpp"

namespace mdlimage::segmentation {

// The statistics of the wedges of every block at one level of the quadtree. Blocks are in raster order. For each of its
// statistics, a block has the sum over the first part of every wedge, and then the sum over the whole block.
struct WedgeSums {
  static constexpr Index kStride = kMostWedges + 1;

  int level;
  int width;  // the number of statistics
  Index blocks;
  std::vector<Line> lines;
  std::vector<double> values;

  [[nodiscard]] Index block_size() const { return kStride * width; }
  [[nodiscard]] const double* first_parts(Index block, int statistic) const {
    return &values[block * block_size() + statistic * kStride];
  }
  [[nodiscard]] double total(Index block, int statistic) const { return first_parts(block, statistic)[kMostWedges]; }
};

// Sums the wedges of all the given levels in one pass over the image. Blocks must have a side of at least 32.
// `has_gaps` says whether any pixel is invalid.
std::vector<WedgeSums> sum_wedges(const Image& image, bool has_gaps, int moments, int first_level, int last_level,
                                  const Workers& workers);

}  // namespace mdlimage::segmentation
