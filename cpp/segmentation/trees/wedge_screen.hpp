#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "segmentation/trees/estimates.hpp"
#include "segmentation/trees/tile_sums.hpp"

namespace mdlimage::segmentation {

// Rules out most wedges of a block, in under half the time that it takes to cost them. It finds a lower bound on each
// cost from sums in float and a rough logarithm, and allows for the error of both.
template <typename Model>
class WedgeScreen {
  using Floats = lanes::Floats;

 public:
  // Among larger blocks, most groups have an edge in some lane, so that few wedges can be ruled out.
  static constexpr int kLastLevel = 4;

  WedgeScreen(const Model& model, const TileSums& tiles) : model_(model), tiles_(tiles) {}

  // Keeps those of a block's wedges whose data cost may be under `limit` in some lane. `totals` are the block's
  // statistics, and `parts(wedge)` gives the sizes of a wedge's two parts.
  template <int Level, bool Gaps, typename Parts>
  std::span<const int> keep(int origin, int wedges, const lanes::Doubles* totals, Floats count, const Parts& parts,
                            Floats limit) {
    constexpr int kSide = side_of(Level);
    // The most that rounding can add to a part's last moment, as a share of the block's.
    constexpr float kRounding = 6e-8F * (5 * kSide * kSide + 4 * kSide + 16);
    constexpr bool kCrude = kHasSquares && Level == 2;  // which loses under half a nat there
    const int* offsets = WedgeTable::of_level(Level).offsets.data();
    std::array<Floats, kMostWedges> bounds;
    Floats least{};
    for (int band = 0; band < std::ssize(model_.bands); ++band) {
      const Band& constants = model_.bands[band];
      // Measuring from the block's mean keeps float from cancelling in a variance.
      const Floats centre = kHasSquares ? lanes::narrow(totals[1 + band * Model::kMoments]) / count : Floats{};
      const auto [sum, squares] = sum_block<kSide, Gaps>(tiles_.values(band) + origin, centre);
      const Floats last = kHasSquares ? squares : sum;
      const Floats shift = static_cast<float>(kHasSquares ? constants.prior : 0) - kRounding * last;
      const Floats floor = lanes::splat(static_cast<float>(constants.floor));
      const Floats weight = lanes::splat(static_cast<float>(Model::kDilution * constants.weight));
      least = lanes::splat(kNever);
      for (int wedge = 0; wedge < wedges; ++wedge) {
        const auto [one, other] = parts(wedge);
        const Floats one_sum = sum_at<kSide>(sums_.data(), offsets + wedge * kSide);
        const Floats one_last = kHasSquares ? sum_at<kSide>(squares_.data(), offsets + wedge * kSide) : one_sum;
        const Floats one_log = least_log_fit<Model, kCrude>({one_sum, one_last + shift}, one.inverse, floor);
        const Floats other_log =
            least_log_fit<Model, kCrude>({sum - one_sum, (last + shift) - one_last}, other.inverse, floor);
        Floats cost = lanes::multiply_add(one.coded, one_log, other.coded * other_log);
        if constexpr (Gaps) cost = lanes::min(one.coded, other.coded) > 0 ? cost : lanes::splat(kNever);
        bounds[wedge] = lanes::multiply_add(cost, weight, band == 0 ? Floats{} : bounds[wedge]);
        least = lanes::min(least, bounds[wedge]);
      }
    }
    if (!lanes::any(least < limit)) return {};
    int kept = 0;
    for (int wedge = 0; wedge < wedges; ++wedge) {
      kept_[kept] = wedge;
      kept += static_cast<int>(lanes::any(bounds[wedge] < limit));
    }
    return std::span(kept_).first(kept);
  }

 private:
  static constexpr bool kHasSquares = Model::kMoments == 2;

  // Fills the running sums along the block's rows, and returns the block's sum and sum of squares.
  template <int Side, bool Gaps>
  std::pair<Floats, Floats> sum_block(const Floats* values, Floats centre) {
    for (int start = 0; start < Side * kPrefixStride; start += kPrefixStride) {
      Floats sum{}, squares{};
      for (int pixel = start; pixel < start + Side; ++pixel) {
        Floats value = values[pixel] - centre;
        if constexpr (Gaps) value = lanes::is_number(value) ? value : Floats{};
        sums_[pixel + 1] = sum += value;
        if constexpr (kHasSquares) squares_[pixel + 1] = squares = lanes::multiply_add(value, value, squares);
      }
    }
    return {sum_down<Side>(&sums_[Side]), sum_down<Side>(&squares_[Side])};
  }

  const Model& model_;
  const TileSums& tiles_;
  std::array<Floats, std::size_t{kPrefixStride} * side_of(kLastLevel)> sums_{}, squares_{};
  std::array<int, kMostWedges> kept_{};
};

}  // namespace mdlimage::segmentation
