#include "shapes/binary_chains.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <vector>

namespace mdlimage::shapes {
namespace {

using lanes::Floats;
using lanes::kLanes;
constexpr int kBlock = 8;  // sums that are formed together, so that none waits for its last addition

// A value for each chain at each place, with zeros after them so that a block may run past the end.
class Field {
 public:
  explicit Field(std::size_t places) : values_((places + kBlock) * kLanes) {}
  Floats operator[](std::ptrdiff_t place) const { return lanes::load<Floats>(&values_[place * kLanes]); }
  void set(std::ptrdiff_t place, Floats value) { lanes::store(&values_[place * kLanes], value); }

 private:
  std::vector<float, Eigen::aligned_allocator<float>> values_;
};

// Uniform numbers of variance 1, by a xorshift in each lane.
class Noise {
 public:
  explicit Noise(unsigned seed) {
    std::mt19937 seeds(seed);
    for (int lane = 0; lane < kLanes; ++lane) state_[lane] = seeds() | 1U;
  }

  Floats operator()() {
    state_ ^= state_ << 13;
    state_ ^= state_ >> 17;
    state_ ^= state_ << 5;
    return __builtin_convertvector(__builtin_convertvector(state_, lanes::Ints), Floats) * (1.7320508F / 0x1p31F);
  }

 private:
  lanes::Bits state_{};
};

Floats row_times(const SparseRows& matrix, int row, const Field& field) {
  const int* const columns = matrix.innerIndexPtr();
  const float* const weights = matrix.valuePtr();
  const int end = matrix.outerIndexPtr()[row + 1];
  std::array<Floats, 4> sums{};
  int at = matrix.outerIndexPtr()[row];
  for (; at + 4 <= end; at += 4) {
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) sums[part] += weights[at + part] * field[columns[at + part]];
  }
  for (; at < end; ++at) sums[0] += weights[at] * field[columns[at]];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Interleaves each kBlock rows of a square matrix, so that a product reads it as one stream.
std::vector<float> in_panels(std::span<const float> matrix, std::size_t size) {
  std::vector<float> panels((size + kBlock) * size);
  for (std::size_t row = 0; row < size; ++row) {
    float* const to = &panels[row / kBlock * kBlock * size + row % kBlock];
    for (std::size_t column = 0; column < size; ++column) to[column * kBlock] = matrix[row * size + column];
  }
  return panels;
}

void multiply(const float* panels, int size, const Field& field, Field& product) {
  for (int first = 0; first < size; first += kBlock) {
    std::array<Floats, kBlock> sums{};
    for (int column = 0; column < size; ++column, panels += kBlock) {
      const Floats value = field[column];
#pragma GCC unroll 8
      for (int row = 0; row < kBlock; ++row) sums[row] += panels[row] * value;
    }
    for (int row = 0; row < kBlock; ++row) product.set(first + row, sums[row]);
  }
}

// Filters down the columns, with zeros above and below, and transposes. Twice makes a filter in two dimensions.
void filter_and_transpose(const Field& image, int size, std::span<const float> taps, Field& result) {
  const int reach = static_cast<int>(taps.size()) / 2;
  for (int first = 0; first < size; first += kBlock) {
    for (int row = 0; row < size; ++row) {
      std::array<Floats, kBlock> sums{};
      for (int from = std::max(row - reach, 0); from < std::min(row + reach + 1, size); ++from) {
        const float tap = taps[from - row + reach];
#pragma GCC unroll 8
        for (int column = 0; column < kBlock; ++column) sums[column] += tap * image[from * size + first + column];
      }
      for (int column = 0; column < std::min(kBlock, size - first); ++column) {
        result.set((first + column) * size + row, sums[column]);
      }
    }
  }
}

}  // namespace

void run_chains(const SparseRows& rays, const ChainProblem& problem, const ChainRule& rule, int groups,
                const Workers& workers, float* images) {
  const SparseRows back = rays.transpose();
  const int size = problem.size, pixels = size * size, count = static_cast<int>(rays.rows());
  const int steps = static_cast<int>(rule.gains.size());
  const std::vector<float> inverse = in_panels(problem.inverse, count);
  workers.for_each(groups, [&](std::size_t group, int) {
    Field image(pixels), anchor(pixels), fitted(pixels), core(pixels), surround(pixels), turned(pixels), sum(pixels);
    Field misses(count), forces(count);
    Noise noise(rule.seed + group);
    float* const own = images + group * pixels * kLanes;
    for (int pixel = 0; pixel < pixels; ++pixel) {
      image.set(pixel, lanes::load<Floats>(own + pixel * kLanes));
      anchor.set(pixel, image[pixel]);
    }
    for (int step = 0; step < steps; ++step) {
      workers.checkpoint();
      for (int ray = 0; ray < count; ++ray) misses.set(ray, problem.integrals[ray] - row_times(rays, ray, anchor));
      multiply(inverse.data(), count, misses, forces);
      for (int pixel = 0; pixel < pixels; ++pixel) {
        fitted.set(pixel, image[pixel] + row_times(back, pixel, forces));
        core.set(pixel, fitted[pixel] + rule.noises[step] * noise());
      }
      filter_and_transpose(core, size, rule.core, turned);
      filter_and_transpose(turned, size, rule.core, core);
      filter_and_transpose(core, size, rule.surround, turned);
      filter_and_transpose(turned, size, rule.surround, surround);
      for (int pixel = 0; pixel < pixels; ++pixel) {
        Floats value = core[pixel] + rule.repulsion * (core[pixel] - surround[pixel]);
        value += rule.sharpness * (fitted[pixel] - value);
        value = 0.5F + rule.gains[step] * (value - rule.threshold);
        value = lanes::min(value > 0 ? value : Floats{}, Floats{} + problem.support[pixel]);
        image.set(pixel, value);
        anchor.set(pixel, value - rule.memory * (fitted[pixel] - value));
        if (step >= steps - rule.averaged) sum.set(pixel, sum[pixel] + value);
      }
    }
    for (int pixel = 0; pixel < pixels; ++pixel) {
      lanes::store(own + pixel * kLanes, sum[pixel] / static_cast<float>(rule.averaged));
    }
  });
}

}  // namespace mdlimage::shapes
