#pragma once

#include <span>
#include <vector>

#include "segmentation/labels/grid.hpp"

// A track is a stretch of boundary seen as a function: at each station (a column, say) it has one position (a row).
// Moving it is a one-dimensional problem, which dynamic programming solves exactly.
namespace mdlimage::segmentation {

// The largest change of position between neighbouring stations. Steeper boundaries are tracks along the other axis.
constexpr int kMaxJump = 3;
constexpr int kMaxTrackLength = 1024;  // stations

struct Track {
  Label before, after;  // the regions at lower and at higher positions
  int first_station, length;
  Index start;  // in Tracks::positions
};

struct Tracks {
  std::vector<Track> tracks;
  std::vector<int> positions;  // of the first pixel of `after`, for each track and station
};

Tracks find_tracks(Grid<const Label> labels, bool along_rows, const Workers& workers);

}  // namespace mdlimage::segmentation
