#pragma once

#include <cstdint>
#include <memory>

#include "common/lanes.hpp"
#include "segmentation/trees/prefix_sums.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace mdlimage::segmentation {

// For each pixel corner of an area, the statistics of all pixels above and left of it.
// Rows may be read a whole vector past their end. Counts are stored only if some pixel is invalid.
class IntegralImage {
 public:
  IntegralImage(const Image& image, int moments, const Box& area, const Workers& workers)
      : area_(area),
        width_(1 + moments * image.bands),
        counted_(has_invalid_pixels(image, area)),
        stride_(area.columns() + 1),
        plane_(stride_ * (area.rows() + 1) + lanes::kLanes),
        values_(allocate(plane_ * width_)) {
    for (int k = first_stored(); k < width_; ++k) {
      std::fill_n(&values_[k * plane_], stride_, 0.0);
      std::fill_n(&values_[(k + 1) * plane_ - lanes::kLanes], lanes::kLanes, 0.0);
    }
    for (int row = 0; row < area.rows(); ++row) {
      if (row % rows_per_task(area.columns()) == 0) workers.checkpoint();
      double* out = &values_[(row + 1) * stride_];
      sum_along_row(image, moments, area.top + row, area.left, area.right, counted_, out, plane_);
      for (int k = first_stored(); k < width_; ++k) {
        double* sums = out + k * plane_;
        for (Index column = 0; column < stride_; ++column) sums[column] += sums[column - stride_];
      }
    }
  }

  [[nodiscard]] int width() const { return width_; }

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

  // Faulting in small pages would take longer than the sums do.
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
