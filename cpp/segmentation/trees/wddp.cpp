#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <variant>
#include <vector>

#include "segmentation/trees/pixel_rows.hpp"
#include "segmentation/trees/tile_search.hpp"
#include "segmentation/trees/tree.hpp"
#include "segmentation/trees/wedge_sums.hpp"

// WDDP works upwards through a quadtree, and keeps for each block the shortest of three codes: one leaf, the best
// wedge, or its four children. Blocks up to the size of a tile are searched in float. The few larger ones are settled
// in double.
namespace mdlimage::segmentation {
namespace {

constexpr int kFirstSeedWedgeLevel = 3;

// The best tree of each block of one level, in raster order. A block without a valid pixel has no nodes. Above the
// tiles, a tree holds only its root, and its children are found in the level below.
using Level = std::vector<Tree>;

Box block_box(const Image& image, int level, Index index) {
  const int side = side_of(level), across = divide_up(image.columns, side);
  const auto top = static_cast<int>(index / across) * side, left = static_cast<int>(index % across) * side;
  return {top, left, std::min(top + side, image.rows), std::min(left + side, image.columns)};
}

// Calls visit(index) with the index of each child of a block, in the level below the block's.
template <typename Visit>
void for_each_child(const Image& image, int level, const Box& box, const Visit& visit) {
  const int half = side_of(level - 1), across = divide_up(image.columns, half);
  for (int top = box.top; top < box.bottom; top += half) {
    for (int left = box.left; left < box.right; left += half) visit(Index{top / half} * across + left / half);
  }
}

double shortest(const Node& node) { return std::min({node.whole, node.two_way, node.four_way}); }

template <typename Model>
Level search_tiles(const Image& image, const Model& model, double leaf_cost, int first_wedge_level, int top_level,
                   const Workers& workers) {
  Level trees(Index{divide_up(image.rows, kTile)} * divide_up(image.columns, kTile));
  std::vector<std::optional<TileSearch<Model>>> searches(workers.threads());
  for_each_piece(workers, std::ssize(trees), lanes::kLanes, [&](Index begin, Index end, int worker) {
    auto& slot = searches[worker];
    TileSearch<Model>& search = slot ? *slot : slot.emplace(image, model, leaf_cost, first_wedge_level);
    Tiles tiles;
    for (int lane = 0; lane < lanes::kLanes; ++lane) {
      tiles[lane] = block_box(image, kTileLevel, std::min(begin + lane, end - 1));
    }
    search.search(tiles, top_level);
    for (int lane = 0; lane < end - begin; ++lane) {
      Tree& tree = trees[begin + lane];
      tree.nodes = search.tree_of(lane, top_level);
      if (!tree.nodes.empty()) tree.description_length = shortest(tree.nodes.front());
    }
  });
  return trees;
}

// Fills in the code of a large block as one leaf, and as its best wedge if that beats the node's other codes.
template <typename Model>
void try_wedges(const LeafCode<Model>& code, double leaf_cost, const WedgeSums& sums, Index block, Node& node) {
  std::vector<double> total(sums.width), first(sums.width), second(sums.width);
  for (int k = 0; k < sums.width; ++k) total[k] = sums.total(block, k);
  node.whole = code(total.data()) + leaf_cost;
  const double overhead = 2 * leaf_cost + std::log(kMostWedges);
  // No wedge costs less than its estimate plus this.
  const double least_added =
      overhead + 2 * code.size_cost(Model::kMinCount) - rounding_error(code.model, total[0], node.whole);
  double known = std::min(node.whole, node.four_way);
  for (int begin = 0; begin < kMostWedges; begin += lanes::kLanes) {
    const lanes::Floats estimates =
        estimate_two_way(code.model, sums.first_parts(block, 0) + begin, WedgeSums::kStride, total.data());
    for (int lane = 0; lane < lanes::kLanes; ++lane) {
      if (estimates[lane] + least_added >= known) continue;
      for (int k = 0; k < sums.width; ++k) {
        first[k] = sums.first_parts(block, k)[begin + lane];
        second[k] = total[k] - first[k];
      }
      const double cost = code(first.data()) + code(second.data()) + overhead;
      if (cost >= known) continue;
      node.two_way = known = cost;
      node.wedge = sums.lines[begin + lane].shifted(node.box.top, node.box.left);
    }
  }
}

template <typename Model>
Level join_level(const Image& image, const Model& model, double leaf_cost, const WedgeSums& sums, const Level& below,
                 const Workers& workers) {
  const LeafCode code(model, Model::kMinCount);
  Level trees(sums.blocks);
  for_each_piece(workers, sums.blocks, 256, [&](Index begin, Index end, int) {
    for (Index block = begin; block < end; ++block) {
      if (sums.total(block, 0) == 0) continue;
      Node node{.box = block_box(image, sums.level, block), .four_way = 0};
      for_each_child(image, sums.level, node.box,
                     [&](Index child) { node.four_way += below[child].description_length; });
      try_wedges(code, leaf_cost, sums, block, node);
      node.split = shortest_split(node);
      trees[block] = {{node}, shortest(node)};
    }
  });
  return trees;
}

// Appends the whole tree of a block of the last of these levels. The first level is that of the tiles.
void assemble(const Image& image, std::span<const Level> levels, Index block, int parent, std::vector<Node>& nodes) {
  const std::vector<Node>& own = levels.back()[block].nodes;
  const auto root = static_cast<int>(nodes.size()), below = static_cast<int>(levels.size()) - 1;
  graft(nodes, own, parent);
  if (below == 0 || own.empty() || own.front().split != kFourWay) return;
  for_each_child(image, kTileLevel + below, own.front().box,
                 [&](Index child) { assemble(image, levels.first(below), child, root, nodes); });
}

Index count_valid_pixels(const Image& image, const Workers& workers) {
  std::vector<Index> invalid(workers.threads());
  for_each_piece(workers, image.rows, 4 * rows_per_task(image.columns), [&](Index top, Index bottom, int worker) {
    invalid[worker] += count_invalid_pixels(image, {static_cast<int>(top), 0, static_cast<int>(bottom), image.columns});
  });
  return image.size() - std::reduce(invalid.begin(), invalid.end());
}

template <typename Model>
std::vector<Level> search(const Image& image, const Model& model, Purpose purpose, Index valid,
                          const Workers& workers) {
  const auto top_level =
      static_cast<int>(std::bit_width(static_cast<unsigned>(std::max(image.rows, image.columns) - 1)));
  const double leaf_cost = purpose == Purpose::kPartition ? 0.5 * parameter_count(model) * std::log(valid)
                                                          : kSeedLeafCost + kSeedParameterCost * parameter_count(model);
  const int first_wedge_level = purpose == Purpose::kSeeds && top_level > kTileLevel ? kFirstSeedWedgeLevel : 0;
  std::vector<Level> levels;
  levels.push_back(search_tiles(image, model, leaf_cost, first_wedge_level, std::min(top_level, kTileLevel), workers));
  if (purpose != Purpose::kPartition) return levels;
  for (const WedgeSums& sums :
       sum_wedges(image, valid < image.size(), Model::kMoments, kTileLevel + 1, top_level, workers)) {
    levels.push_back(join_level(image, model, leaf_cost, sums, levels.back(), workers));
  }
  return levels;
}

}  // namespace

Tree wddp(const Image& image, const PixelModel& model, Purpose purpose, const Workers& workers) {
  const Index valid = purpose == Purpose::kPartition ? count_valid_pixels(image, workers) : 0;  // seeds do not need it
  const std::vector<Level> levels =
      std::visit([&](const auto& chosen) { return search(image, chosen, purpose, valid, workers); }, model);
  Tree forest;
  forest.may_have_gaps = valid < image.size();
  std::size_t most_nodes = 0;
  for (const Level& level : levels) most_nodes += count_nodes(level);
  forest.nodes.reserve(most_nodes);
  for (Index root = 0; root < std::ssize(levels.back()); ++root) {
    assemble(image, levels, root, -1, forest.nodes);
    forest.description_length += levels.back()[root].description_length;
  }
  return forest;
}

}  // namespace mdlimage::segmentation
