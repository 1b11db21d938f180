#pragma once

#include <span>
#include <vector>

#include "common/workers.hpp"
#include "shapes/boundary.hpp"

// Path lengths of rays through the inside of Fourier curves, as integrals along the curves.
// With u the place on the detector and t the depth along the middle ray, cell j sees the integral of
// P(u - j) dt, where P is the share of the cell's footprint that lies below u.
namespace mdlimage::shapes {

// Where the rays run. Cell j passes (j - center) * pitch along (cos a, sin a) from the axis, at angle a.
struct Beam {
  std::span<const double> angles;
  int cells = 0;
  double center = 0;
  double pitch = 1;
  double divergence = 0;  // 1 / the distance from the source to the axis; 0 for parallel rays
  double blur = 0;        // the deviation, in cells, of a Gaussian that widens each cell
};

inline constexpr double kMaxBlur = 64;

// A curve as nodes at equal steps of its parameter, close enough for the trapezoidal rule.
struct RayCurve {
  // Nodes lie at most `spacing` apart. Throws std::length_error if that takes more than kMaxNodes.
  RayCurve(const Pairs& coefficients, double contrast, double spacing);

  int order;
  double contrast;
  Eigen::ArrayXd x, y, step_x, step_y;
  Rows<Eigen::Dynamic> basis;  // a column for each node, as `harmonics` gives
};

// A cell's response, tabulated over the place of a node between two cells. `derivative` counts from P.
class Footprint {
 public:
  Footprint(double blur, int derivative);

  // The number of cells that a node touches, which is even.
  [[nodiscard]] int taps() const { return taps_; }

  // Calls add(tap, response) for each cell that a node touches, `fraction` of a cell past tap taps() / 2 - 1.
  template <typename Add>
  void spread(double fraction, const Add& add) const {
    const int row = static_cast<int>(fraction * kSteps);
    const double beyond = fraction * kSteps - row;
    const double* const values = &table_[row * taps_];
    for (int tap = 0; tap < taps_; tap += 2) {
      add(tap, values[tap] + beyond * (values[taps_ + tap] - values[tap]));
      add(tap + 1, values[tap + 1] + beyond * (values[taps_ + tap + 1] - values[tap + 1]));
    }
  }

 private:
  static constexpr int kSteps = 64;
  int taps_;
  std::vector<double> table_;
};

// The nodes of one curve as one view sees them. The arrays are scratch space that only grows.
class Shadow {
 public:
  void cast(const RayCurve& curve, const Beam& beam, int view, int taps);

  // Adds `scale` times the curve's response to `row`, whose first entry stands for cell `first`.
  // `is_cumulative` says that the footprint is P itself, which stays at 1 on one side.
  void add_to(const Footprint& footprint, bool is_cumulative, double scale, double* row);

  int first = 0, last = 0;       // the cells that the curve touches, less the last
  std::vector<int> cell;         // the first that each node touches, at most taps off the detector
  std::vector<double> fraction;  // as Footprint::spread takes it
  std::vector<double> depth;     // the node's step in t
  std::vector<double> widening;  // cells per unit length across the ray

 private:
  int count_ = 0, lowest_ = 0, highest_ = 0;
  std::vector<double> near_, below_;
};

// Fills `out`, views x cells, with the sum over curves of contrast times depth, or with its first or second
// derivative with respect to `center`. A fan's slanting rays are longer than their depth; the caller scales them.
void project(std::span<const RayCurve> curves, const Beam& beam, int derivative, const Workers& workers, double* out);

}  // namespace mdlimage::shapes
