#pragma once

#include <span>

#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

// How one band of an image becomes a plane.
struct Scaling {
  int band;
  double offset, factor;
};

// Writes (value - offset) × factor for `count` pixels, into one plane for each entry of `scalings`. A pixel's `bands`
// values lie side by side, and the planes lie `stride` apart. The arithmetic is in double, so that a large offset takes
// no precision from the noise. Pixels that are not `valid` get NaN; without that mask, all are valid.
template <typename Value>
void scale_bands(const Value* values, const bool* valid, Index count, int bands, std::span<const Scaling> scalings,
                 float* planes, Index stride) {
  for (const auto [band, offset, factor] : scalings) {
    if (bands == 1) {  // apart, so that the compiler uses vectors
      for (Index k = 0; k < count; ++k) planes[k] = static_cast<float>((values[k] - offset) * factor);
    } else {
      for (Index k = 0; k < count; ++k) planes[k] = static_cast<float>((values[k * bands + band] - offset) * factor);
    }
    if (valid != nullptr) {
      const auto* is_valid = reinterpret_cast<const std::uint8_t*>(valid);  // vectors cannot hold bool
      for (Index k = 0; k < count; ++k) planes[k] = is_valid[k] != 0 ? planes[k] : kInvalid;
    }
    planes += stride;
  }
}

}  // namespace mdlimage::segmentation
