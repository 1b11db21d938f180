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

BoundaryCode boundary_code(double scale) { return BoundaryCode{tune(6, 2), tune(7, 1), tune(8, 0.8)}.scaled(scale); }

RegionGraph describe_regions(const Image& image, const PixelModel& model, const BoundaryCode& code, Grid<Label> labels,
                             const Workers& workers) {
  return merge_neighbours(image, model, code, 0, labels, workers);
}

RegionGraph grow_regions(const Image& image, const PixelModel& model, double boundary_scale, Grid<Label> labels,
                         const Workers& workers) {
  BoundaryCode code = boundary_code(boundary_scale);
  const double more = std::pow(std::min<double>(image.bands, tune(25, 3)), tune(21, 1));
  code.per_length *= more;
  const BoundaryCode rough = BoundaryCode{tune(9, 0), 0, tune(10, 0.2) * more}.scaled(boundary_scale);
  RegionGraph graph;
  // digits: 1 rough merge, 2 merge, 3 smooth, 4 straighten
  for (const char step : std::to_string(static_cast<long>(tune(11, 1334242)))) {
    if (step == '1') graph = merge_neighbours(image, model, rough, tune(20, 1), labels, workers);
    if (step == '5') graph = merge_neighbours(image, model, rough, tune(22, 1), labels, workers);
    if (step == '2') graph = merge_neighbours(image, model, code, 1, labels, workers);
    if (step == '3') Refiner(image, model, graph, labels, workers).smooth(tune(12, 2.0) * std::pow(image.bands, tune(23, 0)) * boundary_scale);
    if (step == '4') Refiner(image, model, graph, labels, workers).straighten(code.scaled(tune(13, 1)));
  }
  return graph;
}

}  // namespace mdlimage::segmentation
