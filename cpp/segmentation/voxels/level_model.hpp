#pragma once

#include <span>
#include <vector>

#include "segmentation/models/pixel_model.hpp"
#include "segmentation/voxels/field.hpp"

namespace mdlimage::segmentation {

// Turns values in place to the scale on which the model's noise is even, or back from it.
void even(const PixelModel& model, std::span<float> values);
void uneven(const PixelModel& model, std::span<float> values);

// A volume explained as a level for each label, then a blur, then noise.
struct LevelModel {
  Voxels<const float> values;  // band after band, on the scale where the noise is even; NaN where missing
  int bands;
  Voxels<const Label> labels;
  const float* levels;  // for each label from 0, one in each band
  Label count;
  Widths blur;  // it acts on the values as they were, not on the even scale
  const PixelModel* pixels;

  [[nodiscard]] float level(Label label, int band) const { return levels[Index{label} * bands + band]; }
};

// What a model leaves unexplained in one block.
class Misfit {
 public:
  explicit Misfit(const LevelModel& model) : model_(model), blur_(Filter::gaussian(model.blur)) {}

  [[nodiscard]] Filter& blur() { return blur_; }

  // Must be called before the others.
  void move_to(const Cuboid& box);

  // Fills a field with each voxel's level.
  void paint(int band, Field& field) const;

  // Replaces a field of levels by a band's values less those levels, blurred. It is zero where there is no value.
  void subtract(int band, Field& field);

 private:
  void blur_levels(Field& levels);

  const LevelModel& model_;
  Filter blur_;
  Cuboid box_{};
  bool is_masked_ = false;
  Field coverage_;  // the share of the blur that falls on valid voxels, if some are not
};

// Writes the values less the blurred levels, band after band. Missing values stay NaN.
void find_residual(const LevelModel& model, Voxels<float> residual, const Workers& workers);

// A smoothing of the residual, and for each band the size beyond which the result is not noise.
struct Detector {
  Widths widths;
  std::vector<float> limits;
};

// Gives new labels to the parts of each region that stand out from its level. A later detector overrules an earlier.
void split_by_residual(const LevelModel& model, const std::vector<Detector>& detectors, Voxels<Label> split,
                       const Workers& workers);

}  // namespace mdlimage::segmentation
