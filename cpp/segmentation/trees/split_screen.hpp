#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "segmentation/trees/block_sums.hpp"
#include "segmentation/trees/estimates.hpp"

namespace mdlimage::segmentation {

// The parts of a probe's splits, in the order upper left, upper right, lower left, lower right.
struct ProbedParts {
  std::array<lanes::Floats, 4> costs;
  std::array<lanes::Floats, 4> coded;  // the pixel counts that multiply the costs
};

// Estimates the data costs of any of a block's four-way splits, to within `rounding_error`, and bounds those between.
// The estimates are the same on every instruction set.
template <typename Model>
class SplitScreen {
  using Doubles = lanes::Doubles;
  using Floats = lanes::Floats;

 public:
  explicit SplitScreen(const Model& model)
      : model_(model), dilution_(static_cast<float>(Model::kDilution * total_weight(model))) {}

  // Fills in the parts of each probe, and the costs of its splits. A split that leaves a part too small costs kNever.
  // Fits and costs have separate loops, which are short enough for the processor to work on several probes at once.
  void estimate(const BlockSums& block, std::span<const Probe> probes, ProbedParts* parts, Floats* costs) const {
    for (std::size_t begin = 0; begin < probes.size(); begin += kProbesAtOnce) {
      const auto some = probes.subspan(begin, std::min(probes.size() - begin, kProbesAtOnce));
      std::array<Fits, kProbesAtOnce> fits;
      for (int band = 0; band < std::ssize(model_.bands); ++band) {
        block.has_gaps() ? fit_parts<true>(block, band, some, parts + begin, fits.data())
                         : fit_parts<false>(block, band, some, parts + begin, fits.data());
        add_costs(band, std::span(fits).first(some.size()), parts + begin, costs + begin);
      }
    }
  }

  // A lower bound on the costs of all splits between two probes, of which one lies straight above the other.
  // The upper parts of those splits contain the upper parts of `above`, and their lower parts contain those of `below`.
  // The model's `kDilution` says how little the pixels between can add. That amount is concave in how the pixels are
  // shared out, so it is least when one part takes them all.
  [[nodiscard]] Floats bound_between(const ProbedParts& above, const ProbedParts& below) const {
    Floats bound{};
    for (int side = 0; side < 2; ++side) {
      const Floats between = below.coded[side] - above.coded[side], loss = 0.5F * dilution_ * between;
      const Floats upper = above.costs[side], lower = below.costs[side + 2];
      const Floats per_pixel = lanes::min((upper - loss) / above.coded[side], (lower - loss) / below.coded[side + 2]);
      bound += upper + lower + between * (per_pixel - dilution_);
    }
    bound = fewest(above, below) > 0 ? bound : lanes::splat(-kNever);  // an empty part tells nothing
    return fewest(below, above) >= kFewestCoded<Model> ? bound : lanes::splat(kNever);
  }

 private:
  static constexpr std::size_t kProbesAtOnce = 64, kProbesAhead = 6;

  using Fits = std::array<Floats, 4>;

  // The smallest count among the upper parts of one probe and the lower parts of another.
  static Floats fewest(const ProbedParts& upper, const ProbedParts& lower) {
    return lanes::min(lanes::min(upper.coded[0], upper.coded[1]), lanes::min(lower.coded[2], lower.coded[3]));
  }

  template <bool Gaps>
  void fit_parts(const BlockSums& block, int band, std::span<const Probe> probes, ProbedParts* parts,
                 Fits* fits) const {
    const PartSums counts = block.part_sums(0), sums = block.part_sums(1 + band * Model::kMoments),
                   squares = block.part_sums((band + 1) * Model::kMoments);
    const auto rows = static_cast<float>(block.box().rows()), columns = static_cast<float>(block.box().columns());
    // The probes of a large block lie far apart in memory, so their sums are fetched a few probes ahead.
    std::size_t fetched = 0;
    for (std::size_t index = 0; index < probes.size(); ++index) {
      for (; fetched < std::min(index + kProbesAhead, probes.size()); ++fetched) {
        sums.prefetch(probes[fetched]);
        squares.prefetch(probes[fetched]);
      }
      const Probe probe = probes[index];
      const Doubles area = (lanes::widen(lanes::indices()) + (probe.across + 1)) * probe.down;
      const auto count = counts.around(Gaps ? counts.upper_left(probe) : area, probe);
      const auto sum = sums.around(sums.upper_left(probe), probe),
                 square = squares.around(squares.upper_left(probe), probe);
      const Floats left = lanes::indices() + static_cast<float>(probe.across + 1);
      const auto down = static_cast<float>(probe.down);
#pragma GCC unroll 4
      for (int part = 0; part < 4; ++part) {
        const Floats n = Gaps ? lanes::narrow(count[part])
                              : (part % 2 == 0 ? left : columns - left) * (part < 2 ? down : rows - down);
        const Size<Floats, Doubles> size{count[part], n - float{Model::kLostCount}, 1.0F / n};
        parts->coded[part] = size.coded;
        (*fits)[part] = model_.fit(band, size, sum[part], square[part]);
      }
      ++parts;
      ++fits;
    }
  }

  void add_costs(int band, std::span<const Fits> all_fits, ProbedParts* parts, Floats* costs) const {
    for (const Fits& fits : all_fits) {
      std::array<Floats, 4> cost;
      for (int part = 0; part < 4; ++part) cost[part] = model_.cost(band, parts->coded[part], fits[part]);
      for (int part = 0; part < 4; ++part) parts->costs[part] = cost[part] += band == 0 ? Floats{} : parts->costs[part];
      const Floats total = (cost[0] + cost[1]) + (cost[2] + cost[3]);
      *costs++ = fewest(*parts, *parts) >= kFewestCoded<Model> ? total : lanes::splat(kNever);
      ++parts;
    }
  }

  const Model& model_;
  float dilution_;  // of all bands together
};

}  // namespace mdlimage::segmentation
