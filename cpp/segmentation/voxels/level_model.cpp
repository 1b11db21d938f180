#include "segmentation/voxels/level_model.hpp"

namespace mdlimage::segmentation {
namespace {

// Parts are told apart by the band and the sign in which they stand out most, as far as this many marks allow.
constexpr int kMarks = 6;

template <typename Change>
void change_each(std::span<float> values, const Change& change) {
  const std::size_t whole = values.size() / lanes::kLanes * lanes::kLanes;
  for (std::size_t k = 0; k < whole; k += lanes::kLanes)
    lanes::store(&values[k], change(lanes::load<lanes::Floats>(&values[k])));
  for (float& value : values.subspan(whole)) value = change(lanes::splat(value))[0];
}

}  // namespace

void even(const PixelModel& model, std::span<float> values) {
  std::visit(
      [&]<typename Model>(const Model&) { change_each(values, [](lanes::Floats x) { return Model::evened(x); }); },
      model);
}

void uneven(const PixelModel& model, std::span<float> values) {
  std::visit(
      [&]<typename Model>(const Model&) { change_each(values, [](lanes::Floats x) { return Model::unevened(x); }); },
      model);
}

void Misfit::move_to(const Cuboid& box) {
  box_ = box;
  is_masked_ = false;
  if (blur_.is_identity()) return;
  coverage_.cover(box);
  int invalid = 0;
  box.for_each_row([&](int slice, int row) {
    const Label* labels = model_.labels.at(slice, row, box.low[2]);
    float* out = coverage_.at(slice, row, box.low[2]);
    for (int k = 0, count = box.size(2); k < count; ++k) {
      out[k] = labels[k] == 0 ? 0 : 1;
      invalid += static_cast<int>(labels[k] == 0);
    }
  });
  is_masked_ = invalid > 0;
  if (is_masked_) blur_.apply(coverage_, coverage_);
}

void Misfit::paint(int band, Field& field) const {
  field.cover(box_);
  box_.for_each_row([&](int slice, int row) {
    const Label* labels = model_.labels.at(slice, row, box_.low[2]);
    float* out = field.at(slice, row, box_.low[2]);
    const float* levels = model_.levels + band;
    const Index bands = model_.bands;
    for (int k = 0, count = box_.size(2); k < count; ++k) out[k] = levels[labels[k] * bands];
  });
}

void Misfit::blur_levels(Field& levels) {
  uneven(*model_.pixels, levels.values());
  if (is_masked_) {
    box_.for_each_row([&](int slice, int row) {
      const Label* labels = model_.labels.at(slice, row, box_.low[2]);
      float* out = levels.at(slice, row, box_.low[2]);
      for (int k = 0, count = box_.size(2); k < count; ++k) out[k] = labels[k] == 0 ? 0 : out[k];
    });
  }
  blur_.apply(levels, levels);
  if (is_masked_) std::ranges::transform(levels.values(), coverage_.values(), levels.values().begin(), std::divides{});
  even(*model_.pixels, levels.values());
}

void Misfit::subtract(int band, Field& field) {
  if (!blur_.is_identity()) blur_levels(field);
  box_.for_each_row([&](int slice, int row) {
    const float* values = model_.values.band(band).at(slice, row, box_.low[2]);
    float* out = field.at(slice, row, box_.low[2]);
    for (int k = 0, count = box_.size(2); k < count; ++k) {
      const float left_over = values[k] - out[k];
      out[k] = left_over == left_over ? left_over : 0;
    }
  });
}

void find_residual(const LevelModel& model, Voxels<float> residual, const Workers& workers) {
  const std::vector<Cuboid> blocks = cut_into_blocks(residual.shape);
  std::vector<Misfit> misfits(workers.threads(), Misfit(model));
  std::vector<Field> fields(workers.threads());
  workers.for_each(blocks.size(), [&](std::size_t index, int worker) {
    const Cuboid& core = blocks[index];
    Misfit& misfit = misfits[worker];
    Field& field = fields[worker];
    misfit.move_to(core.grown(misfit.blur().reach(), {{}, residual.shape}));
    for (int band = 0; band < model.bands; ++band) {
      misfit.paint(band, field);
      misfit.subtract(band, field);
      core.for_each_row([&](int slice, int row) {
        const float *values = model.values.band(band).at(slice, row, core.low[2]),
                    *left = field.at(slice, row, core.low[2]);
        float* out = residual.band(band).at(slice, row, core.low[2]);
        for (int k = 0, count = core.size(2); k < count; ++k) out[k] = std::isnan(values[k]) ? kInvalid : left[k];
      });
    }
  });
}

void split_by_residual(const LevelModel& model, const std::vector<Detector>& detectors, Voxels<Label> split,
                       const Workers& workers) {
  struct Scratch {
    Misfit misfit;
    std::vector<Filter> filters;
    Field residual, smoothed, strongest;
  };
  Scratch first{Misfit(model), {}, {}, {}, {}};
  Triple halo{};
  for (const Detector& detector : detectors) {
    const Triple reach = first.filters.emplace_back(Filter::gaussian(detector.widths)).reach();
    for (int axis = 0; axis < 3; ++axis)
      halo[axis] = std::max({halo[axis], reach[axis], first.misfit.blur().reach()[axis]});
  }
  std::vector<Scratch> scratches(workers.threads(), first);
  const std::vector<Cuboid> blocks = cut_into_blocks(split.shape);
  workers.for_each(blocks.size(), [&](std::size_t index, int worker) {
    Scratch& own = scratches[worker];
    const Cuboid &core = blocks[index], box = core.grown(halo, {{}, split.shape});
    const int left = core.low[2], count = core.size(2);
    own.misfit.move_to(box);
    own.smoothed.cover(box);
    own.strongest.reset(core);
    core.for_each_row([&](int slice, int row) { std::fill_n(split.at(slice, row, left), count, 0); });
    for (int band = 0; band < model.bands; ++band) {
      own.misfit.paint(band, own.residual);
      own.misfit.subtract(band, own.residual);
      for (std::size_t rank = 0; rank < detectors.size(); ++rank) {
        workers.checkpoint();
        own.filters[rank].apply(own.residual, own.smoothed);
        const float limit = detectors[rank].limits[band], next_rank = static_cast<float>(rank + 1);
        const Label above = 1 + 2 * band % kMarks;
        core.for_each_row([&](int slice, int row) {
          const float* smoothed = own.smoothed.at(slice, row, left);
          float* strongest = own.strongest.at(slice, row, left);
          Label* marks = split.at(slice, row, left);
          for (int k = 0, end = count; k < end; ++k) {
            const float size = std::abs(smoothed[k]), strength = next_rank - limit / (size + 1e-30F);
            const bool wins = (size > limit ? strength : 0) > strongest[k];
            strongest[k] = wins ? strength : strongest[k];
            marks[k] = wins ? above + static_cast<int>(smoothed[k] < 0) : marks[k];
          }
        });
      }
    }
    core.for_each_row([&](int slice, int row) {
      const Label* labels = model.labels.at(slice, row, left);
      Label* marks = split.at(slice, row, left);
      for (int k = 0, end = count; k < end; ++k) marks[k] = labels[k] == 0 ? 0 : labels[k] * (kMarks + 1) + marks[k];
    });
  });
}

}  // namespace mdlimage::segmentation
