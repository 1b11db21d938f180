#pragma once

#include <span>

#include "shapes/rays.hpp"

namespace mdlimage::shapes {

// How readings depend on the depths that `project` gives, and on other parameters.
struct RayWeights {
  int merged = 1;                      // the beam's cells in one reading
  const double* slopes = nullptr;      // views x cells: the derivative of a reading with respect to each depth in it
  int others = 0;                      // the number of further columns
  const double* columns = nullptr;     // others x views x readings
  const double* pooling = nullptr;     // views x readings: the weights of the pooled rows
  std::span<const bool> own_contrast;  // for each curve, whether its contrast has a column
};

// The number of columns of the Jacobian J: all descriptors, then the own contrasts, then the others.
Eigen::Index column_count(std::span<const RayCurve> curves, const RayWeights& weights);

// Fills `normal` with J'J - P'P. P has a row for each reading of a view: the weighted sum of J over the views.
// Subtracting it integrates out an offset that the reading has in every view.
// J is never held whole, and two curves meet only in the readings that see both. The sums are taken in the
// same order on any number of threads.
void normal_equations(std::span<const RayCurve> curves, const Beam& beam, const RayWeights& weights,
                      const Workers& workers, double* normal);

}  // namespace mdlimage::shapes
