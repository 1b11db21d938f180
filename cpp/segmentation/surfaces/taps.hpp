#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "common/lanes.hpp"
#include "segmentation/labels/grid.hpp"

// Symmetric filters along one axis.
namespace mdlimage::segmentation {

using Taps = std::vector<float>;  // from the centre outwards

constexpr int in_whole_lanes(int count) { return divide_up(count, lanes::kLanes) * lanes::kLanes; }

// An image is mirrored at its edges.
constexpr int mirrored(int index, int size) {
  return std::clamp(index < 0 ? -1 - index : index < size ? index : 2 * size - 1 - index, 0, size - 1);
}

inline Taps normalized(Taps taps) {
  double total = -taps[0];
  for (const float tap : taps) total += 2 * tap;
  for (float& tap : taps) tap = static_cast<float>(tap / total);
  return taps;
}

// `width` is the standard deviation in pixels, and may be zero.
inline Taps gaussian_taps(double width) {
  constexpr double kReachInWidths = 3.2;
  Taps taps{1};
  for (int step = 1; step <= kReachInWidths * width + 0.5; ++step) {
    taps.push_back(static_cast<float>(std::exp(-0.5 * step * step / (width * width))));
  }
  return normalized(taps);
}

template <int kTogether>
[[gnu::always_inline]] inline void add_lanes(const Taps& taps, const float* const* middle, Index start, float* out) {
  const auto at = [&](int line, Index k) {
    return lanes::load<lanes::Floats>(middle[line] + start + k * lanes::kLanes);
  };
  std::array<lanes::Floats, kTogether> sums;
  for (int k = 0; k < kTogether; ++k) sums[k] = taps[0] * at(0, k);
  for (int line = 1; line < std::ssize(taps); ++line) {
    for (int k = 0; k < kTogether; ++k) sums[k] += taps[line] * (at(-line, k) + at(line, k));
  }
#pragma GCC unroll 4  // or the sums go through memory
  for (Index k = 0; k < kTogether; ++k) lanes::store(out + start + k * lanes::kLanes, sums[k]);
}

// The weighted sum of the lines on both sides of `middle`. They are read and written in whole lanes.
inline void add_lines(const Taps& taps, const float* const* middle, Index count, float* out) {
  constexpr Index kTogether = 4;  // vectors whose independent sums hide the latency of addition
  Index start = 0;
  for (; start + kTogether * lanes::kLanes <= count; start += kTogether * lanes::kLanes)
    add_lanes<kTogether>(taps, middle, start, out);
  for (; start < count; start += lanes::kLanes) add_lanes<1>(taps, middle, start, out);
}

}  // namespace mdlimage::segmentation
