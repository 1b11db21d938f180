#include <array>
#include <atomic>
#include <tuple>
#include <utility>
#include <vector>

#include "segmentation/graph/region_graph.hpp"

// Boundaries run along pixel edges, from corner to corner. Corner (r, c) is the top left one of pixel (r, c).
namespace mdlimage::segmentation {
namespace {

constexpr int kLookAhead = 6;  // rows
constexpr std::array<int, 4> kRowStep{0, 1, 0, -1};
constexpr std::array<int, 4> kColumnStep{1, 0, -1, 0};

// The four pixels round a corner, clockwise from the top right. A step that leaves the corner has pixels[step] on its
// left, and the next pixel on its right.
struct Corner {
  std::array<Label, 4> pixels;

  [[nodiscard]] Label left_of(unsigned step) const { return pixels[step]; }
  [[nodiscard]] Label right_of(unsigned step) const { return pixels[(step + 1) % 4]; }

  // A bit for each step that follows a boundary between two regions.
  [[nodiscard]] unsigned exits() const {
    unsigned bits = 0;
    for (unsigned step = 0; step < 4; ++step) {
      const Label left = left_of(step), right = right_of(step);
      bits |= static_cast<unsigned>(left != right && std::min(left, right) != 0) << step;
    }
    return bits;
  }

  // Whether a single boundary passes through.
  [[nodiscard]] bool is_passage(unsigned exits) const {
    if (std::popcount(exits) != 2) return false;
    const int first = std::countr_zero(exits), second = std::bit_width(exits) - 1;
    return left_of(first) == right_of(second) && right_of(first) == left_of(second);
  }
};

class Tracer {
 public:
  Tracer(Grid<const Label> labels, const BoundaryCode& code)
      : labels_(labels),
        code_(code),
        round_corner_{-Index{labels.columns}, 0, -1, -Index{labels.columns} - 1},
        traced_(Index{labels.rows + 1} * (labels.columns + 1) / 4 + 1) {}

  [[nodiscard]] Corner corner(int row, int column) const {
    if (!is_on_rim(row, column)) {
      const Label *above = labels_.row(row - 1) + column, *below = above + labels_.columns;
      return {{above[0], below[0], below[-1], above[-1]}};
    }
    return {{at(row - 1, column), at(row, column), at(row, column - 1), at(row - 1, column - 1)}};
  }

  // Traces the boundaries that start at a corner, if it is a junction.
  void leave_junction(int row, int column, std::vector<Step>& path, std::vector<Edge>& edges) {
    const Corner start = corner(row, column);
    unsigned exits = start.exits();
    if (exits == 0 || start.is_passage(exits)) return;
    for (; exits != 0; exits &= exits - 1) trace(row, column, static_cast<Step>(std::countr_zero(exits)), path, edges);
  }

  // Traces a closed loop, if this corner is its first in raster order.
  void go_round(int row, int column, std::vector<Step>& path, std::vector<Edge>& edges) {
    if (corner(row, column).exits() == (1U << kRight | 1U << kDown)) trace<true>(row, column, kRight, path, edges);
  }

  // Follows a boundary to the next junction, or back to its start, and adds its edge. Only the end that comes first in
  // raster order adds it. A traced boundary is marked to spare its other end the walk. The result does not depend on
  // whether another thread has set those marks yet.
  template <bool kIsLoop = false>
  void trace(int row, int column, Step first, std::vector<Step>& path, std::vector<Edge>& edges) {
    if (is_traced(row, column, first)) return;
    path.clear();
    const Corner start = corner(row, column);
    const Label left = start.left_of(first), right = start.right_of(first);
    int end_row = row, end_column = column;
    for (Step step = first;;) {
      path.push_back(step);
      end_row += kRowStep[step];
      end_column += kColumnStep[step];
      if (kIsLoop && std::pair(end_row, end_column) < std::pair(row, column)) return;
      // Mostly both pixels ahead belong to the two regions, and they alone tell where the boundary goes.
      if (!is_on_rim(end_row, end_column) && (end_row != row || end_column != column)) {
        const Label* pixel = labels_.row(end_row) + end_column;
        __builtin_prefetch(
            labels_.row(std::clamp(end_row + (end_row < row ? -kLookAhead : kLookAhead), 0, labels_.rows - 1)) +
            end_column);
        const Label ahead_left = pixel[round_corner_[step]], ahead_right = pixel[round_corner_[(step + 1) % 4]];
        const int turn = static_cast<int>(ahead_right == left) - static_cast<int>(ahead_left == right);
        if (static_cast<int>(ahead_left == left) + static_cast<int>(ahead_right == right) + std::abs(turn) == 2) {
          step = static_cast<Step>((step + turn + 4U) % 4);
          continue;
        }
      }
      const Corner here = corner(end_row, end_column);
      const unsigned exits = here.exits();
      if (!here.is_passage(exits) || (end_row == row && end_column == column)) break;
      step = static_cast<Step>(std::countr_zero(exits & ~(1U << reverse(step))));
    }
    if (std::tuple(end_row, end_column, reverse(path.back())) < std::tuple(row, column, first)) return;
    // The other boundaries that meet at a junction say where it is. An end on the image's rim must be sent as a corner,
    // and so must the start of a loop.
    const int free_ends = start.is_passage(start.exits()) ? 1 : is_on_rim(row, column) + is_on_rim(end_row, end_column);
    edges.push_back(
        {left, right, static_cast<double>(path.size()), code_.path_cost(path) + free_ends * code_.per_corner});
    for (const Step step : path) {
      if (step == kDown || step == kUp) mark(row, column, step);
      row += kRowStep[step];
      column += kColumnStep[step];
    }
    mark(row, column, reverse(path.back()));
  }

  [[nodiscard]] bool is_traced(int row, int column, Step step) const {
    const std::size_t index = bit(row, column, step);
    return (traced_[index / 8].load(std::memory_order_relaxed) & 1U << (index % 8)) != 0;
  }

 private:
  [[nodiscard]] bool is_on_rim(int row, int column) const {
    return row == 0 || column == 0 || row == labels_.rows || column == labels_.columns;
  }

  [[nodiscard]] Label at(int row, int column) const {
    return row < 0 || column < 0 || row >= labels_.rows || column >= labels_.columns ? 0 : labels_.row(row)[column];
  }

  // A pixel edge is marked at its upper or left corner, by a bit for its direction.
  [[nodiscard]] Index bit(int row, int column, Step step) const {
    return 2 * (Index{row - static_cast<int>(step == kUp)} * (labels_.columns + 1) + column -
                static_cast<int>(step == kLeft)) +
           step % 2;
  }
  void mark(int row, int column, Step step) {
    const std::size_t index = bit(row, column, step);
    traced_[index / 8].fetch_or(1U << (index % 8), std::memory_order_relaxed);
  }

  Grid<const Label> labels_;
  const BoundaryCode& code_;
  std::array<Index, 4> round_corner_;  // where the pixels of a `Corner` lie, from the one that it is named after
  std::vector<std::atomic<std::uint8_t>> traced_;
};

// Calls visit(column) once for each corner of a row at which a run above or below it starts or ends.
template <typename Visit>
void for_each_run_end(std::span<const Run> upper, std::span<const Run> lower, const Visit& visit) {
  visit(0);
  for (Index i = 0, j = 0; i < std::ssize(upper);) {
    const int column = std::min(upper[i].end, lower[j].end);
    visit(column);
    i += static_cast<int>(upper[i].end == column);
    j += static_cast<int>(lower[j].end == column);
  }
}

}  // namespace

std::vector<Edge> trace_boundaries(Grid<const Label> labels, const Runs& runs, Label count, const BoundaryCode& code,
                                   const Workers& workers) {
  Tracer tracer(labels, code);
  std::vector<Edge> edges;
  // Calls visit(row, path, found) for every row of pixels, and adds the edges that it finds in a fixed order.
  const auto for_each_row = [&](const auto& visit) {
    std::vector<std::vector<Edge>> shares(runs.strip_count());
    runs.for_each_strip(workers, [&](Index strip, int top, int bottom, int) {
      std::vector<Step> path;
      std::vector<Edge> found;
      for (int row = top; row < bottom; ++row) visit(row, path, found);
      shares[strip] = std::move(found);
    });
    for (const std::vector<Edge>& share : shares) edges.insert(edges.end(), share.begin(), share.end());
  };
  for_each_row([&](int row, std::vector<Step>& path, std::vector<Edge>& found) {
    for (int corners = row; corners <= row + static_cast<int>(row + 1 == labels.rows); ++corners) {
      for_each_run_end(runs.row(std::max(corners - 1, 0)), runs.row(row),
                       [&](int column) { tracer.leave_junction(corners, column, path, found); });
    }
  });
  // What is left are closed loops.
  for_each_row([&](int row, std::vector<Step>& path, std::vector<Edge>& found) {
    for (const Run& run : runs.row(row).subspan(1)) {
      if (!tracer.is_traced(row, run.begin, kDown)) tracer.go_round(row, run.begin, path, found);
    }
  });
  combine_edges(edges, count, workers);
  return edges;
}

}  // namespace mdlimage::segmentation
