#include <pybind11/eigen.h>
#include <pybind11/stl.h>

#include <Eigen/Core>
#include <cmath>
#include <vector>

#include "bindings/support.hpp"
#include "shapes/binary_chains.hpp"
#include "shapes/ray_normal.hpp"
#include "shapes/sparse_rows.hpp"

namespace mdlimage::bindings {
namespace {

constexpr int kMaxCells = 1'048'576;

bool all_finite(const Array<double>& array) {
  return Eigen::Map<const Eigen::ArrayXd>(array.data(), array.size()).allFinite();
}

// Curves in a beam, traced once for their depths and all derivatives.
class Projection {
 public:
  Projection(const std::vector<Array<double>>& curves, const std::vector<double>& contrasts, double spacing,
             Array<double> angles, int cells, double center, double pitch, double divergence, double blur, int threads)
      : angles_(std::move(angles)),
        beam_{{angles_.data(), static_cast<std::size_t>(angles_.size())}, cells, center, pitch, divergence, blur},
        threads_(threads) {
    require(curves.size() == contrasts.size(), "there must be one contrast per curve");
    require(all_finite(angles_) && std::isfinite(center + pitch + divergence), "the beam must be finite");
    require(cells > 0 && cells <= kMaxCells && pitch > 0 && spacing > 0, "cells, pitch and spacing must be positive");
    require(blur >= 0 && blur <= shapes::kMaxBlur, "blur must be from 0 to 64 cells");
    std::vector<shapes::Pairs> descriptors;
    for (const Array<double>& curve : curves) {
      require(curve.ndim() == 2 && curve.shape(1) == 2 && curve.shape(0) >= 3 && curve.shape(0) % 2 == 1,
              "each curve must have shape (2 order + 1, 2)");
      require(all_finite(curve), "each curve must be finite");
      descriptors.emplace_back(curve.data(), curve.shape(0), 2);
    }
    run_released(1, [&](const Workers&) {
      for (std::size_t index = 0; index < descriptors.size(); ++index) {
        curves_.emplace_back(descriptors[index], contrasts[index], spacing);
      }
    });
  }

  [[nodiscard]] Array<double> depths(int derivative) const {
    require(derivative >= 0 && derivative <= 2, "derivative must be 0, 1 or 2");
    Array<double> result({angles_.size(), py::ssize_t{beam_.cells}});
    double* const out = result.mutable_data();
    run_released(threads_, [&](const Workers& workers) { shapes::project(curves_, beam_, derivative, workers, out); });
    return result;
  }

  [[nodiscard]] Array<double> normal_equations(const Array<double>& slopes, const Array<double>& columns,
                                               const Array<double>& pooling, const Array<bool>& own_contrast) const {
    require(columns.ndim() == 3 && columns.shape(1) == angles_.size() && columns.shape(2) > 0 &&
                beam_.cells % columns.shape(2) == 0,
            "columns must be (others, views, readings), with a whole number of cells in a reading");
    const py::ssize_t readings = columns.shape(2);
    require(slopes.size() == angles_.size() * beam_.cells, "there must be one slope per view and cell");
    require(pooling.size() == angles_.size() * readings, "there must be one pooling weight per reading");
    require(own_contrast.size() == std::ssize(curves_), "own_contrast must have one entry per curve");
    const shapes::RayWeights weights{.merged = static_cast<int>(beam_.cells / readings),
                                     .slopes = slopes.data(),
                                     .others = static_cast<int>(columns.shape(0)),
                                     .columns = columns.data(),
                                     .pooling = pooling.data(),
                                     .own_contrast = {own_contrast.data(), curves_.size()}};
    const py::ssize_t size = shapes::column_count(curves_, weights);
    Array<double> normal({size, size});
    double* const products = normal.mutable_data();
    run_released(threads_,
                 [&](const Workers& workers) { shapes::normal_equations(curves_, beam_, weights, workers, products); });
    return normal;
  }

 private:
  Array<double> angles_;
  shapes::Beam beam_;
  int threads_;
  std::vector<shapes::RayCurve> curves_;
};

std::span<const float> span_of(const Array<float>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

Array<float> row_products(const shapes::SparseRows& matrix, int threads) {
  Array<float> products({matrix.rows(), matrix.rows()});
  float* const out = products.mutable_data();
  run_released(threads, [&](const Workers& workers) { shapes::row_products(matrix, workers, out); });
  return products;
}

Array<float> run_chains(const shapes::SparseRows& rays, const Array<float>& inverse, const Array<float>& integrals,
                        const Array<float>& support, const Array<float>& core, const Array<float>& surround,
                        float repulsion, float sharpness, float threshold, float memory, const Array<float>& gains,
                        const Array<float>& noises, unsigned seed, int averaged, const Array<float>& starts,
                        int threads) {
  require(support.ndim() == 2 && support.shape(0) == support.shape(1) && support.size() == rays.cols(),
          "support must be square, with a pixel for each column of rays");
  require(integrals.size() == rays.rows() && inverse.size() == rays.rows() * rays.rows(),
          "integrals and inverse must have a row for each ray");
  require(core.size() % 2 == 1 && surround.size() % 2 == 1, "each filter must have an odd number of taps");
  require(gains.size() == noises.size() && averaged > 0 && averaged <= gains.size(),
          "there must be a gain and a noise for each step, and some steps to average");
  require(starts.ndim() == 4 && starts.shape(1) == support.shape(0) && starts.shape(2) == support.shape(0) &&
              starts.shape(3) == lanes::kLanes,
          "starts must be (groups, size, size, chains in a group)");
  const int size = static_cast<int>(support.shape(0));
  const shapes::ChainProblem problem{size, span_of(inverse), span_of(integrals), span_of(support)};
  const shapes::ChainRule rule{span_of(core), span_of(surround), repulsion,       sharpness, threshold,
                               memory,        span_of(gains),    span_of(noises), seed,      averaged};
  const int groups = static_cast<int>(starts.shape(0));
  Array<float> images({groups, size, size, lanes::kLanes}, starts.data());
  float* const out = images.mutable_data();
  run_released(threads, [&](const Workers& workers) { shapes::run_chains(rays, problem, rule, groups, workers, out); });
  return images;
}

}  // namespace

void bind_rays(py::module_& module) {
  module.def("row_products", &row_products);
  module.def("run_chains", &run_chains, py::arg("rays"), py::arg("inverse"), py::arg("integrals"), py::arg("support"),
             py::arg("core"), py::arg("surround"), py::arg("repulsion"), py::arg("sharpness"), py::arg("threshold"),
             py::arg("memory"), py::arg("gains"), py::arg("noises"), py::arg("seed"), py::arg("averaged"),
             py::arg("starts"), py::arg("threads"));
  py::class_<Projection>(module, "Projection", py::module_local())
      .def(py::init<const std::vector<Array<double>>&, const std::vector<double>&, double, Array<double>, int, double,
                    double, double, double, int>(),
           py::arg("curves"), py::arg("contrasts"), py::arg("spacing"), py::arg("angles"), py::arg("cells"),
           py::arg("center"), py::arg("pitch"), py::arg("divergence"), py::arg("blur"), py::arg("threads"))
      .def("depths", &Projection::depths)
      .def("normal_equations", &Projection::normal_equations);
}

}  // namespace mdlimage::bindings
