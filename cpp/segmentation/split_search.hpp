#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "common/lanes.hpp"
#include "segmentation/integral_image.hpp"
#include "segmentation/tree.hpp"

// ARP's search for the best split of one block. Candidates are screened in float lanes, and those that come within
// rounding error of the best are settled in double.
namespace mdlimage::segmentation {

// A split at a row, a column or both. The one that is unused equals the block's bottom or right.
struct Candidate {
  double cost = kImpossible;
  int row = 0, column = 0;
};

inline std::array<Box, 4> quarters(const Box& box, int row, int column) {
  return {{{box.top, box.left, row, column},
           {box.top, column, row, box.right},
           {row, box.left, box.bottom, column},
           {row, column, box.bottom, box.right}}};
}

template <typename Model>
class SplitSearch {
  using Doubles = lanes::Doubles;
  using Floats = lanes::Floats;

 public:
  SplitSearch(const IntegralImage& integral, const Model& model, const Workers& workers)
      : integral_(integral),
        model_(model),
        workers_(workers),
        least_size_cost_(model.size_cost(Model::kMinCount)),
        statistics_(integral.width()) {
    for (const Band& band : model.bands) weight_ += band.weight;
  }

  // Starts on a block, and returns its code length as a leaf.
  double start(const Box& box) {
    box_ = box;
    integral_.sum(box, statistics_.data());
    count_ = statistics_[0];
    const double whole = leaf_code(model_, statistics_.data());
    tolerance_ = 1e-3 + 1e-6 * (weight_ * count_ + std::abs(whole));
    return whole;
  }

  [[nodiscard]] double count() const { return count_; }

  // The best split of each kind. `overhead` is the cost of sending it.
  Candidate best_horizontal(double overhead) {
    screened_.resize(box_.rows() + lanes::kLanes);
    for (int row = box_.top + 1; row < box_.bottom; row += lanes::kLanes) {
      screen_pair(row - box_.top - 1, [&](int k) {
        std::array<double, lanes::kLanes> sums{};
        for (int lane = 0; lane < lanes::kLanes; ++lane) {
          sums[lane] = corner_sum(k, std::min(row + lane, box_.bottom), box_.right);
        }
        return lanes::load_doubles(sums.data());
      });
    }
    Candidate best;
    settle(box_.rows() - 1, 2, overhead, best, [&](int index) { return std::pair(box_.top + 1 + index, box_.right); });
    return best;
  }

  Candidate best_vertical(double overhead) {
    screened_.resize(box_.columns() + lanes::kLanes);
    for (int index = 0; index < box_.columns() - 1; index += lanes::kLanes) {
      screen_pair(index, [&](int k) { return corner_sums(k, box_.bottom, index); });
    }
    Candidate best;
    settle(box_.columns() - 1, 2, overhead, best,
           [&](int index) { return std::pair(box_.bottom, box_.left + 1 + index); });
    return best;
  }

  Candidate best_four_way(double overhead) {
    Candidate best;
    const int positions = box_.columns() - 1;
    if (positions == 0 || box_.rows() == 1) return best;
    prepare_columns();
    row_minima_.resize(box_.rows() - 1);
    for (int row = box_.top + 1; row < box_.bottom; ++row) {
      if ((row - box_.top) % rows_per_task(positions * integral_.width()) == 0) workers_.checkpoint();
      row_minima_[row - box_.top - 1] = screen_row(row);
    }
    const auto settle_row = [&](int row) {
      screen_row(row);
      settle(positions, 4, overhead, best, [&](int index) { return std::pair(row, box_.left + 1 + index); });
    };
    // The most promising row goes first, so that it rules out nearly all the others.
    const auto first = static_cast<int>(std::ranges::min_element(row_minima_) - row_minima_.begin());
    settle_row(box_.top + 1 + first);
    for (int index = 0; index < box_.rows() - 1 && settled_ < kMostSettled; ++index) {
      if (index != first && may_beat(row_minima_[index], 4, overhead, best)) settle_row(box_.top + 1 + index);
    }
    return best;
  }

 private:
  static constexpr auto kNever = static_cast<float>(kImpossible);
  // More candidates than this within rounding error of each other are ties, as in a flat block.
  static constexpr int kMostSettled = 256;

  // A statistic of the part of the block above and left of a corner.
  [[nodiscard]] double corner_sum(int k, int row, int column) const {
    if (k == 0 && !integral_.counted()) return static_cast<double>(row - box_.top) * (column - box_.left);
    return (*integral_.at(k, row, column) - *integral_.at(k, box_.top, column)) -
           (*integral_.at(k, row, box_.left) - *integral_.at(k, box_.top, box_.left));
  }

  // The same for a vector of corners along a row, starting `index` + 1 columns into the block.
  [[nodiscard]] Doubles corner_sums(int k, int row, int index) const {
    if (k == 0 && !integral_.counted()) return (Doubles{{1, 2, 3, 4}, {5, 6, 7, 8}} + index) * (row - box_.top);
    const int column = box_.left + 1 + index;
    return (lanes::load_doubles(integral_.at(k, row, column)) -
            lanes::load_doubles(integral_.at(k, box_.top, column))) -
           (*integral_.at(k, row, box_.left) - *integral_.at(k, box_.top, box_.left));
  }

  [[nodiscard]] Floats part_cost(int band, Floats n, const Doubles& inverse, const Doubles& sum,
                                 const Doubles& squares) const {
    return model_.cost(band, n - float{Model::kLostCount}, inverse, sum, squares);
  }

  // Screens two-way splits, given a function from a statistic's index to its values in the first part.
  template <typename FirstPart>
  void screen_pair(int index, const FirstPart& first_part) {
    const Doubles count = first_part(0), inverse = 1.0 / count, other_inverse = 1.0 / (count_ - count);
    const Floats n = lanes::narrow(count), other_n = lanes::narrow(count_ - count);
    Floats cost{};
    for (int band = 0; band < static_cast<int>(model_.bands.size()); ++band) {
      const int first = 1 + band * Model::kMoments, last = first + Model::kMoments - 1;
      const Doubles sum = first_part(first), squares = first_part(last);
      cost += part_cost(band, n, inverse, sum, squares) +
              part_cost(band, other_n, other_inverse, corner_sum(first, box_.bottom, box_.right) - sum,
                        corner_sum(last, box_.bottom, box_.right) - squares);
    }
    lanes::store(&screened_[index], lanes::min(n, other_n) >= float{Model::kMinCount} ? cost : lanes::splat(kNever));
  }

  // What four-way splits at a vector of columns share, whatever their row.
  struct Columns {
    Doubles left_inverse, right_inverse;
    Floats left, right;
  };

  void prepare_columns() {
    const int vectors = divide_up(box_.columns() - 1, lanes::kLanes);
    screened_.resize(Index{vectors} * lanes::kLanes);
    columns_.resize(vectors);
    left_sums_.resize(Index{vectors} * integral_.width());
    for (int vector = 0; vector < vectors; ++vector) {
      const Doubles left = Doubles{{1, 2, 3, 4}, {5, 6, 7, 8}} + vector * lanes::kLanes, right = box_.columns() - left;
      columns_[vector] = {1.0 / left, 1.0 / right, lanes::narrow(left), lanes::narrow(right)};
      for (int k = 0; k < integral_.width(); ++k) {
        left_sums_[k * vectors + vector] = corner_sums(k, box_.bottom, vector * lanes::kLanes);
      }
    }
  }

  // One statistic of the four parts, for splits along one row.
  struct RowSums {
    const double *here, *top;
    const Doubles* left;
    double before, above, below;

    [[nodiscard]] std::array<Doubles, 4> parts(int vector) const {
      const int index = vector * lanes::kLanes;
      const Doubles upper = (lanes::load_doubles(here + index) - lanes::load_doubles(top + index)) - before;
      const Doubles lower = left[vector] - upper;
      return {upper, above - upper, lower, below - lower};
    }
  };

  [[nodiscard]] RowSums row_sums(int k, int row) const {
    const double above = corner_sum(k, row, box_.right);
    return {integral_.at(k, row, box_.left + 1),
            integral_.at(k, box_.top, box_.left + 1),
            &left_sums_[k * columns_.size()],
            *integral_.at(k, row, box_.left) - *integral_.at(k, box_.top, box_.left),
            above,
            corner_sum(k, box_.bottom, box_.right) - above};
  }

  // Screens the four-way splits along a row, and returns the least cost among them.
  float screen_row(int row) {
    const bool gaps = corner_sum(0, box_.bottom, box_.right) < static_cast<double>(box_.rows()) * box_.columns();
    Floats least{};
    for (int band = 0; band < static_cast<int>(model_.bands.size()); ++band) {
      least = gaps ? screen_band<true>(row, band) : screen_band<false>(row, band);
    }
    return lanes::smallest(least);
  }

  template <bool Gaps>
  Floats screen_band(int row, int band) {
    const RowSums first = row_sums(1 + band * Model::kMoments, row), last = row_sums((band + 1) * Model::kMoments, row);
    const RowSums counts = Gaps ? row_sums(0, row) : first;
    const auto above = static_cast<float>(row - box_.top), below = static_cast<float>(box_.bottom - row);
    const double above_inverse = 1.0 / (row - box_.top), below_inverse = 1.0 / (box_.bottom - row);
    const auto vectors = static_cast<int>(columns_.size());
    float* screened = screened_.data();
    Floats least = lanes::splat(kNever);
    for (int vector = 0; vector < vectors; ++vector) {
      const Columns& at = columns_[vector];
      const std::array<Doubles, 4> sums = first.parts(vector), squares = last.parts(vector);
      Floats cost = band == 0 ? Floats{} : lanes::load<Floats>(screened + vector * lanes::kLanes);
      Floats fewest = lanes::min(at.left, at.right) * std::min(above, below);
#pragma GCC unroll 4
      for (int part = 0; part < 4; ++part) {
        if constexpr (Gaps) {
          const Doubles count = counts.parts(vector)[part];
          fewest = lanes::min(fewest, lanes::narrow(count));
          cost += part_cost(band, lanes::narrow(count), 1.0 / count, sums[part], squares[part]);
        } else {
          const Floats n = (part % 2 == 0 ? at.left : at.right) * (part < 2 ? above : below);
          const Doubles inverse =
              (part % 2 == 0 ? at.left_inverse : at.right_inverse) * (part < 2 ? above_inverse : below_inverse);
          cost += part_cost(band, n, inverse, sums[part], squares[part]);
        }
      }
      cost = fewest >= float{Model::kMinCount} ? cost : lanes::splat(kNever);
      lanes::store(screened + vector * lanes::kLanes, cost);
      least = lanes::min(least, cost);
    }
    return least;
  }

  [[nodiscard]] bool may_beat(double screened, int parts, double overhead, const Candidate& best) const {
    return screened - tolerance_ - 1e-6 * std::abs(screened) + parts * least_size_cost_ + overhead < best.cost;
  }

  // Improves `best` with the screened candidates, which `position` turns into a row and a column.
  template <typename Position>
  void settle(int candidates, int parts, double overhead, Candidate& best, const Position& position) {
    if (best.cost == kImpossible) settled_ = 0;
    const auto consider = [&](int index) {
      if (!may_beat(screened_[index], parts, overhead, best)) return;
      const auto [row, column] = position(index);
      double cost = overhead;
      for (const Box& part : quarters(box_, row, column)) {
        if (part.rows() == 0 || part.columns() == 0) continue;
        integral_.sum(part, statistics_.data());
        cost += leaf_code(model_, statistics_.data());
      }
      ++settled_;
      if (cost < best.cost) best = {cost, row, column};
    };
    if (candidates == 0) return;
    const auto first = static_cast<int>(std::min_element(&screened_[0], &screened_[0] + candidates) - &screened_[0]);
    consider(first);
    for (int index = 0; index < candidates && settled_ < kMostSettled; ++index) {
      if (index != first) consider(index);
    }
  }

  const IntegralImage& integral_;
  const Model& model_;
  const Workers& workers_;
  double least_size_cost_, weight_ = 0;
  Box box_{};
  double count_ = 0, tolerance_ = 0;
  int settled_ = 0;
  std::vector<double> statistics_;
  std::vector<float> screened_, row_minima_;
  std::vector<Columns> columns_;
  std::vector<Doubles> left_sums_;
};

}  // namespace mdlimage::segmentation
