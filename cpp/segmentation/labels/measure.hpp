#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "segmentation/labels/runs.hpp"

// The sums behind the region table. The slices of a volume lie one under another, as the rows of one image.
namespace mdlimage::segmentation {

// For each region: its size, the sums of its coordinates, its lowest coordinates, and one more than its highest. Each
// of the last three has an entry for slices, rows and columns.
constexpr int kShapeWidth = 10;

inline std::vector<double> measure_shapes(const Runs& runs, Label count, int rows_per_slice, const Workers& workers) {
  const auto join = [](double* sums, const double* more) {
    for (const int k : {4, 5, 6}) sums[k] = sums[0] == 0 ? more[k] : std::min(sums[k], more[k]);
    for (const int k : {7, 8, 9}) sums[k] = std::max(sums[k], more[k]);
    for (const int k : {0, 1, 2, 3}) sums[k] += more[k];
  };
  const auto add = [&](double* sums, int index, const Run& run) {
    const int whole_slices = index / rows_per_slice;
    const double slice = whole_slices, row = index % rows_per_slice, begin = run.begin, end = run.end, n = end - begin;
    const double columns = 0.5 * n * (begin + end - 1);
    join(sums, std::array{n, n * slice, n * row, columns, slice, row, begin, slice + 1, row + 1, end}.data());
  };
  return runs.sum_regions(count, kShapeWidth, workers, add, join);
}

// A weight for each of the neighbours that come before a voxel, in raster order.
using NeighbourWeights = std::array<double, 13>;

// The weighted count of a run's neighbours in another row that have its label. `weights` are for the three columns.
inline double weigh_contacts(const Run& run, std::span<const Run> row, const double* weights) {
  double sum = 0;
  auto other = std::ranges::lower_bound(row, run.begin, {}, &Run::end);
  for (; other != row.end() && other->begin <= run.end; ++other) {
    if (other->label != run.label) continue;
    for (const int step : {-1, 0, 1}) {
      const int overlap = std::min(run.end + step, other->end) - std::max(run.begin + step, other->begin);
      sum += weights[step + 1] * std::max(overlap, 0);
    }
  }
  return sum;
}

// Per region: the weighted count of pairs of neighbours inside it, then the lower triangle of its second moments
// about its row of `centres`, which holds a slice, a row and a column.
constexpr int kSpreadWidth = 7;

inline std::vector<double> measure_spread(const Runs& runs, Label count, int rows_per_slice, const double* centres,
                                          const NeighbourWeights& weights, const Workers& workers) {
  const auto join = [](double* sums, const double* more) {
    for (int k = 0; k < kSpreadWidth; ++k) sums[k] += more[k];
  };
  const auto add = [&](double* sums, int index, const Run& run) {
    const int slice = index / rows_per_slice, row = index % rows_per_slice;
    const double n = run.end - run.begin;
    double pairs = weights[12] * (n - 1);
    if (row > 0) pairs += weigh_contacts(run, runs.row(index - 1), &weights[9]);
    for (const Index step : {-1, 0, 1}) {
      if (slice == 0 || row + step < 0 || row + step == rows_per_slice) continue;
      pairs += weigh_contacts(run, runs.row(static_cast<int>(index - rows_per_slice + step)), &weights[3 * step + 3]);
    }
    const double* centre = centres + 3 * Index{run.label - 1};
    const double z = slice - centre[0], y = row - centre[1], x = run.begin + 0.5 * (n - 1) - centre[2];
    const double along = n * (x * x + (n * n - 1) / 12);
    join(sums, std::array{pairs, n * z * z, n * y * z, n * y * y, n * x * z, n * x * y, along}.data());
  };
  return runs.sum_regions(count, kSpreadWidth, workers, add, join);
}

// For each region and band: the count of finite values, one of those values as an origin, and the sums of the
// differences from it and of their squares. Plain sums of squares would lose a small variance beside a large mean.
// `values` holds the bands of each pixel side by side. Each band is multiplied by its entry in `scales`, so that
// squares stay in range.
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
