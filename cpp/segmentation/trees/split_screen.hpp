#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <vector>

#include "common/lanes.hpp"
#include "segmentation/models/pixel_model.hpp"
#include "segmentation/trees/integral_image.hpp"

namespace mdlimage::segmentation {

// The data costs of a block's splits, in float lanes. Vector v holds the splits 8v + 1 to 8v + 8 pixels into the block.
// Splits that leave a part too small cost infinity.
template <typename Model>
class SplitScreen {
  using Doubles = lanes::Doubles;
  using Floats = lanes::Floats;

 public:
  SplitScreen(const IntegralImage& integral, const Model& model) : integral_(integral), model_(model) {}

  // `totals` are the block's statistics, and must outlive the calls below.
  void start(const Box& box, const double* totals) {
    box_ = box;
    totals_ = totals;
    gaps_ = totals[0] < static_cast<double>(box.rows()) * box.columns();
    vectors_ = divide_up(box.columns() - 1, lanes::kLanes);
    left_sums_.resize(std::max<std::size_t>(left_sums_.size(), Index{vectors_} * integral_.width()));
    for (int vector = 0; vector < vectors_; ++vector) {
      left_sums_[vector] = offsets(vector) * box.rows();
      for (int k = gaps_ ? 0 : 1; k < integral_.width(); ++k) {
        left_sums_[k * vectors_ + vector] = row_sums(k, box.bottom).left_of(vector);
      }
    }
  }

  [[nodiscard]] Floats vertical(int vector) const {
    return two_way([&](int k) { return left_sums_[k * vectors_ + vector]; });
  }

  [[nodiscard]] Floats horizontal(int vector) const {
    return two_way([&](int k) {
      if (k == 0 && !gaps_) return offsets(vector) * box_.columns();
      const auto above = [&](int lane) {
        return row_sums(k, std::min(box_.top + 1 + vector * lanes::kLanes + lane, box_.bottom)).total;
      };
      return Doubles(Doubles::Half{above(0), above(1), above(2), above(3)},
                     Doubles::Half{above(4), above(5), above(6), above(7)});
    });
  }

  // The four-way splits at one row, for the given vectors of columns. If `last` is further down, a lower bound on
  // those at all rows from `first` to `last`.
  void four_way(int first, int last, std::span<const int> vectors, Floats* costs) const {
    for (int band = 0; band < static_cast<int>(model_.bands.size()); ++band) {
      if (first == last) {
        gaps_ ? add_band<true, false>(band, first, last, vectors, costs)
              : add_band<false, false>(band, first, last, vectors, costs);
      } else if constexpr (Model::kDilution > 0) {
        gaps_ ? add_band<true, true>(band, first, last, vectors, costs)
              : add_band<false, true>(band, first, last, vectors, costs);
      }
    }
  }

 private:
  static constexpr float kNever = std::numeric_limits<float>::infinity();
  static constexpr float kNoBound = -1e30F;
  static constexpr float kFewestCoded = Model::kMinCount - Model::kLostCount;

  static Doubles offsets(int vector) {
    return Doubles(Doubles::Half{1, 2, 3, 4}, Doubles::Half{5, 6, 7, 8}) + vector * lanes::kLanes;
  }

  // One statistic of the block's pixels above a row.
  struct RowSums {
    const double *here, *top;
    double before, total;

    [[nodiscard]] Doubles left_of(int vector) const {
      const int index = 1 + vector * lanes::kLanes;
      return (lanes::load_doubles(here + index) - lanes::load_doubles(top + index)) - before;
    }
  };

  [[nodiscard, gnu::always_inline]] RowSums row_sums(int k, int row) const {
    const double *here = integral_.at(k, row, box_.left), *top = integral_.at(k, box_.top, box_.left);
    const double before = here[0] - top[0];
    return {here, top, before, (here[box_.columns()] - top[box_.columns()]) - before};
  }

  template <typename FirstPart>
  [[nodiscard]] Floats two_way(const FirstPart& first_part) const {
    const auto one = size_of<Model>(first_part(0)), other = size_of<Model>(totals_[0] - one.exact);
    Floats cost{};
    for (int band = 0; band < static_cast<int>(model_.bands.size()); ++band) {
      const int first = 1 + band * Model::kMoments, last = first + Model::kMoments - 1;
      const Doubles sum = first_part(first), squares = first_part(last);
      cost += band_cost(model_, band, one, sum, squares) +
              band_cost(model_, band, other, totals_[first] - sum, totals_[last] - squares);
    }
    return lanes::min(one.coded, other.coded) >= kFewestCoded ? cost : lanes::splat(kNever);
  }

  // The costs of the two parts on one side of a row, from the statistics of the left one and of both.
  struct Half {
    Floats left, right, left_coded, right_coded;
  };

  [[nodiscard, gnu::always_inline]] Half half(int band, const Doubles& count, const Doubles& sum,
                                              const Doubles& squares, const std::array<double, 3>& both) const {
    const auto left = size_of<Model>(count), right = size_of<Model>(both[0] - count);
    return {band_cost(model_, band, left, sum, squares),
            band_cost(model_, band, right, both[1] - sum, both[2] - squares), left.coded, right.coded};
  }

  template <bool Gaps, bool Bound>
  void add_band(int band, int first, int last, std::span<const int> vectors, Floats* costs) const {
    const int sums = 1 + band * Model::kMoments, squares = sums + Model::kMoments - 1;
    const RowSums sum = row_sums(sums, first), square = row_sums(squares, first),
                  count = Gaps ? row_sums(0, first) : sum;
    const RowSums last_sum = Bound ? row_sums(sums, last) : sum, last_square = Bound ? row_sums(squares, last) : square;
    const RowSums last_count = Gaps ? row_sums(0, last) : sum;
    const double above = first - box_.top, below = box_.bottom - last;
    const std::array upper_totals{Gaps ? count.total : above * box_.columns(), sum.total, square.total};
    const std::array lower_totals{Gaps ? totals_[0] - last_count.total : below * box_.columns(),
                                  totals_[sums] - last_sum.total, totals_[squares] - last_square.total};
    const auto all_between = static_cast<float>(totals_[0] - upper_totals[0] - lower_totals[0]);
    const auto dilution = static_cast<float>(Model::kDilution * model_.bands[band].weight);
    const Doubles *left_counts = left_sums_.data(), *left_sums = left_counts + sums * vectors_,
                  *left_squares = left_counts + squares * vectors_;
    for (const int vector : vectors) {
      const Doubles upper_count = Gaps ? count.left_of(vector) : offsets(vector) * above;
      const Doubles lower_count =
          left_counts[vector] - (Gaps ? last_count.left_of(vector) : offsets(vector) * (last - box_.top));
      const Half upper = half(band, upper_count, sum.left_of(vector), square.left_of(vector), upper_totals);
      const Half lower = half(band, lower_count, left_sums[vector] - last_sum.left_of(vector),
                              left_squares[vector] - last_square.left_of(vector), lower_totals);
      Floats total = (upper.left + upper.right) + (lower.left + lower.right);
      Floats left = lanes::min(upper.left_coded, lower.left_coded),
             right = lanes::min(upper.right_coded, lower.right_coded);
      if constexpr (Bound) {
        // The bound is concave in how the rows between are shared out, so it is least when one part takes them all.
        const auto growth = [dilution](Floats cost, Floats n, Floats more) {
          return (cost - dilution * (n + more)) * more / n;
        };
        const Floats left_between = lanes::narrow(left_counts[vector] - upper_count - lower_count);
        const Floats right_between = all_between - left_between;
        total += lanes::min(growth(upper.left, upper.left_coded, left_between),
                            growth(lower.left, lower.left_coded, left_between)) +
                 lanes::min(growth(upper.right, upper.right_coded, right_between),
                            growth(lower.right, lower.right_coded, right_between));
        total = lanes::min(left, right) > 0 ? total : lanes::splat(kNoBound);
        left += left_between;
        right += right_between;
      }
      *costs = lanes::min(left, right) >= kFewestCoded ? (band == 0 ? total : total + *costs) : lanes::splat(kNever);
      ++costs;
    }
  }

  const IntegralImage& integral_;
  const Model& model_;
  Box box_{};
  const double* totals_ = nullptr;
  bool gaps_ = false;
  int vectors_ = 0;
  std::vector<Doubles> left_sums_;  // for each statistic and vector, over all rows
};

}  // namespace mdlimage::segmentation
