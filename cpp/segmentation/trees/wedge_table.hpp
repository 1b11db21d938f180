#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <vector>

#include "segmentation/labels/grid.hpp"
#include "segmentation/trees/wedges.hpp"

namespace mdlimage::segmentation {

// A tile is the largest block that is searched in lanes. Each of its rows has one more running sum than pixels.
constexpr int kTileLevel = 5;
constexpr int kTile = side_of(kTileLevel);
constexpr int kPrefixStride = kTile + 1;

// The distinct wedge splits of the blocks of one size within a tile. The most lopsided ones come last.
struct WedgeTable {
  std::vector<Line> lines;
  std::vector<int> counts;               // the pixels in each line's first part
  std::vector<int> offsets;              // for each line and row: where the first part ends in a tile's running sums
  std::vector<int> count_with_at_least;  // for each number of pixels: how many wedges leave that many on both sides
  float choice_cost = 0;                 // the nats that name one line

  explicit WedgeTable(int side) : count_with_at_least(side * side / 2 + 1) {
    const auto first_count = [side](const Line& line) {
      int count = 0;
      for (int row = 0; row < side; ++row) count += line.cut(row, 0, side);
      return count;
    };
    const auto smaller_count = [&](const Line& line) {
      return std::min(first_count(line), side * side - first_count(line));
    };
    std::vector<Line> all = wedge_lines(side);
    std::ranges::stable_sort(all, std::ranges::greater(), smaller_count);
    choice_cost = static_cast<float>(std::log(all.size()));
    std::set<std::vector<int>> seen;
    for (const Line& line : all) {
      std::vector<int> ends(side);
      for (int row = 0; row < side; ++row) ends[row] = row * kPrefixStride + line.cut(row, 0, side);
      if (!seen.insert(ends).second) continue;
      lines.push_back(line);
      counts.push_back(first_count(line));
      for (int pixels = 0; pixels <= smaller_count(line); ++pixels) ++count_with_at_least[pixels];
      offsets.insert(offsets.end(), ends.begin(), ends.end());
    }
  }

  static const WedgeTable& of_level(int level) {
    static const std::array<WedgeTable, kTileLevel> tables{WedgeTable(2), WedgeTable(4), WedgeTable(8), WedgeTable(16),
                                                           WedgeTable(32)};
    return tables[level - 1];
  }
};

}  // namespace mdlimage::segmentation
