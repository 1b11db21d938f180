#pragma once

#include <numeric>
#include <vector>

#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

// Pixels or voxels in raster order, inside a frame of padding, so that each has all its neighbours.
struct Lattice {
  int size;
  std::vector<int> strides;  // of each axis

  // Calls visit(neighbour, axis) for those that share a face with a pixel.
  template <typename Visit>
  void for_each_neighbour(int pixel, const Visit& visit) const {
    for (int axis = 0; axis < std::ssize(strides); ++axis) {
      visit(pixel - strides[axis], axis);
      visit(pixel + strides[axis], axis);
    }
  }
};

// Heights are whole numbers, so that pixels are sorted in linear time. Zero marks the padding and invalid pixels.
using Height = std::uint16_t;
constexpr int kHeights = 65536;

constexpr int kPixelsPerCheckpoint = 65536;

// The valid pixels from the highest to the lowest.
inline std::vector<int> falling_order(const Lattice& lattice, const Height* heights) {
  std::vector<int> starts(kHeights + 1);
  for (int pixel = 0; pixel < lattice.size; ++pixel) ++starts[kHeights - heights[pixel]];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> order(starts[kHeights - 1]);
  for (int pixel = 0; pixel < lattice.size; ++pixel) {
    if (heights[pixel] != 0) order[starts[kHeights - 1 - heights[pixel]]++] = pixel;
  }
  return order;
}

}  // namespace mdlimage::segmentation
