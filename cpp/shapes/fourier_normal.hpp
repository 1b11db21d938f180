#pragma once

#include <span>

#include "common/workers.hpp"
#include "shapes/boundary.hpp"

namespace mdlimage::shapes {

using ComplexRows = Eigen::Matrix<Complex, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// The derivatives of some parameters, with a row for each parameter and coil. Samples past the last column have none.
using Derivatives = Eigen::Map<const ComplexRows>;

// Takes samples to units of independent noise: a factor for each coil and sample, then a mixing of the coils.
struct Whitening {
  Eigen::Map<const Rows<Eigen::Dynamic>> roots;  // a row for each coil, or one for all
  Eigen::Map<const ComplexRows> mixing;

  [[nodiscard]] Eigen::Index kind_of(Eigen::Index coil) const { return roots.rows() == 1 ? 0 : coil; }
};

// 2 Re(J^H J) of the whitened derivatives J. The parameters are those of `blocks`, with gains inserted before number
// `gains_at`: each coil has a complex weight on each row of `shared`. A gain touches one coil, which saves most of its
// products. Sums do not depend on the number of threads.
void fourier_normal(std::span<const Derivatives> blocks, const Derivatives& shared, Eigen::Index gains_at,
                    const Whitening& whitening, const Workers& workers, Eigen::Map<Eigen::MatrixXd> out);

}  // namespace mdlimage::shapes
