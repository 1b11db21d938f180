#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "common/lanes.hpp"
#include "segmentation/trees/wedge_table.hpp"

namespace mdlimage::segmentation {

using Tiles = std::array<Box, lanes::kLanes>;

// The pixels of one tile in each lane, and the running sums of their statistics along each row. All planes have rows
// kPrefixStride apart, so one offset finds a pixel and the sums that end just before it.
class TileSums {
  using Doubles = lanes::Doubles;
  using Floats = lanes::Floats;

 public:
  TileSums(const Image& image, int moments)
      : image_(image), moments_(moments), values_(image.bands * kPlane), sums_(image.bands * moments * kPlane) {}

  void read(const Tiles& tiles);

  // Whether any pixel is invalid or lies outside the image.
  [[nodiscard]] bool has_gaps() const { return has_gaps_; }

  // Pixels that are invalid or outside the image are NaN.
  [[nodiscard]] const Floats* values(int band) const { return &values_[band * kPlane]; }

  // The running counts of valid pixels. They are only filled in if there are gaps.
  [[nodiscard]] const Floats* counts() const { return counts_.data(); }

  // The running sums of a statistic other than the count.
  [[nodiscard]] const Doubles* sums(int statistic) const { return &sums_[(statistic - 1) * kPlane]; }

 private:
  static constexpr Index kPlane = Index{kTile} * kPrefixStride;

  void read_band(const Tiles& tiles, int band);

  const Image& image_;
  int moments_;
  bool has_gaps_ = false;
  std::vector<Floats> values_, counts_ = std::vector<Floats>(kPlane);
  std::vector<Doubles> sums_;
};

// Adds up one entry from each of `Side` rows, at the given offsets.
template <int Side, typename Sum>
Sum sum_at(const Sum* origin, const int* offsets) {
  Sum even = origin[offsets[0]], odd = origin[offsets[1]];
#pragma GCC unroll 4
  for (int row = 2; row < Side; row += 2) {
    even = even + origin[offsets[row]];
    odd = odd + origin[offsets[row + 1]];
  }
  return even + odd;
}

// Adds up one column's entries in `Side` rows.
template <int Side, typename Sum>
Sum sum_down(const Sum* origin) {
  Sum sum = *origin;
  for (Index row = 1; row < Side; ++row) sum = sum + origin[row * kPrefixStride];
  return sum;
}

}  // namespace mdlimage::segmentation
