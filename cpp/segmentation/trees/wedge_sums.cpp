#include "segmentation/trees/wedge_sums.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <span>
#include <tuple>

#include "segmentation/trees/pixel_rows.hpp"

// The image is read in patches that fit the cache. A task sums the pieces of all blocks that meet one patch. The sums
// of the pieces are then added up in a fixed order, so that the result does not depend on the number of threads.
namespace mdlimage::segmentation {
namespace {

constexpr int kPatchPixels = 16384;
constexpr int kUsualPatchRows = 64;
constexpr int kPatchesPerBatch = 256;

// Calls visit(piece, block) for the piece of each block of a level that lies within a patch.
template <typename Visit>
void for_each_block(const Image& image, const Box& patch, int level, const Visit& visit) {
  const int side = side_of(level);
  for (int top = patch.top; top < patch.bottom; top += side) {
    for (int left = patch.left; left < patch.right; left += side) {
      const Box piece{top, left, std::min(top + side, patch.bottom), std::min(left + side, patch.right)};
      visit(piece, Index{top / side} * divide_up(image.columns, side) + left / side);
    }
  }
}

// Running sums along the rows of a patch are made for a vector of rows at once, and are stored in those vectors.
// This gives the place of one, where each row has `stride` sums.
constexpr int place_of(int row, int column, int stride) {
  return (row / lanes::kLanes * stride + column) * lanes::kLanes + row % lanes::kLanes;
}

// Where the first part of each wedge lies in a piece of a block. Pieces at the same place in their blocks share this.
class PiecePlan {
 public:
  struct Rows {
    int top, bottom;
  };
  struct Part {
    Rows whole;    // the rows that lie wholly in it
    Rows crossed;  // the rows that its line crosses
    int pixels;
  };
  std::vector<Part> parts;
  std::vector<int> ends;  // for each part and crossed row in turn: the place of the running sum at its end

  // `piece` is in the block's coordinates.
  void update(std::span<const Line> lines, const Box& piece, int stride) {
    if (std::tie(piece.top, piece.left, piece.bottom, piece.right) ==
        std::tie(piece_.top, piece_.left, piece_.bottom, piece_.right)) {
      return;
    }
    piece_ = piece;
    parts.clear();
    ends.clear();
    for (const Line& line : lines) add(line.shifted(-piece.top, -piece.left), stride);
  }

 private:
  void add(const Line& line, int stride) {
    const int rows = piece_.rows(), columns = piece_.columns();
    const int first = line.cut(0, 0, columns), last = line.cut(rows - 1, 0, columns);
    // The cut moves one way, so the rows where it has not yet left a side, or has reached one, are found by bisection.
    const auto count_rows = [&](const auto& is_early) {
      const auto is_early_row = [&](int row) { return is_early(line.cut(row, 0, columns)); };
      if (is_early(last) || !is_early(first)) return is_early(last) ? rows : 0;
      return *std::ranges::partition_point(std::views::iota(0, rows), is_early_row);
    };
    const int from = first < last ? 0 : columns, to = columns - from;
    const Rows crossed{count_rows([&](int cut) { return cut == from; }),
                       count_rows([&](int cut) { return cut != to; })};
    const Rows whole = from == 0 ? Rows{crossed.bottom, rows} : Rows{0, crossed.top};
    int pixels = (whole.bottom - whole.top) * columns;
    ends.resize(ends.size() + crossed.bottom - crossed.top);
    int* end = ends.data() + ends.size();
    for (int row = crossed.top; row < crossed.bottom; ++row) {
      const int cut = line.cut(row, 0, columns);
      end[row - crossed.bottom] = place_of(row, cut, stride);
      pixels += cut;
    }
    parts.push_back({whole, crossed, pixels});
  }

  Box piece_{};
};

// Sums one patch at a time. It is aligned so that those of two threads share no cache line.
class alignas(128) PatchSummer {
 public:
  PatchSummer(const Image& image, int moments, std::span<const WedgeSums> levels)
      : image_(image), moments_(moments), levels_(levels), plans_(levels.size()) {}

  // Writes the sums of each piece, level after level, in the layout of a block of `WedgeSums`.
  void sum(const Box& patch, std::vector<double>& out) {
    const bool has_gaps = has_invalid_pixels(image_, patch);
    for (int k = has_gaps ? 0 : 1; k < levels_[0].width; ++k) {
      sum_along_rows(patch, Statistic::at(k, moments_));
      std::size_t start = 0;
      for (std::size_t index = 0; index < levels_.size(); ++index) {
        const WedgeSums& level = levels_[index];
        for_each_block(image_, patch, level.level, [&](const Box& piece, Index) {
          const int side = side_of(level.level), top = piece.top % side, left = piece.left % side;
          PiecePlan& plan = plans_[index];
          plan.update(level.lines, {top, left, top + piece.rows(), left + piece.columns()}, stride_);
          out.resize(std::max(out.size(), start + level.block_size()));
          if (k == 1 && !has_gaps) count_piece(plan, piece, &out[start]);
          const double* running = &running_[place_of(piece.top - patch.top, piece.left - patch.left, stride_)];
          sum_piece(plan, piece, running, &out[start + k * WedgeSums::kStride]);
          start += level.block_size();
        });
      }
    }
  }

 private:
  void sum_along_rows(const Box& patch, Statistic statistic) {
    const int stride = divide_up(patch.columns(), lanes::kLanes) * lanes::kLanes + 1;
    if (stride != stride_) plans_.assign(plans_.size(), {});
    stride_ = stride;
    running_.resize(place_of(divide_up(patch.rows(), lanes::kLanes) * lanes::kLanes, 0, stride));
    double* out = running_.data();
    for (int top = 0; top < patch.rows(); top += lanes::kLanes) {
      RowsInLanes rows;
      for (int lane = 0; lane < lanes::kLanes; ++lane) rows.set(lane, image_, statistic.band, patch, top + lane);
      lanes::Doubles sums;
      lanes::store_doubles(out, sums);
      for (int left = 0; left < patch.columns(); left += lanes::kLanes) {
        for (const lanes::Floats pixels : rows.columns_from(left)) {
          const lanes::Floats terms = statistic.power == 0 ? lanes::splat(1) : pixels;
          const lanes::Doubles values = lanes::widen(lanes::is_number(pixels) ? terms : lanes::Floats{});
          sums = sums + (statistic.power == 2 ? values * values : values);
          lanes::store_doubles(out += lanes::kLanes, sums);
        }
      }
      out += lanes::kLanes;
    }
  }

  static void count_piece(const PiecePlan& plan, const Box& piece, double* out) {
    for (const PiecePlan::Part& part : plan.parts) *out++ = part.pixels;
    *out = piece.rows() * piece.columns();
  }

  void sum_piece(const PiecePlan& plan, const Box& piece, const double* running, double* out) {
    before_.resize(piece.rows() + 1);
    within_.resize(piece.rows() + 1);
    double before = 0, within = 0;
    for (int row = 0; row < piece.rows(); ++row) {
      const double left = running[place_of(row, 0, stride_)], right = running[place_of(row, piece.columns(), stride_)];
      before_[row + 1] = before += left;
      within_[row + 1] = within += right - left;
    }
    const int* ends = plan.ends.data();
    for (const auto& [whole, crossed, pixels] : plan.parts) {
      std::array<double, 4> sums{within_[whole.bottom] - within_[whole.top],
                                 before_[crossed.top] - before_[crossed.bottom]};
      int rows = crossed.bottom - crossed.top;
      for (; rows >= 4; rows -= 4) {
        for (double& sum : sums) sum += running[*ends++];
      }
      for (; rows > 0; --rows) sums[0] += running[*ends++];
      *out++ = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    *out = within;
  }

  const Image& image_;
  int moments_;
  std::span<const WedgeSums> levels_;
  std::vector<PiecePlan> plans_;  // the last one used at each level
  int stride_ = 0;
  std::vector<double> running_;  // one statistic's running sums along each row of the patch
  // Running sums down the rows of a piece: of the patch's pixels left of it, and of its own.
  std::vector<double> before_, within_;
};

void add_patch(const Image& image, const Box& patch, const double* sums, std::vector<WedgeSums>& levels) {
  for (WedgeSums& level : levels) {
    for_each_block(image, patch, level.level, [&](const Box&, Index block) {
      double* to = &level.values[block * level.block_size()];
      for (Index k = 0; k < level.block_size(); ++k) to[k] += sums[k];
      sums += level.block_size();
    });
  }
}

int power_of_two_from(int count) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(count))); }

}  // namespace

std::vector<WedgeSums> sum_wedges(const Image& image, int moments, int first_level, int last_level,
                                  const Workers& workers) {
  std::vector<WedgeSums> levels;
  for (int level = first_level; level <= last_level; ++level) {
    const Index blocks = Index{divide_up(image.rows, side_of(level))} * divide_up(image.columns, side_of(level));
    levels.push_back({level, 1 + moments * image.bands, blocks, wedge_lines(side_of(level)), {}});
    levels.back().values.resize(blocks * levels.back().block_size());
  }
  if (levels.empty()) return levels;

  // A patch's sides are powers of two, so that it nests with the blocks. In a narrow image it grows along the other
  // side.
  const int rows = std::min(power_of_two_from(image.rows),
                            std::max(kUsualPatchRows, kPatchPixels / power_of_two_from(image.columns)));
  const int columns = kPatchPixels / rows, across = divide_up(image.columns, columns);
  const Index patches = Index{divide_up(image.rows, rows)} * across;
  const auto patch_box = [&](Index patch) -> Box {
    const int top = static_cast<int>(patch / across) * rows, left = static_cast<int>(patch % across) * columns;
    return {top, left, std::min(top + rows, image.rows), std::min(left + columns, image.columns)};
  };
  std::vector<PatchSummer> summers(workers.threads(), {image, moments, levels});
  std::vector<std::vector<double>> sums(divide_up(kPatchesPerBatch, image.bands) + workers.threads());
  for (Index begin = 0; begin < patches; begin += std::ssize(sums)) {
    const Index count = std::min(std::ssize(sums), patches - begin);
    for_each_piece(workers, count, 1,
                   [&](Index task, Index, int worker) { summers[worker].sum(patch_box(begin + task), sums[task]); });
    for (Index task = 0; task < count; ++task) add_patch(image, patch_box(begin + task), sums[task].data(), levels);
  }
  return levels;
}

}  // namespace mdlimage::segmentation
