#include "segmentation/trees/wedges.hpp"

#include <cstddef>
#include <utility>

namespace mdlimage::segmentation {

std::vector<Line> wedge_lines(int side) {
  const int spacing = std::max(1, side / 4);
  const auto on_rim = [side](int coordinate) { return coordinate == 0 || coordinate == side; };
  std::vector<std::pair<int, int>> marks;
  for (int row = 0; row <= side; row += spacing) {
    for (int column = 0; column <= side; column += spacing) {
      if (on_rim(row) || on_rim(column)) marks.emplace_back(row, column);
    }
  }
  std::vector<Line> lines;
  for (std::size_t first = 0; first < marks.size(); ++first) {
    for (std::size_t second = first + 1; second < marks.size(); ++second) {
      const auto [row0, column0] = marks[first];
      const auto [row1, column1] = marks[second];
      const bool along_rim = (row0 == row1 && on_rim(row0)) || (column0 == column1 && on_rim(column0));
      if (!along_rim) lines.push_back({row0, column0, row1, column1});
    }
  }
  return lines;
}

}  // namespace mdlimage::segmentation
