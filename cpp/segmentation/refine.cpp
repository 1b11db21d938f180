#include "segmentation/refine.hpp"

#include <type_traits>
#include <variant>

#include "segmentation/corridor.hpp"
#include "segmentation/tune.hpp"

// All tracks along one axis are solved against the same labels, and then moved in a fixed order.
namespace mdlimage::segmentation {
namespace {

using lanes::Floats;
using lanes::Ints;

constexpr int kWindow = 2 * lanes::kLanes;  // pixels round a track: half before it and half after
constexpr Label kOutside = -1;

template <typename T>
std::array<T, kWindow> read_window(const T* values, const Axes& axes, int station, int position, T outside) {
  std::array<T, kWindow> window;
  const int first = position - kWindow / 2;
  if (first >= 0 && first + kWindow <= axes.positions) {
    const T* from = values + axes.pixel(station, first);
    if (axes.position_stride == 1) return lanes::load<std::array<T, kWindow>>(from);
    for (int k = 0; k < kWindow; ++k) window[k] = from[k * axes.position_stride];
  } else {
    for (int k = 0; k < kWindow; ++k) {
      window[k] = first + k >= 0 && first + k < axes.positions ? values[axes.pixel(station, first + k)] : outside;
    }
  }
  return window;
}

// Measures what it costs to move one track.
struct Surveyor {
  const Image& image;
  const Label* labels;
  Axes axes;
  Track track;
  const PixelCost *before, *after;
  float contact_cost;  // of a pixel edge that a move opens or closes with anything but the track itself

  // For each pixel of the window, its cost in the region before the track less that in the region after.
  [[nodiscard]] std::array<float, kWindow> preferences(int station, int position) const {
    std::array<Floats, 2> sums{};
    for (int band = 0; band < image.bands; ++band) {
      const auto window = read_window(image.row(band, 0), axes, station, position, 0.0F);
      const PixelCost &one = before[band], &other = after[band];
      for (int half = 0; half < 2; ++half) {
        const auto x = lanes::load<Floats>(&window[half * lanes::kLanes]);
        sums[half] +=
            (one.constant - other.constant) + x * ((one.linear - other.linear) + x * (one.quadratic - other.quadratic));
      }
    }
    for (Floats& sum : sums) sum = sum == sum ? sum : Floats{};  // NOLINT(misc-redundant-expression): finds NaN
    return std::bit_cast<std::array<float, kWindow>>(sums);
  }

  void add_contacts(int neighbour, int position, std::array<float, kWindow>& preference) const {
    if (neighbour < 0 || neighbour >= axes.stations) return;
    const auto window = read_window(labels, axes, neighbour, position, kOutside);
    for (int k = 0; k < kWindow; ++k) {
      preference[k] += contact_cost * static_cast<float>((window[k] == track.after) - (window[k] == track.before));
    }
  }

  void survey(int index, int position, Station& out) const {
    const int station = track.first_station + index;
    std::array<float, kWindow> preference = preferences(station, position);
    if (index == 0) add_contacts(station - 1, position, preference);
    if (index == track.length - 1) add_contacts(station + 1, position, preference);

    const auto window = read_window(labels, axes, station, position, kOutside);
    const auto blocked = [&](int half, Label own) {
      const auto found = lanes::load<Ints>(&window[half * lanes::kLanes]);
      return static_cast<std::uint8_t>(lanes::nonzero_bits((found != own) & (found != 0)));
    };
    const int room_before = std::countl_zero(blocked(0, track.before)),
              room_after = std::countr_zero(blocked(1, track.after));
    out.position = position;
    out.least = -std::min(room_before, kReach);
    out.most = std::min(room_after, kReach);
    float lower = 0, higher = 0;
    out.cost(0) = out.cost(kReach + 1) = 0;
    for (int step = 1; step <= kReach; ++step) {
      out.cost(-step) = lower -= step <= room_before ? preference[kWindow / 2 - step] : 0;
      out.cost(step) = higher += step <= room_after ? preference[kWindow / 2 + step - 1] : 0;
    }
    // Where a region is squeezed out, its far boundary goes too.
    if (room_before <= kReach) {
      const float saved = contact_cost * (window[kWindow / 2 - 1 - room_before] == track.after ? 2 : 1);
      for (int step = room_before; step <= kReach; ++step) out.cost(-step) -= saved;
    }
    if (room_after <= kReach) {
      const float saved = contact_cost * (window[kWindow / 2 + room_after] == track.before ? 2 : 1);
      for (int step = room_after; step <= kReach; ++step) out.cost(step) -= saved;
    }
  }
};

void shift_track(Label* labels, const Axes& axes, const Track& track, const int* positions, const int* shifts) {
  for (int index = 0; index < track.length; ++index) {
    const int shift = shifts[index];
    if (shift == 0) continue;
    const Label loser = shift > 0 ? track.after : track.before, winner = shift > 0 ? track.before : track.after;
    for (int step = std::min(shift, 0); step < std::max(shift, 0); ++step) {
      const Index pixel = axes.pixel(track.first_station + index, positions[index] + step);
      if (labels[pixel] == loser) labels[pixel] = winner;
    }
  }
}

}  // namespace

Refiner::Refiner(const Image& image, const PixelModel& model, const RegionGraph& graph, Grid<Label> labels,
                 const Workers& workers)
    : image_(image), labels_(labels), workers_(workers), costs_(Index{graph.count() + 1} * image.bands) {
  std::visit(
      [&]<typename Model>(const Model& chosen) {
        for_each_piece(workers, graph.count(), 4096, [&](Index begin, Index end, int) {
          for (Index label = begin + 1; label <= end; ++label) {
            const double* statistics = graph.of(static_cast<Label>(label));
            for (int band = 0; band < image.bands; ++band) {
              const double* moments = statistics + 1 + band * Model::kMoments;
              costs_[label * image.bands + band] =
                  chosen.pixel_cost(band, statistics[0], moments[0], moments[Model::kMoments - 1]);
            }
          }
        });
      },
      model);
}

template <typename Solver>
void Refiner::move_tracks(bool along_rows, const Solver& solver, float contact_cost) {
  const Axes axes = (along_rows ? Axes::along_rows : Axes::down_columns)(labels_.rows, labels_.columns);
  const Tracks found = find_tracks(labels_, along_rows, workers_);
  std::vector<int> shifts(found.positions.size());
  std::vector<Solver> solvers(workers_.threads(), solver);
  for_each_piece(workers_, std::ssize(found.tracks), 64, [&](Index begin, Index end, int worker) {
    std::vector<Station> stations;
    for (Index index = begin; index < end; ++index) {
      const Track& track = found.tracks[index];
      const Surveyor surveyor{image_,
                              labels_.data,
                              axes,
                              track,
                              &costs_[Index{track.before} * image_.bands],
                              &costs_[Index{track.after} * image_.bands],
                              contact_cost};
      stations.resize(track.length);
      for (int k = 0; k < track.length; ++k) surveyor.survey(k, found.positions[track.start + k], stations[k]);
      solvers[worker].solve(stations, std::span(&shifts[track.start], track.length));
    }
  });
  for (const Track& track : found.tracks) {
    shift_track(labels_.data, axes, track, &found.positions[track.start], &shifts[track.start]);
  }
}

void Refiner::smooth(double per_length) {
  for (const bool along_rows : {true, false}) {
    move_tracks(along_rows, PathSmoother(per_length), static_cast<float>(tune(4, 0.7) * per_length));
  }
}

void Refiner::straighten(const BoundaryCode& code) {
  for (const bool along_rows : {true, false}) {
    move_tracks(along_rows, PathStraightener(code), static_cast<float>(tune(5, 0.5) * code.segment_cost(8) / 8));
  }
}

}  // namespace mdlimage::segmentation
