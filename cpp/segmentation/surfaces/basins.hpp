#pragma once

#include "segmentation/graph/boundary_code.hpp"
#include "segmentation/models/surface.hpp"

namespace mdlimage::segmentation {

// Labels the basins of the gradient of a slightly smoothed image. A basin is the set of pixels from which the
// gradient's size falls to one minimum. Its boundary follows the steepest part of a blurred edge, which a tree would
// cut into several strips. Small basins that plainly belong together get one label. `scratch` must have room for one
// band.
void label_basins(const Image& evened, const Surface& surface, const BoundaryCode& code, Grid<Label> labels,
                  float* scratch, const Workers& workers);

}  // namespace mdlimage::segmentation
