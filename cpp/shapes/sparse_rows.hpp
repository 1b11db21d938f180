#pragma once

#include <Eigen/SparseCore>

#include "common/workers.hpp"

namespace mdlimage::shapes {

using SparseRows = Eigen::SparseMatrix<float, Eigen::RowMajor>;

// Fills `out`, rows x rows, with the dot product of every pair of rows.
void row_products(const SparseRows& matrix, const Workers& workers, float* out);

}  // namespace mdlimage::shapes
