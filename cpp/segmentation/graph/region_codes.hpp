#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "segmentation/graph/region_graph.hpp"
#include "segmentation/models/surface.hpp"

// A region code turns the statistics of a region into its cost in nats. Merging works with any of these codes.
namespace mdlimage::segmentation {

struct RegionCost {
  double data, parameters;
};

// What a region of n pixels costs besides its boundary. A small region pays for its place, since the search could have
// picked it from many. The boundary code already covers the parameters of the first bands. Each further parameter
// would fit half a nat of noise, and so is charged a nat.
inline double parameter_cost(std::size_t bands, int per_band, double n) {
  constexpr double kBandsInBoundaryCode = 3;
  constexpr double kAddressWeight = 3;
  constexpr double kSmallRegion = 25;  // pixels
  return per_band * std::max(static_cast<double>(bands) - kBandsInBoundaryCode, 0.0) +
         kAddressWeight * std::log(1 + kSmallRegion / n);
}

// Level regions with sharp edges, under a pixel model's own likelihood.
template <typename Model>
struct LevelCode {
  const Model& model;

  [[nodiscard]] RegionCost cost(const double* statistics) const {
    return {data_cost(model, statistics[0], statistics),
            parameter_cost(model.bands.size(), Model::kParameters, statistics[0])};
  }
};

// About how many pixels on each side of a boundary lose their contrast to a blur.
inline double hidden_pixels(double blur, double length) { return blur * (0.5 * length + 2 * std::numbers::pi * blur); }

// The whole boundary of a region, with all its neighbours.
struct Rim {
  double length = 0;
  double steps = 0;  // the sum of the contrast along it
};

// Regions that may slope, and whose edges may be blurred.
class SurfaceCode {
 public:
  explicit SurfaceCode(const Surface& surface)
      : surface_(surface), fitter_(surface), hiding_(surface.excess_blur()), leeway_(kLeewayPerBlur * surface.blur) {}

  [[nodiscard]] bool is_blurred() const { return surface_.blur > 0; }

  [[nodiscard]] RegionCost cost(const double* statistics) const {
    return {fitter_.fit(statistics).cost, parameter_cost(surface_.bands.size(), 1, statistics[0])};
  }

  // The distance between two regions' means, in standard deviations of an independent pixel.
  [[nodiscard]] double contrast(const double* one, const double* other) const {
    double squares = 0;
    for (int band = 0; band < surface_.band_count(); ++band) {
      const double first = surface_.count(one, band), second = surface_.count(other, band);
      if (first == 0 || second == 0) continue;
      const int sum = surface_.first_sum(band);
      const double step = (one[sum] * second - other[sum] * first) / (first * second);
      squares += step * step * fitter_.precision(band);
    }
    return std::sqrt(squares);
  }

  // Under blur, only part of a merge's `growth` in data cost is evidence for the boundary, and this returns that part.
  // There are two reasons. The blur hides the contrast near the boundary. It also makes a thin region's other
  // boundaries uncertain, and to move those would change the region's mean. Without this allowance, the strip of
  // middle values along a blurred edge would pass for a region.
  [[nodiscard]] double evidence(double growth, std::array<const double*, 2> sums, std::array<Rim, 2> rims,
                                double length) const {
    const double total = sums[0][0] + sums[1][0], step = contrast(sums[0], sums[1]);
    const double seen = std::sqrt(std::max(step * step, 2 * growth * total / (sums[0][0] * sums[1][0]))) + 1e-30;
    const double hidden = hidden_pixels(hiding_, length);
    double doubt = 0;
    for (int side = 0; side < 2; ++side) {
      const double share = leeway_ / sums[side][0], thinness = std::min(2 * share * rims[side].length, 1.0);
      const double leeway = share * std::max(rims[side].steps - step * length, 0.0) * thinness / seen;
      doubt += sums[1 - side][0] * (1 + hidden / sums[side][0] + (leeway * leeway) * (leeway * leeway));
    }
    return growth * total / doubt;
  }

 private:
  static constexpr double kLeewayPerBlur = 0.85;  // how uncertain a boundary's place is, in widths of the blur

  const Surface& surface_;
  SurfaceFitter fitter_;
  double hiding_, leeway_;
};

// Regions that cost nothing, so that only the evidence on their edges counts.
struct NoCode {
  static RegionCost cost(const double* /*statistics*/) { return {0, 0}; }
};

}  // namespace mdlimage::segmentation
