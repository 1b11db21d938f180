#pragma once

#include "segmentation/voxels/level_model.hpp"

namespace mdlimage::segmentation {

struct MeanFieldOptions {
  std::vector<float> precisions;  // of each band: the share of independent voxels, over the variance
  Widths widths;                  // of the neighbourhood that votes for a voxel's label
  Widths pooling;                 // of a smoothing of the data, from which the first step is taken
  double cohesion;                // nats for a label that the whole neighbourhood has
  double roundness;               // at 0 the votes shorten boundaries, and at 1 they only straighten them
  int steps;
  bool are_classes;  // whether a label may appear anywhere, or only near where it is
};

// Moves the boundaries between labels to where the blurred levels fit best. Each voxel holds a probability for each
// label, and all are updated together from the data and from their neighbours' votes. A boundary can then creep by
// fractions of a voxel, which it must if no single voxel is evidence enough. Only blocks that hold a label with a
// nonzero entry in `unsettled` are worked on.
void move_by_mean_field(const LevelModel& model, const MeanFieldOptions& options, const std::vector<char>& unsettled,
                        Voxels<Label> moved, const Workers& workers);

}  // namespace mdlimage::segmentation
