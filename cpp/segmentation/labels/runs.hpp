#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "common/lanes.hpp"
#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

// Calls found(index) wherever two sequences of labels differ, in order.
template <typename Found>
void for_each_difference(const Label* one, const Label* other, int count, const Found& found) {
  int index = 0;
  const auto differences_at = [&](int start) -> std::uint64_t {
    return lanes::nonzero_bits(lanes::load<lanes::Ints>(one + start) ^ lanes::load<lanes::Ints>(other + start));
  };
  // Each mask costs a branch that cannot be foreseen, so the masks are long.
  constexpr int kMaskLength = 64;
  for (; index < count; index += kMaskLength) {
    const unsigned length = std::min(kMaskLength, count - index);
    std::uint64_t bits = 0;
    unsigned done = 0;
    for (; done + lanes::kLanes <= length; done += lanes::kLanes) bits |= differences_at(index + done) << done;
    for (; done < length; ++done) bits |= std::uint64_t{one[index + done] != other[index + done]} << done;
    for (; bits != 0; bits &= bits - 1) found(index + std::countr_zero(bits));
  }
}

struct Run {
  int begin, end;
  Label label;
};

// Writes a run into a row of `columns` values. values_at(column) gives a vector of them. The last vectors may reach
// into the next run, so a row's runs must be painted in order.
template <typename Value, typename ValuesAt>
[[gnu::always_inline]] inline void paint_run(const Run& run, int columns, Value* row, const ValuesAt& values_at) {
  // Two vectors cover most runs, so that the processor can foresee when the loop ends.
  int column = run.begin;
  for (; column < run.end && column + 2 * lanes::kLanes <= columns; column += 2 * lanes::kLanes) {
    lanes::store(row + column, values_at(column));
    lanes::store(row + column + lanes::kLanes, values_at(column + lanes::kLanes));
  }
  if (column >= run.end) return;
  if (run.end - run.begin >= lanes::kLanes) {
    for (; column + lanes::kLanes < run.end; column += lanes::kLanes) lanes::store(row + column, values_at(column));
    lanes::store(row + run.end - lanes::kLanes, values_at(run.end - lanes::kLanes));
    return;
  }
  for (; column < run.end; ++column) row[column] = values_at(column)[0];
}

// Calls touch(i, j, length) for each run of one row that shares some pixel edges with a run of another.
template <typename Touch>
void for_each_overlap(std::span<const Run> upper, std::span<const Run> lower, const Touch& touch) {
  for (int i = 0, j = 0, begin = 0; i < std::ssize(upper);) {
    const int upper_end = upper[i].end, lower_end = lower[j].end, end = std::min(upper_end, lower_end);
    touch(i, j, end - begin);
    begin = end;
    i += static_cast<int>(upper_end <= lower_end);
    j += static_cast<int>(lower_end <= upper_end);
  }
}

// Calls touch(i, j) for those that share their label too.
template <typename Touch>
void for_each_contact(std::span<const Run> upper, std::span<const Run> lower, const Touch& touch) {
  for_each_overlap(upper, lower, [&](int i, int j, int /*length*/) {
    if (upper[i].label == lower[j].label) touch(i, j);
  });
}

// A label image as runs along its rows, invalid pixels included. Strips of rows are the unit of parallel work.
class Runs {
 public:
  Runs(Grid<const Label> labels, const Workers& workers);

  [[nodiscard]] std::span<const Run> row(int index) const {
    const Strip& strip = strips_[index / strip_rows_];
    const int* starts = &strip.row_starts[index % strip_rows_];
    return {strip.runs.data() + starts[0], strip.runs.data() + starts[1]};
  }

  [[nodiscard]] Index strip_count() const { return std::ssize(strips_); }

  // Runs work(strip, top, bottom, worker) on every strip.
  template <typename Work>
  void for_each_strip(const Workers& workers, const Work& work) const {
    for_each_piece(workers, rows_, strip_rows_, [&](Index top, Index bottom, int worker) {
      work(top / strip_rows_, static_cast<int>(top), static_cast<int>(bottom), worker);
    });
  }

  // Gives each 4-connected region its own label, from 1 in raster order. Returns how many there are.
  Label split_into_components(const Workers& workers);

  // The same for the 6-connected regions of a volume whose slices of `slice_rows` rows lie one below the other.
  Label split_into_solids(int slice_rows, const Workers& workers);

  void paint(Grid<Label> labels, const Workers& workers) const;

  // Replaces every label by its entry in `mapping`, joins the runs that then share one, and paints the result.
  void relabel(const std::vector<Label>& mapping, Grid<Label> labels, const Workers& workers);

  // Sums `width` numbers for each of `count` regions, in an order that does not depend on the threads.
  // add(sums, row, run) adds a run to a region's sums, which start as zeros; join(sums, more) adds two sums.
  template <typename Add, typename Join>
  [[nodiscard]] std::vector<double> sum_regions(Label count, int width, const Workers& workers, const Add& add,
                                                const Join& join) const {
    struct Share {
      std::vector<Label> labels;
      std::vector<double> sums;
    };
    std::vector<Share> shares(strips_.size());
    std::vector<std::vector<int>> slots(workers.threads());
    for_each_strip(workers, [&](Index strip, int top, int bottom, int worker) {
      Share share;
      std::vector<int>& slot = slots[worker];
      slot.resize(count + 1, -1);
      for (int index = top; index < bottom; ++index) {
        for (const Run& run : row(index)) {
          if (run.label == 0) continue;
          if (slot[run.label] < 0) {
            slot[run.label] = static_cast<int>(share.labels.size());
            share.labels.push_back(run.label);
            share.sums.resize(share.sums.size() + width);
          }
          add(&share.sums[Index{slot[run.label]} * width], index, run);
        }
      }
      for (const Label label : share.labels) slot[label] = -1;
      shares[strip] = std::move(share);
    });
    std::vector<double> sums(Index{count} * width);
    for (const Share& share : shares) {
      workers.checkpoint();
      for (Index k = 0; k < std::ssize(share.labels); ++k) {
        join(&sums[Index{share.labels[k] - 1} * width], &share.sums[k * width]);
      }
    }
    return sums;
  }

 private:
  struct Strip {
    std::vector<Run> runs;
    std::vector<int> row_starts;
  };

  int rows_, strip_rows_;
  std::vector<Strip> strips_;
};

// Throws unless every label is from 0 to `count`.
Runs checked_runs(Grid<const Label> labels, Label count, const Workers& workers);

}  // namespace mdlimage::segmentation
