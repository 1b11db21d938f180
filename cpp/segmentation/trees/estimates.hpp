#pragma once

#include <cmath>
#include <concepts>
#include <limits>

#include "common/lanes.hpp"
#include "segmentation/labels/grid.hpp"
#include "segmentation/models/pixel_model.hpp"

// Both trees estimate the data costs of many splits at once, in lanes of float, and cost only the best in double.
namespace mdlimage::segmentation {

constexpr float kNever = std::numeric_limits<float>::infinity();

// The least coded count that each part of a split must have.
template <typename Model>
constexpr float kFewestCoded = Model::kMinCount - Model::kLostCount;

// Whether a pixel costs `kDilution` times its band's weight times the logarithm of its region's variance or mean.
// Searches can then bound a cost with a rough logarithm.
template <typename Model>
constexpr bool kIsLogarithmic = std::derived_from<Model, Gaussian> || std::same_as<Model, Speckle>;

// A part's sum and its last moment in one band. If the model has squares, they are the last moment, and both are taken
// about a value near the mean. Otherwise the sum is the last moment, and `sum` is not used.
struct RoughMoments {
  lanes::Floats sum, last;
};

// A lower bound on the logarithm of a part's variance or mean, for a logarithmic model. `inverse` is one over the
// count. The caller must have taken the most that rounding can have added off the last moment, and added any prior.
template <typename Model, bool Crude = false>
lanes::Floats least_log_fit(const RoughMoments& part, lanes::Floats inverse, lanes::Floats floor) {
  lanes::Floats fit = lanes::multiply_add(part.last, inverse, floor);
  if constexpr (Model::kMoments == 2) fit = lanes::multiply_add(-(part.sum * inverse), part.sum * inverse, fit);
  return Crude ? lanes::crude_log(fit) : lanes::rough_log(fit);
}

template <typename Model>
double total_weight(const Model& model) {
  double weight = 0;
  for (const Band& band : model.bands) weight += band.weight;
  return weight;
}

// How far apart rounding can move two estimates, in a block of `count` pixels that costs `whole` as a leaf.
template <typename Model>
double rounding_error(const Model& model, double count, double whole) {
  return 1e-3 + 2e-6 * (total_weight(model) * count + std::abs(whole));
}

// Estimates the data costs of a vector of splits into two parts. Statistic k of their first parts starts at
// first_parts + k * stride, and totals[k] is that of the whole block. A split that leaves a part too small costs
// kNever.
template <typename Model>
lanes::Floats estimate_two_way(const Model& model, const double* first_parts, Index stride, const double* totals) {
  const auto first_part = [&](int k) { return lanes::load_doubles(first_parts + k * stride); };
  const auto one = size_of<Model>(first_part(0)), other = size_of<Model>(totals[0] - one.exact);
  lanes::Floats cost{};
  for (int band = 0; band < std::ssize(model.bands); ++band) {
    const int sums = 1 + band * Model::kMoments, squares = sums + Model::kMoments - 1;
    const lanes::Doubles sum = first_part(sums), square = first_part(squares);
    cost += band_cost(model, band, one, sum, square) +
            band_cost(model, band, other, totals[sums] - sum, totals[squares] - square);
  }
  return lanes::min(one.coded, other.coded) >= kFewestCoded<Model> ? cost : lanes::splat(kNever);
}

}  // namespace mdlimage::segmentation
