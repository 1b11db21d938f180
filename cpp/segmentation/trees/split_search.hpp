#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <vector>

#include "segmentation/trees/shortlist.hpp"
#include "segmentation/trees/split_scan.hpp"
#include "segmentation/trees/split_screen.hpp"
#include "segmentation/trees/tree.hpp"

// ARP's exact search for the best split of one block. It narrows the splits down in three steps, each dearer than the
// last. Lower bounds rule out most four-way splits. The others, and all two-way splits, are estimated in float. Those
// within rounding error of the best estimate are then costed in double, if they may beat the code that is already
// known.
namespace mdlimage::segmentation {

// A split at a row, a column or both. The one that is unused equals the block's bottom or right.
struct Candidate {
  double cost = kImpossible;
  int row = 0, column = 0;
  std::array<double, 4> parts{};  // the code length of each of its `quarters`, as a leaf
};

inline std::array<Box, 4> quarters(const Box& box, int row, int column) {
  return {{{box.top, box.left, row, column},
           {box.top, column, row, box.right},
           {row, box.left, box.bottom, column},
           {row, column, box.bottom, box.right}}};
}

// The nats that it takes to describe each kind of split, beyond the pixels of its parts.
struct Overheads {
  double horizontal, vertical, four_way;

  [[nodiscard]] double of(const Box& box, int row, int column) const {
    return column == box.right ? horizontal : row == box.bottom ? vertical : four_way;
  }
};

template <typename Model>
class SplitSearch {
  using Floats = lanes::Floats;

 public:
  SplitSearch(const LeafCode<Model>& code, const Workers& workers)
      : code_(code),
        workers_(workers),
        block_(statistics_width(code.model)),
        scan_(code.model),
        screen_(code.model),
        statistics_(statistics_width(code.model)) {}

  double leaf_cost(const IntegralImage& integral, const Box& box) {
    integral.sum(box, statistics_.data());
    return code_(statistics_.data());
  }

  // Starts on a block that costs `whole` as a leaf. The integral image must outlive the calls below.
  void start(const IntegralImage& integral, const Box& box, double whole, const Overheads& overheads) {
    block_.start(integral, box);
    whole_ = whole;
    overheads_ = overheads;
    rounding_ = rounding_error(code_.model, block_.count(), whole);
  }

  // The best horizontal or vertical split. Its cost is impossible unless it beats the leaf.
  Candidate best_two_way() {
    const int vectors = divide_up(block_.two_way_count(), lanes::kLanes), horizontal = box().rows() - 1;
    make_room(costs_, vectors);
    for (int vector = 0; vector < vectors; ++vector) {
      const int first = vector * lanes::kLanes;
      costs_[vector] = estimate_two_way(code_.model, block_.first_parts() + first, block_.stride(), block_.totals()) +
                       (lanes::indices() < static_cast<float>(horizontal - first)
                            ? lanes::splat(static_cast<float>(overheads_.horizontal))
                            : lanes::splat(static_cast<float>(overheads_.vertical)));
    }
    start_shortlist(whole_, 2);
    const auto position = [&](int vector, int lane) {
      const int split = vector * lanes::kLanes + lane;
      return split < horizontal ? std::pair(box().top + 1 + split, box().right)
                                : std::pair(box().bottom, box().left + 1 + split - horizontal);
    };
    shortlist_.offer(std::span(costs_).first(vectors), position);
    return settle(whole_);
  }

  // The best four-way split. Its cost is impossible unless it is under `known`.
  Candidate best_four_way(double known) {
    if (box().rows() == 1 || box().columns() == 1 || block_.count() < 4 * Model::kMinCount) return {};
    start_shortlist(known - overheads_.four_way, 4);
    const int step = first_step(whole_ + overheads_.four_way - known);
    if constexpr (kIsLogarithmic<Model>) {
      if (step <= kLongestScannedStep && !block_.has_gaps() &&
          lanes::kRoughLogError * dilution() * block_.count() <= kLargestScanError) {
        search_by_scan();
        return settle(known);
      }
    }
    search_by_halving(step);
    return settle(known);
  }

 private:
  static constexpr Index kWorkPerCheckpoint = 65536;
  // These only affect the speed. A patch starts with about so many probes, in at most so many columns and rows apart.
  static constexpr int kProbesPerPatch = 256, kWidestPatch = 16, kLongestStep = 128;
  // Scanning every row is faster than halving intervals of up to this many, unless the scan's error is too large.
  static constexpr int kLongestScannedStep = 8;
  static constexpr double kLargestScanError = 8;  // nats
  static constexpr float kPromising = 3;          // nats above the least bound

  // The rows between two probes, of which one lies straight above the other. Both are indices into `probes_`.
  struct Interval {
    int above, below;
  };

  [[nodiscard]] const Box& box() const { return block_.box(); }
  [[nodiscard]] double dilution() const { return Model::kDilution * total_weight(code_.model); }

  // How many rows apart to start probing. A bound between two probes is too low by about `dilution` nats for each pixel
  // between them, and only rules them out if that is less than the nats that they are `behind` the best split.
  [[nodiscard]] int first_step(double behind) const {
    if (Model::kDilution == 0) return 1;
    const double rows = 1.5 * behind * box().rows() / (dilution() * block_.count());
    return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(rows, 1.0, double{kLongestStep}))));
  }

  // Bounds every probe roughly, and estimates only those that may be the best. The most promising go first, because
  // they lower the threshold for the others.
  void search_by_scan() {
    const std::span<const Floats> bounds = scan_.bounds(block_);
    const float least = lanes::smallest(bounds);
    if (least >= shortlist_.threshold()) return;
    make_room(probes_, std::ssize(bounds));
    const float promising = std::min(shortlist_.threshold(), least + kPromising);
    const auto cost_within = [&](float from, float to) {
      int probes = 0;
      const Floats* bound = bounds.data();
      for (int across = 0; across < box().columns() - 1; across += lanes::kLanes) {
        for (int down = 1; down < box().rows(); ++down, ++bound) {
          if (lanes::any(*bound < to) && !lanes::any(*bound < from)) probes_[probes++] = {down, across};
        }
      }
      cost_probes(0, probes);
    };
    cost_within(-kNever, promising);
    if (promising < shortlist_.threshold()) cost_within(promising, shortlist_.threshold());
  }

  // Goes through the block in patches, which keeps the scratch space small.
  void search_by_halving(int step) {
    const int last_row = box().rows() - 1, last_column = box().columns() - 1;
    const int vectors = std::min(divide_up(last_column, lanes::kLanes), kWidestPatch);
    const int width = vectors * lanes::kLanes, height = kProbesPerPatch / vectors * step;
    for (int top = 1; top <= last_row; top += height + 1) {
      for (int left = 0; left < last_column; left += width) {
        search_patch({top, left, std::min(top + height, last_row) + 1, std::min(left + width, last_column)}, step);
      }
    }
  }

  // Searches the probes of a patch of the block. It starts with every `step`-th row, and then halves each interval
  // between two probes until the bound rules it out. No split is costed twice, so a weak bound wastes little.
  void search_patch(const Box& patch, int step) {
    const int vectors = divide_up(patch.columns(), lanes::kLanes);
    make_room(probes_, Index{vectors} * (patch.rows() + 1));
    make_room(intervals_, Index{vectors} * patch.rows());
    make_room(halves_, Index{vectors} * patch.rows());
    int probes = 0, intervals = 0;
    for (int across = patch.left; across < patch.right; across += lanes::kLanes) {
      probes_[probes++] = {patch.top, across};
    }
    for (; probes_[probes - vectors].down < patch.bottom - 1; ++probes) {
      const Probe above = probes_[probes - vectors];
      probes_[probes] = {std::min(above.down + step, patch.bottom - 1), above.across};
      intervals_[intervals] = {probes - vectors, probes};
      intervals += static_cast<int>(probes_[probes].down - above.down > 1);
    }
    for (int costed = 0; costed < probes;) {
      cost_probes(costed, probes);
      costed = probes;
      std::tie(probes, intervals) = halve_intervals(probes, intervals);
    }
    work_ += probes * std::ssize(statistics_);
    if (work_ > kWorkPerCheckpoint) {
      workers_.checkpoint();
      work_ = 0;
    }
  }

  // Puts a probe in the middle of each interval that the bound leaves open, and replaces the intervals by the halves of
  // those. Returns the new counts of probes and intervals.
  std::pair<int, int> halve_intervals(int probes, int count) {
    const std::span<const Interval> intervals(intervals_.data(), count);
    const ProbedParts* parts = parts_.data();
    make_room(costs_, count);
    std::ranges::transform(intervals, costs_.data(), [&](Interval interval) {
      return screen_.bound_between(parts[interval.above], parts[interval.below]);
    });
    // Entries are written in any case and counted only if they are needed, because a branch would be unpredictable.
    int open = 0, halves = 0;
    for (int index = 0; index < count; ++index) {
      const Interval interval = intervals[index];
      intervals_[open] = interval;
      open += static_cast<int>(lanes::any(costs_[index] < shortlist_.threshold()));
    }
    for (const auto [above, below] : intervals.first(open)) {
      const int top = probes_[above].down, bottom = probes_[below].down, middle = (top + bottom) / 2;
      probes_[probes] = {middle, probes_[above].across};
      halves_[halves] = {above, probes};
      halves += static_cast<int>(middle - top > 1);
      halves_[halves] = {probes++, below};
      halves += static_cast<int>(bottom - middle > 1);
    }
    intervals_.swap(halves_);
    return {probes, halves};
  }

  // Estimates some of `probes_`, and offers them to the shortlist.
  void cost_probes(int begin, int end) {
    make_room(parts_, end);
    const Probe* probes = probes_.data() + begin;
    make_room(costs_, end - begin);
    screen_.estimate(block_, {probes, probes + (end - begin)}, parts_.data() + begin, costs_.data());
    const auto position = [&](int vector, int lane) {
      return std::pair(box().top + probes[vector].down, box().left + probes[vector].across + lane + 1);
    };
    shortlist_.offer(std::span(costs_).first(end - begin), position);
  }

  // Estimates leave out the small terms that depend on a part's size alone, so the shortlist allows for their whole
  // range.
  void start_shortlist(double ceiling, int parts) {
    shortlist_.start(ceiling - parts * code_.size_cost(Model::kMinCount) + rounding_,
                     rounding_ + parts * code_.size_cost_range());
  }

  // The best entry of the shortlist, if it costs less than `known`. Of equal ones, it takes the first in raster order.
  Candidate settle(double known) {
    const std::span<Shortlist::Entry> entries = shortlist_.entries();
    // With their exact size costs, few entries are still near enough to the best to need their data costs in double.
    float least = kNever;
    if (entries.size() > 1) {
      for (Shortlist::Entry& entry : entries) {
        double sizes = 0;
        for (const Box& part : quarters(box(), entry.row, entry.column)) {
          sizes += code_.size_cost(block_.integral().count(part));
        }
        entry.cost += static_cast<float>(sizes);
        least = std::min(least, entry.cost);
      }
    }
    Candidate best;
    for (const Shortlist::Entry& entry : entries) {
      if (entry.cost > least + rounding_) continue;
      const Candidate exact = cost_exactly(entry.row, entry.column);
      const auto rank = [](const Candidate& split) { return std::tie(split.cost, split.row, split.column); };
      if (exact.cost < known && rank(exact) < rank(best)) best = exact;
    }
    return best;
  }

  Candidate cost_exactly(int row, int column) {
    Candidate split{0, row, column};
    const std::array<Box, 4> parts = quarters(box(), row, column);
    for (int part = 0; part < 4; ++part) {
      if (parts[part].rows() == 0 || parts[part].columns() == 0) continue;
      split.parts[part] = leaf_cost(block_.integral(), parts[part]);
      split.cost += split.parts[part];
    }
    split.cost += overheads_.of(box(), row, column);
    return split;
  }

  const LeafCode<Model>& code_;
  const Workers& workers_;
  BlockSums block_;
  SplitScan<Model> scan_;
  SplitScreen<Model> screen_;
  Shortlist shortlist_;
  Index work_ = 0;  // since the last checkpoint

  Overheads overheads_{};
  double whole_ = 0;
  double rounding_ = 0;  // how far rounding can move the screen's estimates

  std::vector<double> statistics_;
  std::vector<Floats> costs_;
  std::vector<Probe> probes_;
  std::vector<ProbedParts> parts_;  // of each probe
  std::vector<Interval> intervals_, halves_;
};

}  // namespace mdlimage::segmentation
