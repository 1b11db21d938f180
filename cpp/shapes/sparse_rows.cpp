#include "shapes/sparse_rows.hpp"

#include <algorithm>

namespace mdlimage::shapes {

void row_products(const SparseRows& matrix, const Workers& workers, float* out) {
  constexpr Eigen::Index kRowsPerTask = 64;
  const SparseRows columns = matrix.transpose();
  const Eigen::Index rows = matrix.rows();
  workers.for_each((rows + kRowsPerTask - 1) / kRowsPerTask, [&](std::size_t task, int) {
    const Eigen::Index first = static_cast<Eigen::Index>(task) * kRowsPerTask;
    for (Eigen::Index row = first; row < std::min(first + kRowsPerTask, rows); ++row) {
      float* const sums = out + row * rows;
      std::fill_n(sums, rows, 0.0F);
      for (SparseRows::InnerIterator own(matrix, row); own; ++own) {
        const float weight = own.value();
        for (SparseRows::InnerIterator other(columns, own.index()); other; ++other) {
          sums[other.index()] += weight * other.value();
        }
      }
    }
  });
}

}  // namespace mdlimage::shapes
