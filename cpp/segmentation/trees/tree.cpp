#include "segmentation/trees/tree.hpp"

#include <algorithm>
#include <cmath>

#include "segmentation/trees/pixel_rows.hpp"

namespace mdlimage::segmentation {
namespace {

void paint_node(const Node& node, Grid<Label> labels) {
  const Box box = node.box;
  const Label first = node.label;
  for (int row = box.top; row < box.bottom; ++row) {
    Label* out = labels.row(row);
    const int cut = node.split == kWedge ? node.wedge.cut(row, box.left, box.right) : box.right;
    for (int column = box.left; column < box.right; ++column) out[column] = first + static_cast<Label>(column >= cut);
  }
}

}  // namespace

void graft(std::vector<Node>& nodes, std::span<const Node> branch, int parent) {
  const auto start = static_cast<int>(nodes.size());
  for (Node node : branch) {
    node.parent = node.parent < 0 ? parent : node.parent + start;
    nodes.push_back(node);
  }
}

std::size_t count_nodes(std::span<const Tree> trees) {
  std::size_t count = 0;
  for (const Tree& tree : trees) count += tree.nodes.size();
  return count;
}

Label paint_leaves(Tree& tree, const Image& image, Grid<Label> labels, const Workers& workers) {
  Label count = 0;
  for (Node& node : tree.nodes) {
    if (node.split != kLeaf && node.split != kWedge) continue;
    node.label = count + 1;
    count += node.split == kWedge ? 2 : 1;
  }
  for_each_piece(workers, std::ssize(tree.nodes), 512, [&](Index begin, Index end, int) {
    for (Index index = begin; index < end; ++index) {
      if (tree.nodes[index].label != 0) paint_node(tree.nodes[index], labels);
    }
  });
  for_each_piece(workers, labels.rows, rows_per_task(labels.columns), [&](Index top, Index bottom, int) {
    if (!has_invalid_pixels(image, {static_cast<int>(top), 0, static_cast<int>(bottom), labels.columns})) return;
    for (Index pixel = top * labels.columns; pixel < bottom * labels.columns; ++pixel) {
      labels.data[pixel] = std::isnan(image.data[pixel]) ? 0 : labels.data[pixel];
    }
  });
  return count;
}

}  // namespace mdlimage::segmentation
