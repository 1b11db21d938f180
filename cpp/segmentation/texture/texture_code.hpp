#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "segmentation/graph/region_codes.hpp"

namespace mdlimage::segmentation {

// Decides which boundaries between textured regions stay. One stays if it stands out from the contrast beside it
// (contrast.hpp), or if one region's level lies far outside the range of levels within the other.
//
// Regions are unions of the parts that the merge starts from. An edge's evidence is a weighted sum of the log contrast
// along it, and its cost is the sum of the weights. Contrasts are taken over that of a typical pixel inside a region,
// and levels are in deviations of the noise.
struct TextureCode : NoCode {
  // The statistics of a region. From kLevels on there is one for each band.
  enum Sum : std::uint8_t {
    kPixels,
    kInside,         // the pixels that are not near a boundary
    kLogContrast,    // summed over those
    kSquaredLevels,  // of each pixel's part, summed over the pixels and the bands
    kLevels,         // the same, not squared, for one band
  };

  int bands;
  double independence;    // the share of pixels that count as independent
  double edge_width;      // in pixels: the unit of the lengths below
  double least_standing;  // that a boundary must have

  // Regions merge while this is at most 1.
  [[nodiscard]] double ratio(const double* one, const double* other, const Edge& edge) const {
    const double shifted = one[kPixels] * other[kPixels] / (one[kPixels] + other[kPixels]);
    const double along = edge.evidence / edge.cost, inside = smoother_contrast(one, other);
    return std::max(standing(along, inside, edge.length, shifted) / least_standing,
                    strangeness(one, other, std::exp(2 * along) - std::exp(2 * inside), shifted));
  }

 private:
  // The log contrast inside the smoother of two regions.
  [[nodiscard]] double smoother_contrast(const double* one, const double* other) const {
    constexpr double kFewInside = 30;  // a region with fewer pixels inside takes most of its contrast from the pair
    const double few = kFewInside * edge_width * edge_width;
    const double pooled = few * (one[kLogContrast] + other[kLogContrast]) / (one[kInside] + other[kInside] + few);
    return std::min((one[kLogContrast] + pooled) / (one[kInside] + few),
                    (other[kLogContrast] + pooled) / (other[kInside] + few));
  }

  // Like a merge's ratio under any other code, this is a squared step times the pixels that a merge would shift by it,
  // over what the boundary costs. The step is the contrast on the boundary over that inside the smoother region.
  [[nodiscard]] double standing(double along, double inside, double length, double shifted) const {
    constexpr double kEndsLength = 12;  // what a boundary's ends cost, as a length
    constexpr double kDeepest = 10;     // texture lets a region's level wander, so more depth adds little evidence
    // In a region that is smoother than usual, faint shading would stand out. So only half of that smoothness counts.
    const double step = along - std::max(inside, inside / 2);
    return std::exp(2 * step) / ((length + kEndsLength * edge_width) * edge_width / shifted + 1 / kDeepest);
  }

  // The squared distance between the two levels, over the most that the larger region's texture and the noise explain.
  // It keeps a dim object on a plain background, though other parts of the image have texture. Shading also parts
  // two levels, so the distance counts only as far as the `excess` of squared contrast on the boundary bears it out.
  [[nodiscard]] double strangeness(const double* one, const double* other, double excess, double shifted) const {
    constexpr double kStepPerExcess = 40;  // an edge spreads a step over several pixels
    constexpr double kUnseenStep = 16;     // a squared step this small may not show in the contrast at all
    constexpr double kMostVariances = 25;
    constexpr double kPriorVariance = 6, kPriorPixels = 250;  // a small region has not yet shown that it is plain
    const double* larger = one[kPixels] > other[kPixels] ? one : other;
    double distance = 0, scatter = larger[kSquaredLevels];
    for (int sum = kLevels; sum < kLevels + bands; ++sum) {
      const double step = one[sum] / one[kPixels] - other[sum] / other[kPixels];
      distance += step * step;
      scatter -= larger[sum] * larger[sum] / larger[kPixels];
    }
    const double prior = kPriorPixels * edge_width * edge_width;
    const double variance = (scatter + kPriorVariance * prior) / (larger[kPixels] + prior);
    return std::min(distance, bands * (kUnseenStep + kStepPerExcess * std::max(excess, 0.0))) /
           (kMostVariances * (variance + 1 / (independence * shifted)));
  }
};

}  // namespace mdlimage::segmentation
