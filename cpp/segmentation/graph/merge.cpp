#include "segmentation/graph/merge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <variant>

#include "segmentation/graph/region_codes.hpp"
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

template <typename Code>
class Merger {
 public:
  Merger(RegionGraph& graph, const Code& code, const Workers& workers)
      : graph_(graph), code_(code), workers_(workers), sets_(graph.count() + 1), costs_(graph.count() + 1) {
    for_each_piece(workers, graph.count(), kEdgesPerTask, [&](Index begin, Index end, int) {
      for (Index region = begin; region < end; ++region) costs_[region + 1] = code_.cost(graph.of(region + 1));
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
  static constexpr bool kHasRims = std::is_same_v<Code, SurfaceCode>;

  void measure_rims() {
    if (!code_.is_blurred()) return;
    rims_.assign(costs_.size(), {});
    for (const Edge& edge : graph_.edges) {
      const double steps = edge.length * code_.contrast(graph_.of(edge.one), graph_.of(edge.other));
      for (const Label end : {edge.one, edge.other}) {
        rims_[end].length += edge.length;
        rims_[end].steps += steps;
      }
    }
  }

  // Leaves the statistics and cost of the union in `joined` and `cost`.
  double ratio(Label one, Label other, const Edge& edge, std::vector<double>& joined, RegionCost& cost) const {
    const double *first = graph_.of(one), *second = graph_.of(other);
    for (int k = 0; k < graph_.width; ++k) joined[k] = first[k] + second[k];
    if constexpr (std::is_same_v<Code, TextureCode>) return code_.ratio(first, second, edge);
    cost = code_.cost(joined.data());
    double growth = cost.data - costs_[one].data - costs_[other].data + edge.evidence;
    if constexpr (kHasRims) {
      if (!rims_.empty()) growth = code_.evidence(growth, {first, second}, {rims_[one], rims_[other]}, edge.length);
    }
    return growth / (edge.cost + costs_[one].parameters + costs_[other].parameters - cost.parameters);
  }

  [[nodiscard]] bool either_under(Label one, Label other, double size) const {
    return std::min(graph_.of(one)[0], graph_.of(other)[0]) < size;
  }

  // The edges at or under `height`, best first.
  std::vector<std::pair<float, int>> rank_edges(double height, double size) {
    std::vector<float> ratios(graph_.edges.size());
    for_each_piece(workers_, std::ssize(ratios), kEdgesPerTask, [&](Index begin, Index end, int) {
      std::vector<double> joined(graph_.width);
      RegionCost cost{};
      for (Index index = begin; index < end; ++index) {
        const Edge& edge = graph_.edges[index];
        ratios[index] = either_under(edge.one, edge.other, size)
                            ? static_cast<float>(ratio(edge.one, edge.other, edge, joined, cost))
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
    if constexpr (kHasRims) measure_rims();
    for (const auto& [ranked_ratio, index] : rank_edges(height, size)) {
      if (++tried % kEdgesPerTask == 0) workers_.checkpoint();
      const Edge& edge = graph_.edges[index];
      const Label one = sets_.find(edge.one), other = sets_.find(edge.other);
      if (one == other || !either_under(one, other, size)) continue;
      RegionCost cost{};
      const double now = ratio(one, other, edge, joined, cost);
      if (now > height) continue;
      stopped_ = now > limit;
      if (stopped_) break;
      if (!rims_.empty()) rims_[std::min(one, other)] = {};  // unknown until the next sweep, so it gets no leeway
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
    for (Edge& edge : graph_.edges) {
      edge.one = renamed[edge.one];
      edge.other = renamed[edge.other];
    }
    combine_edges(graph_.edges, count, workers_);
  }

  RegionGraph& graph_;
  const Code& code_;
  const Workers& workers_;
  DisjointSets sets_;
  std::vector<RegionCost> costs_;
  std::vector<Rim> rims_;
  std::vector<Label> mapping_;
  double least_ratio_ = 0;
  bool stopped_ = false;
};

template <typename Code>
std::vector<Label> merge(RegionGraph& graph, const Code& code, double limit, double min_size, const Workers& workers) {
  Merger merger(graph, code, workers);
  if (limit > 0) merger.merge_up_to(limit);
  if (min_size > 1) merger.merge_smaller_than(min_size);
  return merger.mapping();
}

template <typename Code>
std::vector<double> each_cost(const RegionGraph& graph, const Code& code) {
  std::vector<double> costs;
  for (Label label = 1; label <= graph.count(); ++label) {
    const RegionCost cost = code.cost(graph.of(label));
    costs.push_back(cost.data + cost.parameters);
  }
  return costs;
}

}  // namespace

std::vector<Label> merge_regions(RegionGraph& graph, const PixelModel& model, double limit, double min_size,
                                 const Workers& workers) {
  return std::visit(
      [&]<typename Model>(const Model& chosen) {
        return merge(graph, LevelCode<Model>{chosen}, limit, min_size, workers);
      },
      model);
}

std::vector<Label> merge_regions(RegionGraph& graph, const Surface& surface, double limit, double min_size,
                                 const Workers& workers) {
  return merge(graph, SurfaceCode(surface), limit, min_size, workers);
}

std::vector<Label> merge_by_evidence(RegionGraph& graph, double limit, const Workers& workers) {
  return merge(graph, NoCode{}, limit, 1, workers);
}

std::vector<Label> merge_texture(RegionGraph& graph, const TextureCode& code, const Workers& workers) {
  return merge(graph, code, 1, 1, workers);
}

std::vector<double> region_costs(const RegionGraph& graph, const PixelModel& model) {
  return std::visit([&]<typename Model>(const Model& chosen) { return each_cost(graph, LevelCode<Model>{chosen}); },
                    model);
}

std::vector<double> region_costs(const RegionGraph& graph, const Surface& surface) {
  return each_cost(graph, SurfaceCode(surface));
}

}  // namespace mdlimage::segmentation
