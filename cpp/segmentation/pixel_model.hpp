#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "segmentation/models/gaussian.hpp"
#include "segmentation/models/poisson.hpp"
#include "segmentation/models/shared_variance.hpp"
#include "segmentation/models/speckle.hpp"

namespace mdlimage::segmentation {

using PixelModel = std::variant<Gaussian, Published, SharedVariance, Speckle, Poisson>;

inline PixelModel make_pixel_model(const std::string& name, std::vector<Band> bands) {
  ModelBase base{std::move(bands)};
  if (name == "gaussian") return Gaussian{std::move(base)};
  if (name == "published") return Published{{std::move(base)}};
  if (name == "shared_variance") return SharedVariance{std::move(base)};
  if (name == "speckle") return Speckle{std::move(base)};
  if (name == "poisson") return Poisson{std::move(base)};
  throw std::invalid_argument("unknown pixel model " + name);
}

// A region's statistics are this many doubles: its pixel count, then the moments of each band in turn.
template <typename Model>
int statistics_width(const Model& model) {
  return 1 + Model::kMoments * static_cast<int>(model.bands.size());
}

inline int statistics_width(const PixelModel& model) {
  return std::visit([](const auto& chosen) { return statistics_width(chosen); }, model);
}

template <typename Model>
double parameter_count(const Model& model) {
  return Model::kParameters * static_cast<double>(model.bands.size());
}

// The code length of a region's pixels over all bands, with `n` as the count that multiplies it.
template <typename Model>
double data_cost(const Model& model, double n, const double* statistics) {
  const double inverse = 1 / statistics[0];
  double total = 0;
  for (int band = 0; band < static_cast<int>(model.bands.size()); ++band) {
    const double* moments = statistics + 1 + band * Model::kMoments;
    total += model.cost(band, n, inverse, moments[0], moments[Model::kMoments - 1]);
  }
  return total;
}

// The count that multiplies the data cost of a leaf with n pixels.
template <typename Model>
constexpr double coded_count(double n) {
  return n < Model::kMinCount ? 0 : n - Model::kLostCount;
}

// The code length of a leaf's pixels, given its statistics.
template <typename Model>
double leaf_code(const Model& model, const double* statistics) {
  const double n = statistics[0];
  return n == 0 ? 0 : data_cost(model, coded_count<Model>(n), statistics) + model.size_cost(n);
}

}  // namespace mdlimage::segmentation
