#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "segmentation/graph/boundary_code.hpp"
#include "segmentation/refine/tracks.hpp"

namespace mdlimage::segmentation {

// How many pixels a boundary may move in one pass.
constexpr int kReach = 7;

// What it costs to move a track at one station.
struct Station {
  int position;
  int least, most;  // the furthest shifts, which end at a third region or at `kReach`
  // The change in data cost for each shift. It is level beyond `least` and `most`, and has a spare entry at each end.
  std::array<float, 2 * kReach + 3> costs;

  [[nodiscard]] float& cost(int shift) { return costs[kReach + 1 + shift]; }
  [[nodiscard]] const float& cost(int shift) const { return costs[kReach + 1 + shift]; }
};

// Each solver below works on a stretch of a track. `end_of_stretch` gives the first station, from `begin` on, that it
// cannot take, and stretches of fewer than `kShortestStretch` stations are left as they are.

// Finds the shifts that minimise data cost plus `per_length` times the track's length.
class PathSmoother {
 public:
  static constexpr int kShortestStretch = 1;
  static int end_of_stretch(std::span<const int> positions, int /*begin*/) {
    return static_cast<int>(positions.size());
  }

  explicit PathSmoother(double per_length);
  void solve(std::span<const Station> stations, std::span<int> shifts);

 private:
  static constexpr int kPadding = 8;
  using Row = std::array<float, 2 * kPadding + 2 * kReach + 2>;

  std::array<float, 2 * kMaxJump + 1> jump_costs_{};
  std::vector<Row> totals_;
};

// Finds the chain of straight segments that minimises data cost plus boundary code. Shifts stay zero wherever that
// does not shorten the description.
class PathStraightener {
 public:
  static constexpr int kShortestStretch = 4;
  // A steep stretch is left to the pass along the other axis.
  static int end_of_stretch(std::span<const int> positions, int begin);

  explicit PathStraightener(const BoundaryCode& code) : code_(code) {}
  void solve(std::span<const Station> stations, std::span<int> shifts);

 private:
  static constexpr int kHeights = 8;      // at which a corner may lie, half a pixel apart
  static constexpr int kTableReach = 24;  // pixels

  // A knot is a place, just before a station, where a chain of segments may have a corner.
  struct Knot {
    int station;
    int lowest;                              // height, in half pixels
    std::array<float, 3 * kHeights> totals;  // of the best chain to each height, with padding on both sides
    std::array<int, kHeights> sources;       // knot * kHeights + height, of the corner before
    std::pair<int, int> promising;           // the lowest and the highest height whose total is near the best
  };

  void fill_table(std::span<const Station> stations);
  void place_knots(std::span<const Station> stations);
  void mark_promising(Knot& knot) const;
  [[nodiscard]] bool strays(std::span<const Station> stations, int from, int to) const;
  void try_segments(int from, int to);
  void draw_chain(std::span<const Station> stations, std::span<int> shifts) const;
  void keep_clear_detail(std::span<const Station> stations, std::span<int> shifts) const;
  double total_cost(std::span<const Station> stations, std::span<const int> shifts);

  BoundaryCode code_;
  std::vector<float> table_;  // data costs by station and half pixel
  std::vector<int> origins_;  // per station: the index in the table of height zero
  std::vector<Knot> knots_;
  std::vector<Step> path_;
};

}  // namespace mdlimage::segmentation
