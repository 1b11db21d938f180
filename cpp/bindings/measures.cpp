#include <pybind11/stl.h>

#include <limits>

#include "bindings/support.hpp"
#include "segmentation/labels/measure.hpp"

namespace mdlimage::bindings {
namespace {

using namespace segmentation;

// A flat image is one slice.
struct Stack {
  Grid<const Label> labels;
  int rows_per_slice;
};

Stack as_stack(const Array<Label>& labels) {
  require((labels.ndim() == 2 || labels.ndim() == 3) && labels.size() > 0, "labels must have two or three axes");
  const py::ssize_t columns = labels.shape(labels.ndim() - 1), rows = labels.size() / columns;
  require(std::max(rows, columns) <= std::numeric_limits<int>::max() / 2, "labels must have fewer rows and columns");
  return {{labels.data(), static_cast<int>(rows), static_cast<int>(columns)},
          static_cast<int>(labels.shape(labels.ndim() - 2))};
}

template <typename Value>
py::tuple measure(const Array<Label>& labels, Label count, const py::array_t<Value, py::array::c_style>& values,
                  const std::vector<double>& scales, int threads) {
  const Stack stack = as_stack(labels);
  const py::ssize_t bands = std::ssize(scales);
  require(count >= 0 && values.size() == labels.size() * bands, "values must have the labels' axes, then the bands");
  auto [shapes, sums] = run_released(threads, [&](const Workers& workers) {
    const Runs runs = checked_runs(stack.labels, count, workers);
    return std::pair(measure_shapes(runs, count, stack.rows_per_slice, workers),
                     measure_values(runs, count, values.data(), stack.labels.columns, scales, workers));
  });
  return py::make_tuple(to_array(std::move(shapes), {count, kShapeWidth}),
                        to_array(std::move(sums), {count, bands, kValueWidth}));
}

py::array_t<double> measure_geometry(const Array<Label>& labels, const Array<double>& centres,
                                     const NeighbourWeights& weights, int threads) {
  const Stack stack = as_stack(labels);
  require(centres.ndim() == 2 && centres.shape(1) == 3, "centres must have the shape (regions, 3)");
  const auto count = static_cast<Label>(centres.shape(0));
  return to_array(run_released(threads,
                               [&](const Workers& workers) {
                                 return measure_spread(checked_runs(stack.labels, count, workers), count,
                                                       stack.rows_per_slice, centres.data(), weights, workers);
                               }),
                  {count, kSpreadWidth});
}

}  // namespace

void bind_measures(py::module_& module) {
  module.def("measure", &measure<float>);
  module.def("measure", &measure<double>);
  module.def("measure_geometry", &measure_geometry);
}

}  // namespace mdlimage::bindings
