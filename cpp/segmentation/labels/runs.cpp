#include "segmentation/labels/runs.hpp"

#include <stdexcept>

#include "segmentation/labels/disjoint_sets.hpp"

namespace mdlimage::segmentation {

Runs::Runs(Grid<const Label> labels, const Workers& workers)
    : rows_(labels.rows), strip_rows_(rows_per_task(labels.columns)), strips_(divide_up(rows_, strip_rows_)) {
  for_each_strip(workers, [&](Index index, int top, int bottom, int) {
    Strip strip{{}, {0}};
    for (int row = top; row < bottom; ++row) {
      const Label* values = labels.row(row);
      int begin = 0;
      for_each_difference(values, values + 1, labels.columns - 1, [&](int last) {
        strip.runs.push_back({begin, last + 1, values[last]});
        begin = last + 1;
      });
      strip.runs.push_back({begin, labels.columns, values[begin]});
      strip.row_starts.push_back(static_cast<int>(strip.runs.size()));
    }
    strips_[index] = std::move(strip);
  });
}

Label Runs::split_into_components(const Workers& workers) {
  // Each strip numbers its own pieces; then pieces are joined across the strips' borders.
  std::vector<std::vector<int>> pieces(strips_.size());
  std::vector<int> first_piece(strips_.size() + 1, 1);
  for_each_strip(workers, [&](Index index, int top, int bottom, int) {
    const Strip& strip = strips_[index];
    DisjointSets sets(strip.runs.size());
    for (int upper = top; upper + 1 < bottom; ++upper) {
      const int* starts = &strip.row_starts[upper - top];
      for_each_contact(row(upper), row(upper + 1), [&](int i, int j) { sets.join(starts[0] + i, starts[1] + j); });
    }
    std::vector<int>& piece = pieces[index];
    piece.resize(strip.runs.size());
    int count = 0;
    for (int run = 0; run < std::ssize(piece); ++run) {
      const int root = sets.find(run);
      piece[run] = strip.runs[run].label == 0 ? -1 : root == run ? count++ : piece[root];
    }
    first_piece[index + 1] = count;
  });
  std::partial_sum(first_piece.begin(), first_piece.end(), first_piece.begin());
  const auto piece_of = [&](Index strip, int run) {
    return pieces[strip][run] < 0 ? 0 : first_piece[strip] + pieces[strip][run];
  };

  DisjointSets sets(first_piece.back());
  for (int strip = 1; strip < strip_count(); ++strip) {
    workers.checkpoint();
    const int last_row = strips_[strip - 1].row_starts[strip_rows_ - 1];
    for_each_contact(row(strip * strip_rows_ - 1), row(strip * strip_rows_),
                     [&](int i, int j) { sets.join(piece_of(strip - 1, last_row + i), piece_of(strip, j)); });
  }
  std::vector<Label> labels(first_piece.back());
  Label count = 0;
  for (int piece = 1; piece < first_piece.back(); ++piece) {
    const int root = sets.find(piece);
    labels[piece] = root == piece ? ++count : labels[root];
  }
  for_each_strip(workers, [&](Index strip, int, int, int) {
    std::vector<Run>& runs = strips_[strip].runs;
    for (int run = 0; run < std::ssize(runs); ++run) runs[run].label = labels[piece_of(strip, run)];
  });
  return count;
}

Label Runs::split_into_solids(int slice_rows, const Workers& workers) {
  std::vector<int> first_run{0};
  for (int index = 0; index < rows_; ++index)
    first_run.push_back(first_run.back() + static_cast<int>(row(index).size()));
  DisjointSets sets(first_run.back());
  for (int index = 0; index < rows_; ++index) {
    if (index % strip_rows_ == 0) workers.checkpoint();
    for (const int before : {index % slice_rows > 0 ? index - 1 : -1, index - slice_rows}) {
      if (before < 0) continue;
      for_each_contact(row(before), row(index),
                       [&](int i, int j) { sets.join(first_run[before] + i, first_run[index] + j); });
    }
  }
  std::vector<Label> labels;
  labels.reserve(first_run.back());
  Label count = 0;
  for (Strip& strip : strips_) {
    for (Run& run : strip.runs) {
      const int own = static_cast<int>(labels.size()), root = sets.find(own);
      if (run.label != 0) run.label = root == own ? ++count : labels[root];
      labels.push_back(run.label);
    }
  }
  return count;
}

void Runs::paint(Grid<Label> labels, const Workers& workers) const {
  for_each_strip(workers, [&](Index, int top, int bottom, int) {
    for (int index = top; index < bottom; ++index) {
      Label* out = labels.row(index);
      for (const Run run : row(index)) {
        paint_run(run, labels.columns, out, [&](int) { return run.label + lanes::Ints{}; });
      }
    }
  });
}

void Runs::relabel(const std::vector<Label>& mapping, Grid<Label> labels, const Workers& workers) {
  for_each_strip(workers, [&](Index index, int, int, int) {
    auto& [runs, row_starts] = strips_[index];
    int kept = 0, row = 0;
    for (const Run run : runs) {
      if (run.begin == 0) row_starts[row++] = kept;
      const bool goes_on = run.begin > 0 && runs[kept - 1].label == mapping[run.label];
      kept -= static_cast<int>(goes_on);
      runs[kept] = {goes_on ? runs[kept].begin : run.begin, run.end, mapping[run.label]};
      ++kept;
    }
    row_starts[row] = kept;
    runs.resize(kept);
  });
  paint(labels, workers);
}

Runs checked_runs(Grid<const Label> labels, Label count, const Workers& workers) {
  Runs runs(labels, workers);
  for (int row = 0; row < labels.rows; ++row) {
    for (const Run& run : runs.row(row)) {
      if (run.label < 0 || run.label > count) throw std::invalid_argument("labels must not pass count");
    }
  }
  return runs;
}

}  // namespace mdlimage::segmentation
