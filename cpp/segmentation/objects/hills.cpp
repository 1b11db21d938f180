#include "segmentation/objects/hills.hpp"

namespace mdlimage::segmentation {

Label label_hills(const Lattice& lattice, const Height* heights, const Label* parts, Label* labels,
                  const Workers& workers) {
  std::fill_n(labels, lattice.size, 0);
  std::vector<std::vector<int>> reached(kHeights);
  Label count = 0;
  Index done = 0;
  const auto spread = [&](Height height) {
    std::vector<int>& queue = reached[height];
    for (Index k = 0; k < std::ssize(queue); ++k) {  // it grows meanwhile
      if (++done % kPixelsPerCheckpoint == 0) workers.checkpoint();
      const int pixel = queue[k];
      lattice.for_each_neighbour(pixel, [&](int other, int) {
        if (heights[other] == 0 || labels[other] != 0 || parts[other] != parts[pixel]) return;
        labels[other] = labels[pixel];
        reached[heights[other]].push_back(other);
      });
    }
    queue = std::vector<int>();
  };
  for (const int pixel : falling_order(lattice, heights)) {
    spread(heights[pixel]);
    if (labels[pixel] != 0) continue;
    labels[pixel] = ++count;
    reached[heights[pixel]].push_back(pixel);
    spread(heights[pixel]);
  }
  return count;
}

}  // namespace mdlimage::segmentation
