#include "segmentation/noise/outliers.hpp"

#include <algorithm>
#include <memory>
#include <vector>

namespace mdlimage::segmentation {
namespace {

// Both are in ranges of the neighbours, which for Gaussian noise are about 2.85 standard deviations.
constexpr float kMostExcess = 0.5F;
constexpr float kStrayExcess = 20;

// `here` is the row in a copy of the plane, whose rows are `stride` apart and have NaN all round.
[[gnu::noinline]] void tame_row(const float* __restrict here, Index stride, Index columns, float least_range,
                                float* __restrict out, std::uint8_t* __restrict strays) {
  for (Index column = 0; column < columns; ++column) {
    float low = std::numeric_limits<float>::infinity(), high = -low;
    const auto include = [&](Index offset) {  // comparisons pass over NaN
      const float other = here[column + offset];
      low = other < low ? other : low;
      high = other > high ? other : high;
    };
    include(-stride - 1), include(-stride), include(-stride + 1), include(-1);
    include(1), include(stride - 1), include(stride), include(stride + 1);
    const float value = here[column], range = std::max(high - low, least_range);
    const float tamed = std::min(std::max(value, low - kMostExcess * range), high + kMostExcess * range);
    out[column] = low <= high ? tamed : value;
    strays[column] |= static_cast<std::uint8_t>(std::abs(out[column] - value) > kStrayExcess * range);
  }
}

}  // namespace

void tame_outliers(Grid<float> plane, float least_range, Grid<std::uint8_t> strays, const Workers& workers) {
  const int stride = plane.columns + 2;
  const auto padded = std::make_unique_for_overwrite<float[]>(Index{plane.rows + 2} * stride);
  for_each_piece(workers, plane.rows + 2, rows_per_task(plane.columns), [&](Index top, Index bottom, int) {
    std::fill(&padded[top * stride], padded.get() + bottom * stride, kInvalid);
    for (Index row = std::max<Index>(top, 1); row < std::min<Index>(bottom, plane.rows + 1); ++row) {
      std::copy_n(plane.row(static_cast<int>(row - 1)), plane.columns, &padded[row * stride + 1]);
    }
  });
  for_each_piece(workers, plane.rows, rows_per_task(plane.columns),
                 [&, columns = plane.columns](Index top, Index bottom, int) {
                   for (auto row = static_cast<int>(top); row < bottom; ++row) {
                     const float* here = &padded[Index{row + 1} * stride + 1];
                     tame_row(here, stride, columns, least_range, plane.row(row), strays.row(row));
                   }
                 });
}

}  // namespace mdlimage::segmentation
