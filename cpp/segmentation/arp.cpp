#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <variant>
#include <vector>

#include "segmentation/split_search.hpp"
#include "segmentation/tree.hpp"

// The tree grows a generation at a time, without recursion: a striped image needs a generation for each stripe.
namespace mdlimage::segmentation {
namespace {

constexpr int kSeedTile = 32;

struct Decision {
  Candidate split;
  double overhead = 0;
};

// Fills in a node's competing code lengths and its kind of split.
template <typename Model>
Decision decide(SplitSearch<Model>& search, double parameters, Purpose purpose, Node& node) {
  node.whole = search.start(node.box);
  if (search.count() < 2 * Model::kMinCount) return {};
  const double statistics =
      purpose == Purpose::kSeeds ? kSeedParameterCost * parameters : 0.5 * parameters * std::log(search.count());
  const double row = std::log(std::max(1, node.box.rows() - 1)), column = std::log(std::max(1, node.box.columns() - 1));
  const std::array<double, 3> overheads{row + statistics, column + statistics, row + column + 3 * statistics};
  const std::array<Candidate, 3> splits{search.best_horizontal(overheads[0]), search.best_vertical(overheads[1]),
                                        search.best_four_way(overheads[2])};
  node.two_way = std::min(splits[0].cost, splits[1].cost);
  node.four_way = splits[2].cost;
  const auto best = std::ranges::min_element(splits, {}, &Candidate::cost) - splits.begin();
  if (splits[best].cost >= node.whole) return {};
  node.split = std::array{kHorizontal, kVertical, kFourWay}[best];
  return {splits[best], overheads[best]};
}

// `run(count, work)` calls work(begin, end, worker) on pieces of a generation.
template <typename Model, typename Run>
Tree grow(const Image& image, const Model& model, const Box& area, Purpose purpose, const Workers& workers,
          const Run& run) {
  const IntegralImage integral(image, Model::kMoments, area, workers);
  std::vector<double> statistics(integral.width());
  integral.sum(area, statistics.data());
  if (statistics[0] == 0) return {};
  Tree tree{{{.box = area}}, 0.5 * parameter_count(model) * std::log(statistics[0])};
  std::vector<std::optional<SplitSearch<Model>>> searches(workers.threads());
  std::vector<Decision> decisions;
  for (Index first = 0; first < std::ssize(tree.nodes); first += std::ssize(decisions)) {
    decisions.assign(tree.nodes.size() - first, {});
    run(std::ssize(decisions), [&](Index begin, Index end, int worker) {
      auto& slot = searches[worker];
      SplitSearch<Model>& search = slot ? *slot : slot.emplace(integral, model, workers);
      for (Index index = begin; index < end; ++index) {
        decisions[index] = decide(search, parameter_count(model), purpose, tree.nodes[first + index]);
      }
    });
    for (Index index = 0; index < std::ssize(decisions); ++index) {
      const Node node = tree.nodes[first + index];
      const Decision& decision = decisions[index];
      tree.description_length += node.split == kLeaf ? node.whole : decision.overhead;
      if (node.split == kLeaf) continue;
      for (const Box& part : quarters(node.box, decision.split.row, decision.split.column)) {
        if (part.rows() > 0 && part.columns() > 0) tree.nodes.push_back({static_cast<int>(first + index), part});
      }
    }
  }
  return tree;
}

template <typename Model>
Tree search(const Image& image, const Model& model, Purpose purpose, const Workers& workers) {
  if (purpose == Purpose::kPartition) {
    return grow(image, model, {0, 0, image.rows, image.columns}, purpose, workers,
                [&](Index count, const auto& work) { for_each_piece(workers, count, 1 + count / 256, work); });
  }
  const int across = divide_up(image.columns, kSeedTile);
  std::vector<Tree> trees(Index{divide_up(image.rows, kSeedTile)} * across);
  for_each_piece(workers, std::ssize(trees), 1, [&](Index tile, Index, int) {
    const int top = static_cast<int>(tile / across) * kSeedTile, left = static_cast<int>(tile % across) * kSeedTile;
    const Box area{top, left, std::min(top + kSeedTile, image.rows), std::min(left + kSeedTile, image.columns)};
    trees[tile] = grow(image, model, area, purpose, workers, [](Index count, const auto& work) { work(0, count, 0); });
  });
  Tree forest;
  for (const Tree& tree : trees) {
    graft(forest.nodes, tree.nodes, -1);
    forest.description_length += tree.description_length;
  }
  return forest;
}

}  // namespace

Tree arp(const Image& image, const PixelModel& model, Purpose purpose, const Workers& workers) {
  return std::visit([&](const auto& chosen) { return search(image, chosen, purpose, workers); }, model);
}

}  // namespace mdlimage::segmentation
