#include "segmentation/refine/tracks.hpp"

#include <numeric>

#include "segmentation/labels/runs.hpp"

namespace mdlimage::segmentation {
namespace {

struct Crossing {
  int station, position;
  Label before, after;
};

// Every place where one region follows another, ordered by station and then by position.
std::vector<Crossing> find_crossings(Grid<const Label> labels, bool along_rows, const Workers& workers) {
  const int strip_rows = rows_per_task(labels.columns);
  std::vector<std::vector<Crossing>> shares(divide_up(labels.rows, strip_rows));
  for_each_piece(workers, labels.rows, strip_rows, [&](Index top, Index bottom, int) {
    std::vector<Crossing> found;
    for (auto row = static_cast<int>(top); row < std::min<Index>(bottom, labels.rows - along_rows); ++row) {
      const Label *before = labels.row(row), *after = before + (along_rows ? labels.columns : 1);
      for_each_difference(before, after, labels.columns - !along_rows, [&](int column) {
        if (before[column] == 0 || after[column] == 0) return;
        found.push_back({along_rows ? column : row, (along_rows ? row : column) + 1, before[column], after[column]});
      });
    }
    shares[top / strip_rows] = std::move(found);
  });
  std::vector<Index> starts((along_rows ? labels.columns : labels.rows) + 1);
  for (const auto& share : shares) {
    for (const Crossing& crossing : share) ++starts[crossing.station + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Crossing> crossings(starts.back());
  for (const auto& share : shares) {
    workers.checkpoint();
    for (const Crossing& crossing : share) crossings[starts[crossing.station]++] = crossing;
  }
  return crossings;
}

}  // namespace

Tracks find_tracks(Grid<const Label> labels, bool along_rows, const Workers& workers) {
  const std::vector<Crossing> crossings = find_crossings(labels, along_rows, workers);
  std::vector<Track> tracks;
  std::vector<int> owners(crossings.size());
  Index previous = 0;  // the first crossing that the current one, or a later one, might continue
  for (Index index = 0; index < std::ssize(crossings); ++index) {
    if (index % 65536 == 0) workers.checkpoint();
    const Crossing& here = crossings[index];
    const std::pair earliest(here.station - 1, here.position - kMaxJump);
    while (std::pair(crossings[previous].station, crossings[previous].position) < earliest) ++previous;
    int owner = -1;
    for (Index other = previous;
         owner < 0 && crossings[other].station < here.station && crossings[other].position <= here.position + kMaxJump;
         ++other) {
      if (crossings[other].before != here.before || crossings[other].after != here.after) continue;
      const Track& track = tracks[owners[other]];
      if (track.first_station + track.length == here.station && track.length < kMaxTrackLength) owner = owners[other];
    }
    if (owner < 0) {
      owner = static_cast<int>(tracks.size());
      tracks.push_back({here.before, here.after, here.station, 0, 0});
    }
    ++tracks[owner].length;
    owners[index] = owner;
  }
  Index start = 0;
  for (Track& track : tracks) {
    track.start = start;
    start += track.length;
  }
  std::vector<int> positions(crossings.size());
  for (Index index = 0; index < std::ssize(crossings); ++index) {
    const Track& track = tracks[owners[index]];
    positions[track.start + crossings[index].station - track.first_station] = crossings[index].position;
  }
  return {std::move(tracks), std::move(positions)};
}

}  // namespace mdlimage::segmentation
