#include "segmentation/noise/correlation.hpp"

#include <algorithm>

#include "common/lanes.hpp"

namespace mdlimage::segmentation {
namespace {

using lanes::Floats;
using lanes::Ints;

// A copy of a plane that can be read to the end of its last cell, and the longest lag beyond.
template <typename T>
std::vector<T> padded(Grid<const T> plane, int stride, T outside) {
  std::vector<T> copy(Index{divide_up(plane.rows, kCell) * kCell + kMostLags} * stride, outside);
  for (int row = 0; row < plane.rows; ++row) std::copy_n(plane.row(row), plane.columns, &copy[Index{row} * stride]);
  return copy;
}

void add_cell(const float* values, const Label* labels, int stride, int offset, std::vector<float>& out) {
  Floats pairs{}, differences{}, squares{};
  for (int row = 0; row < kCell; ++row) {
    for (int at = row * stride; at < row * stride + kCell; at += lanes::kLanes) {
      const auto one = lanes::load<Floats>(values + at), other = lanes::load<Floats>(values + at + offset);
      const Floats step = one - other;
      const Ints counts = (lanes::load<Ints>(labels + at) == lanes::load<Ints>(labels + at + offset)) & (step == step);
      pairs += counts ? lanes::splat(1) : Floats{};
      differences += counts ? step * step : Floats{};
      squares += counts ? one * one + other * other : Floats{};
    }
  }
  for (const Floats& sums : {pairs, 0.5F * differences, 0.5F * squares}) {
    out.push_back(static_cast<float>(lanes::total(lanes::widen(sums))));
  }
}

}  // namespace

std::vector<float> sum_cell_products(const Image& image, Grid<const Label> labels, int lags) {
  const int stride = divide_up(image.columns, kCell) * kCell + kMostLags;
  const std::vector<Label> regions = padded(labels, stride, 0);
  std::vector<float> sums;
  for (int band = 0; band < image.bands; ++band) {
    const std::vector<float> values = padded({image.row(band, 0), image.rows, image.columns}, stride, kInvalid);
    for (const int step : {stride, 1}) {
      for (int lag = 1; lag <= lags; ++lag) {
        for (int top = 0; top < image.rows; top += kCell) {
          for (int left = 0; left < image.columns; left += kCell) {
            const Index corner = Index{top} * stride + left;
            add_cell(&values[corner], &regions[corner], stride, lag * step, sums);
          }
        }
      }
    }
  }
  return sums;
}

}  // namespace mdlimage::segmentation
