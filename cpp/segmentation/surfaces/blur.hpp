#pragma once

#include <functional>
#include <vector>

#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

// A Gaussian blur of an image that is made and used one row at a time, so that neither end needs a whole plane.
// NaN is left out of every average, and stays NaN.
class Blur {
 public:
  using Source = std::function<void(int row, float* values)>;
  using Sink = std::function<void(int row, const float* values)>;

  // `width` is the standard deviation in pixels, and may be zero.
  explicit Blur(double width);

  // Both functions are called from several threads. A source may be asked for a row more than once.
  void apply(int rows, int columns, const Source& source, const Sink& sink, const Workers& workers) const;

 private:
  std::vector<float> weights_;  // from the centre outwards
};

}  // namespace mdlimage::segmentation
