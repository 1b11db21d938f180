#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "common/lanes.hpp"
#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

// Reads a different stretch of a row of pixels in each lane. Pixels beyond its end are NaN.
class RowsInLanes {
 public:
  // Gives a lane one row of a box, counted from the box's top. A row below the box has no pixels.
  void set(int lane, const Image& image, int band, const Box& box, int row) {
    lengths_[lane] = row < box.rows() ? box.columns() : 0;
    starts_[lane] = image.row(band, box.top + std::min(row, box.rows() - 1)) + box.left;
    shortest_ = std::min(shortest_, lengths_[lane]);
  }

  // The pixels of one column after another, from `first` on.
  [[nodiscard, gnu::always_inline]] std::array<lanes::Floats, lanes::kLanes> columns_from(int first) const {
    std::array<lanes::Floats, lanes::kLanes> pixels;
    if (first + lanes::kLanes <= shortest_) {
      for (int lane = 0; lane < lanes::kLanes; ++lane) pixels[lane] = lanes::load<lanes::Floats>(starts_[lane] + first);
    } else {
      for (int lane = 0; lane < lanes::kLanes; ++lane) pixels[lane] = read_end(lane, first);
    }
    lanes::transpose(pixels);
    return pixels;
  }

 private:
  [[nodiscard]] lanes::Floats read_end(int lane, int first) const {
    if (first + lanes::kLanes <= lengths_[lane]) return lanes::load<lanes::Floats>(starts_[lane] + first);
    lanes::Floats pixels = lanes::splat(kInvalid);
    for (int column = first; column < lengths_[lane]; ++column) pixels[column - first] = starts_[lane][column];
    return pixels;
  }

  std::array<const float*, lanes::kLanes> starts_{};
  std::array<int, lanes::kLanes> lengths_{};
  int shortest_ = std::numeric_limits<int>::max();
};

inline Index count_invalid_pixels(const Image& image, const Box& box) {
  Index invalid = 0;
  for (int row = box.top; row < box.bottom; ++row) {
    const float* values = image.row(0, row);
    int in_row = 0;
    for (int column = box.left; column < box.right; ++column) in_row += std::isnan(values[column]);
    invalid += in_row;
  }
  return invalid;
}

inline bool has_invalid_pixels(const Image& image, const Box& box) { return count_invalid_pixels(image, box) > 0; }

}  // namespace mdlimage::segmentation
