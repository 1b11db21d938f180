#pragma once

#include <span>
#include <vector>

#include "segmentation/grid.hpp"

// A track is a stretch of boundary seen as a function: at each station (a column, say) it has one position (a row).
// Moving it is a one-dimensional problem, which dynamic programming solves exactly.
namespace mdlimage::segmentation {

// The largest change of position between neighbouring stations. Steeper boundaries are tracks along the other axis.
constexpr int kMaxJump = 3;

// How stations and positions lie in the image.
struct Axes {
  int stations, positions;
  Index station_stride, position_stride;

  static Axes along_rows(int rows, int columns) { return {columns, rows, 1, columns}; }
  static Axes down_columns(int rows, int columns) { return {rows, columns, columns, 1}; }

  [[nodiscard]] Index pixel(int station, int position) const {
    return station * station_stride + position * position_stride;
  }
};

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
