#include "shapes/fourier.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "common/sincos.hpp"

namespace mdlimage::shapes {
namespace {

using Eigen::Index;
constexpr double kPi = std::numbers::pi;

struct Complexes {
  Doubles real{};
  Doubles imag{};

  [[nodiscard]] Complex operator[](int lane) const { return {real[lane], imag[lane]}; }
};

Complexes operator*(const Complexes& a, const Complexes& b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

Complexes broadcast(Complex value) { return {Doubles{} + value.real(), Doubles{} + value.imag()}; }

// A vector of consecutive frequencies, padded with zeros past the last.
struct Lanes {
  Index first;
  int count;
  Doubles u{};  // times -2, which gives the phase in half turns
  Doubles v{};

  Lanes(const Pairs& uv, Index start) : first(start), count(std::min<Index>(kDoubleLanes, uv.rows() - start)) {
    for (int lane = 0; lane < count; ++lane) {
      u[lane] = -2 * uv(first + lane, 0);
      v[lane] = -2 * uv(first + lane, 1);
    }
  }

  // Calls use(row, wave) for `Count` rows from `row` on, whose first two columns are x and y.
  template <std::size_t Count, typename Matrix, typename Use>
  [[gnu::always_inline]] void with_waves(const Matrix& points, Index row, const Use& use) const {
    std::array<Doubles, Count> phases;
    for (std::size_t i = 0; i < Count; ++i) phases[i] = u * points(row + i, 0) + v * points(row + i, 1);
    const auto waves = sincos_pi(phases);
    for (std::size_t i = 0; i < Count; ++i) use(row + i, Complexes{waves[i].cos, waves[i].sin});
  }

  // The same for every row, in order.
  template <typename Matrix, typename Use>
  [[gnu::always_inline]] void for_each_wave(const Matrix& points, const Use& use) const {
    constexpr Index kInterleaved = 3;
    Index row = 0;
    for (; row + kInterleaved <= points.rows(); row += kInterleaved) with_waves<kInterleaved>(points, row, use);
    for (; row < points.rows(); ++row) with_waves<1>(points, row, use);
  }

  void store(const Complexes& values, Complex* row) const {
    for (int lane = 0; lane < count; ++lane) row[first + lane] = values[lane];
  }
};

// Calls run(lanes, worker) for all frequencies, in tasks long enough to be worth a thread.
template <typename Run>
void for_each_lanes(const Pairs& uv, Index terms_per_frequency, const Workers& workers, const Run& run) {
  constexpr Index kTermsPerTask = 262'144;
  const Index size = kDoubleLanes * (1 + kTermsPerTask / (kDoubleLanes * (terms_per_frequency + 1)));
  workers.for_each((uv.rows() + size - 1) / size, [&](std::size_t task, int worker) {
    const Index start = static_cast<Index>(task) * size;
    for (Index first = start; first < std::min(start + size, uv.rows()); first += kDoubleLanes) {
      run(Lanes(uv, first), worker);
    }
  });
}

// Green's formula divides by |k|, so near k = 0 the region is swept by rays from the origin instead,
// and the integral along each ray is a short power series.
constexpr double kSeriesBelow = 0.05;  // radians of phase across the region's radius

Complex low_frequency_transform(const Boundary& boundary, double u, double v) {
  Complex sum = 0;
  for (const auto& node : boundary.rowwise()) {
    const double phase = 2 * kPi * (u * node[kX] + v * node[kY]);
    const double p2 = phase * phase;
    const Complex ray(1.0 / 2 - p2 * (1.0 / 8 - p2 * (1.0 / 144 - p2 / 5760)),
                      -phase * (1.0 / 3 - p2 * (1.0 / 30 - p2 / 840)));
    sum += ray * (node[kX] * node[kStepY] - node[kY] * node[kStepX]);
  }
  return sum;
}

// The wave times the outward normal: the response to a move of one node along x and along y.
using Response = std::array<Complexes, 2>;

// Adds up the responses against `Count` rows of the basis, two apart, with the sums held in registers.
template <int Count>
void project(const std::vector<Response>& responses, const Rows<Eigen::Dynamic>& basis, int first_row,
             const Lanes& lanes, const Complexes& scale, Index stride, Complex* out) {
  std::array<Response, Count> sums{};
  for (Index node = 0; node < basis.cols(); ++node) {
    for (int row = 0; row < Count; ++row) {
      const double weight = basis(first_row + 2 * row, node);
      for (int axis = 0; axis < 2; ++axis) {
        sums[row][axis].real += weight * responses[node][axis].real;
        sums[row][axis].imag += weight * responses[node][axis].imag;
      }
    }
  }
  for (int row = 0; row < Count; ++row) {
    for (int axis = 0; axis < 2; ++axis) {
      lanes.store(sums[row][axis] * scale, out + (2 * (first_row + 2 * row) + axis) * stride);
    }
  }
}

// What one thread keeps while it forms the Jacobian at a vector of frequencies.
struct Scratch {
  std::vector<Complexes> waves;
  std::vector<Response> even;
  std::vector<Response> odd;
};

// Nodes t and 1 - t share their cosines and have opposite sines, so cosine rows take the sum of the
// two responses and sine rows the difference, which halves the matrix product.
void fold_responses(const BoundaryView& boundary, std::span<const Complex> density, Scratch& scratch) {
  const auto weighted = [&](Index node) {
    return density.empty() ? scratch.waves[node] : scratch.waves[node] * broadcast(density[node]);
  };
  for (Index node = 0, partner = boundary.rows() - 1; node < partner; ++node, --partner) {
    const Complexes a = weighted(node);
    const Complexes b = weighted(partner);
    const std::array<double, 2> normal_a{boundary(node, kStepY), -boundary(node, kStepX)};
    const std::array<double, 2> normal_b{boundary(partner, kStepY), -boundary(partner, kStepX)};
    // Vector by vector: GCC copies a whole struct through memory in halves, which stalls the next load.
    for (int axis = 0; axis < 2; ++axis) {
      scratch.even[node][axis].real = a.real * normal_a[axis] + b.real * normal_b[axis];
      scratch.even[node][axis].imag = a.imag * normal_a[axis] + b.imag * normal_b[axis];
      scratch.odd[node][axis].real = a.real * normal_a[axis] - b.real * normal_b[axis];
      scratch.odd[node][axis].imag = a.imag * normal_a[axis] - b.imag * normal_b[axis];
    }
  }
}

}  // namespace

void region_transform(const BoundaryView& boundary, const Pairs& uv, const Workers& workers, Complex* out) {
  const Eigen::RowVector2d centre = boundary.leftCols<2>().colwise().mean();
  Boundary centred = boundary;
  centred.leftCols<2>().rowwise() -= centre;
  const double radius = std::sqrt(centred.leftCols<2>().rowwise().squaredNorm().maxCoeff());

  for_each_lanes(uv, centred.rows(), workers, [&](const Lanes& lanes, int) {
    Complexes sum;
    lanes.for_each_wave(centred, [&](Index node, const Complexes& wave) {
      const Doubles flux = lanes.u * centred(node, kStepY) - lanes.v * centred(node, kStepX);
      sum.real += flux * wave.imag;
      sum.imag -= flux * wave.real;
    });
    const Doubles squared = kPi * (lanes.u * lanes.u + lanes.v * lanes.v);
    sum = {sum.real / squared, sum.imag / squared};
    for (int lane = 0; lane < lanes.count; ++lane) {
      if (kPi * squared[lane] * radius * radius >= kSeriesBelow * kSeriesBelow) continue;
      const Complex value = low_frequency_transform(centred, -lanes.u[lane] / 2, -lanes.v[lane] / 2);
      sum.real[lane] = value.real();
      sum.imag[lane] = value.imag();
    }
    lanes.with_waves<1>(centre, 0, [&](Index, const Complexes& shift) { lanes.store(sum * shift, out); });
  });
}

void region_jacobian(const BoundaryView& boundary, int order, std::span<const Complex> densities, const Pairs& uv,
                     std::span<const Complex> scale, const Workers& workers, Complex* out) {
  const Index nodes = boundary.rows();
  const Index half = nodes / 2;
  const Index sets = std::max<Index>(std::ssize(densities) / nodes, 1);
  const Index stride = sets * uv.rows();
  const Eigen::VectorXd parameters = boundary.col(kParameter).head(half);
  const Rows<Eigen::Dynamic> basis = harmonics({parameters.data(), static_cast<std::size_t>(half)}, order);
  std::vector<Scratch> scratches(workers.threads());

  for_each_lanes(uv, sets * half * (2 + order / 4), workers, [&](const Lanes& lanes, int worker) {
    Scratch& scratch = scratches[worker];
    scratch.waves.resize(nodes);
    scratch.even.resize(half);
    scratch.odd.resize(half);
    lanes.for_each_wave(boundary, [&](Index node, const Complexes& wave) {
      scratch.waves[node].real = wave.real;
      scratch.waves[node].imag = wave.imag;
    });
    Complexes factor = broadcast(1);
    for (int lane = 0; lane < lanes.count && !scale.empty(); ++lane) {
      factor.real[lane] = scale[lanes.first + lane].real();
      factor.imag[lane] = scale[lanes.first + lane].imag();
    }
    for (Index set = 0; set < sets; ++set) {
      fold_responses(boundary, densities.empty() ? densities : densities.subspan(set * nodes, nodes), scratch);
      Complex* const own = out + set * uv.rows();
      const auto project_from = [&](const std::vector<Response>& responses, int row) {
        for (; row + 2 <= 2 * order; row += 4) project<2>(responses, basis, row, lanes, factor, stride, own);
        if (row <= 2 * order) project<1>(responses, basis, row, lanes, factor, stride, own);
      };
      project<1>(scratch.even, basis, 0, lanes, factor, stride, own);
      project_from(scratch.even, 1);
      project_from(scratch.odd, 2);
    }
  });
}

void point_transform(const Pairs& points, std::span<const Complex> masses, const Pairs& uv, const Workers& workers,
                     Complex* out) {
  for_each_lanes(uv, points.rows(), workers, [&](const Lanes& lanes, int) {
    Complexes sum;
    lanes.for_each_wave(points, [&](Index point, const Complexes& wave) {
      const Complexes term = wave * broadcast(masses[point]);
      sum.real += term.real;
      sum.imag += term.imag;
    });
    lanes.store(sum, out);
  });
}

}  // namespace mdlimage::shapes
