#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <vector>

#include "segmentation/trees/tree.hpp"
#include "segmentation/trees/wedge_screen.hpp"

// The lower levels of WDDP. Each lane holds one tile, so that all lanes try the same wedge on the same block.
// The parameter `Gaps` says that a block may have invalid pixels, so that its counts differ from lane to lane.
namespace mdlimage::segmentation {

template <typename Model>
class TileSearch {
  using Doubles = lanes::Doubles;
  using Floats = lanes::Floats;
  using Ints = lanes::Ints;

 public:
  TileSearch(const Image& image, const Model& model, double leaf_cost, int first_wedge_level)
      : model_(model),
        first_wedge_level_(first_wedge_level),
        sums_(image, Model::kMoments),
        screen_(model, sums_),
        before_(statistics_width(model)),
        total_(statistics_width(model)) {
    for (int n = 1; n <= kTile * kTile; ++n) {
      sizes_[n] = {static_cast<float>(coded_count<Model>(n)), 1.0F / n,
                   static_cast<float>(model.size_cost(n) + leaf_cost)};
    }
    std::iota(every_wedge_.begin(), every_wedge_.end(), 0);
  }

  // Finds the best tree of each tile. The tree's root is the tile's first block of the given level.
  void search(const Tiles& tiles, int level) {
    tiles_ = tiles;
    sums_.read(tiles);
    solve_from<kTileLevel>(level);
  }

  // The tree that the last search found in one lane. It is empty if the tile has no valid pixel.
  std::vector<Node> tree_of(int lane, int level) {
    nodes_.clear();
    extract(lane, level, 0, 0, -1);
    return nodes_;
  }

 private:
  // What a leaf's cost takes from its pixel count.
  struct SizeTerms {
    float coded, inverse, cost;
  };

  // The codes of a block that can be split, beside its code as a leaf.
  struct Splits {
    Floats wedge, quad;  // with the best wedge, and as four children
    Ints choice;         // the best wedge
  };

  struct Solved {
    Floats best;
    Floats bound;  // the data cost with a region for every pixel, which no split can beat
  };

  // Blocks are numbered from the whole tile down, each level in raster order.
  static constexpr int block_index(int level, int row, int column) {
    const int across = kTile / side_of(level);
    return (across * across - 1) / 3 + row / side_of(level) * across + column / side_of(level);
  }

  // Appends the pruned tree of one block of a lane.
  void extract(int lane, int level, int row, int column, int parent) {
    const Box& tile = tiles_[lane];
    const int block = block_index(level, row, column);
    if (wholes_[block][lane] == kNever) return;
    const int top = tile.top + row, left = tile.left + column, side = side_of(level);
    Node node{.parent = parent,
              .box = {top, left, std::min(top + side, tile.bottom), std::min(left + side, tile.right)},
              .whole = wholes_[block][lane]};
    if (level > 0) {
      node.two_way = splits_[block].wedge[lane];
      node.four_way = splits_[block].quad[lane];
      node.split = shortest_split(node);
    }
    if (node.split == kWedge) {
      node.wedge = WedgeTable::of_level(level).lines[splits_[block].choice[lane]].shifted(top, left);
    } else {
      node.two_way = kImpossible;  // whether the best wedge was ruled out or costed depends on the other lanes
    }
    const auto index = static_cast<int>(nodes_.size());
    nodes_.push_back(node);
    if (node.split != kFourWay) return;
    for (int child = 0; child < 4; ++child) {
      extract(lane, level - 1, row + child / 2 * side / 2, column + child % 2 * side / 2, index);
    }
  }

  [[nodiscard]] Size<Floats, double> size_of(int n) const {
    return {static_cast<double>(n), lanes::splat(sizes_[n].coded), lanes::splat(sizes_[n].inverse)};
  }

  [[nodiscard]] static Size<Floats, Doubles> size_of(Floats n) {
    const Floats coded = n < float{Model::kMinCount} ? Floats{} : n - float{Model::kLostCount};
    return {lanes::widen(n), coded, n > 0 ? 1.0F / n : Floats{}};
  }

  static Floats count_lanes(int n) { return lanes::splat(static_cast<float>(n)); }
  static Floats count_lanes(Floats n) { return n; }

  [[nodiscard]] Floats size_cost(int n) const { return lanes::splat(sizes_[n].cost); }

  [[nodiscard]] Floats size_cost(Floats n) const {
    const Ints whole = __builtin_convertvector(n, Ints);
    Floats cost{};
    for (int lane = 0; lane < lanes::kLanes; ++lane) cost[lane] = sizes_[whole[lane]].cost;
    return cost;
  }

  // Turns the level into a constant, so that the loops over a block have fixed lengths.
  template <int Level>
  void solve_from(int level) {
    if constexpr (Level > 0) {
      if (level < Level) return solve_from<Level - 1>(level);
    }
    sums_.has_gaps() ? solve<Level, true>(0, 0) : solve<Level, false>(0, 0);
  }

  // Finds the codes of the block whose first pixel is given, and of all blocks within it.
  template <int Level, bool Gaps>
  Solved solve(int row, int column) {
    constexpr int kSide = side_of(Level);
    const int origin = row * kPrefixStride + column, block = block_index(Level, row, column);
    const auto count = count_block<kSide, Gaps>(origin);
    if constexpr (Gaps && Level > 1) {
      if (!lanes::any(count < float{kSide * kSide})) return solve<Level, false>(row, column);
      wholes_[block] = lanes::splat(kNever);
      if (!lanes::any(count > 0)) return {Floats{}, Floats{}};
    }
    Solved quad{lanes::splat(kNever), lanes::splat(-kNever)};
    if constexpr (Level > 0) {
      if (Level >= first_wedge_level_ - 1) {
        quad = {Floats{}, Floats{}};
        for (int child = 0; child < 4; ++child) {
          const Solved part = solve<Level - 1, Gaps>(row + child / 2 * kSide / 2, column + child % 2 * kSide / 2);
          quad = {quad.best + part.best, quad.bound + part.bound};
        }
      }
    }
    const Floats data = kSide * kSide >= Model::kMinCount ? sum_and_cost<kSide>(origin, size_of(count)) : Floats{};
    const Floats whole = data + size_cost(count);
    wholes_[block] = count_lanes(count) > 0 ? whole : lanes::splat(kNever);
    if constexpr (Level == 0) {
      return {whole, data};
    } else {
      Splits& splits = splits_[block];
      splits.quad = quad.best;
      splits.wedge = lanes::splat(kNever);
      const Floats known = lanes::min(whole, quad.best);
      if constexpr (kSide * kSide >= 2 * Model::kMinCount) {
        // The data cost that a wedge must stay under to be of use.
        const Floats limit = known - (2 * sizes_[Model::kMinCount].cost + WedgeTable::of_level(Level).choice_cost);
        if (Level >= first_wedge_level_ && (Model::kMinCount > 1 || lanes::any(quad.bound < limit))) {
          try_wedges<Level, Gaps>(origin, count, limit, splits);
        }
      }
      return {lanes::min(known, splits.wedge), quad.bound};
    }
  }

  template <int Side, bool Gaps>
  [[nodiscard]] auto count_block(int origin) const {
    if constexpr (Gaps) {
      return sum_down<Side>(sums_.counts() + origin + Side) - sum_down<Side>(sums_.counts() + origin);
    } else {
      return Side * Side;
    }
  }

  // Makes this the current block, and returns its data cost as a leaf.
  template <int Side, typename Count>
  [[gnu::always_inline]] Floats sum_and_cost(int origin, const Size<Floats, Count>& size) {
    Floats cost{};
    for (int band = 0; band < std::ssize(model_.bands); ++band) {
      const int first = 1 + band * Model::kMoments, last = first + Model::kMoments - 1;
      for (int moment = first; moment <= last; ++moment) {
        before_[moment] = sum_down<Side>(sums_.sums(moment) + origin);
        total_[moment] = sum_down<Side>(sums_.sums(moment) + origin + Side) - before_[moment];
      }
      cost += band_cost(model_, band, size, total_[first], total_[last]);
    }
    return cost;
  }

  // Finds the best wedge of the current block, at least in the lanes where its data cost is under `limit`.
  template <int Level, bool Gaps, typename Count>
  [[gnu::noinline]] void try_wedges(int origin, Count count, Floats limit, Splits& splits) {
    constexpr int kSide = side_of(Level);
    const WedgeTable& table = WedgeTable::of_level(Level);
    const int possible = table.count_with_at_least[Model::kMinCount];
    std::array<Floats, kMostWedges> counts;
    const Count* first_counts = nullptr;
    if constexpr (Gaps) {
      const Floats before = sum_down<kSide>(sums_.counts() + origin);
      for (int wedge = 0; wedge < possible; ++wedge) {
        counts[wedge] = sum_at<kSide>(sums_.counts() + origin, &table.offsets[wedge * kSide]) - before;
      }
      first_counts = counts.data();
    } else {
      first_counts = table.counts.data();
    }
    const auto parts = [&](int wedge) {
      return std::pair(size_of(first_counts[wedge]), size_of(count - first_counts[wedge]));
    };
    std::span<const int> wedges = std::span(every_wedge_).first(possible);
    if constexpr (kIsLogarithmic<Model> && Level > 1 && Level <= WedgeScreen<Model>::kLastLevel) {
      wedges = screen_.template keep<Level, Gaps>(origin, possible, total_.data(), count_lanes(count), parts, limit);
      if (wedges.empty()) return;
    }

    std::array<Floats, kMostWedges> costs;
    for (const int wedge : wedges) {
      costs[wedge] = size_cost(first_counts[wedge]) + size_cost(count - first_counts[wedge]);
      if constexpr (Gaps) {
        const Floats fewest = lanes::min(first_counts[wedge], count - first_counts[wedge]);
        costs[wedge] = fewest >= float{Model::kMinCount} ? costs[wedge] : lanes::splat(kNever);
      }
    }
    for (int band = 0; band < std::ssize(model_.bands); ++band) {
      add_data_costs<Level>(origin, band, wedges, parts, costs);
    }
    Floats best = lanes::splat(kNever);
    for (const int wedge : wedges) {
      splits.choice = costs[wedge] < best ? wedge - Ints{} : splits.choice;
      best = lanes::min(costs[wedge], best);
    }
    splits.wedge = best + table.choice_cost;
  }

  // Fits and costs have separate loops, which are short enough for the processor to work on several wedges at once.
  template <int Level, typename Parts>
  void add_data_costs(int origin, int band, std::span<const int> wedges, const Parts& parts,
                      std::array<Floats, kMostWedges>& costs) const {
    constexpr int kSide = side_of(Level);
    const int* offsets = WedgeTable::of_level(Level).offsets.data();
    const int first = 1 + band * Model::kMoments, last = first + Model::kMoments - 1;
    const Doubles *all_sums = sums_.sums(first) + origin, *all_squares = sums_.sums(last) + origin;
    std::array<Floats, kMostWedges> fits, other_fits;
    for (const int wedge : wedges) {
      const auto [one, other] = parts(wedge);
      const Doubles sum = sum_at<kSide>(all_sums, offsets + wedge * kSide) - before_[first];
      const Doubles squares = sum_at<kSide>(all_squares, offsets + wedge * kSide) - before_[last];
      fits[wedge] = model_.fit(band, one, sum, squares);
      other_fits[wedge] = model_.fit(band, other, total_[first] - sum, total_[last] - squares);
    }
    for (const int wedge : wedges) {
      const auto [one, other] = parts(wedge);
      costs[wedge] += model_.cost(band, one.coded, fits[wedge]) + model_.cost(band, other.coded, other_fits[wedge]);
    }
  }

  const Model& model_;
  int first_wedge_level_;
  std::array<SizeTerms, kTile * kTile + 1> sizes_{};
  std::array<int, kMostWedges> every_wedge_{};

  Tiles tiles_{};
  TileSums sums_;
  WedgeScreen<Model> screen_;
  std::vector<Doubles> before_, total_;  // of the current block: the running sums at its left side, and its statistics
  // For each block. One without a valid pixel costs kNever as a leaf, and adds nothing to its parent.
  std::vector<Floats> wholes_ = std::vector<Floats>(block_index(0, kTile - 1, kTile - 1) + 1);
  std::vector<Splits> splits_ = std::vector<Splits>(block_index(0, 0, 0));
  std::vector<Node> nodes_;
};

}  // namespace mdlimage::segmentation
