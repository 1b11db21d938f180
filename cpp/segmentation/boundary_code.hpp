#pragma once

#include <cmath>
#include <cstdint>
#include <span>

namespace mdlimage::segmentation {

// A step along one pixel edge.
enum Step : std::uint8_t { kRight, kDown, kLeft, kUp };

// A boundary is sent as a chain of digital straight segments, so that straight boundaries are cheap.
struct BoundaryCode {
  double per_segment, per_log_length, per_length;

  [[nodiscard]] double segment_cost(double length) const {
    return per_segment + per_log_length * std::log(length) + per_length * length;
  }

  // Cuts the path into the fewest straight segments, each as long as it can be, and adds up their costs.
  [[nodiscard]] double path_cost(std::span<const Step> path) const;

  [[nodiscard]] BoundaryCode scaled(double factor) const {
    return {per_segment * factor, per_log_length * factor, per_length * factor};
  }
};

}  // namespace mdlimage::segmentation
