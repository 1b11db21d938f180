#include <pybind11/complex.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "bindings/support.hpp"
#include "shapes/cholesky.hpp"
#include "shapes/fourier.hpp"
#include "shapes/fourier_normal.hpp"
#include "shapes/gauss_legendre.hpp"
#include "shapes/total_variation.hpp"

namespace mdlimage::bindings {
namespace {

using shapes::Complex;

template <int Columns>
Eigen::Map<const shapes::Rows<Columns>> rows(const Array<double>& array, const char* name) {
  if (array.ndim() != 2 || array.shape(1) != Columns) {
    throw std::invalid_argument(std::string(name) + " must have shape (n, " + std::to_string(Columns) + ")");
  }
  return {array.data(), array.shape(0), Columns};
}

shapes::BoundaryView nodes_of(const Array<double>& boundary) {
  require(boundary.size() > 0, "boundary must not be empty");
  return rows<shapes::kBoundaryColumns>(boundary, "boundary");
}

std::span<const Complex> one_per_row(const std::optional<Array<Complex>>& values, Eigen::Index count) {
  if (!values) return {};
  require(values->size() == count, "there must be one complex value per row");
  return {values->data(), static_cast<std::size_t>(count)};
}

// Returns a new array that kernel(workers, data) has filled.
template <typename Kernel>
Array<Complex> filled(py::array::ShapeContainer shape, int threads, const Kernel& kernel) {
  Array<Complex> result(std::move(shape));
  Complex* const data = result.mutable_data();
  run_released(threads, [&](const Workers& workers) { kernel(workers, data); });
  return result;
}

py::tuple gauss_legendre(int count) {
  require(count > 0 && count <= shapes::kMaxNodes, "count must be from 1 to 1,048,576");
  shapes::Rule rule = shapes::gauss_legendre(count);
  return py::make_tuple(to_array(std::move(rule.nodes)), to_array(std::move(rule.weights)));
}

double largest_norm(const Array<double>& array) {
  const auto pairs = rows<2>(array, "pairs");
  return pairs.rows() == 0 ? 0 : std::sqrt(pairs.rowwise().squaredNorm().maxCoeff<Eigen::PropagateNaN>());
}

Array<double> trace(const Array<double>& coefficients, double frequency, double tolerance, bool equispaced) {
  const auto descriptors = rows<2>(coefficients, "coefficients");
  require(descriptors.rows() >= 3 && descriptors.rows() % 2 == 1, "coefficients must have 2 order + 1 rows");
  const shapes::Boundary boundary = shapes::trace(descriptors, {frequency, tolerance, equispaced});
  return Array<double>({boundary.rows(), boundary.cols()}, boundary.data());
}

Array<double> chebyshev_polynomials(const Array<double>& points, int count) {
  require(points.ndim() == 1 && count > 0, "points must be a vector and count positive");
  const auto table = shapes::chebyshev_polynomials({points.data(), static_cast<std::size_t>(points.size())}, count);
  return Array<double>({table.rows(), table.cols()}, table.data());
}

Array<Complex> region_transform(const Array<double>& boundary, const Array<double>& uv, int threads) {
  const auto nodes = nodes_of(boundary);
  const auto frequencies = rows<2>(uv, "uv");
  return filled({frequencies.rows()}, threads, [&](const Workers& workers, Complex* out) {
    shapes::region_transform(nodes, frequencies, workers, out);
  });
}

Array<Complex> region_jacobian(const Array<double>& boundary, int order, const std::optional<Array<Complex>>& density,
                               const Array<double>& uv, const std::optional<Array<Complex>>& scale, int threads) {
  const auto nodes = nodes_of(boundary);
  const auto frequencies = rows<2>(uv, "uv");
  require(order >= 1 && order <= nodes.rows() && nodes.rows() % 2 == 0, "boundary must come from trace at this order");
  py::array::ShapeContainer shape{Eigen::Index{4 * order + 2}, frequencies.rows()};
  const py::ssize_t sets = density && density->ndim() == 2 ? density->shape(0) : 1;
  require(sets > 0, "density must not be empty");
  if (density && density->ndim() == 2) shape->insert(shape->begin() + 1, sets);
  const auto steps = one_per_row(density, sets * nodes.rows());
  const auto factors = one_per_row(scale, frequencies.rows());
  return filled(std::move(shape), threads, [&](const Workers& workers, Complex* out) {
    shapes::region_jacobian(nodes, order, steps, frequencies, factors, workers, out);
  });
}

Array<Complex> point_transform(const Array<double>& points, const Array<Complex>& masses, const Array<double>& uv,
                               int threads) {
  const auto positions = rows<2>(points, "points");
  const auto frequencies = rows<2>(uv, "uv");
  const auto values = one_per_row(masses, positions.rows());
  return filled({frequencies.rows()}, threads, [&](const Workers& workers, Complex* out) {
    shapes::point_transform(positions, values, frequencies, workers, out);
  });
}

Array<double> fourier_normal(const std::vector<Array<Complex>>& blocks, const Array<Complex>& shared,
                             py::ssize_t gains_at, const Array<double>& roots, const Array<Complex>& mixing,
                             int threads) {
  require(roots.ndim() == 2 && mixing.ndim() == 2 && shared.ndim() == 2, "roots, mixing and shared must be matrices");
  const py::ssize_t coils = mixing.shape(0);
  require(coils > 0 && mixing.shape(1) == coils, "mixing must be coils x coils");
  require(roots.shape(0) == 1 || roots.shape(0) == coils, "roots must have one row, or one for each coil");
  std::vector<shapes::Derivatives> views;
  py::ssize_t size = 0;
  for (const Array<Complex>& block : blocks) {
    require(block.ndim() == 3 && block.shape(1) == coils, "a block must be (parameters, coils, samples)");
    views.emplace_back(block.data(), block.shape(0) * coils, block.shape(2));
    size += block.shape(0);
  }
  require(gains_at >= 0 && gains_at <= size, "gains_at must be the number of a parameter");
  size += 2 * coils * shared.shape(0);
  const shapes::Derivatives gains(shared.data(), shared.shape(0), shared.shape(1));
  const shapes::Whitening whitening{{roots.data(), roots.shape(0), roots.shape(1)}, {mixing.data(), coils, coils}};
  Array<double> normal({size, size});
  double* const data = normal.mutable_data();
  run_released(threads, [&](const Workers& workers) {
    shapes::fourier_normal(views, gains, gains_at, whitening, workers, {data, size, size});
  });
  return normal;
}

template <typename Scalar>
using ByColumn = py::array_t<Scalar, py::array::f_style>;

py::ssize_t side_of(const py::array& matrix) {
  require(matrix.ndim() == 2 && matrix.shape(0) == matrix.shape(1), "the matrix must be square");
  return matrix.shape(0);
}

template <typename Scalar>
std::optional<ByColumn<Scalar>> cholesky(const Array<Scalar>& matrix, const Array<Scalar>& ridge, int threads) {
  const py::ssize_t size = side_of(matrix);
  require(ridge.size() == size, "ridge must have one entry per row");
  ByColumn<Scalar> lower({size, size});
  Scalar* const out = lower.mutable_data();
  const bool is_definite = run_released(threads, [&](const Workers& workers) {
    return shapes::cholesky<Scalar>({matrix.data(), size, size}, {ridge.data(), size}, workers, {out, size, size});
  });
  return is_definite ? std::optional(lower) : std::nullopt;
}

Array<double> solve_factored(const ByColumn<double>& lower, const Array<double>& vector) {
  const py::ssize_t size = side_of(lower);
  require(vector.size() == size, "the vector must have one entry per row");
  Array<double> solution(size, vector.data());
  shapes::solve_factored({lower.data(), size, size}, {solution.mutable_data(), static_cast<std::size_t>(size)});
  return solution;
}

template <typename Scalar>
Array<Scalar> invert_factored(const ByColumn<Scalar>& lower, int threads) {
  const py::ssize_t size = side_of(lower);
  Array<Scalar> inverse({size, size});
  Scalar* const out = inverse.mutable_data();
  run_released(threads, [&](const Workers& workers) {
    shapes::invert_factored<Scalar>({lower.data(), size, size}, workers, {out, size, size});
  });
  return inverse;
}

Array<float> denoise_total_variation(const Array<float>& target, float weight, float ceiling, int steps,
                                     py::array_t<float, py::array::c_style> dual) {
  require(target.ndim() == 2 && target.shape(0) == target.shape(1), "target must be square");
  const py::ssize_t size = target.shape(0);
  require(size <= 4096 && dual.size() == 2 * (size + 1) * (size + 1), "dual must be 2 x (size + 1) x (size + 1)");
  require(weight > 0 && steps >= 0, "weight must be positive and steps not negative");
  Array<float> image({size, size});
  shapes::denoise_total_variation(target.data(), static_cast<int>(size), weight, ceiling, steps, dual.mutable_data(),
                                  image.mutable_data());
  return image;
}

}  // namespace

void bind_shapes(py::module_& module) {
  module.def("gauss_legendre", gauss_legendre);
  module.def("largest_norm", largest_norm);
  module.def("trace", trace);
  module.def("chebyshev_polynomials", chebyshev_polynomials);
  module.def("region_transform", region_transform);
  module.def("region_jacobian", region_jacobian);
  module.def("point_transform", point_transform);
  module.def("fourier_normal", fourier_normal);
  module.def("cholesky", cholesky<double>);
  module.def("cholesky", cholesky<float>);
  module.def("solve_factored", solve_factored);
  module.def("invert_factored", invert_factored<double>);
  module.def("invert_factored", invert_factored<float>);
  module.def("denoise_total_variation", denoise_total_variation, py::arg("target"), py::arg("weight"),
             py::arg("ceiling"), py::arg("steps"), py::arg("dual").noconvert());
}

}  // namespace mdlimage::bindings
