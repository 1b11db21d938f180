#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "common/lanes.hpp"
#include "segmentation/refine/corridor.hpp"

// Dynamic programming finds the cheapest chain of straight segments. Its corners may lie at knots, which are a few
// stations apart, and at eight heights at each knot. The eight lanes of a vector sum the data costs of eight parallel
// segments at once. A long segment may only start at every second knot, a longer one at every fourth, and so on. The
// work on n stations therefore grows as n log n.
namespace mdlimage::segmentation {
namespace {

using lanes::Floats;
using lanes::Ints;

constexpr float kNever = std::numeric_limits<float>::infinity();
constexpr float kOutOfReach = 1e4F;
constexpr int kKnotSpacing = 5;
constexpr int kSmoothing = 4;    // stations on either side of a knot
constexpr int kSlopeWindow = 5;  // stations on either side
constexpr double kSteepest = 1.5;
constexpr int kMaxStray = 5;  // pixels between a segment and the track
constexpr unsigned kFractionBits = 16;
constexpr int kOne = 1U << kFractionBits;

// Heights, in half pixels, of a straight segment at the middle of successive stations.
class Ramp {
 public:
  Ramp(int rise, int length)
      : slope_(static_cast<int>(static_cast<float>(rise) * (static_cast<float>(kOne) / length))),
        height_((slope_ + kOne) / 2) {}

  int next() {
    const int height = height_ >> kFractionBits;  // NOLINT(bugprone-signed-bitwise): rounds down
    height_ += slope_;
    return height;
  }

 private:
  int slope_, height_;
};

bool is_shallow(std::span<const int> positions, int index) {
  const int from = std::max(index - kSlopeWindow, 0), to = std::min<int>(index + kSlopeWindow, positions.size() - 1);
  return std::abs(positions[to] - positions[from]) <= kSteepest * (to - from);
}

}  // namespace

int PathStraightener::end_of_stretch(std::span<const int> positions, int begin) {
  while (begin < std::ssize(positions) && is_shallow(positions, begin)) ++begin;
  return begin;
}

void PathStraightener::solve(std::span<const Station> stations, std::span<int> shifts) {
  fill_table(stations);
  place_knots(stations);
  const auto last = static_cast<int>(knots_.size()) - 1;
  for (int to = 1; to <= last; ++to) {
    for (int from = to - 1; from >= 0; --from) {
      const int grain = std::max(1, static_cast<int>(std::bit_floor(static_cast<unsigned>(to - from))) / 2);
      if (from % grain != 0 || (to % grain != 0 && to != last)) continue;
      if (to - from == 1 || !strays(stations, from, to)) try_segments(from, to);
      if (to - from == 1) mark_promising(knots_[to]);
    }
    mark_promising(knots_[to]);
  }
  draw_chain(stations, shifts);
  keep_clear_detail(stations, shifts);
  if (std::ranges::count(shifts, 0) == std::ssize(shifts)) return;
  static constexpr std::array<int, kMaxTrackLength> kNoShifts{};
  if (total_cost(stations, shifts) >= total_cost(stations, kNoShifts)) std::ranges::fill(shifts, 0);
}

void PathStraightener::fill_table(std::span<const Station> stations) {
  constexpr int kWidth = 4 * kTableReach;
  table_.resize(std::max(table_.size(), stations.size() * kWidth));
  origins_.resize(stations.size());
  for (int index = 0; index < std::ssize(stations); ++index) {
    const Station& station = stations[index];
    float* middle = &table_[index * kWidth + kWidth / 2];
    const Floats below = lanes::splat(station.least > -kReach ? station.cost(-kReach) : kOutOfReach),
                 above = lanes::splat(station.most < kReach ? station.cost(kReach) : kOutOfReach);
    for (int offset = lanes::kLanes; offset < kWidth / 2; offset += lanes::kLanes) {
      lanes::store(middle - lanes::kLanes - offset, below);
      lanes::store(middle + offset, above);
    }
    for (const int shift : {-kReach, 0}) {  // each cost serves two half pixels
      const auto costs = lanes::load<Floats>(&station.cost(shift));
      lanes::store(middle + 2 * shift - 1, __builtin_shufflevector(costs, costs, 0, 0, 1, 1, 2, 2, 3, 3));
      lanes::store(middle + 2 * shift + 7, __builtin_shufflevector(costs, costs, 4, 4, 5, 5, 6, 6, 7, 7));
    }
    origins_[index] = index * kWidth + kWidth / 2 - 2 * station.position;
  }
}

void PathStraightener::place_knots(std::span<const Station> stations) {
  const auto length = static_cast<int>(stations.size());
  const int gaps = std::max(1, (length + kKnotSpacing / 2) / kKnotSpacing);
  knots_.resize(gaps + 1);
  for (int index = 0; index <= gaps; ++index) {
    Knot& knot = knots_[index];
    knot.station = index * length / gaps;
    // The heights are centred on a local average, carried along the local slope where the window is one-sided.
    const int from = std::max(knot.station - kSmoothing, 0), to = std::min(knot.station + kSmoothing, length);
    double sum = 0;
    for (int station = from; station < to; ++station) sum += stations[station].position;
    const double slope = (stations[to - 1].position - stations[from].position) / std::max(to - from - 1.0, 1.0);
    const double centre =
        sum / (to - from) + std::clamp(slope, -kSteepest, kSteepest) * (knot.station - 0.5 * (from + to));
    knot.lowest = static_cast<int>(std::floor(2 * centre + 0.5)) - kHeights / 2;
    knot.totals.fill(kNever);
    knot.sources.fill(0);
    knot.promising = {0, kHeights - 1};
  }
  std::fill_n(&knots_[0].totals[kHeights], kHeights, 0.0F);
}

// A height is promising if the best chain to it costs at most one corner more than the best chain to any.
void PathStraightener::mark_promising(Knot& knot) const {
  const auto totals = lanes::load<Floats>(&knot.totals[kHeights]);
  const float limit = lanes::smallest(totals) + static_cast<float>(code_.per_corner);
  const unsigned heights = lanes::nonzero_bits(totals <= limit);
  if (heights != 0) knot.promising = {std::countr_zero(heights), static_cast<int>(std::bit_width(heights)) - 1};
}

bool PathStraightener::strays(std::span<const Station> stations, int from, int to) const {
  const Knot &start = knots_[from], &end = knots_[to];
  Ramp ramp(end.lowest - start.lowest, end.station - start.station);
  for (int station = start.station; station < end.station; ++station) {
    if (std::abs(start.lowest + kHeights / 2 + ramp.next() - 2 * stations[station].position) > 2 * kMaxStray)
      return true;
  }
  return false;
}

// Tries the segments from one knot to another. Lane k holds the segment that ends at height k. Its "tilt" is that
// height less the one at which it starts.
void PathStraightener::try_segments(int from, int to) {
  const Knot& start = knots_[from];
  Knot& end = knots_[to];
  const int length = end.station - start.station, rise = end.lowest - start.lowest;
  const auto code = static_cast<float>(code_.segment_cost(std::sqrt(length * length + 0.25 * rise * rise)));
  const int* origins = &origins_[start.station];
  auto best = lanes::load<Floats>(&end.totals[kHeights]);
  auto sources = lanes::load<Ints>(end.sources.data());
  constexpr int kTogether = 5;  // independent sums hide the latency of addition
  // Only the tilts that join two promising heights are tried, and as many more as fill the last group.
  const int lowest = end.promising.first - start.promising.second,
            highest = end.promising.second - start.promising.first;
  const int count = divide_up(highest - lowest + 1, kTogether) * kTogether;
  const int begin = std::clamp(lowest - (count - (highest - lowest + 1)) / 2, 1 - kHeights, kHeights - count);
  for (int first = begin; first < begin + count; first += kTogether) {
    std::array<Floats, kTogether> totals;
    std::array<Ramp, kTogether> ramps{{{rise + first, length},
                                       {rise + first + 1, length},
                                       {rise + first + 2, length},
                                       {rise + first + 3, length},
                                       {rise + first + 4, length}}};
    for (int k = 0; k < kTogether; ++k) totals[k] = lanes::load<Floats>(&start.totals[kHeights - first - k]) + code;
    for (int station = 0; station < length; ++station) {
      const float* row = &table_[origins[station] + start.lowest - first];
      for (int k = 0; k < kTogether; ++k) totals[k] += lanes::load<Floats>(row + ramps[k].next() - k);
    }
    for (int k = 0; k < kTogether; ++k) {
      sources = totals[k] < best ? Ints{0, 1, 2, 3, 4, 5, 6, 7} + (from * kHeights - first - k) : sources;
      best = lanes::min(totals[k], best);
    }
  }
  lanes::store(&end.totals[kHeights], best);
  lanes::store(end.sources.data(), sources);
}

void PathStraightener::draw_chain(std::span<const Station> stations, std::span<int> shifts) const {
  const float* totals = &knots_.back().totals[kHeights];
  auto height = static_cast<int>(std::min_element(totals, totals + kHeights) - totals);
  for (const Knot* end = &knots_.back(); end != knots_.data();) {
    const Knot& start = knots_[end->sources[height] / kHeights];
    const int start_height = end->sources[height] % kHeights;
    Ramp ramp(end->lowest + height - start.lowest - start_height, end->station - start.station);
    for (int index = start.station; index < end->station; ++index) {
      const Station& station = stations[index];
      const int position = static_cast<int>(std::floor(0.5 * (start.lowest + start_height + ramp.next() + 1)));
      shifts[index] = std::clamp(position - station.position, station.least, station.most);
    }
    end = &start;
    height = start_height;
  }
}

// Takes back each stretch of shifts that loses more in the data than the corners it removes could cost.
void PathStraightener::keep_clear_detail(std::span<const Station> stations, std::span<int> shifts) const {
  const double corner = code_.segment_cost(3);
  for (int begin = 0, end = 0; begin < std::ssize(stations); begin = ++end) {
    double loss = 0;
    for (; end < std::ssize(stations) && shifts[end] != 0; ++end) loss += stations[end].cost(shifts[end]);
    if (loss > corner * (2 + (end - begin) / 4.0)) std::fill(&shifts[begin], &shifts[begin] + (end - begin), 0);
  }
}

double PathStraightener::total_cost(std::span<const Station> stations, std::span<const int> shifts) {
  path_.clear();
  double data = 0;
  int position = stations[0].position + shifts[0];
  for (int index = 0; index < std::ssize(stations); ++index) {
    const int next = stations[index].position + shifts[index];
    for (; position < next; ++position) path_.push_back(kDown);
    for (; position > next; --position) path_.push_back(kUp);
    path_.push_back(kRight);
    data += stations[index].cost(shifts[index]);
  }
  return data + code_.path_cost(path_);
}

}  // namespace mdlimage::segmentation
