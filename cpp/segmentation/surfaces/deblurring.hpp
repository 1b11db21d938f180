#pragma once

#include <memory>
#include <vector>

#include "segmentation/labels/runs.hpp"
#include "segmentation/models/pixel_model.hpp"
#include "segmentation/models/surface.hpp"

namespace mdlimage::segmentation {

// Compares an image with the blur of its regions' planes. Planes lie on the scale where the noise is even, and are
// blurred on the scale of the image, where light or power adds up.
class Deblurring {
 public:
  Deblurring(const Image& image, const PixelModel& model, const Surface& surface, const Workers& workers);

  // The image with even noise. It replaces the residual.
  Image evened();

  // What the blurred planes leave of the image, which is kept for the calls below.
  Image subtract(const Runs& runs, const std::vector<Plane>& planes);

  // The statistics of the sharp planes plus the residual: those of the image as it would be without blur.
  [[nodiscard]] std::vector<double> statistics(const Runs& runs, Label count, const std::vector<Plane>& planes) const;

  // A sharpened image, on which boundaries can be moved as if there were no blur. It is halfway between the levels of
  // two regions at the place where their boundary would fit the blurred image best.
  Image guide(const Runs& runs, const std::vector<Plane>& planes);

  // The memory of the guide, which is free until `guide` is called.
  [[nodiscard]] float* scratch() const { return guide_.get(); }

  // How much a pixel of the guide counts.
  [[nodiscard]] double guide_weight() const;

 private:
  // They start unset, so that the threads which fill them also share the cost of mapping their memory.
  using Planes = std::unique_ptr<float[]>;

  [[nodiscard]] Image view(const Planes& values) const {
    return {values.get(), image_.bands, image_.rows, image_.columns};
  }
  [[nodiscard]] float* row_of(const Planes& values, int band, int row) const {
    return &values[(Index{band} * image_.rows + row) * image_.columns];
  }
  void paint(const Runs& runs, const std::vector<Plane>& planes, int band, int row, float* out) const;

  const Image& image_;
  const PixelModel& model_;
  const Surface& surface_;
  const Workers& workers_;
  Planes residual_, guide_;
};

// The planes of each label and band, from label 0.
std::vector<Plane> fit_planes(const Surface& surface, const std::vector<double>& statistics);

}  // namespace mdlimage::segmentation
