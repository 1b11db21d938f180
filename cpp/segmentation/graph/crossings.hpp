#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "segmentation/graph/region_graph.hpp"

namespace mdlimage::segmentation {

// A pixel, and its neighbour in another region: the one below it if `down` is 1, or else the one to its right.
struct Crossing {
  int row, column, down;

  [[nodiscard]] int across() const { return 1 - down; }
};

// Calls visit(edge, crossing) for each pair of neighbouring pixels whose regions have an edge in the graph. The graph
// must have at most one edge for each pair of regions, with one < other. Its edges are sorted.
template <typename Visit>
void for_each_crossing(Grid<const Label> labels, RegionGraph& graph, const Workers& workers, const Visit& visit) {
  std::ranges::sort(graph.edges, {}, [](const Edge& edge) { return std::pair(edge.one, edge.other); });
  std::vector<Index> starts(graph.count() + 2);
  for (const Edge& edge : graph.edges) ++starts[edge.one + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  const auto cross = [&](Label here, Label there, Crossing crossing) {
    const auto [one, other] = std::minmax(here, there);
    const auto last = graph.edges.begin() + starts[one + 1];
    const auto edge = std::ranges::lower_bound(graph.edges.begin() + starts[one], last, other, {}, &Edge::other);
    if (edge != last && edge->other == other) visit(*edge, crossing);
  };
  for (int row = 0; row < labels.rows; ++row) {
    if (row % rows_per_task(labels.columns) == 0) workers.checkpoint();
    const Label* here = labels.row(row);
    for_each_difference(here, here + 1, labels.columns - 1,
                        [&](int column) { cross(here[column], here[column + 1], {row, column, 0}); });
    if (row == 0) continue;
    const Label* above = labels.row(row - 1);
    for_each_difference(above, here, labels.columns,
                        [&](int column) { cross(above[column], here[column], {row - 1, column, 1}); });
  }
}

}  // namespace mdlimage::segmentation
