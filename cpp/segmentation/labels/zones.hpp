#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "segmentation/labels/runs.hpp"

namespace mdlimage::segmentation {

// Known areas whose borders no region crosses. Without an image of them, every pixel is in one zone.
class Zones {
 public:
  Zones() = default;
  explicit Zones(Grid<const Label> zones) : zones_(zones) {}

  [[nodiscard]] bool exist() const { return zones_.data != nullptr; }
  [[nodiscard]] Label at(int row, int column) const { return exist() ? zones_.row(row)[column] : 0; }

  // Gives each label a new one in each zone.
  void split(Grid<Label> labels, const Workers& workers) const {
    if (!exist()) return;
    std::unordered_map<std::uint64_t, Label> renamed;
    std::uint64_t last_key = 0;
    Label last = 0;
    for (int row = 0; row < labels.rows; ++row) {
      if (row % rows_per_task(labels.columns) == 0) workers.checkpoint();
      for (int column = 0; column < labels.columns; ++column) {
        Label& label = labels.row(row)[column];
        if (label == 0) continue;
        const std::uint64_t key =
            static_cast<std::uint64_t>(label) << 32U | static_cast<std::uint32_t>(at(row, column));
        if (key != last_key) last = renamed.try_emplace(key, static_cast<Label>(renamed.size()) + 1).first->second;
        last_key = key;
        label = last;
      }
    }
  }

  // Drops the edges between regions in different zones, so that those never merge.
  template <typename Edge>
  void separate(const Runs& runs, Label count, std::vector<Edge>& edges) const {
    if (!exist()) return;
    std::vector<Label> zone(count + 1);
    for (int row = 0; row < zones_.rows; ++row) {
      for (const Run run : runs.row(row)) zone[run.label] = at(row, run.begin);
    }
    std::erase_if(edges, [&](const Edge& edge) { return zone[edge.one] != zone[edge.other]; });
  }

 private:
  Grid<const Label> zones_{};
};

}  // namespace mdlimage::segmentation
