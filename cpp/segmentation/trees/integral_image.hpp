#pragma once

#include <cstdint>
#include <memory>

#include "common/lanes.hpp"
#include "segmentation/trees/pixel_rows.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace mdlimage::segmentation {

// One of a region's statistics: the sum of a power of one band's valid values. Power 0 counts them.
struct Statistic {
  int band, power;

  // The statistic with this index, in a model that has this many moments for each band.
  static Statistic at(int index, int moments) {
    return index == 0 ? Statistic{0, 0} : Statistic{(index - 1) / moments, 1 + (index - 1) % moments};
  }
};

// The number of doubles from one row of running sums to the next. Rows that lay nearly a power of two apart would
// compete for the same few places in the cache, so long rows take five more than a multiple of 16 cache lines.
constexpr int row_stride(int columns) { return columns < 128 ? columns + 1 : (columns + 88) / 128 * 128 + 40; }

// Writes the running sums of a statistic along one row, from 0 before the pixel `left` to the total before `right`.
inline void sum_along_row(const Image& image, Statistic statistic, int row, int left, int right, double* out) {
  using Four = double __attribute__((vector_size(32)));
  const auto term = [power = statistic.power](auto value) {
    const decltype(value) zero{}, raised = power == 0 ? zero + 1 : power == 1 ? value : value * value;
    return value == value ? raised : zero;  // NOLINT(misc-redundant-expression): false for NaN
  };
  const float* values = image.row(statistic.band, row) + left;
  const Index columns = right - left;
  out[0] = 0;
  Index column = 0;
  // Summing within groups of four first shortens the chain of additions that wait for each other.
  for (Four before{}; column + 4 <= columns; column += 4) {
    Four sums = term(Four{values[column], values[column + 1], values[column + 2], values[column + 3]});
    sums += __builtin_shufflevector(sums, Four{}, 4, 0, 6, 2);
    sums += __builtin_shufflevector(sums, Four{}, 4, 5, 1, 1);
    lanes::store(out + column + 1, before + sums);
    before += sums[3];
  }
  for (; column < columns; ++column) out[column + 1] = out[column] + term(double{values[column]});
}

// Holds, for each pixel corner of an area, the statistics of all pixels above and left of it. Any box's statistics then
// follow from its four corners. Rows may be read a whole vector past their end. Counts are stored only if some pixel is
// invalid.
class IntegralImage {
 public:
  IntegralImage(const Image& image, int moments, const Box& area, const Workers& workers)
      : area_(area),
        width_(1 + moments * image.bands),
        counted_(has_invalid_pixels(image, area)),
        stride_(row_stride(area.columns())),
        plane_(stride_ * (area.rows() + 1) + lanes::kLanes),
        values_(allocate(plane_ * width_)) {
    workers.for_each(width_ - first_stored(), [&](std::size_t task, int) {
      const int k = first_stored() + static_cast<int>(task);
      double* sums = &values_[k * plane_];
      std::fill_n(sums, stride_, 0.0);
      std::fill_n(sums + plane_ - lanes::kLanes, lanes::kLanes, 0.0);
      for (int row = 0; row < area.rows(); ++row) {
        if ((row + 1) % rows_per_task(area.columns()) == 0) workers.checkpoint();
        sums += stride_;
        sum_along_row(image, Statistic::at(k, moments), area.top + row, area.left, area.right, sums);
        for (Index column = 0; column <= area.columns(); ++column) sums[column] += sums[column - stride_];
        std::fill(sums + area.columns() + 1, sums + stride_, 0.0);
      }
    });
  }

  [[nodiscard]] Index stride() const { return stride_; }

  [[nodiscard]] const double* at(int statistic, int row, int column) const {
    return &values_[statistic * plane_ + (row - area_.top) * stride_ + (column - area_.left)];
  }

  [[nodiscard]] double count(const Box& box) const {
    return counted_ ? sum_of(0, box) : static_cast<double>(box.rows()) * box.columns();
  }

  void sum(const Box& box, double* statistics) const {
    statistics[0] = count(box);
    for (int k = 1; k < width_; ++k) statistics[k] = sum_of(k, box);
  }

 private:
  [[nodiscard]] int first_stored() const { return counted_ ? 0 : 1; }

  [[nodiscard]] double sum_of(int k, const Box& box) const {
    return (*at(k, box.bottom, box.right) - *at(k, box.top, box.right)) -
           (*at(k, box.bottom, box.left) - *at(k, box.top, box.left));
  }

  // Asks for huge pages, because faulting in small ones would take longer than the sums do.
  static std::unique_ptr<double[]> allocate(Index count) {
    std::unique_ptr<double[]> values(new double[count]);
#ifdef __linux__
    constexpr std::size_t kHugePage = std::size_t{1} << 21U;
    void* start = values.get();
    std::size_t bytes = count * sizeof(double);
    if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) madvise(start, bytes, MADV_HUGEPAGE);
#endif
    return values;
  }

  Box area_;
  int width_;
  bool counted_;
  Index stride_, plane_;
  std::unique_ptr<double[]> values_;
};

}  // namespace mdlimage::segmentation
