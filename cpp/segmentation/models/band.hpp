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

// The cost of one pixel in a given region, as a quadratic in its distance from the region's mean. Taking that distance
// first keeps the precision of float, which large terms of opposite sign would lose.
struct PixelCost {
  float centre, constant, linear, quadratic;

  static PixelCost around(double centre, double constant, double linear, double quadratic) {
    return {static_cast<float>(centre), static_cast<float>(constant), static_cast<float>(linear),
            static_cast<float>(quadratic)};
  }

  template <typename Value>
  [[nodiscard]] Value at(Value value) const {
    const Value offset = value - centre;
    return constant + offset * (linear + offset * quadratic);
  }
};

// A pixel count in the forms that costs need. Real is double, or lanes of float.
template <typename Real, typename Count>
struct Size {
  Count exact;  // double, or lanes of it
  Real coded;   // multiplies the cost of a pixel
  Real inverse;
};

// The sum of squares about the mean. Rounding can leave it just below zero where pixels are equal.
template <typename Real, typename Count, typename Wide>
Real scatter(const Size<Real, Count>& n, const Wide& sum, const Wide& squares) {
  return lanes::magnitude(lanes::narrow(squares * n.exact - sum * sum)) * n.inverse;
}

// Defaults for a pixel model that has one parameter per band and no cost that depends on size alone.
//
// A model adds `kName` and three functions of a band:
// - `fit` turns a region's statistics into the one number that its code depends on, such as its variance.
// - `cost` turns that number into the code length of the region's pixels, less a constant for each pixel.
// - `pixel_cost` tells how that length changes when the region gains a pixel.
// The first two must work on double and on lanes. They are apart so that a search can run each in a loop of its own,
// in which the processor overlaps their slow steps.
struct ModelBase {
  // Whether users can ask for it by name. If so, a Python module of that name standardises and estimates it.
  static constexpr bool kIsKind = true;

  static constexpr int kMoments = 1;     // per band: the sum, and if 2 the sum of squares
  static constexpr int kParameters = 1;  // per band
  static constexpr int kMinCount = 1;    // pixels that each side of a split needs
  static constexpr int kLostCount = 0;   // subtracted from the coded count of a leaf

  // Whatever their values, m more pixels raise a cost c by at least (c - kDilution weight (n + m)) m / n.
  // ARP prunes its search with this. Zero means that the model has no such bound.
  static constexpr double kDilution = 0;

  std::vector<Band> bands;

  // To and from the scale on which the noise has the same variance at every level. Both keep NaN.
  static lanes::Floats evened(lanes::Floats value) { return value; }
  static lanes::Floats unevened(lanes::Floats level) { return level; }

  // The part of a leaf's code that depends on its size alone. It must not fall as n grows from kMinCount.
  [[nodiscard]] static double size_cost(double /*n*/) { return 0; }
};

// A constant in the precision that a cost is computed in.
template <typename Real>
auto like(double value) {
  return static_cast<std::conditional_t<std::is_same_v<Real, double>, double, float>>(value);
}

}  // namespace mdlimage::segmentation
