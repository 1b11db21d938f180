#pragma once

#include "segmentation/models/band.hpp"

namespace mdlimage::segmentation {

// A mean per region and unit variance throughout, which makes WDDP the wedgelet CART.
struct SharedVariance : ModelBase {
  static constexpr const char* kName = "shared_variance";
  static constexpr bool kIsKind = false;
  static constexpr int kMoments = 2;     // the squares cancel between splits, but keep costs small enough for float
  static constexpr int kParameters = 2;  // a leaf costs log(pixels), as in WDDP and in Donoho's CART

  template <typename Real, typename Count, typename Wide>
  [[nodiscard]] Real fit(int /*band*/, const Size<Real, Count>& n, const Wide& sum, const Wide& squares) const {
    return scatter(n, sum, squares) * n.inverse;
  }

  template <typename Real>
  [[nodiscard]] Real cost(int band, Real n, Real variance) const {
    return like<Real>(0.5 * bands[band].weight) * n * variance;
  }

  [[nodiscard]] PixelCost pixel_cost(int band, double n, double sum, double /*squares*/) const {
    return PixelCost::around(sum / n, 0, 0, 0.5 * bands[band].weight);
  }
};

}  // namespace mdlimage::segmentation
