#include "segmentation/noise/outliers.hpp"

#include <algorithm>
#include <vector>

namespace mdlimage::segmentation {
namespace {

// Both are in ranges of the neighbours, which for Gaussian noise are about 2.85 standard deviations.
constexpr float kMostExcess = 0.5F;
constexpr float kStrayExcess = 20;

}  // namespace

void tame_outliers(Grid<float> plane, float least_range, Grid<std::uint8_t> strays, const Workers& workers) {
  const int stride = plane.columns + 2;
  std::vector<float> padded(Index{plane.rows + 2} * stride, kInvalid);
  for (int row = 0; row < plane.rows; ++row) {
    std::copy_n(plane.row(row), plane.columns, &padded[Index{row + 1} * stride + 1]);
  }
  for_each_piece(
      workers, plane.rows, rows_per_task(plane.columns), [&, columns = plane.columns](Index top, Index bottom, int) {
        std::vector<float> excesses(columns);
        for (auto row = static_cast<int>(top); row < bottom; ++row) {
          const float* __restrict here = &padded[Index{row + 1} * stride + 1];
          float* __restrict out = plane.row(row);
          float* __restrict excess = excesses.data();
          const float least = least_range;
          for (int column = 0; column < columns; ++column) {
            float low = std::numeric_limits<float>::infinity(), high = -low;
            const auto include = [&](int offset) {  // comparisons pass over NaN
              low = std::min(low, here[column + offset]);
              high = std::max(high, here[column + offset]);
            };
            include(-stride - 1), include(-stride), include(-stride + 1), include(-1);
            include(1), include(stride - 1), include(stride), include(stride + 1);
            const float value = here[column], range = std::max(high - low, least);
            const float tamed = std::min(std::max(value, low - kMostExcess * range), high + kMostExcess * range);
            out[column] = low <= high ? tamed : value;
            excess[column] = std::abs(out[column] - value) - kStrayExcess * range;
          }
          std::uint8_t* __restrict stray = strays.row(row);
          for (int column = 0; column < columns; ++column)
            stray[column] |= static_cast<std::uint8_t>(excess[column] > 0);
        }
      });
}

}  // namespace mdlimage::segmentation
