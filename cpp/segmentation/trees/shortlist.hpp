#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <tuple>
#include <vector>

#include "common/lanes.hpp"

namespace mdlimage::segmentation {

// Collects the candidates whose estimated cost is so near the least that any of them may truly be the best.
class Shortlist {
 public:
  struct Entry {
    float cost;
    int row, column;
  };

  // Only estimates under `ceiling` are of use, and only if they are within `margin` of the least.
  void start(double ceiling, double margin) {
    entries_.clear();
    threshold_ = static_cast<float>(ceiling);
    margin_ = static_cast<float>(margin);
  }

  // A candidate that costs this much or more need not be offered.
  [[nodiscard]] float threshold() const { return threshold_; }

  // Offers the estimates of some candidates. `position(vector, lane)` gives the row and column of one.
  template <typename Position>
  void offer(std::span<const lanes::Floats> costs, const Position& position) {
    const float least = lanes::smallest(costs);
    if (least >= threshold_) return;
    threshold_ = std::min(threshold_, least + margin_);
    for (int vector = 0; vector < std::ssize(costs); ++vector) {
      const lanes::Floats cost = costs[vector];
      for (unsigned bits = lanes::nonzero_bits(cost <= threshold_); bits != 0; bits &= bits - 1) {
        const int lane = std::countr_zero(bits);
        const auto [row, column] = position(vector, lane);
        entries_.push_back({cost[lane], row, column});
      }
      if (entries_.size() > 2 * kLongest) keep_best();
    }
  }

  std::span<Entry> entries() {
    std::erase_if(entries_, [&](const Entry& entry) { return entry.cost > threshold_; });
    return entries_;
  }

 private:
  // Where more candidates than this lie within rounding error of each other, as in a flat block, they count as ties.
  static constexpr std::size_t kLongest = 256;

  [[gnu::noinline]] void keep_best() {
    std::ranges::sort(entries_, {}, [](const Entry& entry) { return std::tuple(entry.cost, entry.row, entry.column); });
    entries_.resize(kLongest);
    threshold_ = std::min(threshold_, entries_.back().cost);
  }

  std::vector<Entry> entries_;
  float threshold_ = 0, margin_ = 0;
};

}  // namespace mdlimage::segmentation
