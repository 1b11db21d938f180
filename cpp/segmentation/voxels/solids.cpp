#include "segmentation/voxels/solids.hpp"

#include <unordered_map>

namespace mdlimage::segmentation {
namespace {

constexpr int kRefits = 2;  // each takes the levels a step nearer to those whose blur fits best

std::vector<double> sum_solids(const Runs& runs, Label count, Voxels<const float> values, const Surface& surface,
                               const Workers& workers) {
  const int width = surface.width();
  const auto add = [&](double* sums, int row, const Run& run) {
    const int length = run.end - run.begin;
    sums[0] += length;
    for (int band = 0; band < surface.band_count(); ++band) {
      const float* along = values.band(band).stacked().row(row) + run.begin;
      double* own = sums + surface.first_sum(band);
      if (!surface.has_gaps) {
        add_moments(along, length, 2, own);
        continue;
      }
      for (int k = 0; k < length; ++k) {
        if (std::isnan(along[k])) {
          ++own[Surface::kValueSums];
        } else {
          add_moments(along + k, 1, 2, own);
        }
      }
    }
  };
  const auto join = [width](double* sums, const double* more) {
    for (int k = 0; k < width; ++k) sums[k] += more[k];
  };
  return runs.sum_regions(count, width, workers, add, join);
}

}  // namespace

std::vector<Edge> trace_faces(const Runs& runs, const Triple& shape, const FaceCode& code, const Workers& workers) {
  std::vector<std::vector<Edge>> found(runs.strip_count());
  runs.for_each_strip(workers, [&](Index strip, int top, int bottom, int) {
    std::vector<Edge>& edges = found[strip];
    std::unordered_map<std::uint64_t, std::size_t> places;
    std::uint64_t last_key = 0;
    std::size_t place = 0;
    const auto add = [&](Label one, Label other, int faces, int axis) {
      if (one == other || one == 0 || other == 0) return;
      const std::uint64_t key =
          static_cast<std::uint64_t>(std::min(one, other)) << 32U | static_cast<std::uint32_t>(std::max(one, other));
      if (key != last_key) place = places.try_emplace(key, edges.size()).first->second;
      last_key = key;
      if (place == edges.size()) edges.push_back({one, other, 0, 0});
      edges[place].length += faces;
      edges[place].cost += faces * code.per_face[axis];
    };
    for (int row = top; row < bottom; ++row) {
      const std::span<const Run> here = runs.row(row);
      for (std::size_t k = 1; k < here.size(); ++k) add(here[k - 1].label, here[k].label, 1, 2);
      const auto compare = [&](std::span<const Run> before, int axis) {
        for_each_overlap(before, here,
                         [&](int i, int j, int faces) { add(before[i].label, here[j].label, faces, axis); });
      };
      if (row % shape[1] > 0) compare(runs.row(row - 1), 1);
      if (row >= shape[1]) compare(runs.row(row - shape[1]), 0);
    }
  });
  std::vector<Edge> edges;
  Label count = 0;
  for (const std::vector<Edge>& some : found) edges.insert(edges.end(), some.begin(), some.end());
  for (const Edge& edge : edges) count = std::max({count, edge.one, edge.other});
  combine_edges(edges, count, workers);
  for (Edge& edge : edges) edge.cost += code.per_boundary;
  return edges;
}

RegionGraph describe_solids(LevelModel model, const Surface& surface, const FaceCode& code, Voxels<Label> labels,
                            const Workers& workers) {
  Runs runs(labels.stacked(), workers);
  const Label count = runs.split_into_solids(labels.shape[1], workers);
  runs.paint(labels.stacked(), workers);
  RegionGraph graph{surface.width(), sum_solids(runs, count, model.values, surface, workers),
                    trace_faces(runs, labels.shape, code, workers)};
  if (model.blur == Widths{}) return graph;

  std::vector<float> levels(Index{count + 1} * model.bands), residual(labels.size() * model.bands);
  model.labels = {labels.data, labels.shape};
  model.levels = levels.data();
  model.count = count;
  const auto for_each_sum = [&](const auto& visit) {
    for (Label label = 1; label <= count; ++label) {
      for (int band = 0; band < model.bands; ++band) {
        visit(graph.of(label) + surface.first_sum(band), surface.count(graph.of(label), band),
              levels[Index{label} * model.bands + band]);
      }
    }
  };
  for (int step = 0; step < kRefits; ++step) {
    for_each_sum(
        [](const double* sums, double n, float& level) { level = n > 0 ? static_cast<float>(sums[0] / n) : 0; });
    find_residual(model, {residual.data(), labels.shape}, workers);
    graph.statistics = sum_solids(runs, count, {residual.data(), labels.shape}, surface, workers);
    for_each_sum([](double* sums, double n, double level) {
      sums[1] += level * (2 * sums[0] + n * level);
      sums[0] += n * level;
    });
  }
  return graph;
}

}  // namespace mdlimage::segmentation
