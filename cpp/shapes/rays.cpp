#include "shapes/rays.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace mdlimage::shapes {
namespace {

constexpr double kBlurReach = 4;        // deviations
constexpr double kLeastBlur = 1e-3;     // cells: a sharper edge cannot be tabulated
constexpr double kNearestDepth = 0.02;  // nodes nearer to the source than this share of its distance are held there
constexpr int kFewestNodes = 16;
constexpr int kNodeViewsPerTask = 20'000;

// Counts rise by a quarter at a time, so that a curve that moves a little keeps its nodes.
int node_count(double wanted) {
  if (!(wanted <= kMaxNodes)) throw std::length_error("a curve is too long for the width of a cell");
  int count = kFewestNodes;
  while (count < wanted) count += 4 * (count / kFewestNodes);
  return count;
}

Rows<Eigen::Dynamic> even_harmonics(int count, int order) {
  std::vector<double> parameters(count);
  for (int node = 0; node < count; ++node) parameters[node] = static_cast<double>(node) / count;
  return harmonics(parameters, order);
}

// A ramp smoothed by a Gaussian, or its first or second derivative.
double smooth_ramp(double x, double blur, int derivative) {
  const double below = std::erfc(-x / blur / std::numbers::sqrt2) / 2;
  const double density = std::exp(-x * x / (2 * blur * blur)) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  if (derivative == 0) return x * below + blur * density;
  return derivative == 1 ? below : density / blur;
}

}  // namespace

RayCurve::RayCurve(const Pairs& coefficients, double contrast, double spacing)
    : order(static_cast<int>(coefficients.rows() / 2)), contrast(contrast) {
  Rows<2> velocity = Rows<2>::Zero(coefficients.rows(), 2);
  for (int k = 1; k <= order; ++k) {
    velocity.row(2 * k - 1) = 2 * std::numbers::pi * k * coefficients.row(2 * k);
    velocity.row(2 * k) = -2 * std::numbers::pi * k * coefficients.row(2 * k - 1);
  }
  const int fewest = 4 * order + 4;
  const double fastest = (even_harmonics(fewest, order).transpose() * velocity).rowwise().norm().maxCoeff();
  const int count = node_count(std::max(fastest / spacing, static_cast<double>(fewest)));
  basis = even_harmonics(count, order);
  x = basis.transpose() * coefficients.col(0);
  y = basis.transpose() * coefficients.col(1);
  step_x = basis.transpose() * velocity.col(0) / count;
  step_y = basis.transpose() * velocity.col(1) / count;
}

Footprint::Footprint(double blur, int derivative) : taps_(2 * static_cast<int>(std::ceil(0.5 + kBlurReach * blur))) {
  const double width = std::max(blur, kLeastBlur);
  const int middle = taps_ / 2 - 1;
  for (int row = 0; row <= kSteps; ++row) {
    const double place = static_cast<double>(row) / kSteps + middle;
    double upper = smooth_ramp(place + 0.5, width, derivative);
    for (int tap = 0; tap < taps_; ++tap) {
      const double lower = smooth_ramp(place - tap - 0.5, width, derivative);
      table_.push_back(upper - lower);
      upper = lower;
    }
  }
}

void Shadow::cast(const RayCurve& curve, const Beam& beam, int view, int taps) {
  count_ = static_cast<int>(curve.x.size());
  if (std::ssize(cell) < count_) {
    cell.resize(count_);
    for (auto* values : {&fraction, &depth, &widening}) values->resize(count_);
  }
  using Values = Eigen::Map<Eigen::ArrayXd>;
  Values places(fraction.data(), count_), scales(widening.data(), count_);
  Eigen::Map<Eigen::ArrayXi> cells(cell.data(), count_);
  const double cosine = std::cos(beam.angles[view]), sine = std::sin(beam.angles[view]);
  // Places count from a cell that is off the detector, so that truncation rounds them down.
  const int middle = taps / 2 - 1;
  const double origin = beam.center - middle + taps;

  scales = ((1 + beam.divergence * (cosine * curve.y - sine * curve.x)).max(kNearestDepth) * beam.pitch).inverse();
  places = (origin + (cosine * curve.x + sine * curve.y) * scales).max(0.0).min(1.0 * beam.cells + taps);
  cells = places.cast<int>();
  places -= cells.cast<double>();
  cells -= taps;
  Values(depth.data(), count_) = cosine * curve.step_y - sine * curve.step_x;
  lowest_ = cells.minCoeff();
  highest_ = cells.maxCoeff() + taps;
  first = std::max(lowest_, 0);
  last = std::max(std::min(highest_, beam.cells), first);
}

void Shadow::add_to(const Footprint& footprint, bool is_cumulative, double scale, double* row) {
  near_.assign(highest_ - lowest_, 0);
  below_.assign(highest_ - lowest_, 0);
  // Neighbouring nodes add to the same cells, so distant ones take turns and need not wait for each other.
  const int quarter = count_ / 4;
  for (int start = 0; start < quarter; ++start) {
    for (int node = start; node < count_; node += quarter) {
      double* const near = &near_[cell[node] - lowest_];
      const double step = depth[node];
      footprint.spread(fraction[node], [&](int tap, double response) { near[tap] += step * response; });
      below_[cell[node] - lowest_] += step;
    }
  }
  double beyond = 0;
  for (int at = highest_ - 1; at >= first; --at) {
    if (at < last) row[at - first] += scale * (near_[at - lowest_] + beyond);
    if (is_cumulative) beyond += below_[at - lowest_];
  }
}

void project(std::span<const RayCurve> curves, const Beam& beam, int derivative, const Workers& workers, double* out) {
  const Footprint footprint(beam.blur, derivative);
  const int views = static_cast<int>(beam.angles.size());
  Eigen::Index nodes = 1;
  for (const RayCurve& curve : curves) nodes += curve.x.size();
  const int batch = static_cast<int>(kNodeViewsPerTask / nodes) + 1;
  std::vector<Shadow> shadows(workers.threads());
  workers.for_each((views + batch - 1) / batch, [&](std::size_t task, int worker) {
    Shadow& shadow = shadows[worker];
    for (int view = static_cast<int>(task) * batch; view < std::min<int>(views, (task + 1) * batch); ++view) {
      double* const row = out + static_cast<std::ptrdiff_t>(view) * beam.cells;
      std::fill_n(row, beam.cells, 0.0);
      for (const RayCurve& curve : curves) {
        shadow.cast(curve, beam, view, footprint.taps());
        shadow.add_to(footprint, derivative == 0, curve.contrast, row + shadow.first);
      }
    }
  });
}

}  // namespace mdlimage::shapes
