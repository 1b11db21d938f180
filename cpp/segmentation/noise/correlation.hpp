#pragma once

#include <vector>

#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

constexpr int kCell = 16;  // pixels along a side
constexpr int kMostLags = 8;

inline Index cell_count(const Image& image) {
  return Index{divide_up(image.rows, kCell)} * divide_up(image.columns, kCell);
}

// Sums over the pairs (a, b) of valid pixels that share a label, by the cell in which a lies. The result's axes are the
// band, down or across, the lag from 1, the cell, and the sums of 1, of (a - b)² / 2 and of (a² + b²) / 2.
std::vector<float> sum_cell_products(const Image& image, Grid<const Label> labels, int lags);

}  // namespace mdlimage::segmentation
