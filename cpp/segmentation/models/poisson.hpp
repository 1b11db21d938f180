#pragma once

#include <cmath>

#include "segmentation/models/band.hpp"

namespace mdlimage::segmentation {

// Counts with a rate per region. Values are in units of a typical count, which the weight holds.
struct Poisson : ModelBase {
  static constexpr const char* kName = "poisson";

  static lanes::Floats evened(lanes::Floats rate) { return 2 * lanes::sqrt(rate); }
  static lanes::Floats unevened(lanes::Floats level) { return 0.25F * level * level; }

  template <typename Real, typename Count, typename Wide>
  [[nodiscard]] Real fit(int band, const Size<Real, Count>& n, const Wide& sum, const Wide& /*squares*/) const {
    return lanes::magnitude(lanes::narrow(sum)) * n.inverse + like<Real>(bands[band].floor);
  }

  template <typename Real>
  [[nodiscard]] Real cost(int band, Real n, Real rate) const {
    return like<Real>(-bands[band].weight) * n * rate * lanes::log(rate);
  }

  [[nodiscard]] PixelCost pixel_cost(int band, double n, double sum, double /*squares*/) const {
    const Band& b = bands[band];
    const double rate = sum / n + b.floor + 0.5 / (n * b.weight);  // half a count, so that none is impossible
    return PixelCost::around(rate - b.floor, b.weight * rate * (1 - std::log(rate)), -b.weight * std::log(rate), 0);
  }
};

}  // namespace mdlimage::segmentation
