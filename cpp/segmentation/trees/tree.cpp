#include "segmentation/trees/tree.hpp"

#include <algorithm>
#include <cmath>

#include "segmentation/trees/pixel_rows.hpp"

namespace mdlimage::segmentation {
namespace {

// Most leaves are narrow, so this avoids the long preamble of a general fill.
void fill_row(Label* row, int left, int right, Label label) {
  if (right - left >= lanes::kLanes) {
    const lanes::Ints labels = label - lanes::Ints{};
    for (; left + lanes::kLanes < right; left += lanes::kLanes) lanes::store(row + left, labels);
    lanes::store(row + right - lanes::kLanes, labels);
  } else if (left < right) {
    for (int step = 0; step < lanes::kLanes - 1; ++step) row[std::min(left + step, right - 1)] = label;
  }
}

void paint_node(const Node& given, Grid<Label> labels) {
  const Node node = given;  // a copy, which the labels cannot alias
  const Box& box = node.box;
  for (int row = box.top; row < box.bottom; ++row) {
    const int cut = node.split == kWedge ? node.wedge.cut(row, box.left, box.right) : box.right;
    fill_row(labels.row(row), box.left, cut, node.label);
    fill_row(labels.row(row), cut, box.right, node.label + 1);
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
  if (!tree.may_have_gaps) return count;
  for_each_piece(workers, labels.rows, rows_per_task(labels.columns), [&](Index top, Index bottom, int) {
    if (!has_invalid_pixels(image, {static_cast<int>(top), 0, static_cast<int>(bottom), labels.columns})) return;
    const Index begin = top * labels.columns, end = bottom * labels.columns;
    std::transform(labels.data + begin, labels.data + end, image.data + begin, labels.data + begin,
                   [](Label label, float value) { return label * static_cast<Label>(!std::isnan(value)); });
  });
  return count;
}

}  // namespace mdlimage::segmentation
