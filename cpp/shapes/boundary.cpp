#include "shapes/boundary.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>
#include <vector>

#include "common/sincos.hpp"
#include "shapes/gauss_legendre.hpp"

namespace mdlimage::shapes {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Fills in the coefficients of the series whose harmonic k is that of the curve, a quarter period
// ahead and times gain(k). The derivative is one such series.
template <typename Gain>
void advance(const Pairs& coefficients, Gain gain, Eigen::Vector2d* series) {
  series[0].setZero();
  for (int k = 1; 2 * k < coefficients.rows(); ++k) {
    const double factor = gain(k);
    series[2 * k - 1] = factor * coefficients.row(2 * k);
    series[2 * k] = -factor * coefficients.row(2 * k - 1);
  }
}

struct Coordinates {
  Eigen::ArrayXd x;
  Eigen::ArrayXd y;
};

Coordinates evaluate(const Rows<Eigen::Dynamic>& basis, const double* series) {
  Coordinates points{Eigen::ArrayXd::Zero(basis.cols()), Eigen::ArrayXd::Zero(basis.cols())};
  for (Eigen::Index row = 0; row < basis.rows(); ++row) {
    points.x += series[2 * row] * basis.row(row).array().transpose();
    points.y += series[2 * row + 1] * basis.row(row).array().transpose();
  }
  return points;
}

// The integrand is analytic in t, and at a distance d from the real axis it grows by at most
// exp(2 pi (frequency |Im s| + order d)). Either rule's error falls geometrically against that
// growth, so every d gives a count that is enough; this takes the least of a few.
int node_count(const Pairs& coefficients, const Quadrature& quadrature) {
  constexpr double kBetweenProbes = 1.02;  // the largest |Im s| may fall between the points tried
  constexpr int kProbesPerOrder = 4, kSpareProbes = 20;
  constexpr double kFirstDistance = 0.25;  // at order 1
  constexpr double kDistanceRatio = 0.6;
  constexpr int kMostDistances = 14;
  const int order = static_cast<int>(coefficients.rows() / 2);
  const Rows<Eigen::Dynamic> basis = harmonics(equispaced(kProbesPerOrder * order + kSpareProbes).nodes, order);
  std::vector<Eigen::Vector2d> series(coefficients.rows());
  double fewest = std::numeric_limits<double>::infinity();
  double distance = kFirstDistance / std::sqrt(order);
  for (int attempt = 0; attempt < kMostDistances; ++attempt, distance *= kDistanceRatio) {
    const double rate = std::exp(kTurn * distance);
    advance(
        coefficients,
        [rate, power = 1.0](int) mutable {
          power *= rate;
          return (power - 1 / power) / 2;
        },
        series.data());
    const Coordinates imaginary = evaluate(basis, series[0].data());
    const double reach = kBetweenProbes * std::sqrt((imaginary.x.square() + imaginary.y.square()).maxCoeff());
    const double growth = kTurn * (quadrature.frequency * reach + order * distance);
    const double decay = quadrature.equispaced ? kTurn * distance : 2 * std::asinh(2 * distance);
    const double count = (growth - std::log(quadrature.tolerance)) / decay;
    if (count > fewest) break;
    fewest = count;
  }
  if (!(fewest <= kMaxNodes)) {
    throw std::length_error("uv is too high for this shape: the boundary would need over 1,048,576 nodes");
  }
  return static_cast<int>(std::max(fewest, 2.0 * order)) + 1;
}

}  // namespace

Rows<Eigen::Dynamic> harmonics(std::span<const double> parameters, int order) {
  const auto count = static_cast<Eigen::Index>(parameters.size());
  Rows<Eigen::Dynamic> basis(2 * order + 1, count);
  basis.row(0).setOnes();
  for (Eigen::Index first = 0; first < count; first += kDoubleLanes) {
    Doubles half_turns{};
    const auto lanes = std::min<Eigen::Index>(kDoubleLanes, count - first);
    for (int lane = 0; lane < lanes; ++lane) half_turns[lane] = 2 * parameters[first + lane];
    const SinCos wave = sincos_pi<1>({half_turns})[0];
    for (int lane = 0; lane < lanes; ++lane) {
      basis(1, first + lane) = wave.cos[lane];
      basis(2, first + lane) = wave.sin[lane];
    }
  }
  const auto row = [&basis](int index) { return basis.row(index).array(); };
  for (int k = 2; k <= order; ++k) {
    row(2 * k - 1) = row(2 * k - 3) * row(1) - row(2 * k - 2) * row(2);
    row(2 * k) = row(2 * k - 2) * row(1) + row(2 * k - 3) * row(2);
  }
  return basis;
}

Rows<Eigen::Dynamic> chebyshev_polynomials(std::span<const double> points, int count) {
  const Eigen::Map<const Eigen::RowVectorXd> x(points.data(), static_cast<Eigen::Index>(points.size()));
  Rows<Eigen::Dynamic> table(count, x.size());
  table.row(0).setOnes();
  if (count > 1) table.row(1) = x;
  for (int k = 2; k < count; ++k) table.row(k) = 2 * x.cwiseProduct(table.row(k - 1)) - table.row(k - 2);
  return table;
}

Boundary trace(const Pairs& coefficients, const Quadrature& quadrature) {
  constexpr std::size_t kBatch = 256;  // keeps the table of harmonics in cache
  const int count = node_count(coefficients, quadrature);
  const Rule rule = quadrature.equispaced ? equispaced(count) : gauss_legendre(count);
  std::vector<Eigen::Vector2d> derivative(coefficients.rows());
  advance(coefficients, [](int k) { return kTurn * k; }, derivative.data());

  Boundary boundary(rule.nodes.size(), kBoundaryColumns);
  for (std::size_t first = 0; first < rule.nodes.size(); first += kBatch) {
    const auto parameters = std::span(rule.nodes).subspan(first, std::min(kBatch, rule.nodes.size() - first));
    const Rows<Eigen::Dynamic> basis = harmonics(parameters, static_cast<int>(coefficients.rows() / 2));
    const Coordinates position = evaluate(basis, coefficients.data());
    const Coordinates tangent = evaluate(basis, derivative[0].data());
    for (Eigen::Index i = 0; i < basis.cols(); ++i) {
      const double weight = rule.weights[first + i];
      boundary.row(first + i) << position.x[i], position.y[i], weight * tangent.x[i], weight * tangent.y[i],
          parameters[i];
    }
  }
  return boundary;
}

}  // namespace mdlimage::shapes
