#pragma once

#include <pybind11/stl.h>

#include <array>
#include <optional>
#include <string>
#include <tuple>

#include "bindings/support.hpp"
#include "segmentation/graph/region_graph.hpp"
#include "segmentation/models/surface.hpp"

// The arguments and results that the kernels for flat images and for volumes share.
namespace mdlimage::bindings {

using segmentation::Band;
using segmentation::Edge;
using segmentation::Grid;
using segmentation::Image;
using segmentation::Label;
using segmentation::PixelModel;
using segmentation::RegionGraph;
using segmentation::Surface;

constexpr double kMostBlur = 32;

using ModelArguments = std::tuple<std::string, Array<Band>>;

// Each band's weight and variance, then blur, noise width, slope, floor and whether there are gaps.
using SurfaceArguments =
    std::optional<std::tuple<std::vector<std::array<double, 2>>, double, double, double, double, bool>>;

template <typename T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

inline Image as_image(const Array<float>& planes) {
  require(planes.ndim() == 3 && planes.size() > 0, "planes must have the shape (bands, rows, columns)");
  return {planes.data(), static_cast<int>(planes.shape(0)), static_cast<int>(planes.shape(1)),
          static_cast<int>(planes.shape(2))};
}

inline Image as_image(const Array<float>& planes, const ModelArguments& model) {
  const Image image = as_image(planes);
  require(image.bands == std::get<1>(model).size(), "planes and model must have the same bands");
  return image;
}

inline Grid<const Label> as_labels(const Array<Label>& labels) {
  require(labels.ndim() == 2 && labels.size() > 0, "labels must have the shape (rows, columns)");
  return {labels.data(), static_cast<int>(labels.shape(0)), static_cast<int>(labels.shape(1))};
}

inline Grid<const Label> as_labels(const Array<Label>& labels, const Image& image) {
  const Grid<const Label> grid = as_labels(labels);
  require(grid.rows == image.rows && grid.columns == image.columns, "labels and planes must have one shape");
  return grid;
}

inline std::vector<Edge> as_edges(const Array<Edge>& edges, Label count) {
  std::vector<Edge> checked = to_vector(edges);
  for (const Edge& edge : checked) {
    require(std::min(edge.one, edge.other) > 0 && std::max(edge.one, edge.other) <= count,
            "edges must join labels that have statistics");
  }
  return checked;
}

inline PixelModel as_model(const ModelArguments& model) {
  require(std::get<1>(model).size() > 0, "model must have a band");
  return segmentation::make_pixel_model(std::get<0>(model), to_vector(std::get<1>(model)));
}

inline std::optional<Surface> as_surface(const SurfaceArguments& arguments, const ModelArguments& model) {
  if (!arguments) return std::nullopt;
  const auto& [bands, blur, noise_width, slope, floor, has_gaps] = *arguments;
  require(std::ssize(bands) == std::get<1>(model).size(), "surface and model must have the same bands");
  require(blur >= 0 && blur <= kMostBlur, "blur must be from 0 to 32");
  Surface surface{{}, blur, noise_width, slope, floor, has_gaps};
  for (const auto& [weight, variance] : bands) surface.bands.push_back({weight, variance});
  return surface;
}

inline Surface as_given_surface(const SurfaceArguments& arguments, const ModelArguments& model) {
  std::optional<Surface> surface = as_surface(arguments, model);
  if (!surface) throw std::invalid_argument("surface must not be None");
  return *std::move(surface);
}

inline py::tuple with_graph(const py::object& first, RegionGraph graph) {
  const std::vector<py::ssize_t> shape{graph.count(), graph.width};
  return py::make_tuple(first, to_array(std::move(graph.statistics), shape), to_array(std::move(graph.edges)));
}

}  // namespace mdlimage::bindings
