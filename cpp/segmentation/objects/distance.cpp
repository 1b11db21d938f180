#include "segmentation/objects/distance.hpp"

#include <functional>
#include <numeric>

namespace mdlimage::segmentation {
namespace {

constexpr float kFar = std::numeric_limits<float>::infinity();

// Extends squared distances to one more axis. Each value on a line is the foot of a parabola, and is replaced by the
// height of the lowest parabola at its place.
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

// Along the first axis the values are only zero or far, so two sweeps count the steps to the nearest zero. They work on
// many lines at once, in the order in which those lie in memory. The result is the square of the distance.
void measure_along_first_axis(float* depth, Index count, Index lines, double side, const Workers& workers) {
  constexpr Index kLinesPerTask = 1024;
  for_each_piece(workers, lines, kLinesPerTask, [&](Index begin, Index end, int) {
    const auto take_from = [&](Index own, Index neighbour) {
      float* values = depth + own * lines;
      const float* others = depth + neighbour * lines;
      for (Index line = begin; line < end; ++line) values[line] = std::min(values[line], others[line] + 1);
    };
    for (Index k = 1; k < count; ++k) take_from(k, k - 1);
    for (Index k = count - 1; k > 0; --k) take_from(k - 1, k);
    for (Index k = 0; k < count; ++k) {
      float* values = depth + k * lines;
      std::transform(values + begin, values + end, values + begin,
                     [side](float steps) { return static_cast<float>(side * steps * (side * steps)); });
    }
  });
}

}  // namespace

void measure_depth(const bool* inside, const std::vector<Index>& shape, const std::vector<double>& spacing,
                   float* depth, const Workers& workers) {
  const Index size = std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies());
  std::transform(inside, inside + size, depth, [](bool is_inside) { return is_inside ? kFar : 0; });
  Index stride = size / shape[0];
  measure_along_first_axis(depth, shape[0], stride, spacing[0], workers);
  for (Index axis = 1; axis < std::ssize(shape); ++axis) {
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
