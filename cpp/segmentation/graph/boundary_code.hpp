#pragma once

#include <cstdint>
#include <span>

namespace mdlimage::segmentation {

// A step along one pixel edge.
enum Step : std::uint8_t { kRight, kDown, kLeft, kUp };

constexpr Step reverse(Step step) { return static_cast<Step>((step + 2) % 4); }

// A boundary is sent as a chain of digital straight segments, so that straight boundaries are cheap.
struct BoundaryCode {
  double per_corner, per_length;

  [[nodiscard]] double segment_cost(double length) const { return per_corner + per_length * length; }

  // Cuts a path into the fewest straight segments, each as long as it can be. Its two ends are not charged.
  [[nodiscard]] double path_cost(std::span<const Step> path) const;
};

}  // namespace mdlimage::segmentation
