#include "segmentation/surfaces/creases.hpp"

#include <cmath>

#include "segmentation/graph/crossings.hpp"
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
  for_each_crossing(labels, graph, workers, [&](Edge& edge, Crossing at) {
    const Label one = edge.one, other = edge.other;
    const float row = static_cast<float>(2 * at.row + at.down) / 2;
    const float column = static_cast<float>(2 * at.column + at.across()) / 2;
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
    edge.evidence += 0.5 * squares / doubt / edge.length;
  });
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
