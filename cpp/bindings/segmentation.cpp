#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <string>
#include <tuple>

#include "bindings/support.hpp"
#include "segmentation/graph/merge.hpp"
#include "segmentation/labels/measure.hpp"
#include "segmentation/regions.hpp"
#include "segmentation/trees/tree.hpp"

namespace mdlimage::bindings {
namespace {

using namespace segmentation;

using ModelArguments = std::tuple<std::string, Array<Band>>;

using Costs = std::array<double, 3>;  // the boundary code, then the cost per length with which boundaries are smoothed

BoundaryCode as_code(const Costs& costs) { return {costs[0], costs[1]}; }

template <typename T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

PixelModel as_model(const ModelArguments& model) {
  require(std::get<1>(model).size() > 0, "model must have a band");
  return make_pixel_model(std::get<0>(model), to_vector(std::get<1>(model)));
}

Image as_image(const Array<float>& planes, const ModelArguments& model) {
  require(planes.ndim() == 3 && planes.size() > 0, "planes must have the shape (bands, rows, columns)");
  require(planes.shape(0) == std::get<1>(model).size(), "planes and model must have the same bands");
  return {planes.data(), static_cast<int>(planes.shape(0)), static_cast<int>(planes.shape(1)),
          static_cast<int>(planes.shape(2))};
}

Grid<const Label> as_labels(const Array<Label>& labels) {
  require(labels.ndim() == 2 && labels.size() > 0, "labels must have the shape (rows, columns)");
  return {labels.data(), static_cast<int>(labels.shape(0)), static_cast<int>(labels.shape(1))};
}

Runs checked_runs(Grid<const Label> labels, Label count, const Workers& workers) {
  Runs runs(labels, workers);
  for (int row = 0; row < labels.rows; ++row) {
    for (const Run& run : runs.row(row)) require(run.label >= 0 && run.label <= count, "labels must not pass count");
  }
  return runs;
}

RegionGraph as_graph(const Array<double>& statistics, const Array<Edge>& edges, const PixelModel& model) {
  require(statistics.ndim() == 2 && statistics.shape(1) == statistics_width(model), "statistics must fit the model");
  RegionGraph graph{statistics_width(model), to_vector(statistics), to_vector(edges)};
  for (const Edge& edge : graph.edges) {
    require(std::min(edge.one, edge.other) > 0 && std::max(edge.one, edge.other) <= graph.count(),
            "edges must join labels that have statistics");
  }
  return graph;
}

py::tuple with_graph(const py::object& first, RegionGraph graph) {
  const std::vector<py::ssize_t> shape{graph.count(), graph.width};
  return py::make_tuple(first, to_array(std::move(graph.statistics), shape), to_array(std::move(graph.edges)));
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

py::tuple segment(const Array<float>& planes, const ModelArguments& model, const std::string& method, bool fine,
                  const Costs& costs, int threads) {
  const Image image = as_image(planes, model);
  const PixelModel chosen = as_model(model);
  Array<Label> labels({image.rows, image.columns});
  const Grid<Label> grid{labels.mutable_data(), image.rows, image.columns};
  return with_graph(labels, run_released(threads, [&](const Workers& workers) {
                      grow_tree(image, chosen, method, fine ? Purpose::kFineSeeds : Purpose::kSeeds, grid, workers);
                      return grow_regions(image, chosen, as_code(costs), costs[2], grid, workers);
                    }));
}

py::tuple describe(const Array<float>& planes, const ModelArguments& model, const Array<Label>& given,
                   const Costs& costs, int threads) {
  const Image image = as_image(planes, model);
  const PixelModel chosen = as_model(model);
  const Grid<const Label> source = as_labels(given);
  require(source.rows == image.rows && source.columns == image.columns, "labels and planes must have one shape");
  Array<Label> labels({image.rows, image.columns});
  const Grid<Label> grid{labels.mutable_data(), image.rows, image.columns};
  return with_graph(labels, run_released(threads, [&](const Workers& workers) {
                      std::transform(source.data, source.data + source.size(), image.data, grid.data,
                                     [](Label label, float value) { return std::isnan(value) ? 0 : label; });

                      return describe_regions(image, chosen, as_code(costs), grid, workers);
                    }));
}

py::array_t<Edge> boundaries(const Array<Label>& labels, Label count, const Costs& costs, int threads) {
  const Grid<const Label> grid = as_labels(labels);
  return to_array(run_released(threads, [&](const Workers& workers) {
    return trace_boundaries(grid, checked_runs(grid, count, workers), count, as_code(costs), workers);
  }));
}

py::tuple merge(const Array<double>& statistics, const Array<Edge>& edges, const ModelArguments& model, double limit,
                double min_size, int threads) {
  const PixelModel chosen = as_model(model);
  RegionGraph graph = as_graph(statistics, edges, chosen);
  std::vector<Label> mapping = run_released(threads, [&](const Workers& workers) {
    combine_edges(graph.edges, graph.count(), workers);
    return merge_regions(graph, chosen, limit, min_size, workers);
  });
  return with_graph(to_array(std::move(mapping)), std::move(graph));
}

double cost_of_regions(const Array<double>& statistics, const ModelArguments& model) {
  const PixelModel chosen = as_model(model);
  return regions_cost(as_graph(statistics, Array<Edge>(0), chosen), chosen);
}

template <typename Value>
py::tuple measure(const Array<Label>& labels, Label count, const py::array_t<Value, py::array::c_style>& values,
                  const std::vector<double>& scales, int threads) {
  const Grid<const Label> grid = as_labels(labels);
  const py::ssize_t bands = std::ssize(scales);
  require(count >= 0 && values.size() == grid.size() * bands, "values must have the shape (rows, columns, bands)");
  auto [shapes, sums] = run_released(threads, [&](const Workers& workers) {
    const Runs runs = checked_runs(grid, count, workers);
    return std::pair(measure_shapes(runs, count, workers),
                     measure_values(runs, count, values.data(), grid.columns, scales, workers));
  });
  return py::make_tuple(to_array(std::move(shapes), {count, kShapeWidth}),
                        to_array(std::move(sums), {count, bands, kValueWidth}));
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
  PYBIND11_NUMPY_DTYPE(Edge, one, other, length, cost);
}

}  // namespace

void bind_segmentation(py::module_& module) {
  register_records();
  module.attr("KINDS") = noise_kinds();
  module.attr("BAND") = py::dtype::of<Band>();
  module.attr("EDGE") = py::dtype::of<Edge>();
  module.def("partition", &partition);
  module.def("segment", &segment);
  module.def("describe", &describe);
  module.def("boundaries", &boundaries);
  module.def("merge", &merge);
  module.def("regions_cost", &cost_of_regions);
  module.def("measure", &measure<float>);
  module.def("measure", &measure<double>);
}

}  // namespace mdlimage::bindings
