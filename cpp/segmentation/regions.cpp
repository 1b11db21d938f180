#include "segmentation/regions.hpp"

#include "segmentation/graph/merge.hpp"
#include "segmentation/refine/refine.hpp"

namespace mdlimage::segmentation {
namespace {

// The outlines of a tree's leaves have many corners that mean nothing. The first merge therefore counts only their
// length, and only this share of it, so that it removes just the boundaries that are plainly false.
constexpr double kRoughShare = 0.25;

RegionGraph describe(const Image& image, const PixelModel& model, const BoundaryCode& code, Runs& runs,
                     Grid<Label> labels, const Workers& workers) {
  const Label count = runs.split_into_components(workers);
  runs.paint(labels, workers);
  return build_graph(image, model, labels, runs, count, code, workers);
}

RegionGraph merge_neighbours(const Image& image, const PixelModel& model, const BoundaryCode& code, Grid<Label> labels,
                             const Zones& zones, const Workers& workers) {
  Runs runs(labels, workers);
  RegionGraph graph = describe(image, model, code, runs, labels, workers);
  const Label count = graph.count();
  zones.separate(runs, count, graph.edges);
  const std::vector<Label> mapping = merge_regions(graph, model, 1, 1, workers);
  if (graph.count() < count) runs.relabel(mapping, labels, workers);
  return graph;
}

}  // namespace

RegionGraph describe_regions(const Image& image, const PixelModel& model, const BoundaryCode& code, Grid<Label> labels,
                             const Workers& workers) {
  Runs runs(labels, workers);
  return describe(image, model, code, runs, labels, workers);
}

RegionGraph draft_regions(const Image& image, const PixelModel& model, const BoundaryCode& code, double smoothing,
                          Grid<Label> labels, const Zones& zones, const Workers& workers) {
  zones.split(labels, workers);
  const RegionGraph graph = merge_neighbours(image, model, {0, kRoughShare * code.per_length}, labels, zones, workers);
  Refiner rough(image, model, graph, labels, zones, workers);
  rough.smooth(smoothing);
  rough.smooth(smoothing);
  rough.straighten(code);
  return merge_neighbours(image, model, code, labels, zones, workers);
}

RegionGraph grow_regions(const Image& image, const PixelModel& model, const BoundaryCode& code, double smoothing,
                         Grid<Label> labels, const Zones& zones, const Workers& workers) {
  RegionGraph graph = draft_regions(image, model, code, smoothing, labels, zones, workers);
  Refiner fine(image, model, graph, labels, zones, workers);
  fine.straighten(code);
  fine.straighten(code);
  graph = merge_neighbours(image, model, code, labels, zones, workers);
  // Boundaries that the last merges joined may have gained or lost a corner.
  graph.edges = trace_boundaries(labels, Runs(labels, workers), graph.count(), code, workers);
  return graph;
}

}  // namespace mdlimage::segmentation
