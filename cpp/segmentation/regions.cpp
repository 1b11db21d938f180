#include "segmentation/regions.hpp"

#include "segmentation/merge.hpp"
#include "segmentation/refine.hpp"
#include "segmentation/tune.hpp"

namespace mdlimage::segmentation {
namespace {

RegionGraph merge_neighbours(const Image& image, const PixelModel& model, const BoundaryCode& code, double limit,
                             Grid<Label> labels, const Workers& workers) {
  Runs runs(labels, workers);
  const Label count = runs.split_into_components(workers);
  runs.paint(labels, workers);
  RegionGraph graph = build_graph(image, model, labels, runs, count, code, workers);
  if (limit == 0) return graph;
  const std::vector<Label> mapping = merge_regions(graph, model, limit, 1, workers);
  if (graph.count() < count) runs.relabel(mapping, labels, workers);
  return graph;
}

}  // namespace

RegionGraph describe_regions(const Image& image, const PixelModel& model, const BoundaryCode& code, Grid<Label> labels,
                             const Workers& workers) {
  return merge_neighbours(image, model, code, 0, labels, workers);
}

RegionGraph grow_regions(const Image& image, const PixelModel& model, const BoundaryCode& code, double smoothing, Grid<Label> labels,
                         const Workers& workers) {
  const BoundaryCode rough{0, tune(10, 0.25) * code.per_length};
  RegionGraph graph;
  // digits: 1 rough merge, 2 merge, 3 smooth, 4 straighten
  for (const char step : std::to_string(static_cast<long>(tune(11, 1334242)))) {
    if (step == '1') graph = merge_neighbours(image, model, rough, tune(20, 1), labels, workers);
    if (step == '5') graph = merge_neighbours(image, model, rough, tune(22, 1), labels, workers);
    if (step == '2') graph = merge_neighbours(image, model, code, 1, labels, workers);
    if (step == '3') Refiner(image, model, graph, labels, workers).smooth(smoothing);
    if (step == '4') Refiner(image, model, graph, labels, workers).straighten(code);
  }
  // Boundaries that the last merges joined may have gained or lost a corner.
  graph.edges = trace_boundaries(labels, Runs(labels, workers), graph.count(), code, workers);
  return graph;
}

}  // namespace mdlimage::segmentation
