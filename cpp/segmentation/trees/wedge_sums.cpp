#include "segmentation/trees/wedge_sums.hpp"

#include <algorithm>
#include <array>

#include "segmentation/trees/prefix_sums.hpp"

// A task sums a patch that lies within one row of blocks at every level. Its results are added up in a fixed order.
namespace mdlimage::segmentation {
namespace {

constexpr int kPatchRows = 32;
constexpr int kPatchColumns = 512;
constexpr int kPatchesPerBatch = 64;

// Row prefix sums lie in pairs, so that one look-up fetches a sum and a sum of squares.
class PatchSums {
 public:
  void read(const Image& image, int moments, const Box& patch) {
    patch_ = patch;
    width_ = 1 + moments * image.bands;
    pairs_ = divide_up(width_, 2);
    counted_ = has_invalid_pixels(image, patch);
    prefix_.resize(Index{pairs_} * kPlane);
    along_.resize(Index{2} * pairs_ * kStride);
    for (int row = 0; row < patch.rows(); ++row) {
      sum_along_row(image, moments, patch.top + row, patch.left, patch.right, counted_, along_.data(), kStride);
      for (int pair = 0; pair < pairs_; ++pair) {
        if (!is_needed(pair)) continue;
        const double *first = &along_[statistic(2 * pair) * kStride],
                     *second = &along_[statistic(2 * pair + 1) * kStride];
        Pair* out = &prefix_[Index{pair} * kPlane + row * kStride];
        for (int column = 0; column <= patch.columns(); ++column) out[column] = Pair{first[column], second[column]};
      }
    }
  }

  // Appends the patch's share of each block of a level that it meets.
  void sum_level(const WedgeSums& level, std::vector<double>& out) {
    const int side = side_of(level.level), span = std::min(side, patch_.columns());
    cuts_.resize(level.lines.size());
    for (std::size_t wedge = 0; wedge < cuts_.size(); ++wedge) {
      const Line line = level.lines[wedge].shifted(-(patch_.top % side), -(patch_.left % side));
      const int first = line.cut(0, 0, span);
      if (first == line.cut(kPatchRows - 1, 0, span)) {
        cuts_[wedge].fill(first);
      } else {
        for (int row = 0; row < kPatchRows; ++row) cuts_[wedge][row] = line.cut(row, 0, span);
      }
    }
    std::vector<double> before(width_);
    Cuts right_side{};
    right_side.fill(span);
    for (int left = 0; left < patch_.columns(); left += side) {
      out.resize(out.size() + level.block_size());
      double *part = &out[out.size() - level.block_size()], *total = &out[out.size() - width_];
      sum_to(Cuts{}, left, before.data());
      const auto sum_part = [&](const Cuts& cuts, double* sums) {
        sum_to(cuts, left, sums);
        for (int k = 0; k < width_; ++k) sums[k] -= before[k];
      };
      sum_part(right_side, total);
      for (const Cuts& cuts : cuts_) {
        if (std::min(cuts.front(), cuts.back()) == span) {
          for (int k = 0; k < width_; ++k) part[k] = total[k];
        } else if (std::max(cuts.front(), cuts.back()) > 0) {
          sum_part(cuts, part);
        }
        part += width_;
      }
    }
  }

 private:
  using Cuts = std::array<int, kPatchRows>;
  using Pair = double __attribute__((vector_size(16)));
  static constexpr int kStride = kPatchColumns + 4;  // rows a power of two apart would share cache sets
  static constexpr int kPlane = kPatchRows * kStride;

  // The count comes last, so that it can be left out where no pixel is invalid.
  [[nodiscard]] int statistic(int slot) const { return slot + 1 < width_ ? slot + 1 : 0; }
  [[nodiscard]] bool is_needed(int pair) const { return counted_ || statistic(2 * pair) != 0; }

  // The statistics of all pixels left of the cuts of a block.
  void sum_to(const Cuts& cuts, int left, double* out) const {
    const int rows = patch_.rows(), columns = patch_.columns();
    Cuts offsets;  // those past the last row point at a zero
    int count = 0;
    for (int row = 0; row < kPatchRows; ++row) {
      const int inside = static_cast<int>(row < rows), column = std::min(left + cuts[row], columns) * inside;
      count += column;
      offsets[row] = column + row * kStride * inside;
    }
    for (int pair = 0; pair < pairs_ && is_needed(pair); ++pair) {
      const Pair* plane = &prefix_[Index{pair} * kPlane];
      Pair even{}, odd{};
      for (int row = 0; row < kPatchRows; row += 4) {
        even += plane[offsets[row]] + plane[offsets[row + 2]];
        odd += plane[offsets[row + 1]] + plane[offsets[row + 3]];
      }
      out[statistic(2 * pair)] = even[0] + odd[0];
      out[statistic(2 * pair + 1)] = even[1] + odd[1];
    }
    if (!counted_) out[0] = count;
  }

  Box patch_{};
  int width_ = 0, pairs_ = 0;
  bool counted_ = false;
  std::vector<double> along_;
  std::vector<Pair> prefix_;
  std::vector<Cuts> cuts_;
};

void add_patch(const Image& image, const Box& patch, const double* share, std::vector<WedgeSums>& levels) {
  for (WedgeSums& level : levels) {
    const int side = side_of(level.level);
    const Index first = Index{patch.top / side} * divide_up(image.columns, side) + patch.left / side;
    const Index count = divide_up(patch.columns(), side) * level.block_size();
    double* to = &level.values[first * level.block_size()];
    for (Index k = 0; k < count; ++k) to[k] += share[k];
    share += count;
  }
}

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

  const int across = divide_up(image.columns, kPatchColumns);
  const Index patches = Index{divide_up(image.rows, kPatchRows)} * across;
  const auto patch_box = [&](Index patch) -> Box {
    const int top = static_cast<int>(patch / across) * kPatchRows,
              left = static_cast<int>(patch % across) * kPatchColumns;
    return {top, left, std::min(top + kPatchRows, image.rows), std::min(left + kPatchColumns, image.columns)};
  };
  std::vector<PatchSums> scratch(workers.threads());
  std::vector<std::vector<double>> shares(kPatchesPerBatch);
  for (Index begin = 0; begin < patches; begin += kPatchesPerBatch) {
    const Index count = std::min<Index>(kPatchesPerBatch, patches - begin);
    for_each_piece(workers, count, 1, [&](Index task, Index, int worker) {
      scratch[worker].read(image, moments, patch_box(begin + task));
      shares[task].clear();
      for (const WedgeSums& level : levels) scratch[worker].sum_level(level, shares[task]);
    });
    for (Index task = 0; task < count; ++task) add_patch(image, patch_box(begin + task), shares[task].data(), levels);
  }
  return levels;
}

}  // namespace mdlimage::segmentation
