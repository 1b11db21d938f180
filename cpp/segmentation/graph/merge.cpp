#include "segmentation/graph/merge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <variant>

#include "segmentation/labels/disjoint_sets.hpp"

// A threshold on the ratio climbs a fixed ladder. At each rung, the edges under it are tried best first, against the
// regions as they are by then. Unlike a heap, this never revisits all the neighbours of a large region after a merge.
namespace mdlimage::segmentation {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kFirstRung = -8;
constexpr Index kEdgesPerTask = 2048;

// Rungs are half an octave apart up to a ratio of 1, and a quarter above it.
double rung_height(int rung) { return std::exp2(rung / (rung < 0 ? 2.0 : 4.0)); }

constexpr double kBandsInBoundaryCode = 3;
constexpr double kAddressWeight = 3;
constexpr double kSmallRegion = 25;  // pixels

// What a region costs besides its boundary. The smaller it is, the more places it could have been picked from. Each
// parameter fits half a nat of noise, so those of bands that the boundary code does not charge for cost a nat.
template <typename Model>
double parameter_cost(const Model& model, double n) {
  const double bands = std::max(static_cast<double>(model.bands.size()) - kBandsInBoundaryCode, 0.0);
  return Model::kParameters * bands + kAddressWeight * std::log(1 + kSmallRegion / n);
}

template <typename Model>
class Merger {
 public:
  Merger(RegionGraph& graph, const Model& model, const Workers& workers)
      : graph_(graph), model_(model), workers_(workers), sets_(graph.count() + 1), costs_(graph.count() + 1) {
    for_each_piece(workers, graph.count(), kEdgesPerTask, [&](Index begin, Index end, int) {
      for (Index region = begin; region < end; ++region) costs_[region + 1] = cost_of(graph.of(region + 1));
    });
    mapping_.resize(costs_.size());
    std::iota(mapping_.begin(), mapping_.end(), 0);
  }

  void merge_up_to(double limit) {
    for (int rung = kFirstRung; !graph_.edges.empty() && !stopped_;) {
      const double height = rung_height(rung);
      const bool merged = sweep(height, limit, kInfinity);
      if (rung >= 0 && merged) continue;
      if (height >= limit) break;
      do ++rung;
      while (!merged && rung_height(rung) < std::min(least_ratio_, limit));
    }
  }

  void merge_smaller_than(double size) {
    while (sweep(kInfinity, kInfinity, size)) {
    }
  }

  [[nodiscard]] const std::vector<Label>& mapping() const { return mapping_; }

 private:
  struct Cost {
    double data, parameters;
  };

  [[nodiscard]] Cost cost_of(const double* statistics) const {
    return {data_cost(model_, statistics[0], statistics), parameter_cost(model_, statistics[0])};
  }

  // Leaves the statistics and cost of the union in `joined` and `cost`.
  double ratio(Label one, Label other, double boundary, std::vector<double>& joined, Cost& cost) const {
    const double *first = graph_.of(one), *second = graph_.of(other);
    for (int k = 0; k < graph_.width; ++k) joined[k] = first[k] + second[k];
    cost = cost_of(joined.data());
    return (cost.data - costs_[one].data - costs_[other].data) /
           (boundary + costs_[one].parameters + costs_[other].parameters - cost.parameters);
  }

  [[nodiscard]] bool either_under(Label one, Label other, double size) const {
    return std::min(graph_.of(one)[0], graph_.of(other)[0]) < size;
  }

  // The edges at or under `height`, best first.
  std::vector<std::pair<float, int>> rank_edges(double height, double size) {
    std::vector<float> ratios(graph_.edges.size());
    for_each_piece(workers_, std::ssize(ratios), kEdgesPerTask, [&](Index begin, Index end, int) {
      std::vector<double> joined(graph_.width);
      Cost cost{};
      for (Index index = begin; index < end; ++index) {
        const Edge& edge = graph_.edges[index];
        ratios[index] = either_under(edge.one, edge.other, size)
                            ? static_cast<float>(ratio(edge.one, edge.other, edge.cost, joined, cost))
                            : std::numeric_limits<float>::quiet_NaN();
      }
    });
    std::vector<std::pair<float, int>> ranked;
    least_ratio_ = kInfinity;
    for (int index = 0; index < std::ssize(ratios); ++index) {
      least_ratio_ = std::min<double>(least_ratio_, ratios[index]);
      if (ratios[index] <= height) ranked.emplace_back(ratios[index], index);
    }
    std::ranges::sort(ranked);
    return ranked;
  }

  // Tries the edges that have a region under `size`. Returns whether any regions merged.
  bool sweep(double height, double limit, double size) {
    std::vector<double> joined(graph_.width);
    Index tried = 0, merges = 0;
    for (const auto& [ranked_ratio, index] : rank_edges(height, size)) {
      if (++tried % kEdgesPerTask == 0) workers_.checkpoint();
      const Edge& edge = graph_.edges[index];
      const Label one = sets_.find(edge.one), other = sets_.find(edge.other);
      if (one == other || !either_under(one, other, size)) continue;
      Cost cost{};
      const double now = ratio(one, other, edge.cost, joined, cost);
      if (now > height) continue;
      stopped_ = now > limit;
      if (stopped_) break;
      sets_.join(one, other);
      std::ranges::copy(joined, graph_.of(std::min(one, other)));
      costs_[std::min(one, other)] = cost;
      ++merges;
    }
    if (merges > 0) contract();
    return merges > 0;
  }

  // Renumbers the regions that are left, and combines their edges.
  void contract() {
    std::vector<Label> renamed(costs_.size());
    Label count = 0;
    for (Label label = 1; label < std::ssize(renamed); ++label) {
      const Label root = sets_.find(label);
      renamed[label] = root == label ? ++count : renamed[root];
      if (root != label || count == label) continue;
      std::copy_n(graph_.of(label), graph_.width, graph_.of(count));
      costs_[count] = costs_[label];
    }
    graph_.statistics.resize(Index{count} * graph_.width);
    costs_.resize(count + 1);
    sets_ = DisjointSets(count + 1);
    for (Label& label : mapping_) label = renamed[label];
    for (Edge& edge : graph_.edges) edge = {renamed[edge.one], renamed[edge.other], edge.length, edge.cost};
    combine_edges(graph_.edges, count, workers_);
  }

  RegionGraph& graph_;
  const Model& model_;
  const Workers& workers_;
  DisjointSets sets_;
  std::vector<Cost> costs_;
  std::vector<Label> mapping_;
  double least_ratio_ = 0;
  bool stopped_ = false;
};

}  // namespace

std::vector<Label> merge_regions(RegionGraph& graph, const PixelModel& model, double limit, double min_size,
                                 const Workers& workers) {
  return std::visit(
      [&](const auto& chosen) {
        Merger merger(graph, chosen, workers);
        if (limit > 0) merger.merge_up_to(limit);
        if (min_size > 1) merger.merge_smaller_than(min_size);
        return merger.mapping();
      },
      model);
}

double regions_cost(const RegionGraph& graph, const PixelModel& model) {
  return std::visit(
      [&](const auto& chosen) {
        double total = 0;
        for (Label label = 1; label <= graph.count(); ++label) {
          const double* statistics = graph.of(label);
          total += data_cost(chosen, statistics[0], statistics) + parameter_cost(chosen, statistics[0]);
        }
        return total;
      },
      model);
}

}  // namespace mdlimage::segmentation
