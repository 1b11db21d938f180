#include "segmentation/surfaces/blur.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "segmentation/surfaces/taps.hpp"

namespace mdlimage::segmentation {
namespace {

// The latest rows of one plane, blurred along their length. The image is mirrored at its edges.
class RollingRows {
 public:
  // It will be asked for the blurred rows from `top` to before `bottom`.
  RollingRows(const Taps& taps, int rows, int columns, int top, int bottom)
      : taps_(taps),
        reach_(static_cast<int>(taps.size()) - 1),
        top_(top),
        columns_(columns),
        input_(in_whole_lanes(columns) + 2 * reach_),
        output_(in_whole_lanes(columns)) {
    // The spare cache line keeps rows whose length is a power of two from competing for one set of the cache.
    const Index stride = in_whole_lanes(columns) + 2 * lanes::kLanes, count = 2 * reach_ + 1;
    kept_.resize(count * stride);
    for (int line = 0; line < count; ++line) shifted_.push_back(&input_[line]);
    slots_.reserve(bottom - top + count);
    for (int row = top - reach_; row < bottom + reach_; ++row)
      slots_.push_back(&kept_[mirrored(row, rows) % count * stride]);
  }

  [[nodiscard]] float* input() { return &input_[reach_]; }

  // Keeps what was written to input() as `row`.
  void push(int row) {
    float* values = input();
    for (int step = 1; step <= reach_; ++step) {
      values[-step] = values[mirrored(-step, columns_)];
      values[columns_ - 1 + step] = values[mirrored(columns_ - 1 + step, columns_)];
    }
    add_lines(taps_, &shifted_[reach_], columns_, *slot(row));
  }

  // Keeps a row that has one value throughout.
  void push(int row, float value) { std::fill_n(*slot(row), columns_, value); }

  // The rows within reach of `row` must be the latest.
  float* blurred(int row) {
    add_lines(taps_, slot(row), columns_, output_.data());
    return output_.data();
  }

 private:
  float** slot(int row) { return &slots_[row - top_ + reach_]; }

  const Taps& taps_;
  int reach_, top_, columns_;
  std::vector<float> input_, output_, kept_;
  std::vector<const float*> shifted_;  // the input, from each of the taps' offsets
  std::vector<float*> slots_;          // where each row is kept
};

int count_gaps(const float* values, int count) {
  int gaps = 0;
  for (int index = 0; index < count; ++index) gaps += static_cast<int>(std::isnan(values[index]));
  return gaps;
}

// Blurs the rows from `top` to before `bottom`. Near a gap, the values are blurred with zero in the gap, and are then
// divided by the share of the blur that fell on known values.
void blur_strip(const Taps& taps, int rows, int columns, int top, int bottom, const Blur::Source& source,
                const Blur::Sink& sink) {
  const int reach = static_cast<int>(taps.size()) - 1, first = std::max(top - reach, 0);
  RollingRows values(taps, rows, columns, top, bottom);
  std::unique_ptr<RollingRows> shares;  // made at the first gap
  std::vector<float> marks;             // for the latest rows, 0 where the value is known and NaN where it is not
  const auto marks_of = [&](int row) { return &marks[Index{row % (reach + 1)} * columns]; };
  std::vector<int> gaps(bottom + reach - first);
  int latest_gap = first - 2 * reach - 1;
  for (int row = top, next = first; row < bottom; ++row) {
    for (; next <= std::min(row + reach, rows - 1); ++next) {
      float* line = values.input();
      source(next, line);
      const int count = gaps[next - first] = count_gaps(line, columns);
      if (count > 0 && !shares) {
        shares = std::make_unique<RollingRows>(taps, rows, columns, top, bottom);
        marks.resize(Index{reach + 1} * columns);
        for (int earlier = std::max(next - 2 * reach, first); earlier < next; ++earlier) shares->push(earlier, 1);
      }
      if (count > 0) latest_gap = next;
      if (count == 0) {
        values.push(next);
        if (shares) shares->push(next, 1);
      } else if (count == columns) {
        values.push(next, 0);
        shares->push(next, 0);
      } else {
        float* __restrict share = shares->input(), * __restrict mark = marks_of(next);
        for (int column = 0; column < columns; ++column) {
          const bool is_gap = std::isnan(line[column]);
          mark[column] = is_gap ? kInvalid : 0;
          share[column] = is_gap ? 0 : 1;
          line[column] = is_gap ? 0 : line[column];
        }
        values.push(next);
        shares->push(next);
      }
    }
    if (gaps[row - first] == columns) {
      std::fill_n(values.input(), columns, kInvalid);
      sink(row, values.input());
      continue;
    }
    float* line = values.blurred(row);
    if (latest_gap >= row - reach) {
      const float* share = shares->blurred(row);
      for (int column = 0; column < columns; ++column) line[column] /= share[column];
    }
    if (gaps[row - first] > 0) std::transform(line, line + columns, marks_of(row), line, std::plus{});
    sink(row, line);
  }
}

}  // namespace

Blur::Blur(double width) : weights_(gaussian_taps(width)) {}

void Blur::apply(int rows, int columns, const Source& source, const Sink& sink, const Workers& workers) const {
  const int reach = static_cast<int>(weights_.size()) - 1;
  for_each_piece(workers, rows, std::max(rows_per_task(columns), 24 * reach), [&](Index top, Index bottom, int) {
    blur_strip(weights_, rows, columns, static_cast<int>(top), static_cast<int>(bottom), source, sink);
  });
}

}  // namespace mdlimage::segmentation
