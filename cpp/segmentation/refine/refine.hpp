#pragma once

#include "segmentation/graph/region_graph.hpp"
#include "segmentation/labels/zones.hpp"
#include "segmentation/models/surface.hpp"
#include "segmentation/refine/surveyor.hpp"

namespace mdlimage::segmentation {

// Moves the boundaries between regions whose parameters stay fixed. Regions may vanish or fall apart. The borders of
// zones stay where they are.
class Refiner {
 public:
  Refiner(const Image& image, const PixelModel& model, const RegionGraph& graph, Grid<Label> labels, const Zones& zones,
          const Workers& workers);

  // Under blur, boundaries go to half height whatever the noise on either side. A pixel counts `weight` times.
  Refiner(const Image& image, const Surface& surface, const RegionGraph& graph, double weight, Grid<Label> labels,
          const Zones& zones, const Workers& workers);

  // Lowers data cost plus `per_length` times the boundaries' length. This follows any shape, but also the noise.
  void smooth(double per_length);

  // Lowers data cost plus the boundary code.
  void straighten(const BoundaryCode& code);

 private:
  template <typename Solver>
  void move_tracks(bool along_rows, const Solver& solver, float contact_cost);

  const Image& image_;
  Grid<Label> labels_;
  Zones zones_;
  const Workers& workers_;
  RegionCosts costs_;
};

}  // namespace mdlimage::segmentation
