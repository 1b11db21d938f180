#include "segmentation/graph/merge.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <variant>

#include "segmentation/graph/region_codes.hpp"
#include "segmentation/labels/disjoint_sets.hpp"

// An edge's "ratio" is the growth in data cost that merging its two regions would cause, over the cost that it would
// save. A threshold on that ratio rises in fixed steps, called rungs. At each rung, the edges under the threshold are
// tried best first, against the regions as they are by then. Unlike a heap, this does not revisit all the neighbours of
// a large region after each merge.
namespace mdlimage::segmentation {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kFirstRung = -8;
constexpr Index kEdgesPerTask = 512;

// Rungs are half an octave apart up to a ratio of 1, and a quarter above it.
double rung_height(int rung) { return std::exp2(rung / (rung < 0 ? 2.0 : 4.0)); }

// A stable radix sort of (ratio, edge) pairs. Comparisons would be branches that the processor cannot foresee.
void sort_by_ratio(std::vector<std::pair<float, int>>& ranked) {
  constexpr unsigned kDigitBits = 8, kSignBit = 1U << 31U;
  std::vector<std::pair<float, int>> sorted(ranked.size());
  for (unsigned shift = 0; shift < 32 && ranked.size() > 1; shift += kDigitBits) {
    const auto digit = [shift](float ratio) {
      const auto bits = std::bit_cast<std::uint32_t>(ratio);
      return static_cast<std::uint8_t>((bits >= kSignBit ? ~bits : bits | kSignBit) >>
                                       shift);  // in the order of floats
    };
    std::array<int, (1U << kDigitBits) + 1> starts{};
    for (const auto& entry : ranked) ++starts[digit(entry.first) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const auto& entry : ranked) sorted[starts[digit(entry.first)]++] = entry;
    ranked.swap(sorted);
  }
}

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
    ratios_.clear();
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
    if (!rims_.empty()) ratios_.clear();  // a merge also changes the rims of the regions around it
    const Index known = std::ssize(ratios_);
    ratios_.resize(graph_.edges.size());
    for_each_piece(workers_, std::ssize(ratios_) - known, kEdgesPerTask, [&](Index begin, Index end, int) {
      std::vector<double> joined(graph_.width);
      RegionCost cost{};
      for (Index index = known + begin; index < known + end; ++index) {
        const Edge& edge = graph_.edges[index];
        ratios_[index] = either_under(edge.one, edge.other, size)
                             ? static_cast<float>(ratio(edge.one, edge.other, edge, joined, cost))
                             : std::numeric_limits<float>::quiet_NaN();
      }
    });
    std::vector<std::pair<float, int>> ranked(ratios_.size() + 1);
    Index count = 0;
    least_ratio_ = kInfinity;
    for (int index = 0; index < std::ssize(ratios_); ++index) {
      least_ratio_ = std::min<double>(least_ratio_, ratios_[index]);
      ranked[count] = {ratios_[index], index};
      count += static_cast<Index>(ratios_[index] <= height);
    }
    ranked.resize(count);
    sort_by_ratio(ranked);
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
    std::vector<std::uint8_t> has_grown(costs_.size());  // by new label
    Label count = 0;
    for (Label label = 1; label < std::ssize(renamed); ++label) {
      const Label root = sets_.find(label);
      renamed[label] = root == label ? ++count : renamed[root];
      has_grown[renamed[label]] = static_cast<std::uint8_t>(root != label);
      if (root != label || count == label) continue;
      std::copy_n(graph_.of(label), graph_.width, graph_.of(count));
      costs_[count] = costs_[label];
    }
    graph_.statistics.resize(Index{count} * graph_.width);
    costs_.resize(count + 1);
    sets_ = DisjointSets(count + 1);
    for (Label& label : mapping_) label = renamed[label];
    // The edges between regions that did not change come first, and keep their ratios.
    std::vector<Edge>& edges = graph_.edges;
    touched_.resize(edges.size());
    Index kept = 0, moved = 0;
    for (Index index = 0; index < std::ssize(edges); ++index) {
      Edge edge = edges[index];
      edge.one = renamed[edge.one];
      edge.other = renamed[edge.other];
      const Index is_touched = std::max(has_grown[edge.one], has_grown[edge.other]);
      touched_[moved] = edges[kept] = edge;
      ratios_[kept] = ratios_[index];
      moved += is_touched * static_cast<Index>(edge.one != edge.other);
      kept += 1 - is_touched;
    }
    touched_.resize(moved);
    combine_edges(touched_, count, workers_);
    ratios_.resize(kept);
    edges.resize(kept);
    edges.insert(edges.end(), touched_.begin(), touched_.end());
  }

  RegionGraph& graph_;
  const Code& code_;
  const Workers& workers_;
  DisjointSets sets_;
  std::vector<RegionCost> costs_;
  std::vector<Rim> rims_;
  std::vector<float> ratios_;  // of the first edges; the others have yet to be rated
  std::vector<Edge> touched_;
  std::vector<Label> mapping_;
  double least_ratio_ = 0;
  bool stopped_ = false;
};

template <typename Code>
std::vector<Label> merge(RegionGraph& graph, const Code& code, double limit, double min_size, const Workers& workers) {
  Merger merger(graph, code, workers);
  if (limit > 0) merger.merge_up_to(limit);
  if (min_size > 1) merger.merge_smaller_than(min_size);
  combine_edges(graph.edges, graph.count(), workers);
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
