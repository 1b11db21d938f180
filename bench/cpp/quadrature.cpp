// The contour transform and its Jacobian, in terms (one node at one frequency) per second.

#include <benchmark/benchmark.h>

#include <vector>

#include "shapes/fourier.hpp"

namespace {

using namespace mdlimage;
using namespace mdlimage::shapes;

// A curve of unit radius and frequencies of up to `cycles` along each axis.
struct Case {
  Rows<2> uv;
  Boundary boundary;

  Case(Eigen::Index samples, int order, double cycles) : uv(cycles * Rows<2>::Random(samples, 2)) {
    Rows<2> coefficients = Rows<2>::Random(2 * order + 1, 2);
    for (int row = 3; row < coefficients.rows(); ++row) coefficients.row(row) /= row * row;
    coefficients.middleRows<2>(1).setIdentity();
    boundary = trace({coefficients.data(), coefficients.rows(), 2}, {.frequency = uv.rowwise().norm().maxCoeff()});
  }

  [[nodiscard]] BoundaryView nodes() const { return {boundary.data(), boundary.rows(), kBoundaryColumns}; }
  [[nodiscard]] Pairs frequencies() const { return {uv.data(), uv.rows(), 2}; }

  void count_terms(benchmark::State& state) const {
    state.SetItemsProcessed(state.iterations() * uv.rows() * boundary.rows());
    state.counters["nodes"] = static_cast<double>(boundary.rows());
  }
};

void ContourTransform(benchmark::State& state) {
  const Case input(state.range(0), 8, static_cast<double>(state.range(1)));
  std::vector<Complex> out(input.uv.rows());
  for ([[maybe_unused]] auto iteration : state) {
    region_transform(input.nodes(), input.frequencies(), Workers(), out.data());
    benchmark::ClobberMemory();
  }
  input.count_terms(state);
}

void ContourJacobian(benchmark::State& state) {
  const auto order = static_cast<int>(state.range(1));
  const Case input(state.range(0), order, 3);
  std::vector<Complex> out(input.uv.rows() * (4 * order + 2));
  for ([[maybe_unused]] auto iteration : state) {
    region_jacobian(input.nodes(), order, {}, input.frequencies(), {}, Workers(), out.data());
    benchmark::ClobberMemory();
  }
  input.count_terms(state);
}

BENCHMARK(ContourTransform)->ArgNames({"samples", "cycles"})->ArgsProduct({{100, 10'000}, {3, 30}});
BENCHMARK(ContourJacobian)->ArgNames({"samples", "order"})->ArgsProduct({{400, 10'000}, {8, 24}});

}  // namespace
