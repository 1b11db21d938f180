#include "segmentation/refine/refine.hpp"

#include <numeric>
#include <variant>

#include "segmentation/refine/corridor.hpp"

// All tracks along one axis are solved against the same labels, and then moved in a fixed order.
namespace mdlimage::segmentation {
namespace {

// The share of the boundary code's price that is charged for each pixel edge which a move opens beside the track. It is
// under 1, because a slanted boundary has more pixel edges than length, and one more edge seldom adds a corner.
constexpr double kSmoothingContact = 0.85;
constexpr double kStraighteningContact = 0.5;
constexpr double kTypicalSegment = 8;  // pixels
constexpr int kFewestStations = 512;   // that are worth a thread
constexpr int kTracksPerTask = 32;
constexpr int kRowsPerShelf = 16;

// The indices of the tracks that have at least `shortest` stations, in an order that works down the image. Tracks that
// follow one another then find their pixels in the cache.
std::vector<int> order_of_work(const Tracks& found, bool along_rows, int shortest, int rows) {
  const auto shelf_of = [&](const Track& track) {
    return along_rows ? found.positions[track.start] / kRowsPerShelf : 0;  // upright tracks are in that order already
  };
  std::vector<int> starts(rows / kRowsPerShelf + 2);
  for (const Track& track : found.tracks) starts[shelf_of(track) + 1] += static_cast<int>(track.length >= shortest);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> order(starts.back());
  for (int index = 0; index < std::ssize(found.tracks); ++index) {
    if (found.tracks[index].length >= shortest) order[starts[shelf_of(found.tracks[index])]++] = index;
  }
  return order;
}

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
  if (surface.slope > 0) costs_.planes.resize(image.bands);
  const SurfaceFitter fitter(surface);
  for (Label label = 1; label <= graph.count(); ++label) {
    const double roughness = fitter.fit(graph.of(label)).roughness;
    for (int band = 0; band < image.bands; ++band) {
      const double half = 0.5 * weight * surface.bands[band].weight;
      const Plane plane = fitter.plane(graph.of(label), band);
      costs_.costs.push_back(PixelCost::around(plane.level, half * std::log(roughness), 0,
                                               half / (roughness * surface.bands[band].variance)));
      if (surface.slope > 0) costs_.planes.push_back(plane);
    }
  }
}

template <typename Solver>
void Refiner::move_tracks(bool along_rows, const Solver& solver, float contact_cost) {
  const Tracks found = find_tracks(labels_, along_rows, workers_);
  std::vector<int> shifts(found.positions.size());
  std::vector<Solver> solvers(workers_.threads(), solver);
  std::vector<Surveyor> surveyors(workers_.threads(), Surveyor(image_, labels_, along_rows, costs_, contact_cost));
  const std::vector<int> order = order_of_work(found, along_rows, Solver::kShortestStretch, labels_.rows);
  for_each_piece(workers_, std::ssize(order), kTracksPerTask, [&](Index begin, Index end, int worker) {
    Surveyor& surveyor = surveyors[worker];
    for (Index index = begin; index < end; ++index) {
      const Track &track = found.tracks[order[index]], &next = found.tracks[order[std::min(index + 1, end - 1)]];
      surveyor.prefetch(next, found.positions[next.start]);
      const int station = track.first_station, position = found.positions[track.start];
      if (along_rows ? zones_.at(position, station) != zones_.at(position - 1, station)
                     : zones_.at(station, position) != zones_.at(station, position - 1)) {
        continue;
      }
      const std::span positions(&found.positions[track.start], track.length);
      surveyor.start(track, positions);
      if (surveyor.is_firm()) continue;
      for (int first = 0, last = 0; first < track.length; first = last + 1) {
        last = Solver::end_of_stretch(positions, first);
        if (last - first < Solver::kShortestStretch) continue;
        solvers[worker].solve(surveyor.survey(first, last), std::span(&shifts[track.start + first], last - first));
      }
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
