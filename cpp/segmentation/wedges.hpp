#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace mdlimage::segmentation {

// A line through two pixel corners, the upper one first. The first part of its wedge split holds the pixels whose
// centres lie strictly left of it, or above it if it is level.
struct Line {
  int row0, column0, row1, column1;

  // The column, from left to right, at which the second part starts in this row.
  [[nodiscard]] int cut(int row, int left, int right) const {
    const std::int64_t rise = row1 - row0;
    if (rise == 0) return row < row0 ? right : left;
    const std::int64_t scaled = (2 * std::int64_t{row - row0} + 1) * (column1 - column0) + rise - 1;
    const std::int64_t floored = scaled / (2 * rise) - static_cast<int>(scaled % (2 * rise) < 0);
    return static_cast<int>(std::clamp<std::int64_t>(column0 + floored, left, right));
  }

  [[nodiscard]] Line shifted(int rows, int columns) const {
    return {row0 + rows, column0 + columns, row1 + rows, column1 + columns};
  }
};

// The lines between marks on different sides of a block: 80, or 16 on a block of side 2.
std::vector<Line> wedge_lines(int side);

}  // namespace mdlimage::segmentation
