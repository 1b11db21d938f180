#include "shapes/ray_normal.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "common/lanes.hpp"

namespace mdlimage::shapes {
namespace {

using Quad = lanes::Doubles::Half;
constexpr int kQuad = 4;
constexpr std::size_t kChunkEntries = 600'000;  // so many entries of J are formed at a time, to stay in the cache
constexpr int kBatchRows = 192;                 // so many rows of two blocks are multiplied at a time
constexpr Eigen::Index kPanelRows = 64;
constexpr double kFaintResponse = 2e-3;            // a cell with less of the mean response to a node is passed over
constexpr int kLeastChunk = 8, kMostChunk = 4096;  // views

// The rows of one view in which a block of columns is not zero.
struct Strip {
  int first = 0, last = 0;
  std::vector<double> rows;
};

// The columns of one curve, or the others, padded to whole quads.
struct Block {
  std::vector<Eigen::Index> columns;  // in J
  int width = 0;
  Rows<Eigen::Dynamic> motion;  // for each node, the area that it sweeps per unit of each descriptor
  Rows<Eigen::Dynamic> pooled;  // its columns of P
  std::vector<Strip> strips;    // for each view of the chunk
};

struct Overlap {
  const double* left;
  const double* right;
  int rows;
};

struct Scratch {
  Shadow shadow;
  std::vector<double> depths, product;
  std::vector<Overlap> overlaps;
};

int padded(std::size_t width) { return static_cast<int>((width + kQuad - 1) / kQuad * kQuad); }

std::vector<Block> blocks_of(std::span<const RayCurve> curves, const RayWeights& weights) {
  std::vector<Block> blocks(curves.size() + 1);
  Eigen::Index column = 0;
  for (std::size_t index = 0; index < curves.size(); ++index) {
    for (int count = 4 * curves[index].order + 2; count > 0; --count) blocks[index].columns.push_back(column++);
  }
  for (std::size_t index = 0; index < curves.size(); ++index) {
    if (weights.own_contrast[index]) blocks[index].columns.push_back(column++);
  }
  for (int count = weights.others; count > 0; --count) blocks.back().columns.push_back(column++);
  for (Block& block : blocks) block.width = padded(block.columns.size());
  return blocks;
}

Rows<Eigen::Dynamic> motion_of(const RayCurve& curve, int width) {
  Rows<Eigen::Dynamic> motion = Rows<Eigen::Dynamic>::Zero(curve.x.size(), width);
  for (Eigen::Index node = 0; node < motion.rows(); ++node) {
    for (Eigen::Index row = 0; row < curve.basis.rows(); ++row) {
      motion(node, 2 * row) = curve.basis(row, node) * curve.step_y[node];
      motion(node, 2 * row + 1) = -curve.basis(row, node) * curve.step_x[node];
    }
  }
  return motion;
}

void add_scaled(double* to, double scale, const double* from, int width) {
  for (int at = 0; at < width; at += kQuad) {
    lanes::store(to + at, lanes::load<Quad>(to + at) + scale * lanes::load<Quad>(from + at));
  }
}

// Derivatives of the readings of one view at a time.
class Differentiator {
 public:
  Differentiator(const Beam& beam, const RayWeights& weights)
      : beam_(beam), weights_(weights), share_(beam.blur, 0), response_(beam.blur, 1), reading_of_(beam.cells) {
    for (int cell = 0; cell < beam.cells; ++cell) reading_of_[cell] = cell / weights.merged;
  }

  void fill(const RayCurve& curve, const Block& block, int view, Scratch& scratch, Strip& strip) const {
    Shadow& shadow = scratch.shadow;
    shadow.cast(curve, beam_, view, response_.taps());
    strip.first = strip.last = 0;
    if (shadow.first == shadow.last) return;
    strip.first = reading_of_[shadow.first];
    strip.last = reading_of_[shadow.last - 1] + 1;
    strip.rows.assign(static_cast<std::size_t>(strip.last - strip.first) * block.width, 0);
    const double* const slopes = weights_.slopes + static_cast<std::ptrdiff_t>(view) * beam_.cells;
    const auto row_of = [&](int reading) { return &strip.rows[(reading - strip.first) * block.width]; };

    for (Eigen::Index node = 0; node < curve.x.size(); ++node) {
      int reading = -1;
      double sum = 0;
      const auto flush = [&] {
        const double scale = sum * curve.contrast * shadow.widening[node];
        if (reading >= 0) add_scaled(row_of(reading), scale, &block.motion(node, 0), block.width);
      };
      response_.spread(shadow.fraction[node], [&](int tap, double response) {
        const int cell = shadow.cell[node] + tap;
        if (response * response_.taps() < kFaintResponse || cell < 0 || cell >= beam_.cells) return;
        if (reading_of_[cell] != reading) {
          flush();
          reading = reading_of_[cell];
          sum = 0;
        }
        sum += response * slopes[cell];
      });
      flush();
    }

    const int contrast_column = 4 * curve.order + 2;
    if (std::ssize(block.columns) == contrast_column) return;
    scratch.depths.assign(shadow.last - shadow.first, 0);
    shadow.add_to(share_, true, 1, scratch.depths.data());
    for (int cell = shadow.first; cell < shadow.last; ++cell) {
      row_of(reading_of_[cell])[contrast_column] += slopes[cell] * scratch.depths[cell - shadow.first];
    }
  }

  void fill_others(const Block& block, int view, Strip& strip) const {
    strip.last = beam_.cells / weights_.merged;
    strip.rows.assign(static_cast<std::size_t>(strip.last) * block.width, 0);
    for (int other = 0; other < weights_.others; ++other) {
      const double* const from = weights_.columns + (other * std::ssize(beam_.angles) + view) * strip.last;
      for (int reading = 0; reading < strip.last; ++reading) strip.rows[reading * block.width + other] = from[reading];
    }
  }

 private:
  const Beam& beam_;
  const RayWeights& weights_;
  Footprint share_, response_;
  std::vector<int> reading_of_;
};

// Adds a tile of 4 x 4 Quads entries of left' right to `product`, holding it in registers meanwhile.
template <int Quads>
void add_tile(std::span<const Overlap> overlaps, int left_width, int right_width, int row, int column,
              double* product) {
  std::array<std::array<Quad, Quads>, kQuad> sums{};
  for (const Overlap& overlap : overlaps) {
    const double* left = overlap.left + row;
    const double* right = overlap.right + column;
    for (int count = overlap.rows; count > 0; --count, left += left_width, right += right_width) {
#pragma GCC unroll 4
      for (int i = 0; i < kQuad; ++i) {
#pragma GCC unroll 3
        for (int j = 0; j < Quads; ++j) sums[i][j] += left[i] * lanes::load<Quad>(right + kQuad * j);
      }
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kQuad; ++i) {
#pragma GCC unroll 3
    for (int j = 0; j < Quads; ++j) {
      double* const to = product + (row + i) * right_width + column + kQuad * j;
      lanes::store(to, lanes::load<Quad>(to) + sums[i][j]);
    }
  }
}

void add_products(const Block& left, const Block& right, Scratch& scratch) {
  for (int row = 0; row < left.width; row += kQuad) {
    for (int column = &left == &right ? row : 0; column < right.width; column += 3 * kQuad) {
      const int quads = (right.width - column) / kQuad;
      const auto add = quads >= 3 ? add_tile<3> : quads == 2 ? add_tile<2> : add_tile<1>;
      add(scratch.overlaps, left.width, right.width, row, column, scratch.product.data());
    }
  }
  scratch.overlaps.clear();
}

// Adds left' right over the views of a chunk to the upper triangle of `normal`.
void add_pair(const Block& left, const Block& right, int views, Scratch& scratch,
              Eigen::Map<Rows<Eigen::Dynamic>>& normal) {
  int waiting = 0;
  bool any = false;
  for (int view = 0; view < views; ++view) {
    const Strip &a = left.strips[view], &b = right.strips[view];
    const int first = std::max(a.first, b.first), rows = std::min(a.last, b.last) - first;
    if (rows <= 0) continue;
    if (!any) scratch.product.assign(static_cast<std::size_t>(left.width) * right.width, 0);
    any = true;
    scratch.overlaps.push_back(
        {a.rows.data() + (first - a.first) * left.width, b.rows.data() + (first - b.first) * right.width, rows});
    waiting += rows;
    if (waiting >= kBatchRows) {
      add_products(left, right, scratch);
      waiting = 0;
    }
  }
  if (!any) return;
  add_products(left, right, scratch);
  for (std::size_t i = 0; i < left.columns.size(); ++i) {
    for (std::size_t j = &left == &right ? i : 0; j < right.columns.size(); ++j) {
      const auto [low, high] = std::minmax(left.columns[i], right.columns[j]);
      normal(low, high) += scratch.product[i * right.width + j];
    }
  }
}

void add_pooled(Block& block, int views, const double* pooling) {
  for (int view = 0; view < views; ++view, pooling += block.pooled.rows()) {
    const Strip& strip = block.strips[view];
    for (int reading = strip.first; reading < strip.last; ++reading) {
      add_scaled(&block.pooled(reading, 0), pooling[reading], &strip.rows[(reading - strip.first) * block.width],
                 block.width);
    }
  }
}

// Subtracts P'P from the upper triangle of `normal`, and copies that to the lower one.
void finish(std::span<const Block> blocks, const Workers& workers, Eigen::Map<Rows<Eigen::Dynamic>>& normal) {
  const Eigen::Index size = normal.rows();
  Rows<Eigen::Dynamic> pooled(blocks.back().pooled.rows(), size);
  for (const Block& block : blocks) {
    pooled(Eigen::indexing::all, block.columns) = block.pooled.leftCols(std::ssize(block.columns));
  }
  const bool has_offsets = !pooled.isZero(0);
  workers.for_each((size + kPanelRows - 1) / kPanelRows, [&](std::size_t task, int) {
    const Eigen::Index first = static_cast<Eigen::Index>(task) * kPanelRows;
    const Eigen::Index rows = std::min(kPanelRows, size - first), columns = size - first;
    auto panel = normal.block(first, first, rows, columns);
    if (has_offsets) panel.noalias() -= pooled.middleCols(first, rows).transpose() * pooled.rightCols(columns);
    panel.leftCols(rows).triangularView<Eigen::StrictlyLower>() = panel.leftCols(rows).transpose();
    normal.block(first + rows, first, columns - rows, rows) = panel.rightCols(columns - rows).transpose();
  });
}

// As many views as fill a chunk, judging each curve's shadow by its bounding box.
int views_per_chunk(std::span<const RayCurve> curves, std::span<const Block> blocks, const Beam& beam, int merged) {
  double entries = 1.0 * blocks.back().width * beam.cells + merged;
  for (std::size_t index = 0; index < curves.size(); ++index) {
    const RayCurve& curve = curves[index];
    const double side = std::max(curve.x.maxCoeff() - curve.x.minCoeff(), curve.y.maxCoeff() - curve.y.minCoeff());
    entries += blocks[index].width * std::min<double>(side / beam.pitch + 2 * merged, beam.cells);
  }
  return static_cast<int>(std::clamp<double>(kChunkEntries * merged / entries, kLeastChunk, kMostChunk));
}

}  // namespace

Eigen::Index column_count(std::span<const RayCurve> curves, const RayWeights& weights) {
  Eigen::Index count = weights.others + std::ranges::count(weights.own_contrast, true);
  for (const RayCurve& curve : curves) count += 4 * curve.order + 2;
  return count;
}

void normal_equations(std::span<const RayCurve> curves, const Beam& beam, const RayWeights& weights,
                      const Workers& workers, double* normal) {
  const Eigen::Index size = column_count(curves, weights), readings = beam.cells / weights.merged;
  Eigen::Map<Rows<Eigen::Dynamic>> products(normal, size, size);

  std::vector<Block> blocks = blocks_of(curves, weights);
  const int views = static_cast<int>(beam.angles.size());
  const int chunk = std::min(views_per_chunk(curves, blocks, beam, weights.merged), views);
  workers.for_each(blocks.size(), [&](std::size_t index, int) {
    Block& block = blocks[index];
    block.strips.resize(chunk);
    block.pooled.setZero(readings, block.width);
    if (index < curves.size()) block.motion = motion_of(curves[index], block.width);
    for (const Eigen::Index row : block.columns) products.row(row).tail(size - row).setZero();
  });
  const Differentiator differentiator(beam, weights);
  std::vector<Scratch> scratch(workers.threads());

  for (int start = 0; start < views; start += chunk) {
    const int count = std::min(chunk, views - start);
    workers.for_each(count, [&](std::size_t task, int worker) {
      const int view = start + static_cast<int>(task);
      for (std::size_t index = 0; index < curves.size(); ++index) {
        differentiator.fill(curves[index], blocks[index], view, scratch[worker], blocks[index].strips[task]);
      }
      differentiator.fill_others(blocks.back(), view, blocks.back().strips[task]);
    });
    workers.for_each(blocks.size(), [&](std::size_t left, int worker) {
      for (std::size_t right = left; right < blocks.size(); ++right) {
        add_pair(blocks[left], blocks[right], count, scratch[worker], products);
      }
      add_pooled(blocks[left], count, weights.pooling + start * readings);
    });
  }
  finish(blocks, workers, products);
}

}  // namespace mdlimage::shapes
