#pragma once

#include <vector>

#include "segmentation/labels/grid.hpp"
#include "segmentation/trees/wedges.hpp"

namespace mdlimage::segmentation {

// For every dyadic block of one level, in raster order: the statistics of each wedge's first part, then the block's.
struct WedgeSums {
  int level, width;
  Index blocks;
  std::vector<Line> lines;
  std::vector<double> values;

  [[nodiscard]] Index block_size() const { return (std::ssize(lines) + 1) * width; }
  [[nodiscard]] const double* first_part(Index block, Index wedge) const {
    return &values[block * block_size() + wedge * width];
  }
  [[nodiscard]] const double* total(Index block) const { return first_part(block, std::ssize(lines)); }
};

// Sums the wedges of all the given levels in one pass over the image.
std::vector<WedgeSums> sum_wedges(const Image& image, int moments, int first_level, int last_level,
                                  const Workers& workers);

}  // namespace mdlimage::segmentation
