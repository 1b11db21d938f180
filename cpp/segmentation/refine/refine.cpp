#include "segmentation/refine/refine.hpp"

#include <type_traits>
#include <variant>

#include "segmentation/refine/corridor.hpp"

// All tracks along one axis are solved against the same labels, and then moved in a fixed order.
namespace mdlimage::segmentation {
namespace {

using lanes::Floats;
using lanes::Ints;

constexpr int kHalfWindow = lanes::kLanes;  // pixels read on each side of a track
constexpr Label kOutside = -1;
// A pixel edge of a slanted boundary is less than a unit of length, and often leaves its corners as they are.
constexpr double kSmoothingContact = 0.85;
constexpr double kStraighteningContact = 0.5;
constexpr double kTypicalSegment = 8;  // pixels
constexpr float kFirmPreference = 8;   // nats
constexpr int kFewestStations = 512;   // that are worth a thread

// Measures what it costs to move one track.
class Surveyor {
 public:
  // `contact_cost` is that of a pixel edge which a move opens or closes with anything but the track itself.
  Surveyor(const Image& image, Grid<const Label> labels, bool along_rows, const RegionCosts& costs, float contact_cost)
      : image_(image),
        labels_(labels),
        along_rows_(along_rows),
        costs_(costs),
        contact_cost_(contact_cost),
        sides_(image.bands) {}

  void start(const Track& track) {
    track_ = track;
    for (int band = 0; band < image_.bands; ++band) {
      auto& [before, after] = sides_[band];
      before = costs_.costs[Index{track.before} * image_.bands + band];
      after = costs_.costs[Index{track.after} * image_.bands + band];
      if (!costs_.pooled) continue;
      before.constant = after.constant = 0;
      before.quadratic = after.quadratic = 2 / (1 / before.quadratic + 1 / after.quadratic);
    }
  }

  // Whether every pixel beside the track is so clearly in its own region that no boundary cost could move it.
  [[nodiscard]] bool is_firm(const int* positions) const {
    for (int index = 0; index < track_.length; ++index) {
      const int station = track_.first_station + index;
      const int row = along_rows_ ? positions[index] : station, column = along_rows_ ? station : positions[index];
      float first = 0, second = 0;
      for (int band = 0; band < image_.bands; ++band) {
        const float* pixel = image_.row(band, row) + column;
        first -= preference(band, row, static_cast<float>(column), pixel[along_rows_ ? -image_.columns : -1]);
        second += preference(band, row, static_cast<float>(column), *pixel);
      }
      if (std::min(first, second) < kFirmPreference) return false;
    }
    return true;
  }

  void survey(const int* positions, Station* stations) {
    const Track& track = track_;
    // Pixels are read eight at a time along image rows: across one station of an upright track, or along eight of a
    // level one.
    for (int index = 0; index < track.length;) {
      const int station = track.first_station + index;
      if (along_rows_) {
        const int count = std::min(lanes::kLanes, track.length - index);
        const auto [lowest, highest] = std::minmax_element(positions + index, positions + index + count);
        const int top = *lowest - kHalfWindow;
        for (int row = top; row < *highest + kHalfWindow; ++row) {
          if (index + 2 * lanes::kLanes < track.length)
            prefetch(row + positions[index + 2 * lanes::kLanes] - positions[index], station + 3 * lanes::kLanes - 1);
          read(row, station, row - top);
        }
        for (int lane = 0; lane < count; ++lane, ++index) {
          measure<lanes::kLanes>(index, positions[index], (positions[index] - top) * lanes::kLanes + lane,
                                 stations[index]);
        }
      } else {
        if (index + kLookAhead < track.length) {
          prefetch(station + kLookAhead, positions[index + kLookAhead] - kHalfWindow);
          prefetch(station + kLookAhead, positions[index + kLookAhead] + kHalfWindow - 1);
        }
        read(station, positions[index] - kHalfWindow, 0);
        read(station, positions[index], 1);
        measure<1>(index, positions[index], kHalfWindow, stations[index]);
        ++index;
      }
    }
  }

 private:
  static constexpr int kLookAhead = 6;
  static constexpr int kBuffer = lanes::kLanes * (2 * kHalfWindow + kMaxJump * (lanes::kLanes - 1));

  void prefetch(int row, int column) const {
    const Index pixel = std::clamp<Index>(Index{row} * labels_.columns + column, 0, labels_.size() - 1);
    __builtin_prefetch(labels_.data + pixel);
    __builtin_prefetch(image_.data + pixel);
  }

  template <typename Vector, typename T>
  Vector load(const T* plane, int row, int column, T outside) const {
    const Index start = Index{row} * labels_.columns + column;
    const bool has_row = row >= 0 && row < labels_.rows;
    if (has_row && column >= 0 && column + lanes::kLanes <= labels_.columns) [[likely]]
      return lanes::load<Vector>(plane + start);
    Vector values = outside - Vector{};
    for (int lane = std::max(-column, 0); has_row && lane < std::min(lanes::kLanes, labels_.columns - column); ++lane) {
      values[lane] = plane[start + lane];
    }
    return values;
  }

  // The cost of a value in the region before the track, less that in the region after.
  template <typename Value>
  [[nodiscard]] Value preference(int band, int row, Value column, Value value) const {
    const auto& [before, after] = sides_[band];
    if (costs_.planes.empty()) return before.at(value) - after.at(value);
    const auto rise = [&](Label label) {
      return costs_.planes[Index{label} * image_.bands + band].rise(static_cast<float>(row), column);
    };
    const Value gain = before.at(value - rise(track_.before)) - after.at(value - rise(track_.after));
    // A gap in this band prefers neither.
    return gain == gain ? gain : Value{};  // NOLINT(misc-redundant-expression)
  }

  // Stores eight pixels' labels and preferences.
  void read(int row, int column, int slot) {
    Floats sum{};
    for (int band = 0; band < image_.bands; ++band) {
      const auto x = load<Floats>(image_.row(band, 0), row, column, 0.0F);
      sum += preference(band, row, Floats{0, 1, 2, 3, 4, 5, 6, 7} + static_cast<float>(column), x);
    }
    const auto labels = load<Ints>(labels_.data, row, column, kOutside);
    lanes::store(&found_[slot * lanes::kLanes], labels);
    lanes::store(&preferences_[slot * lanes::kLanes], labels > 0 ? sum : Floats{});
  }

  [[nodiscard]] Label label_at(int station, int position) const {
    const int row = along_rows_ ? position : station, column = along_rows_ ? station : position;
    return row < 0 || column < 0 || row >= labels_.rows || column >= labels_.columns ? kOutside
                                                                                     : labels_.row(row)[column];
  }

  // `centre` is where the pixel at `position` was stored, and its neighbours lie `Stride` apart.
  template <int Stride>
  void measure(int index, int position, int centre, Station& out) {
    float* preferences = &preferences_[centre];
    const auto add_contacts = [&](int neighbour) {
      for (int step = -kReach; step < kReach; ++step) {
        const Label label = label_at(neighbour, position + step);
        preferences[step * Stride] +=
            contact_cost_ * static_cast<float>((label == track_.after) - (label == track_.before));
      }
    };
    if (index == 0) add_contacts(track_.first_station - 1);
    if (index == track_.length - 1) add_contacts(track_.first_station + track_.length);
    out.position = position;
    out.cost(0) = out.cost(kReach + 1) = 0;
    out.least =
        -measure_side<-1, Stride>(&found_[centre - Stride], preferences - Stride, track_.before, track_.after, out);
    out.most = measure_side<1, Stride>(&found_[centre], preferences, track_.after, track_.before, out);
  }

  // Fills in the costs of moving into the loser's pixels, and returns how many there are.
  template <int Direction, int Stride>
  int measure_side(const Label* found, const float* preferences, Label loser, Label winner, Station& out) const {
    float cost = 0;
#pragma GCC unroll 8
    for (int room = 0; room <= kReach; ++room) {
      const Label label = found[Direction * Stride * room];
      if (label != loser && label != 0) [[unlikely]] {
        cost -= contact_cost_ * (label == winner ? 2 : 1);  // squeezing a region out removes its far boundary too
        for (int step = room; step <= kReach; ++step) out.cost(Direction * step) = cost;
        return room;
      }
      if (room < kReach) out.cost(Direction * (room + 1)) = cost += Direction * preferences[Direction * Stride * room];
    }
    return kReach;
  }

  const Image& image_;
  Grid<const Label> labels_;
  bool along_rows_;
  const RegionCosts& costs_;
  float contact_cost_;
  std::vector<std::array<PixelCost, 2>> sides_;  // for each band, before and after the track
  Track track_{};
  std::array<Label, kBuffer> found_{};
  std::array<float, kBuffer> preferences_{};
};

// Moves a track at stations begin..end-1.
void shift_track(Grid<Label> labels, bool along_rows, const Track& track, const int* positions, const int* shifts,
                 int begin, int end) {
  for (int index = std::max(begin - track.first_station, 0); index < std::min(end - track.first_station, track.length);
       ++index) {
    const int shift = shifts[index], station = track.first_station + index;
    if (shift == 0) continue;
    const Label loser = shift > 0 ? track.after : track.before, winner = shift > 0 ? track.before : track.after;
    for (int position = positions[index] + std::min(shift, 0); position < positions[index] + std::max(shift, 0);
         ++position) {
      Label& label = along_rows ? labels.row(position)[station] : labels.row(station)[position];
      if (label == loser) label = winner;
    }
  }
}

}  // namespace

Refiner::Refiner(const Image& image, const PixelModel& model, const RegionGraph& graph, Grid<Label> labels,
                 const Zones& zones, const Workers& workers)
    : image_(image), labels_(labels), zones_(zones), workers_(workers) {
  costs_.costs.resize(Index{graph.count() + 1} * image.bands);
  std::visit(
      [&]<typename Model>(const Model& chosen) {
        for_each_piece(workers, graph.count(), 4096, [&](Index begin, Index end, int) {
          for (Index label = begin + 1; label <= end; ++label) {
            const double* statistics = graph.of(static_cast<Label>(label));
            for (int band = 0; band < image.bands; ++band) {
              const double* moments = statistics + 1 + band * Model::kMoments;
              costs_.costs[label * image.bands + band] =
                  chosen.pixel_cost(band, statistics[0], moments[0], moments[Model::kMoments - 1]);
            }
          }
        });
      },
      model);
}

Refiner::Refiner(const Image& image, const Surface& surface, const RegionGraph& graph, double weight,
                 Grid<Label> labels, const Zones& zones, const Workers& workers)
    : image_(image), labels_(labels), zones_(zones), workers_(workers) {
  costs_.pooled = surface.blur > 0;
  costs_.costs.resize(image.bands);
  costs_.planes.resize(image.bands);
  const SurfaceFitter fitter(surface);
  for (Label label = 1; label <= graph.count(); ++label) {
    const double roughness = fitter.fit(graph.of(label)).roughness;
    for (int band = 0; band < image.bands; ++band) {
      const double half = 0.5 * weight * surface.bands[band].weight;
      const Plane plane = fitter.plane(graph.of(label), band);
      costs_.costs.push_back(PixelCost::around(plane.level, half * std::log(roughness), 0,
                                               half / (roughness * surface.bands[band].variance)));
      costs_.planes.push_back(plane);
    }
  }
}

template <typename Solver>
void Refiner::move_tracks(bool along_rows, const Solver& solver, float contact_cost) {
  const Tracks found = find_tracks(labels_, along_rows, workers_);
  std::vector<int> shifts(found.positions.size());
  std::vector<Solver> solvers(workers_.threads(), solver);
  for_each_piece(workers_, std::ssize(found.tracks), 64, [&](Index begin, Index end, int worker) {
    Surveyor surveyor(image_, labels_, along_rows, costs_, contact_cost);
    std::vector<Station> stations;
    for (Index index = begin; index < end; ++index) {
      const Track& track = found.tracks[index];
      const int station = track.first_station, position = found.positions[track.start];
      if (along_rows ? zones_.at(position, station) != zones_.at(position - 1, station)
                     : zones_.at(station, position) != zones_.at(station, position - 1)) {
        continue;
      }
      surveyor.start(track);
      if (surveyor.is_firm(&found.positions[track.start])) continue;
      stations.resize(track.length);
      surveyor.survey(&found.positions[track.start], stations.data());
      solvers[worker].solve(stations, std::span(&shifts[track.start], track.length));
    }
  });
  // Moves at different stations never meet, so any division of the stations gives the same labels.
  const int stations = along_rows ? labels_.columns : labels_.rows;
  for_each_piece(workers_, stations, std::max(kFewestStations, divide_up(stations, workers_.threads())),
                 [&](Index begin, Index end, int) {
                   for (const Track& track : found.tracks) {
                     shift_track(labels_, along_rows, track, &found.positions[track.start], &shifts[track.start],
                                 static_cast<int>(begin), static_cast<int>(end));
                   }
                 });
}

void Refiner::smooth(double per_length) {
  for (const bool along_rows : {true, false}) {
    move_tracks(along_rows, PathSmoother(per_length), static_cast<float>(kSmoothingContact * per_length));
  }
}

void Refiner::straighten(const BoundaryCode& code) {
  for (const bool along_rows : {true, false}) {
    move_tracks(along_rows, PathStraightener(code),
                static_cast<float>(kStraighteningContact * code.segment_cost(kTypicalSegment) / kTypicalSegment));
  }
}

}  // namespace mdlimage::segmentation
