#include "segmentation/surfaces/creases.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "segmentation/surfaces/deblurring.hpp"

namespace mdlimage::segmentation {

// What a step counts if it is small beside the planes' rise, and if it is large.
constexpr double kCreaseWeight = 0.5;
constexpr double kStepWeight = 2.5;

void weigh_steps(const Surface& surface, Grid<const Label> labels, RegionGraph& graph, const Workers& workers) {
  const std::vector<Plane> planes = fit_planes(surface, graph.statistics);
  const Index bands = surface.band_count();
  const SurfaceFitter fitter(surface);
  std::vector<Footprint> places;
  std::vector<double> roughness;
  for (Label label = 1; label <= graph.count(); ++label) {
    places.push_back(fitter.footprint(graph.of(label)));
    roughness.push_back(fitter.fit(graph.of(label)).roughness);
  }
  const auto ends = [](const Edge& edge) { return std::pair(edge.one, edge.other); };
  std::ranges::sort(graph.edges, {}, ends);
  std::vector<Index> starts(graph.count() + 2);
  for (const Edge& edge : graph.edges) ++starts[edge.one + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  const auto add = [&](Label one, Label other, float row, float column) {
    if (one > other) std::swap(one, other);
    if (one == 0) return;
    double squares = 0, rises = 0;
    for (Index band = 0; band < bands; ++band) {
      const Plane &first = planes[one * bands + band], &second = planes[other * bands + band];
      const double up = first.rise(row, column), down = second.rise(row, column);
      const double step = first.level + up - second.level - down, precision = fitter.precision(static_cast<int>(band));
      if (std::isnan(step)) continue;
      squares += step * step * precision;
      rises += (up * up + down * down) * precision;
    }
    // A step is less likely to be a misfit of the planes where it is large beside their rise.
    squares *= kCreaseWeight + (kStepWeight - kCreaseWeight) * squares / (squares + rises + 1e-30);
    const double doubt = roughness[one - 1] * places[one - 1].doubt(row, column) +
                         roughness[other - 1] * places[other - 1].doubt(row, column);
    Edge& edge = *std::ranges::lower_bound(graph.edges.begin() + starts[one], graph.edges.begin() + starts[one + 1],
                                           other, {}, &Edge::other);
    edge.evidence += 0.5 * squares / doubt / edge.length;
  };
  for (int row = 0; row < labels.rows; ++row) {
    if (row % rows_per_task(labels.columns) == 0) workers.checkpoint();
    const Label* here = labels.row(row);
    const auto at = static_cast<float>(row);
    for_each_difference(here, here + 1, labels.columns - 1, [&](int column) {
      add(here[column], here[column + 1], at, static_cast<float>(column) + 0.5F);
    });
    if (row == 0) continue;
    const Label* above = labels.row(row - 1);
    for_each_difference(above, here, labels.columns,
                        [&](int column) { add(above[column], here[column], at - 0.5F, static_cast<float>(column)); });
  }
  // Regions that differ in their noise alone meet without a step.
  for (Edge& edge : graph.edges) {
    const double one = graph.of(edge.one)[0], other = graph.of(edge.other)[0];
    const double first = roughness[edge.one - 1], second = roughness[edge.other - 1];
    edge.evidence += 0.5 * surface.total_weight() *
                     ((one + other) * std::log((one * first + other * second) / (one + other)) - one * std::log(first) -
                      other * std::log(second));
  }
}

}  // namespace mdlimage::segmentation
