#include "segmentation/wedge_sums.hpp"

#include <algorithm>
#include <array>

#include "segmentation/prefix_sums.hpp"

// A task sums a patch that lies within one row of blocks at every level. Its results are added up in a fixed order.
namespace mdlimage::segmentation {
namespace {

constexpr int kPatchRows = 32;
constexpr int kPatchColumns = 512;
constexpr int kPatchesPerBatch = 64;

class PatchSums {
 public:
  void read(const Image& image, int moments, const Box& patch) {
    patch_ = patch;
    width_ = 1 + moments * image.bands;
    counted_ = has_invalid_pixels(image, patch);
    prefix_.resize(Index{width_} * kPlane);
    for (int row = 0; row < patch.rows(); ++row) {
      sum_along_row(image, moments, patch.top + row, patch.left, patch.right, counted_, &prefix_[row * kStride],
                    kPlane);
    }
  }

  // Appends the patch's share of each block of a level that it meets.
  void sum_level(const WedgeSums& level, std::vector<double>& out) const {
    const int side = 1 << level.level, blocks = divide_up(patch_.columns(), side);
    const int span = blocks > 1 ? side : patch_.columns();
    const Index start = std::ssize(out), size = level.block_size(), total = size - width_;
    out.resize(start + blocks * size);
    std::vector<double> before(Index{blocks} * width_);
    Cuts cuts{};
    const auto sum_blocks = [&](double* to, Index step) {
      for (int block = 0; block < blocks; ++block) sum_to(cuts, block * side, to + block * step);
    };
    sum_blocks(before.data(), width_);
    cuts.fill(span);
    sum_blocks(&out[start + total], size);

    for (Index wedge = 0; wedge < std::ssize(level.lines); ++wedge) {
      const Line line = level.lines[wedge].shifted(-(patch_.top % side), -(patch_.left % side));
      const int first = line.cut(0, 0, span), last = line.cut(patch_.rows() - 1, 0, span);
      double* to = &out[start + wedge * width_];
      if (first == last && (first == 0 || first == span)) {
        for (int block = 0; block < blocks; ++block) {
          std::copy_n(first == 0 ? &before[block * width_] : &out[start + block * size + total], width_,
                      to + block * size);
        }
        continue;
      }
      for (int row = 0; row < patch_.rows(); ++row) cuts[row] = line.cut(row, 0, span);
      sum_blocks(to, size);
    }
    for (int block = 0; block < blocks; ++block) {
      for (Index part = 0; part < size; part += width_) {
        for (int k = 0; k < width_; ++k) out[start + block * size + part + k] -= before[block * width_ + k];
      }
    }
  }

 private:
  using Cuts = std::array<int, kPatchRows>;
  static constexpr int kStride = kPatchColumns + 8;  // rows a power of two apart would share cache sets
  static constexpr int kPlane = kPatchRows * kStride + 8;

  // The statistics of all pixels left of the cuts.
  void sum_to(const Cuts& cuts, int left, double* out) const {
    Cuts offsets{};
    int count = 0;
    for (int row = 0; row < patch_.rows(); ++row) {
      const int column = std::min(left + cuts[row], patch_.columns());
      count += column;
      offsets[row] = row * kStride + column;
    }
    out[0] = count;
    for (int k = counted_ ? 0 : 1; k < width_; ++k) {
      const double* plane = &prefix_[Index{k} * kPlane];
      std::array<double, 4> sums{};
      for (int row = 0; row < kPatchRows; row += 4) {  // offsets past the last row point at a zero
        for (int part = 0; part < 4; ++part) sums[part] += plane[offsets[row + part]];
      }
      out[k] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
  }

  Box patch_{};
  int width_ = 0;
  bool counted_ = false;
  std::vector<double> prefix_;
};

void add_patch(const Image& image, const Box& patch, const double* share, std::vector<WedgeSums>& levels) {
  for (WedgeSums& level : levels) {
    const int side = 1 << level.level;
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
    const Index blocks = Index{divide_up(image.rows, 1 << level)} * divide_up(image.columns, 1 << level);
    levels.push_back({level, 1 + moments * image.bands, blocks, wedge_lines(1 << level), {}});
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
