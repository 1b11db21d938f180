#pragma once

#include <array>
#include <vector>

#include "common/lanes.hpp"
#include "segmentation/trees/integral_image.hpp"

namespace mdlimage::segmentation {

// Scratch space only grows, so that small blocks allocate nothing.
template <typename T>
void make_room(std::vector<T>& values, Index count) {
  if (std::ssize(values) < count) [[unlikely]] {
    values.resize(count);
  }
}

// A vector of four-way splits. All are `down` rows into the block, and lane k is `across` + k + 1 columns into it.
struct Probe {
  int down, across;
};

// One statistic of the parts of a block's four-way splits.
struct PartSums {
  const double* corner;   // the block's first entry in the integral image
  Index stride;           // between the rows of the integral image
  const double* outside;  // for each horizontal split: the sum over the pixels left of the block, beside its upper part
  const double* above;    // for each horizontal split: the sum over its upper part
  const double* left;     // for each vertical split: the sum over its left part
  double total;

  [[nodiscard, gnu::always_inline]] lanes::Doubles upper_left(Probe probe) const {
    const double* top = corner + probe.across + 1;
    return (lanes::load_doubles(top + probe.down * stride) - lanes::load_doubles(top)) - outside[probe.down - 1];
  }

  [[gnu::always_inline]] void prefetch(Probe probe) const {
    const double* here = corner + probe.down * stride + probe.across + 1;
    __builtin_prefetch(here);
    __builtin_prefetch(here + lanes::kLanes - 1);
  }

  // All four parts from the first, in the order upper left, upper right, lower left, lower right.
  [[nodiscard, gnu::always_inline]] std::array<lanes::Doubles, 4> around(const lanes::Doubles& first,
                                                                         Probe probe) const {
    const lanes::Doubles lower_left = lanes::load_doubles(left + probe.across) - first;
    const double upper = above[probe.down - 1];
    return {first, upper - first, lower_left, (total - upper) - lower_left};
  }
};

// The statistics of one block of ARP, and of the upper or left part of each of its two-way splits. Those splits are
// numbered from 0: first the horizontal ones from the top, then the vertical ones from the left.
class BlockSums {
 public:
  explicit BlockSums(int width) : totals_(width) {}

  // Starts on a block. The integral image must outlive the calls below.
  void start(const IntegralImage& integral, const Box& box) {
    integral_ = &integral;
    box_ = box;
    integral.sum(box, totals_.data());
    stride_ = Index{two_way_count()} + lanes::kLanes;
    make_room(first_parts_, stride_ * std::ssize(totals_));
    make_room(outside_, stride_ * std::ssize(totals_));
    if (!has_gaps()) {
      count_lines(first_parts_.data(), box.rows() - 1, box.columns());
      count_lines(&first_parts_[box.rows() - 1], box.columns() - 1, box.rows());
    }
    for (int k = has_gaps() ? 0 : 1; k < std::ssize(totals_); ++k) sum_first_parts(k);
    lanes::store_doubles(&first_parts_[two_way_count()], {});  // lanes past the last split have no pixels
  }

  [[nodiscard]] const IntegralImage& integral() const { return *integral_; }
  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] const double* totals() const { return totals_.data(); }
  [[nodiscard]] double count() const { return totals_[0]; }
  [[nodiscard]] bool has_gaps() const { return count() < static_cast<double>(box_.rows()) * box_.columns(); }
  [[nodiscard]] int two_way_count() const { return box_.rows() + box_.columns() - 2; }

  // Statistic k of the first part of split s is first_parts()[k * stride() + s].
  [[nodiscard]] const double* first_parts() const { return first_parts_.data(); }
  [[nodiscard]] Index stride() const { return stride_; }

  // Where there are no gaps, the `upper_left` of the count must not be asked for.
  [[nodiscard]] PartSums part_sums(int k) const {
    const double* above = &first_parts_[k * stride_];
    return {.corner = integral_->at(k, box_.top, box_.left),
            .stride = integral_->stride(),
            .outside = &outside_[k * stride_],
            .above = above,
            .left = above + box_.rows() - 1,
            .total = totals_[k]};
  }

 private:
  static void count_lines(double* out, int splits, double pixels_per_line) {
    for (int first = 0; first < splits; first += lanes::kLanes) {
      lanes::store_doubles(out + first, (lanes::widen(lanes::indices()) + (first + 1)) * pixels_per_line);
    }
  }

  void sum_first_parts(int k) {
    const int rows = box_.rows(), columns = box_.columns();
    const double *top = integral_->at(k, box_.top, box_.left), *here = top;
    const double top_left = top[0], top_right = top[columns];
    double *sums = &first_parts_[k * stride_], *outside = &outside_[k * stride_];
    for (int split = 0; split < rows - 1; ++split) {
      here += integral_->stride();
      const double beside = here[0] - top_left;
      sums[split] = (here[columns] - top_right) - beside;
      outside[split] = beside;
    }
    here += integral_->stride();
    for (int across = 0; across < columns - 1; across += lanes::kLanes) {
      const lanes::Doubles strip = lanes::load_doubles(here + across + 1) - lanes::load_doubles(top + across + 1);
      lanes::store_doubles(sums + rows - 1 + across, strip - (here[0] - top_left));
    }
  }

  const IntegralImage* integral_ = nullptr;
  Box box_{};
  Index stride_ = 0;
  std::vector<double> totals_, first_parts_, outside_;
};

}  // namespace mdlimage::segmentation
