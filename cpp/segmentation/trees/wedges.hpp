#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace mdlimage::segmentation {

// A line through two pixel corners, the upper one first. The first part of its wedge split holds the pixels whose
// centres lie strictly left of it, or above it if it is level.
struct Line {
  int row0, column0, row1, column1;

  // The column, from left to right, at which the second part starts in this row.
  [[nodiscard]] int cut(int row, int left, int right) const {
    if (row0 == row1) return row < row0 ? right : left;
    // These are whole numbers under 2^53, so a line through a pixel's centre gives an exact quotient.
    const double rise = row1 - row0, run = column1 - column0;
    const auto column = static_cast<int>(std::ceil(((2.0 * (row - row0) + 1) * run - rise) / (2 * rise)));
    return std::min(std::max(column0 + column, left), right);
  }

  [[nodiscard]] Line shifted(int rows, int columns) const {
    return {row0 + rows, column0 + columns, row1 + rows, column1 + columns};
  }
};

constexpr int kMostWedges = 80;

// A block has a mark at every quarter of each side. These are the lines between marks on different sides.
// There are 80, or 16 on a block of side 2.
std::vector<Line> wedge_lines(int side);

}  // namespace mdlimage::segmentation
