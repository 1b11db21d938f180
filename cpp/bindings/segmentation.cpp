#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <tuple>

#include "bindings/region_arguments.hpp"
#include "segmentation/graph/merge.hpp"
#include "segmentation/regions.hpp"
#include "segmentation/surfaces/search.hpp"
#include "segmentation/trees/tree.hpp"

namespace mdlimage::bindings {
namespace {

using namespace segmentation;

using Costs = std::array<double, 3>;  // the boundary code, then the cost per length with which boundaries are smoothed

BoundaryCode as_code(const Costs& costs) { return {costs[0], costs[1]}; }

// Copies the labels of pixels that have a value in any band.
void copy_valid(Grid<const Label> source, const Image& image, bool has_gaps, Grid<Label> labels) {
  std::fill_n(labels.data, labels.size(), 0);
  for (int band = 0; band < (has_gaps ? image.bands : 1); ++band) {
    const float* values = image.row(band, 0);
    for (Index k = 0; k < labels.size(); ++k) labels.data[k] = std::isnan(values[k]) ? labels.data[k] : source.data[k];
  }
}

RegionGraph as_graph(const Array<double>& statistics, const Array<Edge>& edges, int width) {
  require(statistics.ndim() == 2 && statistics.shape(1) == width, "statistics must fit the model");
  return {width, to_vector(statistics), as_edges(edges, static_cast<Label>(statistics.shape(0)))};
}

Tree grow_tree(const Image& image, const PixelModel& model, const std::string& method, Purpose purpose,
               Grid<Label> labels, const Workers& workers) {
  require(method == "arp" || method == "wddp", "method must be arp or wddp");
  Tree tree = (method == "arp" ? arp : wddp)(image, model, purpose, workers);
  paint_leaves(tree, image, labels, workers);
  return tree;
}

py::tuple partition(const Array<float>& planes, const ModelArguments& model, const std::string& method, int threads) {
  const Image image = as_image(planes, model);
  const PixelModel chosen = as_model(model);
  Array<Label> labels({image.rows, image.columns});
  const Grid<Label> grid{labels.mutable_data(), image.rows, image.columns};
  Tree tree = run_released(threads, [&](const Workers& workers) {
    return grow_tree(image, chosen, method, Purpose::kPartition, grid, workers);
  });
  return py::make_tuple(labels, to_array(std::move(tree.nodes)), tree.description_length);
}

py::tuple segment(const Array<float>& planes, const ModelArguments& model, const SurfaceArguments& surface,
                  const std::string& method, bool fine, const Costs& costs, const std::optional<Array<Label>>& within,
                  int threads) {
  const Image image = as_image(planes, model);
  const PixelModel chosen = as_model(model);
  const std::optional<Surface> shape = as_surface(surface, model);
  const Zones zones = within ? Zones(as_labels(*within, image)) : Zones();
  Array<Label> labels({image.rows, image.columns});
  const Grid<Label> grid{labels.mutable_data(), image.rows, image.columns};
  return with_graph(labels, run_released(threads, [&](const Workers& workers) {
                      if (shape)
                        return grow_surfaces(image, chosen, *shape, as_code(costs), costs[2], grid, zones, workers);
                      grow_tree(image, chosen, method, fine ? Purpose::kFineSeeds : Purpose::kSeeds, grid, workers);
                      return grow_regions(image, chosen, as_code(costs), costs[2], grid, zones, workers);
                    }));
}

Array<Label> draft(const Array<float>& planes, const ModelArguments& model, const SurfaceArguments& surface, bool fine,
                   const Costs& costs) {
  const Image image = as_image(planes, model);
  const PixelModel chosen = as_model(model);
  const std::optional<Surface> shape = as_surface(surface, model);
  Array<Label> labels({image.rows, image.columns});
  const Grid<Label> grid{labels.mutable_data(), image.rows, image.columns};
  run_released(1, [&](const Workers& workers) {
    if (shape) {
      draft_surfaces(image, chosen, *shape, as_code(costs), costs[2], grid, workers);
      return;
    }
    grow_tree(image, chosen, "wddp", fine ? Purpose::kFineSeeds : Purpose::kSeeds, grid, workers);
    draft_regions(image, chosen, as_code(costs), costs[2], grid, {}, workers);
  });
  return labels;
}

py::tuple describe(const Array<float>& planes, const ModelArguments& model, const SurfaceArguments& surface,
                   const Array<Label>& given, const Costs& costs, int threads) {
  const Image image = as_image(planes, model);
  const PixelModel chosen = as_model(model);
  const std::optional<Surface> shape = as_surface(surface, model);
  const Grid<const Label> source = as_labels(given, image);
  Array<Label> labels({image.rows, image.columns});
  const Grid<Label> grid{labels.mutable_data(), image.rows, image.columns};
  return with_graph(labels, run_released(threads, [&](const Workers& workers) {
                      copy_valid(source, image, shape && shape->has_gaps, grid);
                      return shape ? describe_surfaces(image, chosen, *shape, as_code(costs), grid, nullptr, workers)
                                   : describe_regions(image, chosen, as_code(costs), grid, workers);
                    }));
}

py::tuple residual(const Array<float>& planes, const ModelArguments& model, const SurfaceArguments& surface,
                   const Array<Label>& given) {
  const Image image = as_image(planes, model);
  const PixelModel chosen = as_model(model);
  const Surface shape = as_given_surface(surface, model);
  const Grid<const Label> source = as_labels(given, image);
  std::vector<Label> labels(image.size());
  const Grid<Label> grid{labels.data(), image.rows, image.columns};
  Array<float> left({image.bands, image.rows, image.columns});
  float* out = left.mutable_data();
  return with_graph(left, run_released(1, [&](const Workers& workers) {
                      copy_valid(source, image, shape.has_gaps, grid);
                      return describe_surfaces(image, chosen, shape, {}, grid, out, workers);
                    }));
}

py::array_t<Edge> boundaries(const Array<Label>& labels, Label count, const Costs& costs, int threads) {
  const Grid<const Label> grid = as_labels(labels);
  return to_array(run_released(threads, [&](const Workers& workers) {
    return trace_boundaries(grid, checked_runs(grid, count, workers), count, as_code(costs), workers);
  }));
}

py::tuple merge(const Array<double>& statistics, const Array<Edge>& edges, const ModelArguments& model,
                const SurfaceArguments& surface, double limit, double min_size, int threads) {
  const PixelModel chosen = as_model(model);
  const std::optional<Surface> shape = as_surface(surface, model);
  RegionGraph graph = as_graph(statistics, edges, shape ? shape->width() : statistics_width(chosen));
  std::vector<Label> mapping = run_released(threads, [&](const Workers& workers) {
    combine_edges(graph.edges, graph.count(), workers);
    return shape ? merge_regions(graph, *shape, limit, min_size, workers)
                 : merge_regions(graph, chosen, limit, min_size, workers);
  });
  return with_graph(to_array(std::move(mapping)), std::move(graph));
}

py::array_t<double> cost_of_regions(const Array<double>& statistics, const ModelArguments& model,
                                    const SurfaceArguments& surface) {
  if (const std::optional<Surface> shape = as_surface(surface, model)) {
    return to_array(region_costs(as_graph(statistics, Array<Edge>(0), shape->width()), *shape));
  }
  const PixelModel chosen = as_model(model);
  return to_array(region_costs(as_graph(statistics, Array<Edge>(0), statistics_width(chosen)), chosen));
}

// pybind11's register is shared by the process, in which tests load a module for each instruction set.
void register_records() {
  static bool registered = true;
  if (py::get_shared_data("mdlimage.records") != nullptr) return;
  py::set_shared_data("mdlimage.records", &registered);
  PYBIND11_NUMPY_DTYPE(Band, weight, floor, prior, spread, region_cost);
  PYBIND11_NUMPY_DTYPE(Box, top, left, bottom, right);
  PYBIND11_NUMPY_DTYPE(Line, row0, column0, row1, column1);
  PYBIND11_NUMPY_DTYPE(Node, parent, box, split, wedge, label, whole, two_way, four_way);
  PYBIND11_NUMPY_DTYPE(Edge, one, other, length, cost, evidence);
}

}  // namespace

void bind_segmentation(py::module_& module) {
  register_records();
  module.attr("KINDS") = noise_kinds();
  module.attr("BAND") = py::dtype::of<Band>();
  module.attr("EDGE") = py::dtype::of<Edge>();
  module.def("partition", &partition);
  module.def("residual", &residual);
  module.def("draft", &draft);
  module.def("segment", &segment);
  module.def("describe", &describe);
  module.def("boundaries", &boundaries);
  module.def("merge", &merge);
  module.def("region_costs", &cost_of_regions);
}

}  // namespace mdlimage::bindings
