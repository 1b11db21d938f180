#include "segmentation/trees/tile_sums.hpp"

#include "segmentation/trees/pixel_rows.hpp"

namespace mdlimage::segmentation {
namespace {

using lanes::Doubles;
using lanes::Floats;

template <int Moments>
void sum_rows(const Floats* values, Doubles* sums, Doubles* squares) {
  for (Index start = 0; start < Index{kTile} * kPrefixStride; start += kPrefixStride) {
    Doubles sum{}, square{};
    for (Index pixel = start; pixel < start + kTile; ++pixel) {
      const Doubles value = lanes::widen(lanes::is_number(values[pixel]) ? values[pixel] : Floats{});
      sums[pixel + 1] = sum = sum + value;
      if constexpr (Moments == 2) squares[pixel + 1] = square = square + value * value;
    }
  }
}

void count_rows(const Floats* values, Floats* counts) {
  for (Index start = 0; start < Index{kTile} * kPrefixStride; start += kPrefixStride) {
    Floats count{};
    for (Index pixel = start; pixel < start + kTile; ++pixel) {
      counts[pixel + 1] = count += lanes::is_number(values[pixel]) ? lanes::splat(1) : Floats{};
    }
  }
}

}  // namespace

void TileSums::read(const Tiles& tiles) {
  for (int band = 0; band < image_.bands; ++band) {
    read_band(tiles, band);
    Doubles* sums = &sums_[Index{band} * moments_ * kPlane];
    moments_ == 1 ? sum_rows<1>(values(band), sums, sums) : sum_rows<2>(values(band), sums, sums + kPlane);
  }
  if (has_gaps_) count_rows(values(0), counts_.data());
}

void TileSums::read_band(const Tiles& tiles, int band) {
  lanes::Ints gaps{};
  for (int row = 0; row < kTile; ++row) {
    RowsInLanes rows;
    for (int lane = 0; lane < lanes::kLanes; ++lane) {
      const Box& tile = tiles[lane];
      rows.set(lane, image_, band, tile, row);
      // Rows of a tile are too short for the processor to foresee the next.
      const float* ahead = image_.row(band, std::min(tile.top + row + 3, image_.rows - 1)) + tile.left;
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + tile.columns() / 2);
    }
    for (int column = 0; column < kTile; column += lanes::kLanes) {
      Floats* out = &values_[band * kPlane + Index{row} * kPrefixStride + column];
      for (const Floats pixel : rows.columns_from(column)) {
        gaps |= ~lanes::is_number(pixel);
        *out++ = pixel;
      }
    }
  }
  has_gaps_ = lanes::any(gaps);
}

}  // namespace mdlimage::segmentation
