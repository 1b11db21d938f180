#pragma once

#include <cmath>
#include <numbers>

#include "segmentation/models/band.hpp"

namespace mdlimage::segmentation {

// log Γ(x) for x ≥ 1, by Stirling's series. std::lgamma writes to a global, which threads would race on.
inline double log_gamma(double x) {
  double skipped = 1;
  while (x < 12) skipped *= x++;
  const double square = 1 / (x * x);
  return (x - 0.5) * std::log(x) - x + 0.5 * std::log(2 * std::numbers::pi / (skipped * skipped)) +
         (1.0 / 12 - square * (1.0 / 360 - square / 1260)) / x;
}

// A mean and a variance per region. A leaf is coded by the paper's eq. (4), plus log(r²/n) for statistics sent at a
// precision that follows the leaf's own spread, less log(2πe)/2 a pixel.
struct Gaussian : ModelBase {
  static constexpr int kMoments = 2;
  static constexpr int kParameters = 2;
  static constexpr int kMinCount = 3;

  template <typename Real, typename Wide, typename Inverse>
  [[nodiscard]] Real cost(int band, Real n, const Inverse& inverse, const Wide& sum, const Wide& squares) const {
    const Band& b = bands[band];
    // Rounding can leave the variance of equal pixels just below zero.
    const Real variance = lanes::magnitude(lanes::narrow((squares + b.prior - sum * sum * inverse) * inverse));
    return like<Real>(0.5 * b.weight) * n * lanes::log(variance + like<Real>(b.floor));
  }

  [[nodiscard]] PixelCost pixel_cost(int band, double n, double sum, double squares) const {
    const Band& b = bands[band];
    const double mean = sum / n;
    const double variance = std::abs(squares + b.prior - sum * mean) / n + b.floor;
    const double slope = 0.5 * b.weight / variance;
    return {static_cast<float>(0.5 * b.weight * std::log(variance) + slope * (mean * mean + b.floor)),
            static_cast<float>(-2 * slope * mean), static_cast<float>(slope)};
  }

  // Eq. (4) needs three pixels. Fewer are coded with the variance of the whole image.
  [[nodiscard]] double size_cost(double n) const {
    const double sphere = n < kMinCount ? 0
                                        : (0.5 * n - 1) * std::log(0.5 * n) - 0.5 * n - log_gamma(0.5 * (n - 1)) -
                                              0.5 * std::log(std::numbers::pi);
    double total = 0;
    for (const Band& b : bands) {
      total += n < kMinCount ? 0.5 * b.weight * n * std::log(b.spread) : b.weight * sphere + b.region_cost;
    }
    return total;
  }
};

// Eq. (4) as printed.
struct Published : Gaussian {
  static constexpr int kLostCount = 2;
};

}  // namespace mdlimage::segmentation
