#include "segmentation/objects/distance.hpp"

#include <functional>
#include <numeric>

namespace mdlimage::segmentation {
namespace {

constexpr float kFar = std::numeric_limits<float>::infinity();

// The lowest of the parabolas that stand on the values of a line.
class Envelope {
 public:
  void apply(float* line, Index count, Index stride, double side) {
    parabolas_.clear();
    for (Index k = 0; k < count; ++k) {
      const float value = line[k * stride];
      const bool is_amid_zeros =
          value == 0 && k > 0 && k + 1 < count && line[(k - 1) * stride] == 0 && line[(k + 1) * stride] == 0;
      if (value != kFar && !is_amid_zeros) add({side * static_cast<double>(k), value, -kFar});
    }
    for (Index k = 0, at = 0; k < count && !parabolas_.empty(); ++k) {
      if (line[k * stride] == 0) continue;
      const double place = side * static_cast<double>(k);
      while (at + 1 < std::ssize(parabolas_) && parabolas_[at + 1].begin < place) ++at;
      const double offset = place - parabolas_[at].place;
      line[k * stride] = static_cast<float>(parabolas_[at].value + offset * offset);
    }
  }

 private:
  struct Parabola {
    double place, value, begin;  // it is the lowest from `begin` on
  };

  void add(Parabola next) {
    for (; !parabolas_.empty(); parabolas_.pop_back()) {
      const Parabola& last = parabolas_.back();
      next.begin = 0.5 * (next.place + last.place + (next.value - last.value) / (next.place - last.place));
      if (next.begin > last.begin) break;
    }
    parabolas_.push_back(next);
  }

  std::vector<Parabola> parabolas_;
};

}  // namespace

void measure_depth(const bool* inside, const std::vector<Index>& shape, const std::vector<double>& spacing,
                   float* depth, const Workers& workers) {
  const Index size = std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies());
  std::transform(inside, inside + size, depth, [](bool is_inside) { return is_inside ? kFar : 0; });
  Index stride = size;
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    const Index count = shape[axis];
    stride /= count;
    for_each_piece(workers, size / count, rows_per_task(static_cast<int>(count)), [&](Index begin, Index end, int) {
      Envelope envelope;
      for (Index line = begin; line < end; ++line) {
        envelope.apply(depth + line / stride * stride * count + line % stride, count, stride, spacing[axis]);
      }
    });
  }
  std::transform(depth, depth + size, depth, [](float square) { return std::sqrt(square); });
}

}  // namespace mdlimage::segmentation
