#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "segmentation/trees/block_sums.hpp"
#include "segmentation/trees/estimates.hpp"

namespace mdlimage::segmentation {

// Finds a lower bound on the data cost of every four-way split of a block without gaps, in half the time that it takes
// to estimate them. It works on sums in float and with a rough logarithm, and allows for the error of both.
template <typename Model>
class SplitScan {
  using Doubles = lanes::Doubles;
  using Floats = lanes::Floats;

 public:
  explicit SplitScan(const Model& model) : model_(model) {}

  // The bounds of all probes, one column of probes after another.
  std::span<const Floats> bounds(const BlockSums& block) {
    const int rows = block.box().rows(), vectors = divide_up(block.box().columns() - 1, lanes::kLanes);
    make_room(bounds_, Index{vectors} * (rows - 1));
    make_room(upper_left_, rows);
    make_room(rows_, divide_up(rows, lanes::kLanes));
    for (int band = 0; band < std::ssize(model_.bands); ++band) {
      const Centring centring = start_band(block, band);
      for (int vector = 0; vector < vectors; ++vector) {
        scan_column(block, band, centring, vector * lanes::kLanes, &bounds_[Index{vector} * (rows - 1)]);
      }
    }
    return std::span(bounds_).first(Index{vectors} * (rows - 1));
  }

 private:
  static constexpr bool kHasSquares = Model::kMoments == 2;

  using Moments = RoughMoments;

  // Takes a part's moments about the block's mean, which keeps float from cancelling in a variance.
  struct Centring {
    PartSums sums, last;
    double mean;
    float shift;  // is added to the last moment of every part

    [[nodiscard, gnu::always_inline]] Moments operator()(const Doubles& count, const Doubles& sum,
                                                         const Doubles& squares) const {
      if constexpr (!kHasSquares) return {Floats{}, lanes::narrow(sum)};
      const Doubles centred = lanes::multiply_add(count, -mean, sum);
      return {lanes::narrow(centred), lanes::narrow(lanes::multiply_add(sum + centred, -mean, squares))};
    }
  };

  // What a vector of rows of probes needs. Index 0 is for the block's pixels above a row, and 1 for those below it.
  struct Rows {
    std::array<Floats, 2> sum, last, height, inverse;
    Floats least_width;  // that leaves both parts enough pixels
  };

  Centring start_band(const BlockSums& block, int band) {
    const PartSums sums = block.part_sums(1 + band * Model::kMoments),
                   last = block.part_sums((band + 1) * Model::kMoments);
    const double mean = kHasSquares ? sums.total / block.count() : 0, spread = std::abs(last.total - mean * sums.total);
    // The most that rounding can add to a part's last moment. The root comes from the error in its squared sum.
    const double error = 6e-8 * (3 * std::sqrt(block.count()) + 20) * spread + 1e-15 * std::abs(last.total);
    const Centring centring{sums, last, mean, static_cast<float>((kHasSquares ? model_.bands[band].prior : 0) - error)};
    const int height = block.box().rows();
    for (int first = 0; first < height - 1; first += lanes::kLanes) {
      const Moments above = centring(lanes::load_doubles(block.first_parts() + first),
                                     lanes::load_doubles(sums.above + first), lanes::load_doubles(last.above + first));
      const Floats up = lanes::indices() + static_cast<float>(first + 1), down = static_cast<float>(height) - up;
      Rows& rows = rows_[first / lanes::kLanes];
      rows.sum = {above.sum, -above.sum};
      rows.last = {above.last + 2 * centring.shift, (static_cast<float>(spread) - above.last) + 2 * centring.shift};
      rows.height = {up, down};
      rows.inverse = {1.0F / up, 1.0F / down};
      rows.least_width = (Model::kMinCount - 0.5F) * lanes::max(rows.inverse[0], rows.inverse[1]);
    }
    return centring;
  }

  void scan_column(const BlockSums& block, int band, const Centring& given, int across, Floats* bounds) {
    const Centring centring = given;  // a copy, which the stores below cannot alias
    const int height = block.box().rows();
    const Doubles width = lanes::widen(lanes::indices()) + (across + 1);
    Moments* upper_left = upper_left_.data();
    Doubles count = width;
    for (int down = 1; down < height; ++down, count = count + width) {
      const Moments moments =
          centring(count, centring.sums.upper_left({down, across}), centring.last.upper_left({down, across}));
      upper_left[down - 1].sum = moments.sum;
      upper_left[down - 1].last = moments.last + centring.shift;
    }

    Moments left = centring(count, lanes::load_doubles(centring.sums.left + across),
                            lanes::load_doubles(centring.last.left + across));
    left.last += 2 * centring.shift;
    const Floats left_width = lanes::narrow(width),
                 right_width = static_cast<float>(block.box().columns()) - left_width;
    const Floats left_inverse = 1.0F / left_width, right_inverse = 1.0F / right_width;
    const Floats narrower = lanes::min(left_width, right_width);
    const Floats floor = lanes::splat(static_cast<float>(model_.bands[band].floor));
    const Floats factor = lanes::splat(static_cast<float>(Model::kDilution * model_.bands[band].weight));
    const Rows* all_rows = rows_.data();
    for (unsigned index = 0; index + 1 < static_cast<unsigned>(height); ++index) {
      const Rows& rows = all_rows[index / lanes::kLanes];
      const unsigned row = index % lanes::kLanes;
      // The cost of the two parts above the row or below it, from the moments of the left one.
      const auto half = [&](int side, const Moments& one) {
        const Moments other{rows.sum[side][row] - one.sum, rows.last[side][row] - one.last};
        const Floats one_log = least_log_fit<Model>(one, left_inverse * rows.inverse[side][row], floor);
        const Floats other_log = least_log_fit<Model>(other, right_inverse * rows.inverse[side][row], floor);
        const Floats cost = lanes::multiply_add(one_log, left_width, other_log * right_width) * rows.height[side][row];
        return Model::kLostCount == 0 ? cost : cost - float{Model::kLostCount} * (one_log + other_log);
      };
      const Moments& first = upper_left[index];
      const Floats cost = half(0, first) + half(1, {left.sum - first.sum, left.last - first.last});
      const Floats bound = lanes::multiply_add(cost, factor, band == 0 ? Floats{} : bounds[index]);
      bounds[index] = narrower > rows.least_width[row] ? bound : lanes::splat(kNever);
    }
  }

  const Model& model_;
  std::vector<Rows> rows_;
  std::vector<Moments> upper_left_;  // for each probe of the current column
  std::vector<Floats> bounds_;
};

}  // namespace mdlimage::segmentation
