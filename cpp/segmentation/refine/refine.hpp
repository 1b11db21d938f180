#pragma once

#include <vector>

#include "segmentation/graph/region_graph.hpp"

namespace mdlimage::segmentation {

// Moves the boundaries between regions whose parameters stay fixed. Regions may vanish or fall apart.
class Refiner {
 public:
  Refiner(const Image& image, const PixelModel& model, const RegionGraph& graph, Grid<Label> labels,
          const Workers& workers);

  // Lowers data cost plus `per_length` times the boundaries' length. This follows any shape, but also the noise.
  void smooth(double per_length);

  // Lowers data cost plus the boundary code.
  void straighten(const BoundaryCode& code);

 private:
  template <typename Solver>
  void move_tracks(bool along_rows, const Solver& solver, float contact_cost);

  const Image& image_;
  Grid<Label> labels_;
  const Workers& workers_;
  std::vector<PixelCost> costs_;  // for each label and band
};

}  // namespace mdlimage::segmentation
