#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <variant>
#include <vector>

#include "segmentation/trees/tile_search.hpp"
#include "segmentation/trees/tree.hpp"
#include "segmentation/trees/wedge_sums.hpp"

// Blocks up to the size of a tile are searched in lanes. The few larger ones are searched in double precision.
namespace mdlimage::segmentation {
namespace {

using Branch = std::vector<Node>;

constexpr int kFirstSeedWedgeLevel = 3;

double shortest(const Node& node) { return std::min({node.whole, node.two_way, node.four_way}); }

Box block_box(const Image& image, int level, Index index) {
  const int side = side_of(level), across = divide_up(image.columns, side);
  const auto top = static_cast<int>(index / across) * side, left = static_cast<int>(index % across) * side;
  return {top, left, std::min(top + side, image.rows), std::min(left + side, image.columns)};
}

// The best tree of each tile, in raster order.
template <typename Model>
std::vector<Branch> search_tiles(const Image& image, const Model& model, double leaf_cost, int first_wedge_level,
                                 int top_level, const Workers& workers) {
  std::vector<Branch> branches(Index{divide_up(image.rows, kTile)} * divide_up(image.columns, kTile));
  std::vector<std::optional<TileSearch<Model>>> searches(workers.threads());
  for_each_piece(workers, std::ssize(branches), lanes::kLanes, [&](Index begin, Index end, int worker) {
    auto& slot = searches[worker];
    TileSearch<Model>& search = slot ? *slot : slot.emplace(image, model, leaf_cost, first_wedge_level);
    typename TileSearch<Model>::Tiles tiles;
    for (int lane = 0; lane < lanes::kLanes; ++lane) {
      tiles[lane] = block_box(image, kTileLevel, std::min(begin + lane, end - 1));
    }
    search.search(tiles, top_level);
    for (int lane = 0; lane < end - begin; ++lane) search.extract(lane, top_level, 0, 0, -1, branches[begin + lane]);
  });
  return branches;
}

// Fills in the codes of a block as one leaf and as its best wedge.
template <typename Model>
void try_wedges(const LeafCode<Model>& code, double leaf_cost, const WedgeSums& sums, Index block, Node& node) {
  const double* total = sums.total(block);
  node.whole = code(total) + leaf_cost;
  const double overhead = 2 * leaf_cost + std::log(sums.lines.size());
  std::vector<double> second(sums.width);
  for (int wedge = 0; wedge < std::ssize(sums.lines); ++wedge) {
    const double* first = sums.first_part(block, wedge);
    for (int k = 0; k < sums.width; ++k) second[k] = total[k] - first[k];
    if (std::min(first[0], second[0]) < Model::kMinCount) continue;
    const double cost = code(first) + code(second.data()) + overhead;
    if (cost < node.two_way) {
      node.two_way = cost;
      node.wedge = sums.lines[wedge].shifted(node.box.top, node.box.left);
    }
  }
}

// The best tree of each block of one level, from those of the level below.
template <typename Model>
std::vector<Branch> join_level(const Image& image, const Model& model, double leaf_cost, const WedgeSums& sums,
                               const std::vector<Branch>& below, const Workers& workers) {
  const int half = side_of(sums.level - 1), across = divide_up(image.columns, half);
  const LeafCode code(model, 0);
  std::vector<Branch> branches(sums.blocks);
  for_each_piece(workers, sums.blocks, 16, [&](Index begin, Index end, int) {
    for (Index block = begin; block < end; ++block) {
      if (sums.total(block)[0] == 0) continue;
      Node node{.box = block_box(image, sums.level, block), .four_way = 0};
      std::vector<const Branch*> children;
      for (int top = node.box.top; top < node.box.bottom; top += half) {
        for (int left = node.box.left; left < node.box.right; left += half) {
          const Branch& child = below[Index{top / half} * across + left / half];
          if (child.empty()) continue;
          children.push_back(&child);
          node.four_way += shortest(child.front());
        }
      }
      try_wedges(code, leaf_cost, sums, block, node);
      node.split = node.four_way < std::min(node.whole, node.two_way) ? kFourWay
                   : node.two_way < node.whole                        ? kWedge
                                                                      : kLeaf;
      if (node.split != kWedge) node.wedge = {};
      branches[block].push_back(node);
      if (node.split != kFourWay) continue;
      for (const Branch* child : children) graft(branches[block], *child, 0);
    }
  });
  return branches;
}

template <typename Model>
Tree search(const Image& image, const Model& model, Purpose purpose, const Workers& workers) {
  const auto top_level =
      static_cast<int>(std::bit_width(static_cast<unsigned>(std::max(image.rows, image.columns) - 1)));
  const int tile_level = std::min(top_level, kTileLevel);
  std::vector<Branch> branches;
  if (purpose != Purpose::kPartition) {
    const double leaf_cost = kSeedLeafCost + kSeedParameterCost * parameter_count(model);
    const int first_wedge_level = purpose == Purpose::kSeeds && top_level > kTileLevel ? kFirstSeedWedgeLevel : 0;
    branches = search_tiles(image, model, leaf_cost, first_wedge_level, tile_level, workers);
  } else {
    const auto valid = std::count_if(image.data, image.data + image.size(), [](float x) { return !std::isnan(x); });
    const double leaf_cost = 0.5 * parameter_count(model) * std::log(valid);
    branches = search_tiles(image, model, leaf_cost, 0, tile_level, workers);
    for (const WedgeSums& sums : sum_wedges(image, Model::kMoments, kTileLevel + 1, top_level, workers)) {
      branches = join_level(image, model, leaf_cost, sums, branches, workers);
    }
  }
  Tree tree;
  std::size_t count = 0;
  for (const Branch& branch : branches) count += branch.size();
  tree.nodes.reserve(count);
  for (const Branch& branch : branches) {
    if (!branch.empty()) tree.description_length += shortest(branch.front());
    graft(tree.nodes, branch, -1);
  }
  return tree;
}

}  // namespace

Tree wddp(const Image& image, const PixelModel& model, Purpose purpose, const Workers& workers) {
  return std::visit([&](const auto& chosen) { return search(image, chosen, purpose, workers); }, model);
}

}  // namespace mdlimage::segmentation
