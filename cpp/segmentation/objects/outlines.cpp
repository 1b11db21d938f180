#include "segmentation/objects/outlines.hpp"

#include <utility>

namespace mdlimage::segmentation {
namespace {

constexpr Index kLookAhead = 8;  // pixels

// The pixels are added from the highest to the lowest. A branch is a connected part of those added so far. It grows
// from one peak, until it meets a larger branch and becomes part of that.
struct Branch {
  double size = 0, boundary = 0, fall = 0;
  double unseen = 0;   // the part of its boundary that lies along the image's edge or invalid pixels
  double best = 0;     // the highest total score of outlines inside it
  Outline outline{};   // the latest of its own outlines that beat that total
  Height cut = 0;      // the height of that outline, or 0 if there is none
  Height joined = 0;   // the height at which it met `parent`
  Height changed = 0;  // the height at which it last grew
  int parent = -1, root = -1;
};

class Flood {
 public:
  Flood(const Lattice& lattice, const Height* heights, const float* relief, const OutlineScore& score, Label* labels)
      : lattice_(lattice), heights_(heights), relief_(relief), score_(score), branch_of_(labels) {
    std::fill_n(labels, lattice.size, -1);
    for (const double side : score.spacing) pixel_size_ *= side;
    for (const double side : score.spacing) faces_.emplace_back(pixel_size_ / side, pixel_size_ / side / side);
    for (int pixel = 0; pixel < lattice.size; ++pixel) {
      if (heights[pixel] == 0) continue;
      lattice.for_each_neighbour(pixel, [&](int other, int axis) {
        if (heights[other] == 0) edge_ += faces_[axis].first;
      });
    }
  }

  // Pixels come in an order that jumps all over the image, so their memory is asked for ahead of time.
  [[gnu::always_inline]] void prefetch(int pixel) const {
    for (const int stride : lattice_.strides) {
      for (const int other : {pixel - stride, pixel + stride}) {
        __builtin_prefetch(heights_ + other);
        __builtin_prefetch(relief_ + other);
        __builtin_prefetch(branch_of_ + other);
      }
    }
  }

  void add(int pixel) {
    const Height height = heights_[pixel];
    int own = -1;
    double boundary = 0, fall = 0, unseen = 0;
    lattice_.for_each_neighbour(pixel, [&](int other, int axis) {
      const auto [face, per_side] = faces_[axis];
      if (heights_[other] != 0) fall += per_side * (relief_[pixel] - relief_[other]);
      unseen += heights_[other] == 0 ? face : 0;
      boundary += branch_of_[other] < 0 ? face : -face;
      if (branch_of_[other] >= 0) own = join(own, root_of(branch_of_[other]), height);
    });
    if (own < 0) {
      own = static_cast<int>(branches_.size());
      branches_.emplace_back().root = own;
    }
    Branch& branch = branches_[own];
    branch.size += pixel_size_;
    branch.boundary += boundary;
    branch.fall += fall;
    branch.unseen += unseen;
    if (std::exchange(branch.changed, height) != height) grown_.push_back(own);
    branch_of_[pixel] = own;
  }

  // Scores the parts that grew, once all the pixels of a height are in.
  void finish_height() {
    const auto rank = static_cast<double>(score_.spacing.size());
    for (const int index : grown_) {
      Branch& branch = branches_[index];
      if (branch.parent >= 0) continue;
      const double slope = branch.fall / branch.boundary;
      if (slope <= score_.least_slope) continue;
      const double least_boundary =
          2 * rank * (rank == 2 ? std::sqrt(branch.size) : std::pow(branch.size, 1 - 1 / rank));  // that of a cube
      const double compactness = std::min(least_boundary / branch.boundary, 1.0);
      // A part that is mostly bounded by the edge, or lines nearly all of it, is the background round darker things.
      const double seen = std::min({2 * (1 - branch.unseen / branch.boundary), 4 * (1 - branch.unseen / edge_), 1.0});
      const double steepness = (slope - score_.least_slope) * std::sqrt(compactness);
      const double score = seen * seen * seen * branch.size *
                           (score_.power == 2 ? steepness * steepness : std::pow(steepness, score_.power));
      if (score <= branch.best) continue;
      branch.best = score;
      branch.outline = {branch.size, slope};
      branch.cut = branch.changed;
    }
    grown_.clear();
  }

  // Replaces each pixel's branch by the outermost outline that holds it.
  std::vector<Outline> label() {
    std::vector<Outline> outlines;
    std::vector<Label> label_of(branches_.size());
    std::vector<Height> lowest(branches_.size());  // of the branch's pixels that have its label
    for (int index = 0; index < std::ssize(branches_); ++index) {
      if (branches_[index].parent < 0) joins_.push_back(index);
    }
    for (auto index = joins_.rbegin(); index != joins_.rend(); ++index) {
      const Branch& branch = branches_[*index];
      if (branch.parent >= 0 && label_of[branch.parent] != 0 && branch.joined >= lowest[branch.parent]) {
        label_of[*index] = label_of[branch.parent];
      } else if (branch.cut != 0) {
        outlines.push_back(branch.outline);
        label_of[*index] = static_cast<Label>(outlines.size());
        lowest[*index] = branch.cut;
      }
    }
    for (int pixel = 0; pixel < lattice_.size; ++pixel) {
      const int index = branch_of_[pixel];
      branch_of_[pixel] = index >= 0 && heights_[pixel] >= lowest[index] ? label_of[index] : 0;
    }
    return outlines;
  }

 private:
  int root_of(int index) {
    while (branches_[index].root != index) index = branches_[index].root = branches_[branches_[index].root].root;
    return index;
  }

  int join(int one, int other, Height height) {
    if (one < 0 || one == other) return other;
    if (branches_[one].size < branches_[other].size) std::swap(one, other);
    Branch &kept = branches_[one], &ended = branches_[other];
    kept.size += ended.size;
    kept.boundary += ended.boundary;
    kept.fall += ended.fall;
    kept.unseen += ended.unseen;
    kept.best += ended.best;
    ended.parent = ended.root = one;
    ended.joined = height;
    joins_.push_back(other);
    return one;
  }

  const Lattice& lattice_;
  const Height* heights_;
  const float* relief_;
  const OutlineScore& score_;
  Label* branch_of_;
  double pixel_size_ = 1, edge_ = 0;
  std::vector<std::pair<double, double>>
      faces_;  // across each axis: the size of a face, and that over the pixel's side
  std::vector<Branch> branches_;
  std::vector<int> grown_, joins_;
};

}  // namespace

std::vector<Outline> best_outlines(const Lattice& lattice, const Height* heights, const float* relief,
                                   const OutlineScore& score, Label* labels, const Workers& workers) {
  const std::vector<int> order = falling_order(lattice, heights);
  Flood flood(lattice, heights, relief, score, labels);
  for (Index k = 0; k < std::ssize(order); ++k) {
    if (k % kPixelsPerCheckpoint == 0) workers.checkpoint();
    flood.prefetch(order[std::min(k + kLookAhead, std::ssize(order) - 1)]);
    flood.add(order[k]);
    if (k + 1 == std::ssize(order) || heights[order[k + 1]] != heights[order[k]]) flood.finish_height();
  }
  return flood.label();
}

}  // namespace mdlimage::segmentation
