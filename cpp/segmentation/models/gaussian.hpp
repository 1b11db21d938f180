#pragma once

#include <cmath>
#include <numbers>

#include "segmentation/models/band.hpp"

namespace mdlimage::segmentation {

// The part of eq. (4) and of the statistics' precision that depends on n alone, less log(2πe)/2 a pixel:
// (n/2 - 1) log(n/2) - n/2 - log Γ((n - 1)/2) - log(π)/2. std::lgamma is not thread-safe.
inline double sphere_cost(double n) {
  if (n < 100) {
    return (0.5 * n - 1) * std::log(0.5 * n) - 0.5 * n -
           std::log(std::tgamma(0.5 * (n - 1)) / std::numbers::inv_sqrtpi);
  }
  return -std::log(std::numbers::pi * std::numbers::sqrt2) - (11.0 / 12 + (0.5 + 119.0 / 360 / n) / n) / n;  // Stirling
}

// A mean and a variance per region. A leaf is coded by the paper's eq. (4), plus log(r²/n) for statistics sent at a
// precision that follows the leaf's own spread, less log(2πe)/2 a pixel.
struct Gaussian : ModelBase {
  static constexpr const char* kName = "gaussian";
  static constexpr int kMoments = 2;
  static constexpr int kParameters = 2;
  static constexpr int kMinCount = 3;
  static constexpr double kDilution = 0.5;  // the sum of squares about the mean cannot fall

  template <typename Real, typename Count, typename Wide>
  [[nodiscard]] Real fit(int band, const Size<Real, Count>& n, const Wide& sum, const Wide& squares) const {
    return (scatter(n, sum, squares) + like<Real>(bands[band].prior)) * n.inverse + like<Real>(bands[band].floor);
  }

  template <typename Real>
  [[nodiscard]] Real cost(int band, Real n, Real variance) const {
    return like<Real>(0.5 * bands[band].weight) * n * lanes::log(variance);
  }

  [[nodiscard]] PixelCost pixel_cost(int band, double n, double sum, double squares) const {
    const Band& b = bands[band];
    const double mean = sum / n;
    const double variance = std::abs(squares + b.prior - sum * mean) / n + b.floor;
    const double slope = 0.5 * b.weight / variance;
    return PixelCost::around(mean, 0.5 * b.weight * std::log(variance) + slope * b.floor, 0, slope);
  }

  // Eq. (4) needs three pixels. Fewer are coded with the variance of the whole image.
  [[nodiscard]] double size_cost(double n) const {
    const double sphere = n < kMinCount ? 0 : sphere_cost(n);
    double total = 0;
    for (const Band& b : bands) {
      total += n < kMinCount ? 0.5 * b.weight * n * std::log(b.spread) : b.weight * sphere + b.region_cost;
    }
    return total;
  }
};

// Eq. (4) as printed.
struct Published : Gaussian {
  static constexpr const char* kName = "published";
  static constexpr bool kIsKind = false;
  static constexpr int kLostCount = 2;
};

}  // namespace mdlimage::segmentation
