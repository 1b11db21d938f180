#include <pybind11/stl.h>

#include <array>
#include <optional>
#include <tuple>

#include "bindings/region_arguments.hpp"
#include "segmentation/noise/correlation.hpp"
#include "segmentation/noise/outliers.hpp"
#include "segmentation/noise/scaling.hpp"
#include "segmentation/noise/sums.hpp"

namespace mdlimage::bindings {
namespace {

using namespace segmentation;

// Writes the rows from `top` on, of planes that hold the whole image.
template <typename Value>
void scale(const py::array_t<Value, py::array::c_style>& values, const std::optional<Array<bool>>& valid,
           const std::vector<std::tuple<int, double, double>>& of_bands, py::array_t<float, py::array::c_style>& planes,
           Index top) {
  const Image image = as_image(planes);
  require(values.ndim() == 3 && values.shape(1) == image.columns && top >= 0 && top + values.shape(0) <= image.rows,
          "values must be rows of the planes, with the bands last");
  const Index count = values.shape(0) * values.shape(1);
  require(!valid || valid->size() == count, "valid must have an entry for each pixel");
  require(std::ssize(of_bands) == image.bands, "scalings must have an entry for each plane");
  const auto bands = static_cast<int>(values.shape(2));
  std::vector<Scaling> scalings;
  for (const auto& [band, offset, factor] : of_bands) {
    require(band >= 0 && band < bands, "scalings must name bands of the values");
    scalings.push_back({band, offset, factor});
  }
  float* out = planes.mutable_data() + top * image.columns;
  const py::gil_scoped_release released;
  scale_bands(values.data(), valid ? valid->data() : nullptr, count, bands, scalings, out, image.size());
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
  bands.reserve(of_bands.size());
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

}  // namespace

void bind_noise(py::module_& module) {
  module.def("scale_bands", &scale<double>, py::arg(), py::arg(), py::arg(), py::arg().noconvert(), py::arg());
  module.def("scale_bands", &scale<float>, py::arg(), py::arg(), py::arg(), py::arg().noconvert(), py::arg());
  module.def("cell_products", &cell_products);
  module.def("whitened_squares", &whitened_squares);
  module.def("step_phases", &step_phases);
  module.def("log_sum", &log_sum);
  module.def("tame_outliers", &tame, py::arg().noconvert(), py::arg(), py::arg());
}

}  // namespace mdlimage::bindings
