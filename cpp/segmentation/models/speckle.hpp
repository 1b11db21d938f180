#pragma once

#include <cmath>

#include "segmentation/models/band.hpp"

namespace mdlimage::segmentation {

// Gamma-distributed power with a mean per region. The weight holds the number of looks.
struct Speckle : ModelBase {
  static constexpr const char* kName = "speckle";
  static constexpr double kDilution = 1;  // the sum cannot fall

  static lanes::Floats evened(lanes::Floats power) { return lanes::log(power) + 0 * power; }
  static lanes::Floats unevened(lanes::Floats level) { return lanes::exp(level); }

  template <typename Real, typename Count, typename Wide>
  [[nodiscard]] Real fit(int band, const Size<Real, Count>& n, const Wide& sum, const Wide& /*squares*/) const {
    return lanes::magnitude(lanes::narrow(sum)) * n.inverse + like<Real>(bands[band].floor);
  }

  template <typename Real>
  [[nodiscard]] Real cost(int band, Real n, Real mean) const {
    return like<Real>(bands[band].weight) * n * lanes::log(mean);
  }

  [[nodiscard]] PixelCost pixel_cost(int band, double n, double sum, double /*squares*/) const {
    const Band& b = bands[band];
    const double mean = sum / n + b.floor;
    return PixelCost::around(mean - b.floor, b.weight * std::log(mean), b.weight / mean, 0);
  }
};

}  // namespace mdlimage::segmentation
