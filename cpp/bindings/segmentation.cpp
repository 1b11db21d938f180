#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <tuple>

#include "bindings/region_arguments.hpp"
#include "segmentation/graph/merge.hpp"
#include "segmentation/noise/correlation.hpp"
#include "segmentation/noise/outliers.hpp"
#include "segmentation/noise/sums.hpp"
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

py::array_t<float> cell_products(const Array<float>& planes, const Array<Label>& labels, int lags) {
  const Image image = as_image(planes);
  require(lags > 0 && lags <= kMostLags, "lags must be from 1 to 8");
  return to_array(sum_cell_products(image, as_labels(labels, image), lags),
                  {image.bands, 2, lags, cell_count(image), 3});
}

py::array_t<double> whitened_squares(const Array<float>& planes, const Array<Label>& labels,
                                     const std::vector<std::array<float, 3>>& of_bands) {
  const Image image = as_image(planes);
  require(std::ssize(of_bands) == image.bands, "whitening must have an entry for each band");
  std::vector<Whitening> bands;
  for (const auto& [down, across, precision] : of_bands) bands.push_back({down, across, precision});
  const auto sums = sum_whitened_squares(image, as_labels(labels, image), bands);
  return py::array_t<double>({std::ssize(sums), Index{2}}, sums.front().data());
}

std::array<double, 2> step_phases(const Array<float>& plane, int down, int across, float frequency) {
  require(plane.ndim() == 2 && down >= 0 && across >= 0, "plane must be flat, and steps go forwards");
  const Grid<const float> grid{plane.data(), static_cast<int>(plane.shape(0)), static_cast<int>(plane.shape(1))};
  return sum_step_phases(grid, down, across, frequency);
}

double log_sum(const Array<float>& values) {
  const std::span all(values.data(), values.size());
  const py::gil_scoped_release released;
  return sum_logs(all);
}

py::array_t<std::uint8_t> tame(py::array_t<float, py::array::c_style>& planes, const std::vector<float>& least_ranges,
                               int threads) {
  const Image image = as_image(planes);
  require(std::ssize(least_ranges) == image.bands, "least_ranges must have an entry for each band");
  float* values = planes.mutable_data();
  return to_array(run_released(threads,
                               [&](const Workers& workers) {
                                 std::vector<std::uint8_t> strays(image.size());
                                 for (int band = 0; band < image.bands; ++band) {
                                   tame_outliers({values + band * image.size(), image.rows, image.columns},
                                                 least_ranges[band], {strays.data(), image.rows, image.columns},
                                                 workers);
                                 }
                                 return strays;
                               }),
                  {image.rows, image.columns});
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
  module.def("cell_products", &cell_products);
  module.def("whitened_squares", &whitened_squares);
  module.def("step_phases", &step_phases);
  module.def("log_sum", &log_sum);
  module.def("draft", &draft);
  module.def("tame_outliers", &tame, py::arg().noconvert(), py::arg(), py::arg());
  module.def("segment", &segment);
  module.def("describe", &describe);
  module.def("boundaries", &boundaries);
  module.def("merge", &merge);
  module.def("region_costs", &cost_of_regions);
}

}  // namespace mdlimage::bindings
