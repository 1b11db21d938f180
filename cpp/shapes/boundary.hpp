#pragma once

#include <Eigen/Core>
#include <complex>
#include <span>

namespace mdlimage::shapes {

using Complex = std::complex<double>;

template <int Columns>
using Rows = Eigen::Matrix<double, Eigen::Dynamic, Columns, Eigen::RowMajor>;

// Positions (x, y), frequencies (u, v), or Fourier descriptors: rows constant, cos 1, sin 1, ...
using Pairs = Eigen::Map<const Rows<2>>;

// A closed boundary as quadrature nodes, a row each: the position, the tangent times the node's
// weight, and the curve parameter.
enum BoundaryColumn { kX, kY, kStepX, kStepY, kParameter, kBoundaryColumns };
using Boundary = Rows<kBoundaryColumns>;
using BoundaryView = Eigen::Map<const Boundary>;

inline constexpr int kMaxNodes = 1'048'576;

struct Quadrature {
  double frequency = 0;      // the highest to integrate, in cycles per unit length
  double tolerance = 1e-11;  // relative to the size of the integrand
  bool equispaced = false;   // the midpoint rule in place of Gauss-Legendre
};

// The nodes of a Fourier curve, as few as meet the tolerance. Throws std::length_error past kMaxNodes.
Boundary trace(const Pairs& coefficients, const Quadrature& quadrature);

// Rows 1, cos(2 pi t), sin(2 pi t), cos(4 pi t), ... with a column for each t.
Rows<Eigen::Dynamic> harmonics(std::span<const double> parameters, int order);

// A row for each of the first `count` Chebyshev polynomials, with a column for each point.
Rows<Eigen::Dynamic> chebyshev_polynomials(std::span<const double> points, int count);

}  // namespace mdlimage::shapes
