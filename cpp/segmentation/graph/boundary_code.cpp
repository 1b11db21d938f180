#include "segmentation/graph/boundary_code.hpp"

#include <cmath>
#include <cstddef>

namespace mdlimage::segmentation {
namespace {

// A place along a path. x counts all the steps up to it, and y counts those whose direction is not that of the first.
struct Point {
  std::int64_t x = 0, y = 0;
};

// Where the path stops being a digital straight segment, which is a staircase that follows one straight line. This is
// Debled-Rennesson and Reveillès's incremental test: all points must satisfy low ≤ rise x − run y < low + run.
Point longest_segment(std::span<const Step> path) {
  std::int64_t rise = 0, run = 1, low = 0;
  Point end, first_upper, last_upper, first_lower, last_lower;  // the first and last points on each bound
  int sideways = -1;
  for (const Step step : path) {
    if (step != path[0]) {
      if (step == reverse(path[0]) || (sideways >= 0 && step != sideways)) break;
      sideways = step;
    }
    const Point next{end.x + 1, end.y + static_cast<int>(step != path[0])};
    const std::int64_t remainder = rise * next.x - run * next.y - low;
    if (remainder < -1 || remainder > run) break;
    end = next;
    if (remainder == -1) {
      last_upper = end;
      first_lower = last_lower;
      rise = end.y - first_upper.y;
      run = end.x - first_upper.x;
      low = rise * end.x - run * end.y;
    } else if (remainder == run) {
      last_lower = end;
      first_upper = last_upper;
      rise = end.y - first_lower.y;
      run = end.x - first_lower.x;
      low = rise * end.x - run * end.y - run + 1;
    } else {
      if (remainder == 0) last_upper = end;
      if (remainder == run - 1) last_lower = end;
    }
  }
  return end;
}

}  // namespace

double BoundaryCode::path_cost(std::span<const Step> path) const {
  double cost = -per_corner;
  while (!path.empty()) {
    const Point end = longest_segment(path);
    cost += segment_cost(std::sqrt(static_cast<double>((end.x - end.y) * (end.x - end.y) + end.y * end.y)));
    path = path.subspan(static_cast<std::size_t>(end.x));
  }
  return cost;
}

}  // namespace mdlimage::segmentation
