#pragma once

#include <array>
#include <span>
#include <vector>

#include "segmentation/models/band.hpp"
#include "segmentation/models/surface.hpp"
#include "segmentation/refine/corridor.hpp"

namespace mdlimage::segmentation {

// What a pixel costs in each label and band.
struct RegionCosts {
  std::vector<PixelCost> costs;
  std::vector<Plane> planes;  // whose rise is taken from a pixel first; empty if all regions are level
  bool pooled = false;        // whether two neighbours share the mean of their variances
};

// Measures what it would cost to move a track. A pixel's "preference" is its cost in the region before the track, less
// its cost in the region after it.
class Surveyor {
 public:
  // A move may also open or close a boundary other than the track. Each pixel edge of that costs `contact_cost`.
  Surveyor(const Image& image, Grid<const Label> labels, bool along_rows, const RegionCosts& costs, float contact_cost);

  // Asks the processor to load the first pixels of a track that will be surveyed soon.
  void prefetch(const Track& track, int position) const;

  // Turns to a track. The calls below refer to it.
  void start(const Track& track, std::span<const int> positions);

  // Whether every pixel beside the track is so clearly in its own region that no boundary cost could move it.
  [[nodiscard]] bool is_firm() const;

  // Measures the track's stations from `begin` to before `end`. The result is valid until the next call.
  std::span<const Station> survey(int begin, int end);

 private:
  static constexpr int kHalfWindow = lanes::kLanes;  // pixels that are read on each side of a track

  // One band of one of the two regions.
  struct Side {
    PixelCost cost;
    Plane plane;
  };

  // The pixels that lie across the track at one station. The masks have a bit for each, in order.
  struct Section {
    std::array<lanes::Floats, 2> preferences;  // before the track, and after it
    unsigned is_before, is_after, is_invalid;
  };

  template <bool kIsSloping, typename Value>
  [[nodiscard]] Value preference(int band, int row, Value column, Value value) const;
  template <bool kIsSloping>
  [[nodiscard]] lanes::Floats preferences(int row, int column, lanes::Ints labels) const;
  template <bool kIsSloping>
  void read_upright(int begin, int end);
  template <bool kIsSloping>
  void read_level(int begin, int end);
  [[nodiscard]] int position_at(int index) const;
  void prefetch(int row, int column) const;
  void add_contacts(const Section& neighbour, Section& section) const;
  void measure(const Section& section, Station& station) const;

  const Image& image_;
  Grid<const Label> labels_;
  bool along_rows_;
  const RegionCosts& costs_;
  float contact_cost_;
  std::vector<std::array<Side, 2>> sides_;  // for each band, before and after the track
  Track track_{};
  std::span<const int> positions_;
  std::vector<Section> sections_;  // from one station before the track to one after it
  std::vector<Station> stations_;
};

}  // namespace mdlimage::segmentation
