#pragma once

#include "segmentation/models/band.hpp"

namespace mdlimage::segmentation {

// A mean per region and unit variance throughout, which makes WDDP the wedgelet CART.
struct SharedVariance : ModelBase {
  static constexpr int kMoments = 2;  // the squares cancel between splits, but keep costs small enough for float

  template <typename Real, typename Wide, typename Inverse>
  [[nodiscard]] Real cost(int band, Real /*n*/, const Inverse& inverse, const Wide& sum, const Wide& squares) const {
    return like<Real>(0.5 * bands[band].weight) * lanes::narrow(squares - sum * sum * inverse);
  }

  [[nodiscard]] PixelCost pixel_cost(int band, double n, double sum, double /*squares*/) const {
    const auto half = static_cast<float>(0.5 * bands[band].weight);
    const auto mean = static_cast<float>(sum / n);
    return {half * mean * mean, -2 * half * mean, half};
  }
};

}  // namespace mdlimage::segmentation
