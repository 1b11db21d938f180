#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "segmentation/trees/split_screen.hpp"
#include "segmentation/trees/tree.hpp"

// ARP's exact search for the best split of one block. A bound rules out most four-way splits, many rows at a time.
// The rest are screened in float, and those within rounding error of the best are settled in double.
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
  using Floats = lanes::Floats;

 public:
  SplitSearch(const IntegralImage& integral, const LeafCode<Model>& code, const Workers& workers)
      : integral_(integral),
        code_(code),
        workers_(workers),
        screen_(integral, code.model),
        totals_(integral.width()),
        statistics_(integral.width()) {
    for (const Band& band : code.model.bands) weight_ += band.weight;
  }

  // Starts on a block, and returns its code length as a leaf.
  double start(const Box& box) {
    box_ = box;
    integral_.sum(box, totals_.data());
    whole_ = code_(totals_.data());
    if (count() >= 2 * Model::kMinCount) screen_.start(box, totals_.data());
    return whole_;
  }

  [[nodiscard]] double count() const { return totals_[0]; }

  // The best horizontal, vertical and four-way split, with the code length of their parts as cost.
  std::array<Candidate, 3> best_splits() {
    const int vectors = divide_up(box_.columns() - 1, lanes::kLanes);
    start_shortlist(2);
    for (int vector = 0; vector < divide_up(box_.rows() - 1, lanes::kLanes); ++vector) {
      offer(screen_.horizontal(vector), [&](int index) { return std::pair(box_.top + index, box_.right); }, vector);
    }
    const Candidate horizontal = settle();
    start_shortlist(2);
    for (int vector = 0; vector < vectors; ++vector) {
      offer(screen_.vertical(vector), [&](int index) { return std::pair(box_.bottom, box_.left + index); }, vector);
    }
    const Candidate vertical = settle();
    if (vectors == 0 || box_.rows() == 1 || count() < 4 * Model::kMinCount) return {horizontal, vertical, {}};

    start_shortlist(4);
    if (std::ssize(costs_) < vectors) {
      costs_.resize(vectors);
      open_.resize(Index{vectors} * (kMostHalvings + 2));
    }
    std::iota(open_.begin(), open_.begin() + vectors, 0);
    const std::span<int> all(open_.data(), vectors);
    const int height = bounded_height(whole_ - std::min(horizontal.cost, vertical.cost));
    if (height > 1 && horizontal.cost < kImpossible) search_rows(horizontal.row, horizontal.row, all);  // a good start
    for (int row = box_.top + 1; row < box_.bottom; row += height) {
      search_rows(row, std::min(row + height, box_.bottom) - 1, all);
    }
    return {horizontal, vertical, settle()};
  }

 private:
  static constexpr Index kWorkPerCheckpoint = 65536;
  static constexpr int kMostHalvings = 5;
  static constexpr int kFewestBoundedRows = 4;
  // More candidates than this within rounding error of each other are ties, as in a flat block.
  static constexpr std::size_t kLongestShortlist = 256;

  // The number of rows over which the bound stays well within what a split is known to gain.
  [[nodiscard]] int bounded_height(double gain) const {
    if (Model::kDilution == 0) return 1;
    const double rows = gain * box_.rows() / (Model::kDilution * weight_ * count());
    if (rows < kFewestBoundedRows) return 1;
    return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(rows, double{side_of(kMostHalvings)}))));
  }

  // Searches the four-way splits at rows first..last, for the vectors of columns that are still open.
  void search_rows(int first, int last, std::span<int> open) {
    work_ += std::ssize(open) * integral_.width();
    if (work_ > kWorkPerCheckpoint) {
      workers_.checkpoint();
      work_ = 0;
    }
    screen_.four_way(first, last, open, costs_.data());
    int* kept = open.data() + open.size();
    std::size_t count = 0;
    for (std::size_t k = 0; k < open.size(); ++k) {
      if (first == last) {
        offer(costs_[k], [&](int index) { return std::pair(first, box_.left + index); }, open[k]);
      } else {
        kept[count] = open[k];
        count += static_cast<std::size_t>(lanes::any(costs_[k] < threshold_));
      }
    }
    if (count == 0) return;
    const int step = last - first < kFewestBoundedRows ? 1 : (last - first + 2) / 2;
    for (int row = first; row <= last; row += step) search_rows(row, std::min(row + step - 1, last), {kept, count});
  }

  void start_shortlist(int parts) {
    shortlist_.clear();
    least_ = threshold_ = std::numeric_limits<float>::infinity();
    rounding_ = 1e-3 + 2e-6 * (weight_ * count() + std::abs(whole_));
    margin_ = rounding_ + parts * code_.size_cost_range();
  }

  // Keeps the candidates of a vector that may be the best. `position` gives the row and column of a split.
  template <typename Position>
  void offer(Floats costs, const Position& position, int vector) {
    if (!lanes::any(costs < threshold_)) return;
    least_ = std::min(least_, lanes::smallest(costs));
    if (shortlist_.size() >= 2 * kLongestShortlist) {
      std::erase_if(shortlist_, [&](const Candidate& candidate) { return candidate.cost >= threshold_; });
      if (shortlist_.size() >= kLongestShortlist) {
        std::ranges::stable_sort(shortlist_, {}, &Candidate::cost);
        shortlist_.resize(kLongestShortlist / 2);
        margin_ = 0;
      }
    }
    threshold_ = least_ + static_cast<float>(margin_);
    for (unsigned bits = lanes::nonzero_bits(costs <= threshold_); bits != 0; bits &= bits - 1) {
      const int lane = std::countr_zero(bits);
      const auto [row, column] = position(1 + vector * lanes::kLanes + lane);
      shortlist_.push_back({costs[lane], row, column});
    }
  }

  Candidate settle() {
    // Adding the exact size costs leaves few candidates that need their data costs in double.
    std::erase_if(shortlist_, [&](const Candidate& candidate) { return candidate.cost > threshold_; });
    double least = kImpossible;
    for (Candidate& candidate : shortlist_) {
      for (const Box& part : quarters(box_, candidate.row, candidate.column)) {
        candidate.cost += code_.size_cost(integral_.count(part));
      }
      least = std::min(least, candidate.cost);
    }
    Candidate best;
    for (const Candidate& candidate : shortlist_) {
      if (candidate.cost > least + rounding_) continue;
      double cost = 0;
      for (const Box& part : quarters(box_, candidate.row, candidate.column)) {
        if (part.rows() == 0 || part.columns() == 0) continue;
        integral_.sum(part, statistics_.data());
        cost += code_(statistics_.data());
      }
      if (cost < best.cost) best = {cost, candidate.row, candidate.column};
    }
    return best;
  }

  const IntegralImage& integral_;
  const LeafCode<Model>& code_;
  const Workers& workers_;
  SplitScreen<Model> screen_;
  double weight_ = 0;
  Index work_ = 0;  // since the last checkpoint

  Box box_{};
  double whole_ = 0;
  std::vector<double> totals_, statistics_;
  std::vector<Floats> costs_;
  std::vector<int> open_;  // a stack of lists of vectors, one for each halving

  std::vector<Candidate> shortlist_;
  double rounding_ = 0, margin_ = 0;
  float least_ = 0, threshold_ = 0;
};

}  // namespace mdlimage::segmentation
