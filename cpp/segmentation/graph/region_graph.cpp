#include "segmentation/graph/region_graph.hpp"

#include <numeric>

namespace mdlimage::segmentation {

void add_moments(const float* values, int count, int moments, double* out) {
  double sum = 0, squares = 0;
  int index = 0;
  if (count >= lanes::kLanes) {
    lanes::Doubles sums{}, square_sums{};
    for (; index + lanes::kLanes <= count; index += lanes::kLanes) {
      const lanes::Doubles value = lanes::widen(lanes::load<lanes::Floats>(values + index));
      sums = sums + value;
      square_sums = square_sums + value * value;
    }
    sum = lanes::total(sums);
    squares = lanes::total(square_sums);
  }
  for (; index < count; ++index) {
    sum += values[index];
    squares += double{values[index]} * values[index];
  }
  out[0] += sum;
  if (moments == 2) out[1] += squares;
}

void combine_edges(std::vector<Edge>& edges, Label count, const Workers& workers) {
  std::vector<Index> starts(count + 2);
  for (Edge& edge : edges) {
    if (edge.one > edge.other) std::swap(edge.one, edge.other);
    if (edge.one != edge.other) ++starts[edge.one + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  workers.checkpoint();
  std::vector<Edge> sorted(starts.back());
  for (const Edge& edge : edges) {
    if (edge.one != edge.other) sorted[starts[edge.one]++] = edge;
  }
  workers.checkpoint();
  edges.clear();
  std::vector<Index> latest(count + 1, -1);  // the last edge that ended at each region
  for (const Edge& edge : sorted) {
    Index& known = latest[edge.other];
    if (known >= 0 && edges[known].one == edge.one) {
      edges[known].length += edge.length;
      edges[known].cost += edge.cost;
      edges[known].evidence += edge.evidence;
    } else {
      known = std::ssize(edges);
      edges.push_back(edge);
    }
  }
}

RegionGraph build_graph(const Image& image, const PixelModel& model, Grid<const Label> labels, const Runs& runs,
                        Label count, const BoundaryCode& code, const Workers& workers) {
  const int width = statistics_width(model), moments = (width - 1) / image.bands;
  const auto add = [&](double* sums, int row, const Run& run) {
    sums[0] += run.end - run.begin;
    for (int band = 0; band < image.bands; ++band) {
      add_moments(image.row(band, row) + run.begin, run.end - run.begin, moments, sums + 1 + band * moments);
    }
  };
  const auto join = [width](double* sums, const double* more) {
    for (int k = 0; k < width; ++k) sums[k] += more[k];
  };
  return {width, runs.sum_regions(count, width, workers, add, join),
          trace_boundaries(labels, runs, count, code, workers)};
}

}  // namespace mdlimage::segmentation
