#pragma once

#include <cmath>

#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

// Writes the running sums along one row of a box, from 0 before its first pixel to the total after its last. Statistic
// k goes to out + k * stride. Unless `counts` is set, all pixels must be valid and no count is written.
inline void sum_along_row(const Image& image, int moments, int row, int left, int right, bool counts, double* out,
                          Index stride) {
  const int columns = right - left;
  if (counts) {
    const float* values = image.row(0, row) + left;
    int count = 0;
    out[0] = 0;
    for (int column = 0; column < columns; ++column) out[column + 1] = count += !std::isnan(values[column]);
  }
  for (int band = 0; band < image.bands; ++band) {
    const float* values = image.row(band, row) + left;
    double* sums = out + (1 + band * moments) * stride;
    double* squares = sums + (moments - 1) * stride;
    double sum = 0, square = 0;
    sums[0] = squares[0] = 0;
    for (int column = 0; column < columns; ++column) {
      const double value = counts && std::isnan(values[column]) ? 0 : values[column];
      if (moments == 2) squares[column + 1] = square += value * value;
      sums[column + 1] = sum += value;
    }
  }
}

inline bool has_invalid_pixels(const Image& image, const Box& box) {
  int invalid = 0;
  for (int row = box.top; row < box.bottom && invalid == 0; ++row) {
    const float* values = image.row(0, row);
    for (int column = box.left; column < box.right; ++column) invalid += std::isnan(values[column]);
  }
  return invalid > 0;
}

}  // namespace mdlimage::segmentation
