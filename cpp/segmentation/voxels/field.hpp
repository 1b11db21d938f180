#pragma once

#include <array>
#include <vector>

#include "segmentation/surfaces/taps.hpp"

namespace mdlimage::segmentation {

// One number for each of slices, rows and columns. A flat image is a volume of one slice.
using Triple = std::array<int, 3>;
using Widths = std::array<double, 3>;

struct Cuboid {
  Triple low, high;  // the first voxel, and one past the last

  bool operator==(const Cuboid&) const = default;

  [[nodiscard]] int size(int axis) const { return high[axis] - low[axis]; }

  [[nodiscard]] Cuboid grown(const Triple& margin, const Cuboid& bounds) const {
    Cuboid wider = *this;
    for (int axis = 0; axis < 3; ++axis) {
      wider.low[axis] = std::max(low[axis] - margin[axis], bounds.low[axis]);
      wider.high[axis] = std::min(high[axis] + margin[axis], bounds.high[axis]);
    }
    return wider;
  }

  template <typename Visit>
  void for_each_row(const Visit& visit) const {
    for (int slice = low[0]; slice < high[0]; ++slice) {
      for (int row = low[1]; row < high[1]; ++row) visit(slice, row);
    }
  }
};

// A view of one value for each voxel, slice after slice.
template <typename T>
struct Voxels {
  T* data;
  Triple shape;

  [[nodiscard]] T* at(int slice, int row, int column) const {
    return data + (Index{slice} * shape[1] + row) * shape[2] + column;
  }
  [[nodiscard]] Index size() const { return Index{shape[0]} * shape[1] * shape[2]; }
  [[nodiscard]] Voxels band(int index) const { return {data + index * size(), shape}; }
  [[nodiscard]] Grid<T> stacked() const { return {data, shape[0] * shape[1], shape[2]}; }
};

// Values in a cuboid of the volume. Rows are padded to whole lanes.
class Field {
 public:
  Field() = default;
  explicit Field(const Cuboid& box) { reset(box); }

  // Moves to another cuboid, and sets every value to zero.
  void reset(const Cuboid& box) {
    values_.clear();
    cover(box);
  }

  // The same, for a caller that will write every value. Only the padding is set.
  void cover(const Cuboid& box) {
    box_ = box;
    stride_ = in_whole_lanes(box.size(2));
    values_.resize(box.size(0) * slice_size());
    for (auto row = values_.begin(); row != values_.end(); row += stride_)
      std::fill(row + box.size(2), row + stride_, 0);
  }

  [[nodiscard]] const Cuboid& box() const { return box_; }
  [[nodiscard]] int stride() const { return stride_; }
  [[nodiscard]] Index slice_size() const { return Index{box_.size(1)} * stride_; }
  [[nodiscard]] std::vector<float>& values() { return values_; }
  [[nodiscard]] const std::vector<float>& values() const { return values_; }
  [[nodiscard]] float* at(int slice, int row, int column) { return &values_[offset(slice, row, column)]; }
  [[nodiscard]] const float* at(int slice, int row, int column) const { return &values_[offset(slice, row, column)]; }

 private:
  [[nodiscard]] Index offset(int slice, int row, int column) const {
    return (slice - box_.low[0]) * slice_size() + Index{row - box_.low[1]} * stride_ + column - box_.low[2];
  }

  Cuboid box_{};
  int stride_ = 0;
  std::vector<float> values_;
};

// A separable filter, with the scratch space that one thread needs for it.
class Filter {
 public:
  explicit Filter(std::array<Taps, 3> taps) : taps_(std::move(taps)) {}
  static Filter gaussian(const Widths& widths) {
    return Filter({gaussian_taps(widths[0]), gaussian_taps(widths[1]), gaussian_taps(widths[2])});
  }

  [[nodiscard]] Triple reach() const { return {reach(0), reach(1), reach(2)}; }
  [[nodiscard]] bool is_identity() const { return reach() == Triple{}; }

  // The share of white noise's variance that passes.
  [[nodiscard]] double noise_gain() const;

  // The fields must cover one cuboid, and may be one field.
  void apply(const Field& from, Field& to);

 private:
  [[nodiscard]] int reach(int axis) const { return static_cast<int>(taps_[axis].size()) - 1; }
  void filter_slice(const Field& field, int slice, float* out);

  std::array<Taps, 3> taps_;
  std::vector<float> padded_, across_, kept_;
  std::vector<const float*> lines_;
};

// Cuts a volume into cuboids that are worked on apart. They do not depend on the number of threads.
std::vector<Cuboid> cut_into_blocks(const Triple& shape);

// A Gaussian blur of a whole volume, which is mirrored at its faces. `widths` are standard deviations in voxels.
void smooth(Voxels<const float> values, const Widths& widths, Voxels<float> smoothed, const Workers& workers);

}  // namespace mdlimage::segmentation
