#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "common/workers.hpp"

namespace mdlimage::segmentation {

using Index = std::ptrdiff_t;
using Label = std::int32_t;  // 0 marks an invalid pixel

constexpr float kInvalid = std::numeric_limits<float>::quiet_NaN();

// Rows top..bottom-1 and columns left..right-1.
struct Box {
  int top, left, bottom, right;

  [[nodiscard]] int rows() const { return bottom - top; }
  [[nodiscard]] int columns() const { return right - left; }
};

// A view of one value per pixel, row after row.
template <typename T>
struct Grid {
  T* data;
  int rows, columns;

  [[nodiscard]] T* row(int index) const { return data + Index{index} * columns; }
  [[nodiscard]] Index size() const { return Index{rows} * columns; }
  operator Grid<const T>() const { return {data, rows, columns}; }
};

// A view of standardised pixel values, band after band. An invalid pixel is NaN in every band.
struct Image {
  const float* data;
  int bands, rows, columns;

  [[nodiscard]] const float* row(int band, int index) const { return data + (Index{band} * rows + index) * columns; }
  [[nodiscard]] Index size() const { return Index{rows} * columns; }
};

// The side of the blocks at one level of a quadtree.
constexpr int side_of(int level) { return static_cast<int>(1U << static_cast<unsigned>(level)); }

constexpr int divide_up(int count, int step) { return (count + step - 1) / step; }

// Runs work(begin, end, worker) on pieces of 0..count-1 whose bounds do not depend on the number of threads.
template <typename Work>
void for_each_piece(const Workers& workers, Index count, Index piece, const Work& work) {
  workers.for_each((count + piece - 1) / piece, [&](std::size_t task, int worker) {
    const Index begin = static_cast<Index>(task) * piece;
    work(begin, std::min(begin + piece, count), worker);
  });
}

// The number of rows that makes a task worth handing to a thread.
constexpr int rows_per_task(int columns) { return std::max(1, 65536 / columns); }

}  // namespace mdlimage::segmentation
