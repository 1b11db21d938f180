#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "segmentation/trees/split_search.hpp"
#include "segmentation/trees/tree.hpp"

// Large blocks are split a generation at a time. After that, the whole branch of each small block is one task, which
// keeps its part of the integral image in the cache. Nothing recurses, because stripes make a tree very deep.
namespace mdlimage::segmentation {
namespace {

constexpr int kSeedTile = 32;
constexpr int kTabulated = 1025;      // the pixel counts up to which logarithms and size costs are looked up
constexpr Index kSmallBlock = 65536;  // pixels

// Grows trees, one at a time. It is aligned so that the splitters of two threads share no cache line.
template <typename Model>
class alignas(128) Splitter {
 public:
  Splitter(const LeafCode<Model>& code, std::span<const double> logs, Purpose purpose, const Workers& workers)
      : search_(code, workers), logs_(logs), parameters_(parameter_count(code.model)), purpose_(purpose) {}

  // Returns the tree of a block. Unless `all` is set, only its root is decided, and its children are left as leaves.
  // The description length counts the decided nodes.
  Tree grow(const IntegralImage& integral, const Box& box, bool all) {
    nodes_.assign(1, {.box = box, .whole = search_.leaf_cost(integral, box)});
    double length = 0;
    for (waiting_.assign(1, 0); !waiting_.empty();) {
      const int index = waiting_.back(), known = static_cast<int>(nodes_.size());
      waiting_.pop_back();
      length += split(integral, index);
      for (int child = known; all && child < std::ssize(nodes_); ++child) waiting_.push_back(child);
    }
    return {nodes_, length};
  }

 private:
  [[nodiscard]] double log_of(double count) const {
    return count < static_cast<double>(logs_.size()) ? logs_[static_cast<int>(count)] : std::log(count);
  }

  // Decides one node, and appends its children. Returns the nats that it adds to the description.
  double split(const IntegralImage& integral, int index) {
    Node& node = nodes_[index];
    const Box box = node.box;
    const double count = integral.count(box);
    if (count < 2 * Model::kMinCount) return node.whole;
    const double statistics =
        parameters_ * (purpose_ == Purpose::kPartition ? 0.5 * log_of(count) : kSeedParameterCost);
    const double row = log_of(box.rows() - 1), column = log_of(box.columns() - 1);
    const Overheads overheads{row + statistics, column + statistics, row + column + 3 * statistics};
    search_.start(integral, box, node.whole, overheads);
    const Candidate two_way = search_.best_two_way();
    const Candidate four_way = search_.best_four_way(std::min(node.whole, two_way.cost));
    node.two_way = two_way.cost;
    node.four_way = four_way.cost;
    const Candidate& best = four_way.cost < two_way.cost ? four_way : two_way;
    if (best.cost == kImpossible) return node.whole;
    node.split = best.column == box.right ? kHorizontal : best.row == box.bottom ? kVertical : kFourWay;
    const std::array<Box, 4> parts = quarters(box, best.row, best.column);
    for (int part = 0; part < 4; ++part) {
      if (parts[part].rows() == 0 || parts[part].columns() == 0) continue;
      Node& child = nodes_.emplace_back();
      child.parent = index;
      child.box = parts[part];
      child.whole = best.parts[part];
    }
    return overheads.of(box, best.row, best.column);
  }

  SplitSearch<Model> search_;
  std::span<const double> logs_;
  double parameters_;
  Purpose purpose_;
  std::vector<Node> nodes_;
  std::vector<int> waiting_;
};

Index area_of(const Box& box) { return Index{box.rows()} * box.columns(); }

bool is_small(const Box& box) { return area_of(box) <= kSmallBlock; }

// In this order, the threads finish at nearly the same time.
std::vector<Node> largest_first(std::vector<Node> nodes) {
  std::ranges::stable_sort(nodes, std::ranges::greater(), [](const Node& node) { return area_of(node.box); });
  return nodes;
}

template <typename Model>
Tree partition(const Image& image, const Model& model, std::span<Splitter<Model>> splitters, const Workers& workers) {
  const Box all{0, 0, image.rows, image.columns};
  const IntegralImage integral(image, Model::kMoments, all, workers);
  const auto grow_each = [&](const std::vector<Node>& roots) {
    std::vector<Tree> trees(roots.size());
    workers.for_each(roots.size(), [&](std::size_t task, int worker) {
      trees[task] = splitters[worker].grow(integral, roots[task].box, is_small(roots[task].box));
    });
    return trees;
  };
  Tree tree{{}, 0.5 * parameter_count(model) * std::log(integral.count(all))};
  tree.may_have_gaps = integral.count(all) < static_cast<double>(image.size());
  std::vector<Node> small, large;
  (is_small(all) ? small : large).push_back({.box = all});
  while (!large.empty()) {
    const std::vector<Node> generation = largest_first(std::exchange(large, {}));
    const std::vector<Tree> families = grow_each(generation);
    for (std::size_t task = 0; task < generation.size(); ++task) {
      const std::span<const Node> family = families[task].nodes;
      for (const Node& child : family.subspan(1)) {
        (is_small(child.box) ? small : large).push_back({static_cast<int>(tree.nodes.size()), child.box});
      }
      graft(tree.nodes, family.first(1), generation[task].parent);
      tree.description_length += families[task].description_length;
    }
  }
  small = largest_first(std::move(small));
  const std::vector<Tree> branches = grow_each(small);
  tree.nodes.reserve(tree.nodes.size() + count_nodes(branches));
  for (std::size_t task = 0; task < small.size(); ++task) {
    graft(tree.nodes, branches[task].nodes, small[task].parent);
    tree.description_length += branches[task].description_length;
  }
  return tree;
}

template <typename Model>
Tree seed(const Image& image, std::span<Splitter<Model>> splitters, const Workers& workers) {
  const int across = divide_up(image.columns, kSeedTile);
  std::vector<Tree> trees(Index{divide_up(image.rows, kSeedTile)} * across);
  for_each_piece(workers, std::ssize(trees), 1, [&](Index tile, Index, int worker) {
    const int top = static_cast<int>(tile / across) * kSeedTile, left = static_cast<int>(tile % across) * kSeedTile;
    const Box area{top, left, std::min(top + kSeedTile, image.rows), std::min(left + kSeedTile, image.columns)};
    const IntegralImage integral(image, Model::kMoments, area, Workers());
    if (integral.count(area) > 0) trees[tile] = splitters[worker].grow(integral, area, true);
  });
  Tree forest;
  forest.nodes.reserve(count_nodes(trees));
  for (const Tree& tree : trees) graft(forest.nodes, tree.nodes, -1);
  return forest;
}

template <typename Model>
Tree search(const Image& image, const Model& model, Purpose purpose, const Workers& workers) {
  const LeafCode code(model, kTabulated);
  std::vector<double> logs(kTabulated);  // the entry for 0 stays 0, for a block with no place to split one way
  for (int count = 1; count < kTabulated; ++count) logs[count] = std::log(count);
  std::vector<Splitter<Model>> splitters(workers.threads(), {code, logs, purpose, workers});
  return purpose == Purpose::kPartition ? partition<Model>(image, model, splitters, workers)
                                        : seed<Model>(image, splitters, workers);
}

}  // namespace

Tree arp(const Image& image, const PixelModel& model, Purpose purpose, const Workers& workers) {
  return std::visit([&](const auto& chosen) { return search(image, chosen, purpose, workers); }, model);
}

}  // namespace mdlimage::segmentation
