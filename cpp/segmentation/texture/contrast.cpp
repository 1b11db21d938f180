#include "segmentation/texture/contrast.hpp"

#include <algorithm>
#include <vector>

#include "common/lanes.hpp"
#include "segmentation/graph/crossings.hpp"
#include "segmentation/texture/texture_code.hpp"

namespace mdlimage::segmentation {
namespace {

constexpr float kLeastSquare = 0.02F;  // of the noise's variance, so that equal pixels have a finite logarithm

// Where a faint boundary runs into a strong one, the contrast belongs to the strong one.
constexpr double kJunctionWeight = 0.05;

// Whether a third region lies within `margin` of the crossing, along a row or a column.
bool is_near_junction(Grid<const Label> labels, const Edge& edge, Crossing at, int margin) {
  const auto is_third = [&](int row, int column) {
    const Label label = labels.row(std::clamp(row, 0, labels.rows - 1))[std::clamp(column, 0, labels.columns - 1)];
    return label != edge.one && label != edge.other;
  };
  return is_third(at.row - margin, at.column) || is_third(at.row + at.down + margin, at.column) ||
         is_third(at.row, at.column - margin) || is_third(at.row, at.column + at.across() + margin);
}

// One row's sums of squared differences, and how many differences each holds.
class RowSums {
 public:
  explicit RowSums(int columns) : squares_(columns + lanes::kLanes), counts_(squares_.size()) {}

  void add(const float* values, const float* neighbours, float precision, int begin, int end) {
    for (int k = 0; k < end - begin; ++k) {
      const float step = values[begin + k] - neighbours[k];
      squares_[begin + k] += step == step ? precision * step * step : 0;
      counts_[begin + k] += step == step ? 1 : 0;
    }
  }

  // Writes the log contrast, and clears the sums for the next row.
  void finish(int columns, float* out) {
    for (int column = 0; column < columns; column += lanes::kLanes) {
      const auto counts = lanes::load<lanes::Floats>(&counts_[column]);
      const auto mean = lanes::load<lanes::Floats>(&squares_[column]) / (counts > 0 ? counts : lanes::splat(1));
      lanes::store(&squares_[column], 0.5F * lanes::log(mean + kLeastSquare));
    }
    std::copy_n(squares_.begin(), columns, out);
    std::ranges::fill(squares_, 0.0F);
    std::ranges::fill(counts_, 0.0F);
  }

 private:
  std::vector<float> squares_, counts_;
};

}  // namespace

void measure_contrast(const Image& evened, std::span<const double> variances, int lag, Grid<float> log_contrast,
                      const Workers& workers) {
  const int columns = evened.columns;
  for_each_piece(workers, evened.rows, rows_per_task(columns), [&](Index top, Index bottom, int) {
    RowSums sums(columns);
    for (auto row = static_cast<int>(top); row < bottom; ++row) {
      for (int band = 0; band < evened.bands; ++band) {
        const float* values = evened.row(band, row);
        const auto precision = static_cast<float>(1 / variances[band]);
        for (const int other : {row - lag, row + lag}) {
          if (other >= 0 && other < evened.rows) sums.add(values, evened.row(band, other), precision, 0, columns);
        }
        if (lag >= columns) continue;
        sums.add(values, values, precision, lag, columns);
        sums.add(values, values + lag, precision, 0, columns - lag);
      }
      sums.finish(columns, log_contrast.row(row));
    }
  });
}

RegionGraph texture_graph(Grid<const float> log_contrast, Grid<const Label> labels, Grid<const double> levels,
                          int margin, std::vector<Edge> edges, const Workers& workers) {
  using enum TextureCode::Sum;
  const int width = kLevels + levels.columns;
  RegionGraph graph{width, std::vector<double>(Index{width} * levels.rows), std::move(edges)};
  const Runs runs(labels, workers);
  for (int row = 0; row < labels.rows; ++row) {
    const Label *above = labels.row(std::max(row - margin, 0)),
                *below = labels.row(std::min(row + margin, labels.rows - 1));
    const float* values = log_contrast.row(row);
    for (const Run run : runs.row(row)) {
      if (run.label == 0) continue;
      int inside = 0;
      float total = 0;
      for (int column = run.begin + margin; column < run.end - margin; ++column) {
        const bool is_inside = above[column] == run.label && below[column] == run.label;
        inside += static_cast<int>(is_inside);
        total += is_inside ? values[column] : 0;
      }
      double* sums = graph.of(run.label);
      sums[kPixels] += run.end - run.begin;
      sums[kInside] += inside;
      sums[kLogContrast] += total;
    }
  }
  for (Label label = 1; label <= graph.count(); ++label) {
    double* sums = graph.of(label);
    for (int band = 0; band < levels.columns; ++band) {
      const double level = levels.row(label - 1)[band];
      sums[kLevels + band] = sums[kPixels] * level;
      sums[kSquaredLevels] += sums[kPixels] * level * level;
    }
  }
  combine_edges(graph.edges, graph.count(), workers);
  for (Edge& edge : graph.edges) edge.cost = 0;
  for_each_crossing(labels, graph, workers, [&](Edge& edge, Crossing at) {
    const double weight = is_near_junction(labels, edge, at, margin) ? kJunctionWeight : 1;
    const float here = log_contrast.row(at.row)[at.column];
    edge.evidence += weight * (here + log_contrast.row(at.row + at.down)[at.column + at.across()]) / 2;
    edge.cost += weight;
  });
  return graph;
}

}  // namespace mdlimage::segmentation
