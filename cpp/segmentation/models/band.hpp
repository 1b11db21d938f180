#pragma once

#include <type_traits>
#include <vector>

#include "common/lanes.hpp"

namespace mdlimage::segmentation {

// What the noise estimate fixes for one band. Each pixel model says which fields it reads.
struct Band {
  double weight;       // multiplies the log-likelihood: looks, and the share of pixels that are independent
  double floor;        // added to a variance or mean before its logarithm is taken
  double prior;        // added to a region's sum of squares, so that few pixels cannot claim a tiny variance
  double spread;       // variance of the whole image
  double region_cost;  // added to the code of every leaf
};

// The cost of one pixel x in a given region: constant + x (linear + x quadratic).
struct PixelCost {
  float constant, linear, quadratic;
};

// Defaults for a pixel model that has one parameter per band and no cost that depends on size alone.
//
// A model adds `cost(band, n, 1 / n, sum, sum of squares)`, the code length of a region's pixels less a constant per
// pixel, which must work on both double and lanes; and `pixel_cost(band, n, sum, sum of squares)`, its slope.
struct ModelBase {
  static constexpr int kMoments = 1;     // per band: the sum, and if 2 the sum of squares
  static constexpr int kParameters = 1;  // per band
  static constexpr int kMinCount = 1;    // pixels that each side of a split needs
  static constexpr int kLostCount = 0;   // subtracted from n before it is passed to cost

  std::vector<Band> bands;

  // The part of a leaf's code that depends on its size alone. It must not fall as n grows from kMinCount.
  [[nodiscard]] static double size_cost(double /*n*/) { return 0; }
};

// A constant in the precision that a cost is computed in.
template <typename Real>
auto like(double value) {
  return static_cast<std::conditional_t<std::is_same_v<Real, double>, double, float>>(value);
}

}  // namespace mdlimage::segmentation
