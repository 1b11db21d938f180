#include "segmentation/surfaces/blur.hpp"

#include <algorithm>
#include <cmath>

#include "segmentation/surfaces/taps.hpp"

namespace mdlimage::segmentation {
namespace {

// The latest rows of one plane, blurred along their length. The image is mirrored at its edges.
class RollingRows {
 public:
  RollingRows(const std::vector<float>& weights, int rows, int columns)
      : weights_(weights),
        reach_(static_cast<int>(weights.size()) - 1),
        rows_(rows),
        columns_(columns),
        stride_(in_whole_lanes(columns)),
        input_(stride_ + 2 * reach_),
        output_(stride_),
        kept_(Index{2 * reach_ + 1} * stride_),
        lines_(2 * reach_ + 1) {}

  [[nodiscard]] float* input() { return &input_[reach_]; }

  // Keeps what was written to input() as `row`.
  void push(int row) {
    float* values = input();
    for (int step = 1; step <= reach_; ++step) {
      values[-step] = values[mirrored(-step, columns_)];
      values[columns_ - 1 + step] = values[mirrored(columns_ - 1 + step, columns_)];
    }
    for (int line = 0; line <= 2 * reach_; ++line) lines_[line] = &input_[line];
    add_lines(weights_, &lines_[reach_], columns_, slot(row));
  }

  // The rows within reach of `row` must be the latest.
  float* blurred(int row) {
    for (int line = -reach_; line <= reach_; ++line) lines_[reach_ + line] = slot(mirrored(row + line, rows_));
    add_lines(weights_, &lines_[reach_], columns_, output_.data());
    return output_.data();
  }

 private:
  float* slot(int row) { return &kept_[Index{row % (2 * reach_ + 1)} * stride_]; }

  const std::vector<float>& weights_;
  int reach_, rows_, columns_, stride_;
  std::vector<float> input_, output_, kept_;
  std::vector<const float*> lines_;
};

bool has_gap(const float* values, int count) {
  int gaps = 0;
  for (int index = 0; index < count; ++index) gaps += static_cast<int>(std::isnan(values[index]));
  return gaps > 0;
}

}  // namespace

Blur::Blur(double width) : weights_(gaussian_taps(width)) {}

void Blur::apply(int rows, int columns, const Source& source, const Sink& sink, const Workers& workers) const {
  const int reach = static_cast<int>(weights_.size()) - 1;
  for_each_piece(workers, rows, std::max(rows_per_task(columns), 16 * reach), [&](Index top, Index bottom, int) {
    RollingRows values(weights_, rows, columns);
    // Returns false as soon as it meets a gap that it was not prepared for.
    RollingRows shares(weights_, rows, columns);
    std::vector<std::vector<char>> gaps;
    int done = static_cast<int>(top);
    const auto sweep = [&](bool with_gaps) {
      for (int next = std::max(done - reach, 0); done < bottom; ++done) {
        for (; next <= std::min(done + reach, rows - 1); ++next) {
          float *line = values.input(), *share = shares.input();
          source(next, line);
          if (with_gaps) {
            char* gap = gaps[next % gaps.size()].data();
            for (int column = 0; column < columns; ++column) {
              gap[column] = static_cast<char>(std::isnan(line[column]));
              share[column] = gap[column] != 0 ? 0 : 1;
              line[column] = gap[column] != 0 ? 0 : line[column];
            }
            shares.push(next);
          } else if (has_gap(line, columns)) {
            return false;
          }
          values.push(next);
        }
        float* line = values.blurred(done);
        if (with_gaps) {
          const float* share = shares.blurred(done);
          const char* gap = gaps[done % gaps.size()].data();
          for (int column = 0; column < columns; ++column) {
            line[column] = gap[column] != 0 ? kInvalid : line[column] / share[column];
          }
        }
        sink(done, line);
      }
      return true;
    };
    if (sweep(false)) return;
    gaps.assign(reach + 1, std::vector<char>(columns));
    sweep(true);
  });
}

}  // namespace mdlimage::segmentation
