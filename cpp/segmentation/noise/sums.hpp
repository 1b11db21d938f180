#pragma once

#include <array>
#include <span>
#include <vector>

#include "segmentation/labels/grid.hpp"

// Sums over pixels for the noise estimate. All pass over NaN.
namespace mdlimage::segmentation {

// The sum of the logarithms of positive values.
double sum_logs(std::span<const float> values);

// How one band of a residual is whitened and weighed.
struct Whitening {
  float down, across;  // the share of the pixel above, and of the one to the left, that is taken from each pixel
  float precision;
};

// For each label from 0 to the highest, the weighted sum of the squares of the whitened residual, and their number.
// The first row and the first column are left out.
std::vector<std::array<double, 2>> sum_whitened_squares(const Image& residual, Grid<const Label> labels,
                                                        std::span<const Whitening> bands);

// The number of steps between pixels that lie `down` rows and `across` columns apart, and the length of the mean of
// exp(i × frequency × step).
std::array<double, 2> sum_step_phases(Grid<const float> plane, int down, int across, float frequency);

}  // namespace mdlimage::segmentation
