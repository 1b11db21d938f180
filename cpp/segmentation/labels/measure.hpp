#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "segmentation/labels/runs.hpp"

// The sums behind the region table.
namespace mdlimage::segmentation {

// Per region: size, sum of rows, sum of columns, then its box as top, left, bottom, right.
constexpr int kShapeWidth = 7;

inline std::vector<double> measure_shapes(const Runs& runs, Label count, const Workers& workers) {
  const auto join = [](double* sums, const double* more) {
    for (const int k : {3, 4}) sums[k] = sums[0] == 0 ? more[k] : std::min(sums[k], more[k]);
    for (const int k : {5, 6}) sums[k] = std::max(sums[k], more[k]);
    for (const int k : {0, 1, 2}) sums[k] += more[k];
  };
  const auto add = [&](double* sums, int index, const Run& run) {
    const double row = index, begin = run.begin, end = run.end, n = end - begin;
    join(sums, std::array{n, n * row, 0.5 * n * (begin + end - 1), row, begin, row + 1, end}.data());
  };
  return runs.sum_regions(count, kShapeWidth, workers, add, join);
}

// Per region and band: the count of finite values, one of them, and the sums of the differences from that one and of
// their squares, which do not cancel as plain sums would. `values` holds the bands of each pixel side by side, and
// each band is multiplied by its `scales` entry to keep squares in range.
constexpr int kValueWidth = 4;

// The usual case of a run without gaps, in lanes. Returns false, and adds nothing, if it has one.
template <typename Value>
bool add_finite(const Value* values, int count, Index stride, double scale, double* sums) {
  using Four = lanes::Doubles::Half;
  const double origin = sums[1];
  Four four_sums{}, four_squares{};
  Index index = 0;
  for (; index + 4 <= count; index += 4) {
    const Value* from = values + index * stride;
    const Four differences = Four{from[0], from[stride], from[2 * stride], from[3 * stride]} * scale - origin;
    four_sums += differences;
    four_squares += differences * differences;
  }
  double sum = (four_sums[0] + four_sums[2]) + (four_sums[1] + four_sums[3]);
  double squares = (four_squares[0] + four_squares[2]) + (four_squares[1] + four_squares[3]);
  for (; index < count; ++index) {
    const double difference = values[index * stride] * scale - origin;
    sum += difference;
    squares += difference * difference;
  }
  if (!std::isfinite(sum)) return false;
  sums[0] += count;
  sums[2] += sum;
  sums[3] += squares;
  return true;
}

template <typename Value>
std::vector<double> measure_values(const Runs& runs, Label count, const Value* values, int columns,
                                   const std::vector<double>& scales, const Workers& workers) {
  const auto bands = static_cast<int>(scales.size());
  const auto add = [&](double* sums, int row, const Run& run) {
    for (int band = 0; band < bands; ++band, sums += kValueWidth) {
      const Value* along = values + Index{row} * columns * bands + band;
      const double scale = scales[band];
      if (sums[0] == 0) sums[1] = along[Index{run.begin} * bands] * scale;
      if (add_finite(along + Index{run.begin} * bands, run.end - run.begin, bands, scale, sums)) continue;
      double origin = sums[0] == 0 ? 0 : sums[1], sum = 0, squares = 0;
      auto n = static_cast<Index>(sums[0]);
      for (Index column = run.begin; column < run.end; ++column) {
        const Value value = along[column * bands];
        if (!std::isfinite(value)) continue;
        if (n++ == 0) [[unlikely]]
          origin = value * scale;
        const double difference = value * scale - origin;
        sum += difference;
        squares += difference * difference;
      }
      sums[0] = static_cast<double>(n);
      sums[1] = origin;
      sums[2] += sum;
      sums[3] += squares;
    }
  };
  const auto join = [bands](double* sums, const double* more) {
    for (int band = 0; band < bands; ++band, sums += kValueWidth, more += kValueWidth) {
      if (more[0] == 0) continue;
      if (sums[0] == 0) sums[1] = more[1];
      const double shift = more[1] - sums[1];
      sums[0] += more[0];
      sums[2] += more[2] + more[0] * shift;
      sums[3] += more[3] + shift * (2 * more[2] + more[0] * shift);
    }
  };
  return runs.sum_regions(count, kValueWidth * bands, workers, add, join);
}

}  // namespace mdlimage::segmentation
