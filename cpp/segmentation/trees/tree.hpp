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

// One block of a tree.
struct Node {
  std::int32_t parent = -1;
  Box box{};
  std::int32_t split = kLeaf;
  Line wedge{};     // in the image's coordinates
  Label label = 0;  // of a leaf, or of a wedge's first part; its second part has the next
  // The block's code lengths as a leaf and under its best splits. A split that does not exist is impossible, and so is
  // one that the search has ruled out without costing it.
  double whole = kImpossible;
  double two_way = kImpossible;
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
  bool may_have_gaps = true;  // false if the search has seen that every pixel is valid
};

// What a tree is for. A partition is the paper's tree: it has one root, and charges half of log(pixels) for each
// parameter. Seeds are the pieces that `segment` goes on to merge. They form a forest of small trees, whose parameters
// are cheaper so that no boundary is missed. Unless they are fine, WDDP's seeds have no single pixels or small wedges.
enum class Purpose { kPartition, kSeeds, kFineSeeds };

// The nats that a seed pays for each parameter, and in WDDP for each leaf.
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
