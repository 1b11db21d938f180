#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <variant>
#include <vector>

#include "segmentation/trees/split_search.hpp"
#include "segmentation/trees/tree.hpp"

// Large blocks are split a generation at a time. A small block's whole branch is one task, which keeps its part of the
// integral image in cache. Nothing recurses: a striped image needs a generation for each stripe.
namespace mdlimage::segmentation {
namespace {

constexpr int kSeedTile = 32;
constexpr Index kSmallBlock = 65536;  // pixels

template <typename Model>
class Splitter {
 public:
  Splitter(const IntegralImage& integral, const LeafCode<Model>& code, Purpose purpose, const Workers& workers)
      : search_(integral, code, workers), parameters_(parameter_count(code.model)), purpose_(purpose) {}

  // Decides one node, and appends its children. Returns the nats that it adds to the description.
  double split(std::vector<Node>& nodes, int index) {
    Node& node = nodes[index];
    const Box box = node.box;
    node.whole = search_.start(box);
    if (search_.count() < 2 * Model::kMinCount) return node.whole;
    const double statistics =
        parameters_ * (purpose_ != Purpose::kPartition ? kSeedParameterCost : 0.5 * std::log(search_.count()));
    const double row = std::log(std::max(1, box.rows() - 1)), column = std::log(std::max(1, box.columns() - 1));
    const std::array<double, 3> overheads{row + statistics, column + statistics, row + column + 3 * statistics};
    std::array<Candidate, 3> splits = search_.best_splits();
    for (int kind = 0; kind < 3; ++kind) splits[kind].cost += overheads[kind];
    node.two_way = std::min(splits[0].cost, splits[1].cost);
    node.four_way = splits[2].cost;
    const auto best = std::ranges::min_element(splits, {}, &Candidate::cost) - splits.begin();
    if (splits[best].cost >= node.whole) return node.whole;
    node.split = std::array{kHorizontal, kVertical, kFourWay}[best];
    for (const Box& part : quarters(box, splits[best].row, splits[best].column)) {
      if (part.rows() > 0 && part.columns() > 0) nodes.push_back({index, part});
    }
    return overheads[best];
  }

  // The tree of a block: all of it, depth first, or only its root with the children left undecided.
  Tree grow(const Box& box, bool all) {
    Tree tree{{{.box = box}}};
    for (std::vector<int> waiting{0}; !waiting.empty();) {
      const int index = waiting.back(), known = static_cast<int>(tree.nodes.size());
      waiting.pop_back();
      tree.description_length += split(tree.nodes, index);
      for (int child = known; all && child < std::ssize(tree.nodes); ++child) waiting.push_back(child);
    }
    return tree;
  }

 private:
  SplitSearch<Model> search_;
  double parameters_;
  Purpose purpose_;
};

bool is_small(const Box& box) { return Index{box.rows()} * box.columns() <= kSmallBlock; }

template <typename Model>
Tree partition(const Image& image, const LeafCode<Model>& code, const Workers& workers) {
  const Box all{0, 0, image.rows, image.columns};
  const IntegralImage integral(image, Model::kMoments, all, workers);
  std::vector<Splitter<Model>> splitters(workers.threads(), {integral, code, Purpose::kPartition, workers});
  Tree tree{{}, 0.5 * parameter_count(code.model) * std::log(integral.count(all))};
  for (std::vector<Node> generation{{.box = all}}, next; !generation.empty(); generation.swap(next)) {
    std::vector<Tree> branches(generation.size());
    workers.for_each(generation.size(), [&](std::size_t task, int worker) {
      branches[task] = splitters[worker].grow(generation[task].box, is_small(generation[task].box));
    });
    next.clear();
    for (std::size_t task = 0; task < generation.size(); ++task) {
      std::vector<Node>& nodes = branches[task].nodes;
      if (!is_small(generation[task].box)) {
        for (const Node& child : std::span(nodes).subspan(1))
          next.push_back({static_cast<int>(tree.nodes.size()), child.box});
        nodes.resize(1);
      }
      graft(tree.nodes, nodes, generation[task].parent);
      tree.description_length += branches[task].description_length;
    }
  }
  return tree;
}

template <typename Model>
Tree seed(const Image& image, const LeafCode<Model>& code, const Workers& workers) {
  const int across = divide_up(image.columns, kSeedTile);
  std::vector<Tree> trees(Index{divide_up(image.rows, kSeedTile)} * across);
  for_each_piece(workers, std::ssize(trees), 1, [&](Index tile, Index, int) {
    const int top = static_cast<int>(tile / across) * kSeedTile, left = static_cast<int>(tile % across) * kSeedTile;
    const Box area{top, left, std::min(top + kSeedTile, image.rows), std::min(left + kSeedTile, image.columns)};
    const IntegralImage integral(image, Model::kMoments, area, workers);
    if (integral.count(area) > 0) trees[tile] = Splitter(integral, code, Purpose::kSeeds, workers).grow(area, true);
  });
  Tree forest;
  for (const Tree& tree : trees) graft(forest.nodes, tree.nodes, -1);
  return forest;
}

template <typename Model>
Tree search(const Image& image, const Model& model, Purpose purpose, const Workers& workers) {
  const LeafCode code(model, kSeedTile * kSeedTile);
  return purpose == Purpose::kPartition ? partition(image, code, workers) : seed(image, code, workers);
}

}  // namespace

Tree arp(const Image& image, const PixelModel& model, Purpose purpose, const Workers& workers) {
  return std::visit([&](const auto& chosen) { return search(image, chosen, purpose, workers); }, model);
}

}  // namespace mdlimage::segmentation
