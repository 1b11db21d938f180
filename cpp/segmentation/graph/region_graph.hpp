#pragma once

#include <vector>

#include "segmentation/graph/boundary_code.hpp"
#include "segmentation/labels/runs.hpp"
#include "segmentation/models/pixel_model.hpp"

namespace mdlimage::segmentation {

// The boundary between two regions.
struct Edge {
  Label one, other;
  double length;        // in pixel edges
  double cost;          // in nats
  double evidence = 0;  // nats that a merge would lose, beyond those that the regions' statistics show
};

// All that merging needs to know. Region k has label k + 1.
struct RegionGraph {
  int width = 0;
  std::vector<double> statistics;
  std::vector<Edge> edges;

  [[nodiscard]] Label count() const { return static_cast<Label>(statistics.size() / width); }
  [[nodiscard]] double* of(Label label) { return &statistics[Index{label - 1} * width]; }
  [[nodiscard]] const double* of(Label label) const { return &statistics[Index{label - 1} * width]; }
};

// Adds the sum of some values to out[0], and if `moments` is 2, the sum of their squares to out[1].
void add_moments(const float* values, int count, int moments, double* out);

// Leaves one edge for each pair of different regions, with one < other, ordered by `one`.
void combine_edges(std::vector<Edge>& edges, Label count, const Workers& workers);

// Traces every boundary between two regions from junction to junction. Those with invalid pixels cost nothing.
std::vector<Edge> trace_boundaries(Grid<const Label> labels, const Runs& runs, Label count, const BoundaryCode& code,
                                   const Workers& workers);

// `runs` must describe `labels`, which go up to `count`.
RegionGraph build_graph(const Image& image, const PixelModel& model, Grid<const Label> labels, const Runs& runs,
                        Label count, const BoundaryCode& code, const Workers& workers);

}  // namespace mdlimage::segmentation
