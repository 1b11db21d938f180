#pragma once

#include <cmath>

#include "segmentation/models/band.hpp"

namespace mdlimage::segmentation {

// Gamma-distributed power with a mean per region. The weight holds the number of looks.
struct Speckle : ModelBase {
  template <typename Real, typename Wide, typename Inverse>
  [[nodiscard]] Real cost(int band, Real n, const Inverse& inverse, const Wide& sum, const Wide& /*squares*/) const {
    const Band& b = bands[band];
    return like<Real>(b.weight) * n * lanes::log(lanes::magnitude(lanes::narrow(sum * inverse)) + like<Real>(b.floor));
  }

  [[nodiscard]] PixelCost pixel_cost(int band, double n, double sum, double /*squares*/) const {
    const Band& b = bands[band];
    const double mean = sum / n + b.floor;
    return {static_cast<float>(b.weight * (std::log(mean) + b.floor / mean)), static_cast<float>(b.weight / mean), 0};
  }
};

}  // namespace mdlimage::segmentation
