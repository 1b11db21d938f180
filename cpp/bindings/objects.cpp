#include <pybind11/stl.h>

#include "bindings/support.hpp"
#include "segmentation/objects/distance.hpp"
#include "segmentation/objects/hills.hpp"
#include "segmentation/objects/outlines.hpp"
#include "segmentation/voxels/field.hpp"

namespace mdlimage::bindings {
namespace {

using namespace segmentation;

std::vector<Index> shape_of(const py::array& array) { return {array.shape(), array.shape() + array.ndim()}; }

Lattice as_lattice(const Array<Height>& heights, const py::array& other) {
  require(heights.ndim() > 0 && heights.size() > 0 && heights.size() < std::numeric_limits<int>::max(),
          "heights must have from 1 to 2^31 pixels");
  require(shape_of(heights) == shape_of(other), "the arrays must have one shape");
  Lattice lattice{static_cast<int>(heights.size()), {}};
  int stride = lattice.size;
  for (const Index side : shape_of(heights)) lattice.strides.push_back(stride /= static_cast<int>(side));
  const auto is_padding = [&](const Height* first) {
    return std::all_of(first, first + lattice.strides[0], [](Height height) { return height == 0; });
  };
  require(is_padding(heights.data()) && is_padding(heights.data() + lattice.size - lattice.strides[0]),
          "heights must be padded with zeros");
  return lattice;
}

py::tuple outlines(const Array<Height>& heights, const Array<float>& relief, const std::vector<double>& spacing,
                   double least_slope, double power) {
  const Lattice lattice = as_lattice(heights, relief);
  require(spacing.size() == lattice.strides.size(), "spacing must have an entry for each axis");
  Array<Label> labels(shape_of(heights));
  Label* out = labels.mutable_data();
  std::vector<double> sizes, slopes;
  for (const Outline& outline : run_released(1, [&](const Workers& workers) {
         return best_outlines(lattice, heights.data(), relief.data(), {spacing, least_slope, power}, out, workers);
       })) {
    sizes.push_back(outline.size);
    slopes.push_back(outline.slope);
  }
  return py::make_tuple(labels, to_array(std::move(sizes)), to_array(std::move(slopes)));
}

py::tuple hills(const Array<Height>& heights, const Array<Label>& parts) {
  const Lattice lattice = as_lattice(heights, parts);
  Array<Label> labels(shape_of(heights));
  Label* out = labels.mutable_data();
  return py::make_tuple(labels, run_released(1, [&](const Workers& workers) {
                          return label_hills(lattice, heights.data(), parts.data(), out, workers);
                        }));
}

Array<float> depth(const Array<bool>& inside, const std::vector<double>& spacing, int threads) {
  require(inside.size() > 0 && inside.ndim() == std::ssize(spacing), "spacing must have an entry for each axis");
  const std::vector<Index> shape = shape_of(inside);
  Array<float> result(shape);
  float* out = result.mutable_data();
  run_released(threads, [&](const Workers& workers) { measure_depth(inside.data(), shape, spacing, out, workers); });
  return result;
}

Array<float> smoothed(const Array<float>& values, const Widths& widths, int threads) {
  require(values.ndim() == 3 && values.size() > 0, "values must have the shape (slices, rows, columns)");
  require(std::ranges::all_of(widths, [](double width) { return width >= 0 && width < 1e6; }),
          "widths must be from 0 to a million");
  const Triple shape{static_cast<int>(values.shape(0)), static_cast<int>(values.shape(1)),
                     static_cast<int>(values.shape(2))};
  Array<float> result(shape_of(values));
  float* out = result.mutable_data();
  run_released(threads, [&](const Workers& workers) { smooth({values.data(), shape}, widths, {out, shape}, workers); });
  return result;
}

}  // namespace

void bind_objects(py::module_& module) {
  module.def("best_outlines", &outlines);
  module.def("label_hills", &hills);
  module.def("smooth", &smoothed);
  module.def("measure_depth", &depth);
}

}  // namespace mdlimage::bindings
