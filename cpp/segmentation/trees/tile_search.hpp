#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "common/lanes.hpp"
#include "segmentation/trees/tree.hpp"
#include "segmentation/trees/wedge_table.hpp"

// The lower levels of WDDP. Each lane holds one tile, so that all lanes try the same wedge on the same block.
namespace mdlimage::segmentation {

template <typename Model>
class TileSearch {
  using Doubles = lanes::Doubles;
  using Floats = lanes::Floats;
  using Ints = lanes::Ints;

 public:
  using Tiles = std::array<Box, lanes::kLanes>;

  TileSearch(const Image& image, const Model& model, double leaf_cost, int first_wedge_level)
      : image_(image),
        model_(model),
        first_wedge_level_(first_wedge_level),
        width_(statistics_width(model)),
        prefix_(width_ * kPlane),
        before_(width_),
        total_(width_),
        blocks_(block_index(0, kTile - 1, kTile - 1) + 1),
        sizes_(kTile * kTile + 1) {
    for (int n = 1; n <= kTile * kTile; ++n) {
      sizes_[n] = {static_cast<float>(coded_count<Model>(n)), 1.0F / n,
                   static_cast<float>(model.size_cost(n) + leaf_cost)};
    }
  }

  // Finds the best tree of each tile, from blocks of the given level down.
  void search(const Tiles& tiles, int level) {
    tiles_ = tiles;
    if (read_tiles()) {
      solve_from<kTileLevel, true>(level);
    } else {
      solve_from<kTileLevel, false>(level);
    }
  }

  // Appends the pruned tree of one block of a lane.
  void extract(int lane, int level, int row, int column, int parent, std::vector<Node>& nodes) const {
    const Box& tile = tiles_[lane];
    if (row >= tile.rows() || column >= tile.columns()) return;
    const Block& block = blocks_[block_index(level, row, column)];
    if (block.choice[lane] == kEmpty) return;
    const int top = tile.top + row, left = tile.left + column, side = side_of(level);
    Node node{.parent = parent,
              .box = {top, left, std::min(top + side, tile.bottom), std::min(left + side, tile.right)},
              .whole = block.whole[lane],
              .two_way = block.wedge[lane],
              .four_way = block.quad[lane]};
    if (node.four_way < std::min(node.whole, node.two_way)) {
      node.split = kFourWay;
    } else if (node.two_way < node.whole) {
      node.split = kWedge;
      node.wedge = WedgeTable::of_level(level).lines[block.choice[lane]].shifted(top, left);
    }
    const auto index = static_cast<int>(nodes.size());
    nodes.push_back(node);
    if (node.split != kFourWay) return;
    for (int child = 0; child < 4; ++child) {
      extract(lane, level - 1, row + child / 2 * side / 2, column + child % 2 * side / 2, index, nodes);
    }
  }

 private:
  static constexpr int kPlane = kTile * kPrefixStride;
  static constexpr int kEmpty = -1;
  static constexpr auto kNever = static_cast<float>(kImpossible);

  struct Block {
    Floats whole, wedge, quad;
    Ints choice;  // the best wedge, or kEmpty
  };

  // What a leaf's cost takes from its pixel count: the same for all lanes, unless some pixels are invalid.
  template <typename Count>
  struct Leaf {
    Size<Floats, Count> size;
    Floats cost;
  };
  struct TabulatedLeaf {
    float coded, inverse, cost;
  };

  struct Solved {
    Floats best;
    Floats bound;  // data cost with a region for every pixel, which no split can beat
  };

  static constexpr int block_index(int level, int row, int column) {
    const int across = kTile / side_of(level);
    return (across * across - 1) / 3 + row / side_of(level) * across + column / side_of(level);
  }

  // Fills the row prefix sums. Returns whether any pixel is invalid or outside the image.
  bool read_tiles() {
    rows_ = columns_ = 0;
    for (const Box& tile : tiles_) {
      rows_ = std::max(rows_, tile.rows());
      columns_ = std::max(columns_, tile.columns());
    }
    Ints gaps{};
    for (int band = 0; band < image_.bands; ++band) {
      for (int row = 0; row < kTile; ++row) {
        const std::array<Floats, kTile> values = read_row(band, row);
        Doubles* out = &prefix_[(1 + band * Model::kMoments) * kPlane + row * kPrefixStride];
        Doubles sum{}, squares{};
        Floats count{};
        for (int column = 0; column < kTile; ++column) {
          const Ints invalid = values[column] != values[column];  // NOLINT(misc-redundant-expression): finds NaN
          gaps |= invalid;
          const Doubles value = lanes::widen(invalid ? Floats{} : values[column]);
          out[column + 1] = sum = sum + value;
          if constexpr (Model::kMoments == 2) out[kPlane + column + 1] = squares = squares + value * value;
          counts_[row * kPrefixStride + column + 1] = count += invalid ? Floats{} : lanes::splat(1);
        }
      }
    }
    return lanes::any(gaps);
  }

  [[nodiscard]] std::array<Floats, kTile> read_row(int band, int row) const {
    std::array<Floats, kTile> values;
    values.fill(lanes::splat(std::numeric_limits<float>::quiet_NaN()));
    for (int lane = 0; lane < lanes::kLanes; ++lane) {
      const Box& tile = tiles_[lane];
      if (row >= tile.rows()) continue;
      const float* source = image_.row(band, tile.top + row) + tile.left;
      const int columns = tile.columns();
#pragma GCC unroll 8
      for (int column = 0; column < columns; ++column) values[column][lane] = source[column];
    }
    return values;
  }

  [[nodiscard]] Leaf<double> leaf_of(int n) const {
    const TabulatedLeaf& leaf = sizes_[n];
    return {{static_cast<double>(n), lanes::splat(leaf.coded), lanes::splat(leaf.inverse)}, lanes::splat(leaf.cost)};
  }

  [[nodiscard]] Leaf<Doubles> leaf_of(Floats n) const {
    Floats cost{};
    for (int lane = 0; lane < lanes::kLanes; ++lane) cost[lane] = sizes_[static_cast<int>(n[lane])].cost;
    const Floats coded = n < float{Model::kMinCount} ? Floats{} : n - float{Model::kLostCount};
    return {{lanes::widen(n), coded, n > 0 ? 1.0F / n : Floats{}}, cost};
  }

  template <int Side, typename Sum>
  static Sum sum_at(const Sum* origin, const int* offsets) {
    Sum even = origin[offsets[0]], odd = origin[offsets[1]];
#pragma GCC unroll 4
    for (int row = 2; row < Side; row += 2) {
      even = even + origin[offsets[row]];
      odd = odd + origin[offsets[row + 1]];
    }
    return even + odd;
  }

  template <int Side, typename Sum>
  static Sum sum_down(const Sum* origin) {
    Sum sum = *origin;
    for (int row = 1; row < Side; ++row) sum = sum + origin[row * kPrefixStride];
    return sum;
  }

  template <int Level, bool Gaps>
  void solve_from(int level) {
    if constexpr (Level > 0) {
      if (level < Level) return solve_from<Level - 1, Gaps>(level);
    }
    solve<Level, Gaps>(0, 0);
  }

  template <int Level, bool Gaps>
  [[gnu::always_inline]] Solved solve(int row, int column) {
    constexpr int kSide = side_of(Level);
    if (Gaps && (row >= rows_ || column >= columns_)) return {Floats{}, Floats{}};
    Solved quad{lanes::splat(kNever), Floats{}};
    if constexpr (Level > 0) {
      if (Level >= first_wedge_level_ - 1) {
        quad.best = Floats{};
        for (int child = 0; child < 4; ++child) {
          const Solved part = solve<Level - 1, Gaps>(row + child / 2 * kSide / 2, column + child % 2 * kSide / 2);
          quad = {quad.best + part.best, quad.bound + part.bound};
        }
      } else {
        quad.bound = lanes::splat(-kNever);
      }
    }

    const int origin = row * kPrefixStride + column;
    const auto count = count_block<kSide, Gaps>(origin);
    const auto leaf = leaf_of(count);
    Floats data{};
    for (int band = 0; kSide * kSide >= Model::kMinCount && band < image_.bands; ++band) {
      const int first = 1 + band * Model::kMoments, last = first + Model::kMoments - 1;
      for (int moment = first; moment <= last; ++moment) {
        before_[moment] = sum_down<kSide>(&prefix_[moment * kPlane + origin]);
        total_[moment] = sum_down<kSide>(&prefix_[moment * kPlane + origin + kSide]) - before_[moment];
      }
      data += band_cost(model_, band, leaf.size, total_[first], total_[last]);
    }
    Block& block = blocks_[block_index(Level, row, column)];
    block.whole = data + leaf.cost;
    block.wedge = lanes::splat(kNever);
    block.quad = quad.best;
    block.choice = Ints{};
    const Floats unsplit = lanes::min(block.whole, block.quad);

    if constexpr (kSide * kSide >= 2 * Model::kMinCount) {
      const Floats least = quad.bound + (2 * sizes_[1].cost + WedgeTable::of_level(Level).choice_cost);
      if (Level >= first_wedge_level_ && (Model::kMinCount > 1 || lanes::any(least < unsplit))) {
        try_wedges<Level, Gaps>(origin, count, block);
      }
    }
    if constexpr (Gaps) block.choice = count > 0 ? block.choice : kEmpty - Ints{};
    return {lanes::min(unsplit, block.wedge), Level == 0 ? data : quad.bound};
  }

  template <int Side, bool Gaps>
  [[nodiscard]] auto count_block(int origin) const {
    if constexpr (Gaps) {
      return sum_down<Side>(&counts_[origin + Side]) - sum_down<Side>(&counts_[origin]);
    } else {
      return Side * Side;
    }
  }

  template <int Level, bool Gaps, typename Count>
  [[gnu::noinline]] void try_wedges(int origin, Count count, Block& block) const {
    constexpr int kSide = side_of(Level);
    const WedgeTable& table = WedgeTable::of_level(Level);
    const int wedges = table.count_with_at_least(Model::kMinCount);
    std::array<Floats, kMostWedges> costs, counts;
    const auto leaves = [&](int wedge) {
      if constexpr (Gaps) {
        return std::pair(leaf_of(counts[wedge]), leaf_of(count - counts[wedge]));
      } else {
        return std::pair(leaf_of(table.counts[wedge]), leaf_of(count - table.counts[wedge]));
      }
    };
    const Floats count_before = Gaps ? sum_down<kSide>(&counts_[origin]) : Floats{};
    for (int wedge = 0; wedge < wedges; ++wedge) {
      if constexpr (Gaps) counts[wedge] = sum_at<kSide>(&counts_[origin], &table.offsets[wedge * kSide]) - count_before;
      const auto [one, other] = leaves(wedge);
      costs[wedge] = one.cost + other.cost;
      if constexpr (Gaps)
        costs[wedge] = lanes::min(one.size.coded, other.size.coded) > 0 ? costs[wedge] : lanes::splat(kNever);
    }
    for (int band = 0; band < image_.bands; ++band) {
      const int first = 1 + band * Model::kMoments, last = first + Model::kMoments - 1;
      const Doubles *sums = &prefix_[first * kPlane + origin], *all_squares = &prefix_[last * kPlane + origin];
      std::array<Floats, kMostWedges> fits, other_fits;
      for (int wedge = 0; wedge < wedges; ++wedge) {
        const auto [one, other] = leaves(wedge);
        const Doubles sum = sum_at<kSide>(sums, &table.offsets[wedge * kSide]) - before_[first];
        const Doubles squares = sum_at<kSide>(all_squares, &table.offsets[wedge * kSide]) - before_[last];
        fits[wedge] = model_.fit(band, one.size, sum, squares);
        other_fits[wedge] = model_.fit(band, other.size, total_[first] - sum, total_[last] - squares);
      }
      for (int wedge = 0; wedge < wedges; ++wedge) {
        const auto [one, other] = leaves(wedge);
        costs[wedge] +=
            model_.cost(band, one.size.coded, fits[wedge]) + model_.cost(band, other.size.coded, other_fits[wedge]);
      }
    }
    Floats best = lanes::splat(kNever);
    Ints choice{};
    for (int wedge = 0; wedge < wedges; ++wedge) {
      choice = costs[wedge] < best ? wedge - Ints{} : choice;
      best = lanes::min(costs[wedge], best);
    }
    block.wedge = best + table.choice_cost;
    block.choice = choice;
  }

  const Image& image_;
  const Model& model_;
  int first_wedge_level_, width_;
  Tiles tiles_{};
  int rows_ = 0, columns_ = 0;  // of the largest tile
  std::vector<Floats> counts_ = std::vector<Floats>(kPlane);
  std::vector<Doubles> prefix_;          // a plane for each statistic
  std::vector<Doubles> before_, total_;  // of the current block: prefix sums at its left side, and its statistics
  std::vector<Block> blocks_;
  std::vector<TabulatedLeaf> sizes_;
};

}  // namespace mdlimage::segmentation
