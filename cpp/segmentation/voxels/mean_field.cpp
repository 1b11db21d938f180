#include "segmentation/voxels/mean_field.hpp"

#include <map>
#include <numbers>

#include "segmentation/labels/runs.hpp"

namespace mdlimage::segmentation {
namespace {

using lanes::Floats;
using lanes::kLanes;

constexpr double kHaloInWidths = 4;
constexpr double kTravelInWidths = 2.2;  // how far a region may grow
constexpr float kLowestScore = -3e38F;

Floats get(const float* values, Index index) { return lanes::load<Floats>(values + index); }

// A Gaussian filter, less a share of a wider one. A plain Gaussian would shrink a ball. At a `roundness` of 1 this
// filter leaves a parabola unchanged, so a ball keeps its size.
Taps round_taps(double width, double roundness) {
  Taps taps = gaussian_taps(width * (1 + 0.1 * roundness));
  const auto bell = [](int step, double spread) { return std::exp(-0.5 * step * step / (spread * spread)) / spread; };
  for (int step = 0; step < std::ssize(taps) && width > 0; ++step) {
    taps[step] =
        static_cast<float>((1 + roundness) * bell(step, width) - roundness * bell(step, width * std::numbers::sqrt2));
  }
  return normalized(taps);
}

Filter round_filter(const Widths& widths, double roundness) {
  return Filter({round_taps(widths[0], roundness), round_taps(widths[1], roundness), round_taps(widths[2], roundness)});
}

// The work on one block, and its memory, which the next block reuses.
class BlockSolver {
 public:
  BlockSolver(const LevelModel& model, const MeanFieldOptions& options)
      : model_(model),
        options_(options),
        misfit_(model),
        votes_(round_filter(options.widths, options.roundness)),
        pooling_(round_filter(options.pooling, 1)),
        own_share_(static_cast<float>(misfit_.blur().noise_gain())),
        targets_(model.bands) {}

  void solve(const Cuboid& core, const std::vector<char>& unsettled, Voxels<Label> moved, const Workers& workers) {
    box_ = core.grown(margin(kHaloInWidths), {{}, moved.shape});
    core.for_each_row([&](int slice, int row) {
      std::copy_n(model_.labels.at(slice, row, core.low[2]), core.size(2), moved.at(slice, row, core.low[2]));
    });
    if (!gather_candidates(unsettled)) return;
    misfit_.move_to(box_);
    const Cuboid first_slice{box_.low, {box_.low[0] + 1, box_.high[1], box_.high[2]}};
    highest_.reset(first_slice);
    total_.reset(first_slice);
    if (!pooling_.is_identity()) {
      pool();
      take_step(static_cast<float>(1 / pooling_.noise_gain()), 1);
    }
    for (int step = 0; step < options_.steps; ++step) {
      workers.checkpoint();
      if (!misfit_.blur().is_identity()) {
        aim_under_blur();
      } else if (step == 0) {
        aim_at_values();
      }
      // Under blur, neighbouring voxels all correct the same misfit, and so overshoot. Ever smaller steps damp that.
      take_step(own_share_, misfit_.blur().is_identity() ? 1 : 2.0F / static_cast<float>(step + 5));
    }
    choose(core, moved);
  }

 private:
  // A label that the voxels in some box may take. `share` is each voxel's probability of having it.
  struct Candidate {
    Label label;
    float value;  // its level in the band at hand
    Field share, score;
  };

  [[nodiscard]] Triple margin(double in_widths) const {
    Triple margin{};
    for (int axis = 0; axis < 3; ++axis)
      margin[axis] = static_cast<int>(std::ceil(in_widths * std::hypot(options_.widths[axis], model_.blur[axis])));
    return margin;
  }

  [[nodiscard]] std::map<Label, Cuboid> bounds_of_labels() const {
    std::map<Label, Cuboid> bounds;
    box_.for_each_row([&](int slice, int row) {
      const Label* labels = model_.labels.at(slice, row, box_.low[2]);
      int begin = 0;
      const auto end_run = [&](int last) {
        const Cuboid run{{slice, row, box_.low[2] + begin}, {slice + 1, row + 1, box_.low[2] + last + 1}};
        Cuboid& known = bounds.try_emplace(labels[last], run).first->second;
        for (int axis = 0; axis < 3; ++axis) {
          known.low[axis] = std::min(known.low[axis], run.low[axis]);
          known.high[axis] = std::max(known.high[axis], run.high[axis]);
        }
        begin = last + 1;
      };
      for_each_difference(labels, labels + 1, box_.size(2) - 1, end_run);
      end_run(box_.size(2) - 1);
    });
    return bounds;
  }

  // Returns whether there is anything to decide.
  bool gather_candidates(const std::vector<char>& unsettled) {
    std::map<Label, Cuboid> bounds = bounds_of_labels();
    is_masked_ = bounds.erase(0) > 0;
    if (std::ranges::none_of(bounds, [&](const auto& entry) { return unsettled[entry.first] != 0; })) return false;
    for (Label label = 1; options_.are_classes && label <= model_.count; ++label) bounds[label] = box_;
    if (bounds.size() < 2) return false;
    candidates_.resize(bounds.size());
    rest_ = nullptr;
    auto candidate = candidates_.begin();
    for (const auto& entry : bounds) {
      Cuboid box = entry.second.grown(margin(kTravelInWidths), box_);
      // Its lanes must line up with the block's.
      box.low[2] -= (box.low[2] - box_.low[2]) % kLanes;
      box.high[2] = std::min(box.low[2] + in_whole_lanes(box.size(2)), box_.high[2]);
      const Label label = candidate->label = entry.first;
      candidate->score.cover(box);
      candidate->share.reset(box);
      box.for_each_row([&](int slice, int row) {
        const Label* labels = model_.labels.at(slice, row, box.low[2]);
        float* share = candidate->share.at(slice, row, box.low[2]);
        for (int k = 0, count = box.size(2); k < count; ++k) share[k] = labels[k] == label ? 1 : 0;
      });
      if (box == box_ && !is_masked_) rest_ = &*candidate;
      ++candidate;
    }
    return true;
  }

  // Calls visit(candidate, row, first column) for the rows that each candidate has in a slice.
  template <typename Visit>
  void for_each_line(int slice, const Visit& visit) {
    for (Candidate& candidate : candidates_) {
      const Cuboid& box = candidate.share.box();
      if (slice < box.low[0] || slice >= box.high[0]) continue;
      for (int row = box.low[1]; row < box.high[1]; ++row) visit(candidate, row, box.low[2]);
    }
  }

  void aim_at_values() {
    for (int band = 0; band < model_.bands; ++band) {
      targets_[band].cover(box_);
      box_.for_each_row([&](int slice, int row) {
        std::copy_n(model_.values.band(band).at(slice, row, box_.low[2]), box_.size(2),
                    targets_[band].at(slice, row, box_.low[2]));
      });
    }
  }

  // Finds the level that each voxel would need for the best fit, if all others kept theirs. NaN where there is no
  // value.
  void aim_under_blur() {
    levels_.cover(box_);
    for (int band = 0; band < model_.bands; ++band) {
      Field& target = targets_[band];
      // Levels are mixed on the image's own scale, where light adds up, and not on the even scale.
      for (Candidate& candidate : candidates_) {
        candidate.value = model_.level(candidate.label, band);
        uneven(*model_.pixels, {&candidate.value, 1});
      }
      for (int slice = box_.low[0]; slice < box_.high[0]; ++slice) {
        std::fill_n(levels_.at(slice, box_.low[1], box_.low[2]), levels_.slice_size(), 0);
        for_each_line(slice, [&](Candidate& candidate, int row, int left) {
          const float level = candidate.value, *share = candidate.share.at(slice, row, left);
          float* levels = levels_.at(slice, row, left);
          for (int k = 0, end = candidate.share.stride(); k < end; k += kLanes)
            lanes::store(levels + k, get(levels, k) + level * get(share, k));
        });
      }
      even(*model_.pixels, levels_.values());
      target = levels_;
      misfit_.subtract(band, target);
      misfit_.blur().apply(target, target);
      box_.for_each_row([&](int slice, int row) {
        const float *values = model_.values.band(band).at(slice, row, box_.low[2]),
                    *levels = levels_.at(slice, row, box_.low[2]);
        float* out = target.at(slice, row, box_.low[2]);
        const float gain = 1 / own_share_;
        for (int k = 0, count = box_.size(2); k < count; ++k) out[k] = levels[k] + gain * out[k] + 0 * values[k];
      });
    }
  }

  // Takes the smoothed values as targets. In strong noise, one step towards them does the work of many ordinary ones.
  void pool() {
    aim_at_values();
    for (Field& target : targets_) {
      std::vector<float>& values = target.values();
      const bool has_gaps = std::ranges::count_if(values, [](float value) { return value != value; }) > 0;
      if (has_gaps) {
        levels_.cover(box_);
        std::ranges::transform(values, levels_.values().begin(),
                               [](float value) { return value == value ? 1.0F : 0.0F; });
        std::ranges::replace_if(values, [](float value) { return value != value; }, 0.0F);
        pooling_.apply(levels_, levels_);
      }
      pooling_.apply(target, target);
      if (has_gaps) std::ranges::transform(values, levels_.values(), values.begin(), std::divides{});
    }
  }

  // Moves each voxel's probabilities the share `pace` of the way to those that the votes and the data ask for. The
  // "target" is the value that a voxel's level should match, and it counts as much as `evidence` voxels.
  void take_step(float evidence, float pace) {
    for (Candidate& candidate : candidates_) {
      if (&candidate != rest_) votes_.apply(candidate.share, candidate.score);
    }
    for (int slice = box_.low[0]; slice < box_.high[0]; ++slice) update(slice, evidence, pace);
  }

  // The votes for all candidates add up to 1, so those for one of them follow from the others without a filter.
  void count_remaining_votes(int slice) {
    std::fill_n(rest_->score.at(slice, box_.low[1], box_.low[2]), rest_->score.slice_size(), 1);
    for_each_line(slice, [&](Candidate& candidate, int row, int left) {
      if (&candidate == rest_) return;
      const float* votes = candidate.score.at(slice, row, left);
      float* rest = rest_->score.at(slice, row, left);
      for (int k = 0, end = candidate.score.stride(); k < end; k += kLanes)
        lanes::store(rest + k, get(rest, k) - get(votes, k));
    });
  }

  void update(int slice, float evidence, float pace) {
    const int first = box_.low[0];
    std::fill_n(highest_.values().begin(), highest_.slice_size(), kLowestScore);
    std::fill_n(total_.values().begin(), total_.slice_size(), 0);
    if (rest_ != nullptr) count_remaining_votes(slice);
    for_each_line(slice, [&](Candidate& candidate, int row, int left) {
      float *score = candidate.score.at(slice, row, left), *highest = highest_.at(first, row, left);
      for (int band = 0; band < model_.bands; ++band) {
        const float level = model_.level(candidate.label, band), weight = 0.5F * evidence * options_.precisions[band];
        const float so_far = band == 0 ? static_cast<float>(options_.cohesion) : 1,
                    *target = targets_[band].at(slice, row, left);
        const bool is_last = band + 1 == model_.bands;
        for (int k = 0, end = candidate.score.stride(); k < end; k += kLanes) {
          const Floats miss = get(target, k) - level,
                       sum = so_far * get(score, k) - (miss == miss ? weight * miss * miss : Floats{});
          lanes::store(score + k, sum);
          if (is_last) lanes::store(highest + k, sum > get(highest, k) ? sum : get(highest, k));
        }
      }
    });
    for_each_line(slice, [&](Candidate& candidate, int row, int left) {
      float *score = candidate.score.at(slice, row, left), *total = total_.at(first, row, left);
      const float* highest = highest_.at(first, row, left);
      for (int k = 0, end = candidate.score.stride(); k < end; k += kLanes) {
        const Floats odds = rough_exp(get(score, k) - get(highest, k));
        lanes::store(score + k, odds);
        lanes::store(total + k, get(total, k) + odds);
      }
    });
    for_each_line(slice, [&](Candidate& candidate, int row, int left) {
      const float *odds = candidate.score.at(slice, row, left), *total = total_.at(first, row, left);
      float* share = candidate.share.at(slice, row, left);
      for (int k = 0, end = candidate.share.stride(); k < end; k += kLanes) {
        lanes::store(share + k, (1 - pace) * get(share, k) + pace * get(odds, k) / get(total, k));
      }
      if (!is_masked_) return;
      const Label* labels = model_.labels.at(slice, row, left);
      for (int k = 0, count = candidate.share.box().size(2); k < count; ++k) share[k] = labels[k] == 0 ? 0 : share[k];
    });
  }

  // exp(x) for x up to 0, as (1 + x / 32)^32. It is cut off before it could make denormal numbers, which are slow.
  static Floats rough_exp(Floats x) {
    constexpr float kLowest = -20;
    Floats power = 1 + (x > kLowest ? x : lanes::splat(kLowest)) * (1.0F / 32);
    for (int squaring = 0; squaring < 5; ++squaring) power *= power;
    return power;
  }

  void choose(const Cuboid& core, Voxels<Label> moved) {
    highest_.reset(core);
    for (const Candidate& candidate : candidates_) {
      const Cuboid box = candidate.share.box().grown({}, core);
      if (box.size(2) <= 0) continue;
      box.for_each_row([&, label = candidate.label](int slice, int row) {
        const float* share = candidate.share.at(slice, row, box.low[2]);
        float* highest = highest_.at(slice, row, box.low[2]);
        Label* out = moved.at(slice, row, box.low[2]);
        for (int k = 0, count = box.size(2); k < count; ++k) {
          out[k] = share[k] > highest[k] ? label : out[k];
          highest[k] = std::max(highest[k], share[k]);
        }
      });
    }
  }

  const LevelModel& model_;
  const MeanFieldOptions& options_;
  Misfit misfit_;
  Filter votes_, pooling_;
  float own_share_;  // the share of the evidence on one voxel's level that the blur leaves
  Cuboid box_{};
  bool is_masked_ = false;
  std::vector<Candidate> candidates_;
  Candidate* rest_ = nullptr;  // one that covers the whole block
  std::vector<Field> targets_;
  Field levels_;
  Field highest_, total_;  // one slice serves for all, and stays in cache
};

}  // namespace

void move_by_mean_field(const LevelModel& model, const MeanFieldOptions& options, const std::vector<char>& unsettled,
                        Voxels<Label> moved, const Workers& workers) {
  const std::vector<Cuboid> blocks = cut_into_blocks(moved.shape);
  std::vector<BlockSolver> solvers(workers.threads(), BlockSolver(model, options));
  workers.for_each(blocks.size(), [&](std::size_t index, int worker) {
    solvers[worker].solve(blocks[index], unsettled, moved, workers);
  });
}

}  // namespace mdlimage::segmentation
