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
constexpr int kPatchesPerBatch = 64;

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

// The running sums along the rows of a patch are made for a vector of rows at once, and are stored together. They come
// in pairs, so that one look-up fetches two statistics. This gives the place of a pair, where each row has `stride`.
constexpr int place_of(int row, int column, int stride) {
  return 2 * ((row / lanes::kLanes * stride + column) * lanes::kLanes + lanes::pair_of(row % lanes::kLanes));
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
  PatchSummer(const Image& image, bool has_gaps, int moments, std::span<const WedgeSums> levels)
      : image_(image), has_gaps_(has_gaps), moments_(moments), levels_(levels), plans_(levels.size()) {}

  // Writes the sums of each piece, level after level, in the layout of a block of `WedgeSums`.
  void sum(const Box& patch, std::vector<double>& out) {
    const bool has_gaps = has_gaps_ && has_invalid_pixels(image_, patch);
    for (int band = 0; band < image_.bands; ++band) {
      // The two statistics are a band's sum and its sum of squares, or else its sum and the count.
      if (moments_ == 2) {
        sum_along_rows<true>(patch, band);
        sum_pieces(patch, 1 + 2 * band, 2 + 2 * band, out);
      }
      if (moments_ == 1 || (band == 0 && has_gaps)) {
        sum_along_rows<false>(patch, band);
        sum_pieces(patch, 1 + moments_ * band, 0, out);
      }
    }
  }

 private:
  using Pair = double __attribute__((vector_size(16)));

  template <bool Squares>
  void sum_along_rows(const Box& patch, int band) {
    const int stride = divide_up(patch.columns(), lanes::kLanes) * lanes::kLanes + 1;
    if (stride != stride_) plans_.assign(plans_.size(), {});
    stride_ = stride;
    running_.resize(place_of(divide_up(patch.rows(), lanes::kLanes) * lanes::kLanes, 0, stride));
    double* out = running_.data();
    for (int top = 0; top < patch.rows(); top += lanes::kLanes) {
      RowsInLanes rows;
      for (int lane = 0; lane < lanes::kLanes; ++lane) rows.set(lane, image_, band, patch, top + lane);
      lanes::Doubles sums, others;
      const auto write = [&] {
        lanes::store_pairs(out, sums, others);
        out += Index{2} * lanes::kLanes;
      };
      write();
      for (int left = 0; left < patch.columns(); left += lanes::kLanes) {
        for (const lanes::Floats pixels : rows.columns_from(left)) {
          const lanes::Ints is_valid = lanes::is_number(pixels);
          const lanes::Doubles values = lanes::widen(is_valid ? pixels : lanes::Floats{});
          sums = sums + values;
          others = others + (Squares ? values * values : lanes::widen(is_valid ? lanes::splat(1) : lanes::Floats{}));
          write();
        }
      }
    }
  }

  // Sums the pieces of all levels from the running sums, which hold the statistics with these two indices.
  void sum_pieces(const Box& patch, int first, int second, std::vector<double>& out) {
    std::size_t start = 0;
    for (std::size_t index = 0; index < levels_.size(); ++index) {
      const WedgeSums& level = levels_[index];
      for_each_block(image_, patch, level.level, [&](const Box& piece, Index) {
        const int side = side_of(level.level), top = piece.top % side, left = piece.left % side;
        PiecePlan& plan = plans_[index];
        plan.update(level.lines, {top, left, top + piece.rows(), left + piece.columns()}, stride_);
        out.resize(std::max(out.size(), start + level.block_size()));
        double* block = &out[start];
        if (first == 1) count_piece(plan, piece, block);  // is overwritten if the count is summed too
        const double* running = &running_[place_of(piece.top - patch.top, piece.left - patch.left, stride_)];
        sum_piece(plan, piece, running, block + first * WedgeSums::kStride, block + second * WedgeSums::kStride);
        start += level.block_size();
      });
    }
  }

  static void count_piece(const PiecePlan& plan, const Box& piece, double* out) {
    for (const PiecePlan::Part& part : plan.parts) *out++ = part.pixels;
    *out = piece.rows() * piece.columns();
  }

  void sum_piece(const PiecePlan& plan, const Box& piece, const double* running, double* first, double* second) {
    const auto at = [running](int place) { return lanes::load<Pair>(running + place); };
    const auto write = [&](Pair sums) {
      *first++ = sums[0];
      *second++ = sums[1];
    };
    before_.resize(piece.rows() + 1);
    within_.resize(piece.rows() + 1);
    Pair before{}, within{};
    for (int row = 0; row < piece.rows(); ++row) {
      const Pair left = at(place_of(row, 0, stride_)), right = at(place_of(row, piece.columns(), stride_));
      before_[row + 1] = before += left;
      within_[row + 1] = within += right - left;
    }
    const int* ends = plan.ends.data();
    for (const auto& [whole, crossed, pixels] : plan.parts) {
      std::array<Pair, 4> sums{within_[whole.bottom] - within_[whole.top],
                               before_[crossed.top] - before_[crossed.bottom]};
      int rows = crossed.bottom - crossed.top;
      for (; rows >= 4; rows -= 4) {
        for (Pair& sum : sums) sum += at(*ends++);
      }
      Pair total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      for (; rows > 0; --rows) total += at(*ends++);
      write(total);
    }
    write(within);
  }

  const Image& image_;
  bool has_gaps_;
  int moments_;
  std::span<const WedgeSums> levels_;
  std::vector<PiecePlan> plans_;  // the last one used at each level
  int stride_ = 0;
  std::vector<double> running_;  // the running sums along each row of the patch
  // Running sums down the rows of a piece: of the patch's pixels left of it, and of its own.
  std::vector<Pair> before_, within_;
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

std::vector<WedgeSums> sum_wedges(const Image& image, bool has_gaps, int moments, int first_level, int last_level,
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
  std::vector<PatchSummer> summers(workers.threads(), {image, has_gaps, moments, levels});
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
