#include "segmentation/refine/tracks.hpp"

#include <memory>
#include <utility>

#include "segmentation/labels/runs.hpp"

namespace mdlimage::segmentation {
namespace {

constexpr Index kCrossingsPerTask = 2048;

// A place where one region follows another.
struct Crossing {
  int station, position;
  Label before, after;
};

struct Crossings {
  std::unique_ptr<Crossing[]> all;  // ordered by station, and then by position
  std::vector<Index> starts;        // of each station's crossings, and then the end of all
};

// The crossings in each strip of rows, in raster order.
std::vector<std::vector<Crossing>> scan_strips(Grid<const Label> labels, bool along_rows, const Workers& workers) {
  const int strip_rows = rows_per_task(labels.columns);
  std::vector<std::vector<Crossing>> strips(divide_up(labels.rows, strip_rows));
  for_each_piece(workers, labels.rows, strip_rows, [&](Index top, Index bottom, int) {
    std::vector<Crossing> found;
    found.reserve((bottom - top) * labels.columns / 32);
    for (auto row = static_cast<int>(top); row < std::min<Index>(bottom, labels.rows - along_rows); ++row) {
      const Label *before = labels.row(row), *after = before + (along_rows ? labels.columns : 1);
      for_each_difference(before, after, labels.columns - !along_rows, [&](int column) {
        if (before[column] == 0 || after[column] == 0) return;
        found.push_back({along_rows ? column : row, (along_rows ? row : column) + 1, before[column], after[column]});
      });
    }
    strips[top / strip_rows] = std::move(found);
  });
  return strips;
}

// A counting sort, in which each thread takes a group of strips. It is stable, so the groups do not show in the result.
Crossings sort_by_station(const std::vector<std::vector<Crossing>>& strips, int stations, const Workers& workers) {
  constexpr int kMostGroups = 8;  // each needs a count for every station
  const int per_group = divide_up(static_cast<int>(strips.size()), std::min(workers.threads(), kMostGroups));
  std::vector<std::vector<Index>> places(divide_up(static_cast<int>(strips.size()), per_group),
                                         std::vector<Index>(stations));
  const auto for_each_crossing = [&](const auto& visit) {
    for_each_piece(workers, std::ssize(strips), per_group, [&](Index begin, Index end, int) {
      Index* place = places[begin / per_group].data();
      for (Index strip = begin; strip < end; ++strip) {
        workers.checkpoint();
        for (const Crossing& crossing : strips[strip]) visit(crossing, place[crossing.station]);
      }
    });
  };
  for_each_crossing([](const Crossing&, Index& count) { ++count; });
  std::vector<Index> starts(stations + 1);
  Index total = 0;
  for (int station = 0; station < stations; ++station) {
    for (std::vector<Index>& place : places) total += std::exchange(place[station], total);
    starts[station + 1] = total;
  }
  auto all = std::make_unique_for_overwrite<Crossing[]>(total);
  for_each_crossing([&](const Crossing& crossing, Index& place) { all[place++] = crossing; });
  return {std::move(all), std::move(starts)};
}

// For each crossing, the index of the one at the station before that it continues, or -1 if it starts a track.
std::vector<int> link(const Crossings& crossings, const Workers& workers) {
  const Crossing* all = crossings.all.get();
  const std::vector<Index>& starts = crossings.starts;
  const Index stations = std::ssize(starts) - 1;
  std::vector<int> links(starts.back(), -1);
  const Index per_task = std::max<Index>(kCrossingsPerTask * stations / (starts.back() + 1), 1);
  for_each_piece(workers, stations, per_task, [&](Index begin, Index end, int) {
    std::vector<char> is_taken;
    for (Index station = std::max<Index>(begin, 1); station < end; ++station) {
      const Index first = starts[station - 1], last = starts[station];
      is_taken.assign(last - first, 0);
      for (Index index = last, nearest = first; index < starts[station + 1]; ++index) {
        const Crossing& here = all[index];
        while (nearest < last && all[nearest].position < here.position - kMaxJump) ++nearest;
        for (Index other = nearest; other < last && all[other].position <= here.position + kMaxJump; ++other) {
          if (all[other].before != here.before || all[other].after != here.after || is_taken[other - first] != 0)
            continue;
          is_taken[other - first] = 1;
          links[index] = static_cast<int>(other);
          break;
        }
      }
    }
  });
  return links;
}

}  // namespace

Tracks find_tracks(Grid<const Label> labels, bool along_rows, const Workers& workers) {
  const Crossings crossings =
      sort_by_station(scan_strips(labels, along_rows, workers), along_rows ? labels.columns : labels.rows, workers);
  std::vector<int> owners = link(crossings, workers);  // each link is replaced by the track that it leads to
  std::vector<Track> tracks;
  for (Index index = 0; index < std::ssize(owners); ++index) {
    int& owner = owners[index];
    if (owner >= 0) owner = owners[owner];
    if (owner < 0 || tracks[owner].length == kMaxTrackLength) {
      const Crossing& here = crossings.all[index];
      owner = static_cast<int>(tracks.size());
      tracks.push_back({here.before, here.after, here.station, 0, 0});
    }
    ++tracks[owner].length;
  }
  Index start = 0;
  for (Track& track : tracks) track.start = std::exchange(start, start + track.length);
  std::vector<int> positions(owners.size());
  for_each_piece(workers, std::ssize(owners), 2 * kCrossingsPerTask, [&](Index begin, Index end, int) {
    for (Index index = begin; index < end; ++index) {
      const Track& track = tracks[owners[index]];
      positions[track.start + crossings.all[index].station - track.first_station] = crossings.all[index].position;
    }
  });
  return {std::move(tracks), std::move(positions)};
}

}  // namespace mdlimage::segmentation
