#pragma once

#include <span>

#include "common/workers.hpp"
#include "shapes/boundary.hpp"

// Sums of exp(-2 pi j k.s) over quadrature nodes s, for many frequencies k. Each vector lane holds one
// frequency and adds its terms in node order, so results do not depend on the number of threads.
namespace mdlimage::shapes {

// The Fourier transform of the region to the left of the boundary, by Green's theorem.
void region_transform(const BoundaryView& boundary, const Pairs& uv, const Workers& workers, Complex* out);

// The derivative of a region's transform with respect to the descriptors of its boundary, which must
// come from `trace`. `densities` holds one or more sets of the intensity step at each node, and `scale` a factor for
// each frequency; empty means 1. `out` has a row of uv.rows() values for each of the 4 order + 2 descriptors and set.
void region_jacobian(const BoundaryView& boundary, int order, std::span<const Complex> densities, const Pairs& uv,
                     std::span<const Complex> scale, const Workers& workers, Complex* out);

// The transform of point masses.
void point_transform(const Pairs& points, std::span<const Complex> masses, const Pairs& uv, const Workers& workers,
                     Complex* out);

}  // namespace mdlimage::shapes
