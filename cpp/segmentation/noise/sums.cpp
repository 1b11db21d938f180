#include "segmentation/noise/sums.hpp"

#include <numbers>
#include <stdexcept>

#include "common/sincos.hpp"
#include "segmentation/labels/runs.hpp"

namespace mdlimage::segmentation {
namespace {

using lanes::Floats;
using lanes::kLanes;

// The eight values from `start`, with NaN for those from `end` on.
Floats load_until(const float* values, Index start, Index end) {
  if (start + kLanes <= end) return lanes::load<Floats>(values + start);
  Floats some = lanes::splat(kInvalid);
  for (Index index = start; index < end; ++index) some[index - start] = values[index];
  return some;
}

}  // namespace

double sum_logs(std::span<const float> values) {
  lanes::Doubles sums{};
  for (Index start = 0; start < std::ssize(values); start += kLanes) {
    const Floats some = load_until(values.data(), start, std::ssize(values));
    sums = sums + lanes::widen(some == some ? lanes::log(some) : Floats{});
  }
  return lanes::total(sums);
}

std::vector<std::array<double, 2>> sum_whitened_squares(const Image& residual, Grid<const Label> labels,
                                                        std::span<const Whitening> bands) {
  const int count = residual.columns - 1;
  std::vector<std::array<double, 2>> sums(1);
  std::vector<std::array<float, 2>> of_row(count);
  for (int row = 1; row < residual.rows && count > 0; ++row) {
    std::ranges::fill(of_row, std::array<float, 2>{});
    for (int band = 0; band < residual.bands; ++band) {
      const float *here = residual.row(band, row), *above = residual.row(band, row - 1);
      const auto [down, across, precision] = bands[band];
      for (int k = 0; k < count; ++k) {
        const float left = here[k + 1] - down * above[k + 1] - across * (here[k] - down * above[k]);
        of_row[k][0] += left == left ? precision * left * left : 0;
        of_row[k][1] += left == left ? 1 : 0;
      }
    }
    const Label* own = labels.row(row) + 1;
    int column = 0;
    const auto add_run = [&](int last) {
      if (own[last] < 0) throw std::invalid_argument("labels must not be negative");
      if (own[last] >= std::ssize(sums)) sums.resize(own[last] + Index{1});
      float squares = 0, known = 0;
      for (; column <= last; ++column) {
        squares += of_row[column][0];
        known += of_row[column][1];
      }
      sums[own[last]][0] += squares;
      sums[own[last]][1] += known;
    };
    for_each_difference(own, own + 1, count - 1, add_run);
    add_run(count - 1);
  }
  return sums;
}

std::array<double, 2> sum_step_phases(Grid<const float> plane, int down, int across, float frequency) {
  constexpr int kVectors = kLanes / kDoubleLanes;
  constexpr float kWidestAngle = 1e9;  // half turns; `sincos_pi` has a limit, and such a step has no phase left
  const int length = plane.columns - across;
  const float half_turns_per_step = frequency / std::numbers::pi_v<float>;
  lanes::Doubles counts{}, sines{}, cosines{};
  for (int row = 0; row + down < plane.rows; ++row) {
    const float *one = plane.row(row), *other = plane.row(row + down) + across;
    for (int start = 0; start < length; start += kLanes) {
      const Floats angles = (load_until(other, start, length) - load_until(one, start, length)) * half_turns_per_step;
      const lanes::Doubles known = lanes::widen(angles == angles ? lanes::splat(1) : Floats{}),
                           wide = lanes::widen(lanes::magnitude(angles) < kWidestAngle ? angles : Floats{});
      const auto phases = sincos_pi(std::bit_cast<std::array<Doubles, kVectors>>(std::array{wide.low, wide.high}));
      std::array<double, kLanes> sine, cosine;
      for (Index k = 0; k < kVectors; ++k) {
        lanes::store(&sine[k * kDoubleLanes], phases[k].sin);
        lanes::store(&cosine[k * kDoubleLanes], phases[k].cos);
      }
      counts = counts + known;
      sines = sines + known * lanes::load_doubles(sine.data());
      cosines = cosines + known * lanes::load_doubles(cosine.data());
    }
  }
  const double count = lanes::total(counts);
  return {count, count > 0 ? std::hypot(lanes::total(sines), lanes::total(cosines)) / count : 1};
}

}  // namespace mdlimage::segmentation
