#pragma once

#include <cstdint>

#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

// Pulls in each pixel that lies far outside the range of its eight neighbours, so that it earns no region. A pixel that
// is too far out to be noise is marked in `strays`. The neighbours' range counts as at least `least_range`.
void tame_outliers(Grid<float> plane, float least_range, Grid<std::uint8_t> strays, const Workers& workers);

}  // namespace mdlimage::segmentation
