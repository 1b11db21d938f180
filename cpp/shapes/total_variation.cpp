#include "shapes/total_variation.hpp"

#include <Eigen/Core>

namespace mdlimage::shapes {

void denoise_total_variation(const float* target, int size, float weight, float ceiling, int steps, float* dual,
                             float* image) {
  using Grid = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const int edges = size + 1;
  const Eigen::Map<const Grid> wanted(target, size, size);
  Eigen::Map<Grid> down(dual, edges, edges);
  Eigen::Map<Grid> across(dual + edges * edges, edges, edges);
  Grid padded = Grid::Zero(size + 2, size + 2);
  Grid shrink(edges, edges);
  const float rate = 1 / (8 * weight);

  for (int step = 0;; ++step) {
    const auto divergence = down.block(1, 1, size, size) - down.block(0, 1, size, size) +
                            across.block(1, 1, size, size) - across.block(1, 0, size, size);
    padded.block(1, 1, size, size) = (wanted + weight * divergence).max(0.0F).min(ceiling);
    if (step == steps) break;
    down += rate * (padded.block(1, 0, edges, edges) - padded.block(0, 0, edges, edges));
    across += rate * (padded.block(0, 1, edges, edges) - padded.block(0, 0, edges, edges));
    shrink = (down.square() + across.square()).max(1.0F).rsqrt();
    down *= shrink;
    across *= shrink;
  }
  Eigen::Map<Grid>(image, size, size) = padded.block(1, 1, size, size);
}

}  // namespace mdlimage::shapes
