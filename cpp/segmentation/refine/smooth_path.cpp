#include <algorithm>
#include <cmath>
#include <limits>

#include "common/lanes.hpp"
#include "segmentation/refine/corridor.hpp"

namespace mdlimage::segmentation {
namespace {

using lanes::Floats;

constexpr float kNever = std::numeric_limits<float>::infinity();
constexpr float kInertia = 1e-3F;  // per pixel moved, so that ties leave a boundary where it is

}  // namespace

PathSmoother::PathSmoother(double per_length) {
  for (int jump = -kMaxJump; jump <= kMaxJump; ++jump) {
    jump_costs_[kMaxJump + jump] = static_cast<float>(per_length * (std::sqrt(1.0 + jump * jump) - 1));
  }
}

void PathSmoother::solve(std::span<const Station> stations, std::span<int> shifts) {
  const auto length = static_cast<int>(stations.size());
  Row unreachable;
  unreachable.fill(kNever);
  if (std::ssize(totals_) < length) totals_.resize(length, unreachable);
  // Each station has the total cost of the best path to each of its shifts. This returns the totals of the station
  // before, offset so that equal indices mean equal positions.
  const auto level_with = [&](int index) {
    return &totals_[index - 1][kPadding + stations[index].position - stations[index - 1].position];
  };

  for (int index = 0; index < length; ++index) {
    const Station& station = stations[index];
    for (int half = 0; half < 2 * lanes::kLanes; half += lanes::kLanes) {
      Floats best{};
      if (index > 0) {
        const float* before = level_with(index) + half;
        const auto by = [&](int jump) {
          return lanes::min(lanes::load<Floats>(before - jump), lanes::load<Floats>(before + jump)) +
                 jump_costs_[kMaxJump + jump];
        };
        static_assert(kMaxJump == 3);
        best = lanes::min(lanes::min(lanes::load<Floats>(before), by(1)), lanes::min(by(2), by(3)));
      }
      const Floats shift = Floats{0, 1, 2, 3, 4, 5, 6, 7} + static_cast<float>(half - kReach);
      Floats cost = lanes::load<Floats>(&station.cost(half - kReach)) + kInertia * lanes::magnitude(shift);
      cost = shift < static_cast<float>(station.least) ? lanes::splat(kNever) : cost;
      cost = shift > static_cast<float>(station.most) ? lanes::splat(kNever) : cost;
      lanes::store(&totals_[index][kPadding + half], best + cost);
    }
  }

  const float* last = &totals_[length - 1][kPadding];
  auto state = static_cast<int>(std::min_element(last, last + 2 * kReach + 1) - last);
  for (int index = length - 1; index > 0; --index) {
    shifts[index] = state - kReach;
    const float* before = level_with(index) + state;
    int best = 0;
    float least = before[0];
    for (int jump = -kMaxJump; jump <= kMaxJump; ++jump) {
      const float total = before[jump] + jump_costs_[kMaxJump + jump];
      best = total < least ? jump : best;
      least = std::min(least, total);
    }
    state += best + stations[index].position - stations[index - 1].position;
  }
  shifts[0] = state - kReach;
}

}  // namespace mdlimage::segmentation
