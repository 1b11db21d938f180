#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "segmentation/labels/grid.hpp"
#include "segmentation/models/pixel_model.hpp"
#include "segmentation/trees/wedges.hpp"

namespace mdlimage::segmentation {

constexpr double kImpossible = std::numeric_limits<double>::infinity();

enum Split : std::int32_t { kLeaf, kWedge, kFourWay, kHorizontal, kVertical };

struct Node {
  std::int32_t parent = -1;
  Box box{};
  std::int32_t split = kLeaf;
  Line wedge{};     // in the image's coordinates
  Label label = 0;  // of a leaf, or of a wedge's first part; its second part has the next
  double whole = kImpossible;
  double two_way = kImpossible;  // stays so if no such split exists, or a bound rules them all out
  double four_way = kImpossible;
};

// The choice of a WDDP node that has the shortest code. Of equal ones, it takes the simplest.
inline Split shortest_split(const Node& node) {
  if (node.four_way < std::min(node.whole, node.two_way)) return kFourWay;
  return node.two_way < node.whole ? kWedge : kLeaf;
}

// Parents come before their children. Blocks without a valid pixel are left out.
struct Tree {
  std::vector<Node> nodes;
  double description_length = 0;
};

// The paper's trees cover the image with one root and charge half of log(pixels) for each parameter.
// Seeds for merging are a forest of small trees, whose parameters are cheaper so that no boundary is missed.
// WDDP's seeds are no smaller than 4 x 4 pixels, unless they are fine.
enum class Purpose { kPartition, kSeeds, kFineSeeds };

constexpr double kSeedParameterCost = 1.5;
constexpr double kSeedLeafCost = 1;

// Wedgelet-decorated dyadic partitioning: the shortest code over all pruned quadtrees.
Tree wddp(const Image& image, const PixelModel& model, Purpose purpose, const Workers& workers);

// Adaptive recursive partitioning: greedy two-way and four-way splits into rectangles.
Tree arp(const Image& image, const PixelModel& model, Purpose purpose, const Workers& workers);

// Appends a tree whose indices start at zero, under `parent`.
void graft(std::vector<Node>& nodes, std::span<const Node> branch, int parent);

std::size_t count_nodes(std::span<const Tree> trees);

// Numbers the leaves from 1 in the order of their nodes, and writes them out. Returns how many there are.
Label paint_leaves(Tree& tree, const Image& image, Grid<Label> labels, const Workers& workers);

}  // namespace mdlimage::segmentation
