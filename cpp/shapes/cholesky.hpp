#pragma once

#include <Eigen/Core>
#include <span>

#include "common/workers.hpp"

// Dense linear algebra on several threads. The work is cut into panels of columns whose sums are taken in a fixed
// order, so results do not depend on the number of threads, as those of a threaded BLAS do.
namespace mdlimage::shapes {

template <typename Scalar>
using Dense = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

template <typename Scalar>
using Column = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;

// Fills `lower` with the Cholesky factor of the symmetric `matrix` plus diag(ridge), with zeros above the diagonal.
// Returns false, and leaves `lower` undefined, if that sum is not positive definite.
template <typename Scalar>
bool cholesky(Eigen::Map<const Dense<Scalar>> matrix, Eigen::Map<const Column<Scalar>> ridge, const Workers& workers,
              Eigen::Map<Dense<Scalar>> lower);

// Replaces `vector` by the inverse of the matrix whose Cholesky factor is `lower` times it.
void solve_factored(Eigen::Map<const Dense<double>> lower, std::span<double> vector);

// Fills `inverse` with the whole inverse of the matrix whose Cholesky factor is `lower`.
template <typename Scalar>
void invert_factored(Eigen::Map<const Dense<Scalar>> lower, const Workers& workers, Eigen::Map<Dense<Scalar>> inverse);

}  // namespace mdlimage::shapes
