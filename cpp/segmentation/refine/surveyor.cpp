#include "segmentation/refine/surveyor.hpp"

#include <bit>

namespace mdlimage::segmentation {
namespace {

using lanes::Floats;
using lanes::Ints;
using lanes::kLanes;

constexpr Label kOutside = -1;
constexpr float kFirmPreference = 8;  // nats
constexpr int kLookAhead = 8;         // stations
constexpr Ints kLane{0, 1, 2, 3, 4, 5, 6, 7};

template <typename Vector, typename T>
[[gnu::noinline]] Vector load_at_rim(Grid<const T> plane, int row, int column, T outside) {
  Vector values = outside - Vector{};
  if (row < 0 || row >= plane.rows) return values;
  for (int lane = std::max(-column, 0); lane < std::min(kLanes, plane.columns - column); ++lane) {
    values[lane] = plane.row(row)[column + lane];
  }
  return values;
}

// Eight pixels along a row. Those beyond the image get the value `outside`.
template <typename Vector, typename T>
[[gnu::always_inline]] inline Vector load(Grid<const T> plane, int row, int column, T outside) {
  if (row >= 0 && row < plane.rows && column >= 0 && column + kLanes <= plane.columns) [[likely]]
    return lanes::load<Vector>(plane.row(row) + column);
  return load_at_rim<Vector>(plane, row, column, outside);
}

// Each lane gets the sum of itself and all lanes before it.
Floats sums_from_first(Floats values) {
  values += __builtin_shufflevector(Floats{}, values, 0, 8, 9, 10, 4, 12, 13, 14);
  values += __builtin_shufflevector(Floats{}, values, 0, 1, 8, 9, 4, 5, 12, 13);
  return values + (kLane > 3 ? __builtin_shufflevector(values, values, 3, 3, 3, 3, 3, 3, 3, 3) : Floats{});
}

Floats reversed(Floats values) { return __builtin_shufflevector(values, values, 7, 6, 5, 4, 3, 2, 1, 0); }

// Lane k holds `value` if bit k is set, and zero if not.
Floats where_set(unsigned bits, float value) {
  return (lanes::Bits{1, 2, 4, 8, 16, 32, 64, 128} & bits) != 0 ? lanes::splat(value) : Floats{};
}

// The costs of taking 1 to 8 pixels from a region, given the cost of each in turn. The region has only `room` pixels
// to give, and taking them all saves `saving` as well.
Floats costs_of_taking(Floats pixels, int room, float saving) {
  return sums_from_first(kLane < room ? pixels : Floats{}) - (kLane + 1 >= room ? lanes::splat(saving) : Floats{});
}

}  // namespace

Surveyor::Surveyor(const Image& image, Grid<const Label> labels, bool along_rows, const RegionCosts& costs,
                   float contact_cost)
    : image_(image),
      labels_(labels),
      along_rows_(along_rows),
      costs_(costs),
      contact_cost_(contact_cost),
      sides_(image.bands) {}

// GCC takes a function that only prefetches to have no effect, and drops the calls to it, unless it is inlined.
[[gnu::always_inline]] inline void Surveyor::prefetch(int row, int column) const {
  const Index pixel = std::clamp<Index>(Index{row} * labels_.columns + column, 0, labels_.size() - 1);
  __builtin_prefetch(labels_.data + pixel);
  __builtin_prefetch(image_.data + pixel);
}

void Surveyor::prefetch(const Track& track, int position) const {
  if (along_rows_) {
    for (int row = position - kHalfWindow; row < position + kHalfWindow; ++row) {
      prefetch(row, track.first_station - 1);
      if (track.length > kLanes / 2) prefetch(row, track.first_station + 2 * kLanes - 1);
    }
    return;
  }
  for (int index = -1; index < std::min(track.length + 1, kLookAhead); ++index) {
    prefetch(track.first_station + index, position - kHalfWindow);
    prefetch(track.first_station + index, position + kHalfWindow - 1);
  }
}

void Surveyor::start(const Track& track, std::span<const int> positions) {
  track_ = track;
  positions_ = positions;
  for (int band = 0; band < image_.bands; ++band) {
    const auto side_of = [&](Label label) {
      const Index index = Index{label} * image_.bands + band;
      return Side{costs_.costs[index], costs_.planes.empty() ? Plane{} : costs_.planes[index]};
    };
    sides_[band] = {side_of(track.before), side_of(track.after)};
    if (!costs_.pooled) continue;
    PixelCost &before = sides_[band][0].cost, &after = sides_[band][1].cost;
    before.constant = after.constant = 0;
    before.quadratic = after.quadratic = 2 / (1 / before.quadratic + 1 / after.quadratic);
  }
}

template <bool kIsSloping, typename Value>
[[gnu::always_inline]] inline Value Surveyor::preference(int band, int row, Value column, Value value) const {
  const auto cost_in = [&](const Side& side) {
    return side.cost.at(kIsSloping ? value - side.plane.rise(static_cast<float>(row), column) : value);
  };
  const Value difference = cost_in(sides_[band][0]) - cost_in(sides_[band][1]);
  // A gap in this band prefers neither region.
  return difference == difference ? difference : Value{};  // NOLINT(misc-redundant-expression)
}

bool Surveyor::is_firm() const {
  for (int index = 0; index < track_.length; ++index) {
    const int station = track_.first_station + index;
    const int row = along_rows_ ? positions_[index] : station, column = along_rows_ ? station : positions_[index];
    float first = 0, second = 0;
    for (int band = 0; band < image_.bands; ++band) {
      const float* pixel = image_.row(band, row) + column;
      first -= preference<true>(band, row, static_cast<float>(column), pixel[along_rows_ ? -image_.columns : -1]);
      second += preference<true>(band, row, static_cast<float>(column), *pixel);
    }
    if (std::min(first, second) < kFirmPreference) return false;
  }
  return true;
}

template <bool kIsSloping>
[[gnu::always_inline]] inline Floats Surveyor::preferences(int row, int column, Ints labels) const {
  const Floats columns = __builtin_convertvector(kLane + column, Floats);
  Floats sum{};
  for (int band = 0; band < image_.bands; ++band) {
    const Grid<const float> plane{image_.row(band, 0), image_.rows, image_.columns};
    sum += preference<kIsSloping>(band, row, columns, load<Floats>(plane, row, column, 0.0F));
  }
  return labels > 0 ? sum : Floats{};
}

// The stations just beyond the track's ends are read at the position of those ends.
int Surveyor::position_at(int index) const { return positions_[std::clamp(index, 0, track_.length - 1)]; }

// A station of an upright track is an image row, so its section is two vectors as they lie in memory.
template <bool kIsSloping>
void Surveyor::read_upright(int begin, int end) {
  for (int index = begin; index < end; ++index) {
    const int row = track_.first_station + index, position = position_at(index);
    if (index + kLookAhead < end) {
      prefetch(row + kLookAhead, position_at(index + kLookAhead) - kHalfWindow);
      prefetch(row + kLookAhead, position_at(index + kLookAhead) + kHalfWindow - 1);
    }
    const Ints left = load<Ints>(labels_, row, position - kHalfWindow, kOutside),
               right = load<Ints>(labels_, row, position, kOutside);
    const auto mask_of = [&](Label label) {
      return ~(lanes::nonzero_bits(left - label) | lanes::nonzero_bits(right - label) << unsigned{kLanes});
    };
    sections_[index + 1] = {
        {preferences<kIsSloping>(row, position - kHalfWindow, left), preferences<kIsSloping>(row, position, right)},
        mask_of(track_.before),
        mask_of(track_.after),
        mask_of(0)};
  }
}

// A station of a level track is an image column. Up to eight are read together, one image row at a time.
template <bool kIsSloping>
void Surveyor::read_level(int begin, int end) {
  constexpr int kMostRows = 32;  // one for each bit of a lane
  std::array<Floats, kMostRows> rows;
  for (int index = begin; index < end;) {
    int count = 1, lowest = position_at(index), highest = lowest;
    for (; count < std::min(kLanes, end - index); ++count) {
      const int position = position_at(index + count);
      if (std::max(highest, position) - std::min(lowest, position) > kMostRows - 2 * kHalfWindow) break;
      lowest = std::min(lowest, position);
      highest = std::max(highest, position);
    }
    const int top = lowest - kHalfWindow, column = track_.first_station + index;
    const int drift = position_at(index + 2 * kLanes) - position_at(index);
    lanes::Bits is_before{}, is_after{}, is_invalid{}, bit = lanes::Bits{} + 1;
    for (int row = top; row < highest + kHalfWindow; ++row, bit += bit) {
      if (index + kLanes < end) prefetch(row + drift, column + 3 * kLanes - 1);
      const Ints labels = load<Ints>(labels_, row, column, kOutside);
      is_before |= labels == track_.before ? bit : 0;
      is_after |= labels == track_.after ? bit : 0;
      is_invalid |= labels == 0 ? bit : 0;
      rows[row - top] = preferences<kIsSloping>(row, column, labels);
    }
    for (int lane = 0; lane < count; ++lane, ++index) {
      const unsigned first = position_at(index) - lowest;
      const auto down_from = [lane](const Floats* at) {
        return Floats{at[0][lane], at[1][lane], at[2][lane], at[3][lane],
                      at[4][lane], at[5][lane], at[6][lane], at[7][lane]};
      };
      sections_[index + 1] = {{down_from(&rows[first]), down_from(&rows[first + kHalfWindow])},
                              is_before[lane] >> first,
                              is_after[lane] >> first,
                              is_invalid[lane] >> first};
    }
  }
}

// A pixel at the end of a track also touches the station beyond it, and prefers the label that it finds there.
void Surveyor::add_contacts(const Section& neighbour, Section& section) const {
  for (const unsigned half : {0, 1}) {
    section.preferences[half] += where_set(neighbour.is_after >> (half * kLanes), contact_cost_) -
                                 where_set(neighbour.is_before >> (half * kLanes), contact_cost_);
  }
}

[[gnu::always_inline]] inline void Surveyor::measure(const Section& section, Station& station) const {
  // A move passes over invalid pixels, and ends at the first pixel of any other region.
  const int room_before = std::countl_one(static_cast<std::uint8_t>(section.is_before | section.is_invalid));
  const int room_after =
      std::countr_one(static_cast<std::uint8_t>((section.is_after | section.is_invalid) >> unsigned{kLanes}));
  // To squeeze a region out removes its far boundary. If the winner lies beyond it, the track vanishes as well.
  const auto saving = [&](unsigned is_winner, unsigned pixel) {
    return contact_cost_ * static_cast<float>(1 + (is_winner >> pixel & 1U));
  };
  const Floats backwards = costs_of_taking(-reversed(section.preferences[0]), room_before,
                                           saving(section.is_after, std::max(kHalfWindow - 1 - room_before, 0)));
  lanes::store(&station.cost(-kHalfWindow), reversed(backwards));
  station.cost(0) = 0;
  lanes::store(&station.cost(1), costs_of_taking(section.preferences[1], room_after,
                                                 saving(section.is_before, kHalfWindow + room_after)));
  station.least = -std::min(room_before, kReach);
  station.most = std::min(room_after, kReach);
}

std::span<const Station> Surveyor::survey(int begin, int end) {
  if (std::ssize(stations_) < end) {
    stations_.resize(end);
    sections_.resize(end + 2);
  }
  const bool has_first = begin == 0, has_last = end == track_.length;
  const int from = begin - static_cast<int>(has_first), to = end + static_cast<int>(has_last);
  if (costs_.planes.empty()) {
    along_rows_ ? read_level<false>(from, to) : read_upright<false>(from, to);
  } else {
    along_rows_ ? read_level<true>(from, to) : read_upright<true>(from, to);
  }
  if (has_first) add_contacts(sections_[0], sections_[1]);
  if (has_last) add_contacts(sections_[end + 1], sections_[end]);
  for (int index = begin; index < end; ++index) {
    stations_[index - begin].position = positions_[index];
    measure(sections_[index + 1], stations_[index - begin]);
  }
  return std::span(stations_).first(end - begin);
}

}  // namespace mdlimage::segmentation
