#pragma once

#include <optional>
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

// The one list of pixel models. Python takes its kinds of noise from here, and "auto" tries them in this order.
using PixelModel = std::variant<Gaussian, Speckle, Poisson, Published, SharedVariance>;

// Calls visit(model) with an empty model of each type.
template <typename Visit>
void for_each_model(const Visit& visit) {
  [&]<typename... Models>(const std::variant<Models...>&) { (visit(Models{}), ...); }(PixelModel{});
}

inline std::vector<std::string> noise_kinds() {
  std::vector<std::string> kinds;
  for_each_model([&]<typename Model>(const Model&) {
    if (Model::kIsKind) kinds.emplace_back(Model::kName);
  });
  return kinds;
}

inline PixelModel make_pixel_model(const std::string& name, const std::vector<Band>& bands) {
  std::optional<PixelModel> found;
  for_each_model([&]<typename Model>(Model model) {
    model.bands = bands;
    if (name == Model::kName) found = std::move(model);
  });
  if (!found) throw std::invalid_argument("unknown pixel model " + name);
  return *std::move(found);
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

template <typename Model, typename Real, typename Count, typename Wide>
[[gnu::always_inline]] inline Real band_cost(const Model& model, int band, const Size<Real, Count>& size,
                                             const Wide& sum, const Wide& squares) {
  return model.cost(band, size.coded, model.fit(band, size, sum, squares));
}

// The code length of a region's pixels over all bands, with `n` as the count that multiplies it.
template <typename Model>
double data_cost(const Model& model, double n, const double* statistics) {
  const Size<double, double> size{statistics[0], n, 1 / statistics[0]};
  double total = 0;
  for (int band = 0; band < static_cast<int>(model.bands.size()); ++band) {
    const double* moments = statistics + 1 + band * Model::kMoments;
    total += band_cost(model, band, size, moments[0], moments[Model::kMoments - 1]);
  }
  return total;
}

// The count that multiplies the data cost of a leaf with n pixels.
template <typename Model>
constexpr double coded_count(double n) {
  return n < Model::kMinCount ? 0 : n - Model::kLostCount;
}

template <typename Model>
Size<lanes::Floats, lanes::Doubles> size_of(const lanes::Doubles& count) {
  const lanes::Floats n = lanes::narrow(count);
  return {count, n - float{Model::kLostCount}, 1.0F / n};
}

// The code length of a leaf's pixels, given its statistics.
template <typename Model>
class LeafCode {
 public:
  // Size costs are tabulated up to `largest` pixels.
  LeafCode(const Model& model, int largest) : model(model), size_costs_(largest + 1) {
    for (int n = 1; n <= largest; ++n) size_costs_[n] = model.size_cost(n);
    range_ = model.size_cost(1e6) - model.size_cost(Model::kMinCount);
  }

  [[nodiscard]] double size_cost(double n) const {
    return n < static_cast<double>(size_costs_.size()) ? size_costs_[static_cast<int>(n)] : model.size_cost(n);
  }

  // How much the size costs of two parts of a split can differ.
  [[nodiscard]] double size_cost_range() const { return range_; }

  double operator()(const double* statistics) const {
    const double n = statistics[0];
    return n == 0 ? 0 : data_cost(model, coded_count<Model>(n), statistics) + size_cost(n);
  }

  const Model& model;

 private:
  std::vector<double> size_costs_;
  double range_;
};

}  // namespace mdlimage::segmentation
