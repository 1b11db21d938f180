#pragma once

#include <cstdint>
#include <vector>

#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

// Each pixel's Euclidean distance from the nearest that is not `inside`; infinite if there is none.
// The method is Felzenszwalb and Huttenlocher's, and needs no memory beside `depth`.
void measure_depth(const bool* inside, const std::vector<Index>& shape, const std::vector<double>& spacing,
                   float* depth, const Workers& workers);

}  // namespace mdlimage::segmentation
