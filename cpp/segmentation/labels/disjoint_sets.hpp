#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace mdlimage::segmentation {

// Union-find in which the smallest member stands for its set, so that sets keep their raster order.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  int find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void join(int one, int other) {
    one = find(one);
    other = find(other);
    parents_[std::max(one, other)] = std::min(one, other);
  }

 private:
  std::vector<int> parents_;
};

}  // namespace mdlimage::segmentation
