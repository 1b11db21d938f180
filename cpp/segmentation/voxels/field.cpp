#include "segmentation/voxels/field.hpp"

namespace mdlimage::segmentation {

double Filter::noise_gain() const {
  double gain = 1;
  for (const Taps& taps : taps_) {
    double squares = -taps[0] * taps[0];
    for (const float tap : taps) squares += 2 * tap * tap;
    gain *= squares;
  }
  return gain;
}

void Filter::filter_slice(const Field& field, int slice, float* out) {
  const Cuboid& box = field.box();
  const int rows = box.size(1), columns = box.size(2), side = reach(2);
  const Index stride = field.stride(), padded_stride = stride + Index{2} * side;
  // All rows are padded before any is read, because a load stalls on the stores just before it.
  padded_.resize(rows * padded_stride);
  across_.resize(field.slice_size());
  for (int row = 0; row < rows; ++row) {
    const float* values = field.at(box.low[0] + slice, box.low[1] + row, box.low[2]);
    float* line = &padded_[row * padded_stride + side];
    std::copy_n(values, stride, line);
    for (int step = 1; step <= side; ++step) {
      line[-step] = values[mirrored(-step, columns)];
      line[columns - 1 + step] = values[mirrored(columns - 1 + step, columns)];
    }
  }
  lines_.resize(2 * side + 1);
  for (int row = 0; row < rows; ++row) {
    for (int line = 0; line <= 2 * side; ++line) lines_[line] = &padded_[row * padded_stride + line];
    add_lines(taps_[2], &lines_[side], stride, &across_[row * stride]);
  }
  lines_.clear();
  for (int row = -reach(1); row < rows + reach(1); ++row) lines_.push_back(&across_[mirrored(row, rows) * stride]);
  for (int row = 0; row < rows; ++row) add_lines(taps_[1], &lines_[reach(1) + row], stride, out + row * stride);
}

void Filter::apply(const Field& from, Field& to) {
  const Cuboid& box = from.box();
  const int slices = box.size(0), side = slices > 1 ? reach(0) : 0;
  const auto result = [&](int slice) { return to.at(box.low[0] + slice, box.low[1], box.low[2]); };
  if (side == 0) {
    for (int slice = 0; slice < slices; ++slice) filter_slice(from, slice, result(slice));
    return;
  }
  kept_.resize((2 * side + 1) * from.slice_size());
  const auto kept = [&](int slice) { return &kept_[slice % (2 * side + 1) * from.slice_size()]; };
  for (int slice = 0, next = 0; slice < slices; ++slice) {
    for (; next <= std::min(slice + side, slices - 1); ++next) filter_slice(from, next, kept(next));
    lines_.clear();
    for (int line = -side; line <= side; ++line) lines_.push_back(kept(mirrored(slice + line, slices)));
    add_lines(taps_[0], &lines_[side], from.slice_size(), result(slice));
  }
}

std::vector<Cuboid> cut_into_blocks(const Triple& shape) {
  constexpr int kSolidSide = 96, kFlatSide = 256;
  const int side = shape[0] == 1 ? kFlatSide : kSolidSide;
  std::vector<Cuboid> blocks{{{}, shape}};
  for (int axis = 0; axis < 3; ++axis) {
    const Index count = divide_up(shape[axis], side);
    std::vector<Cuboid> parts;
    for (Cuboid block : blocks) {
      for (Index part = 0; part < count; ++part) {
        block.low[axis] = static_cast<int>(shape[axis] * part / count);
        block.high[axis] = static_cast<int>(shape[axis] * (part + 1) / count);
        parts.push_back(block);
      }
    }
    blocks = std::move(parts);
  }
  return blocks;
}

void smooth(Voxels<const float> values, const Widths& widths, Voxels<float> smoothed, const Workers& workers) {
  const std::vector<Cuboid> blocks = cut_into_blocks(values.shape);
  std::vector<Filter> filters(workers.threads(), Filter::gaussian(widths));
  std::vector<Field> fields(workers.threads());
  workers.for_each(blocks.size(), [&](std::size_t index, int worker) {
    const Cuboid &core = blocks[index], box = core.grown(filters[worker].reach(), {{}, values.shape});
    Field& field = fields[worker];
    field.cover(box);
    box.for_each_row([&](int slice, int row) {
      std::copy_n(values.at(slice, row, box.low[2]), box.size(2), field.at(slice, row, box.low[2]));
    });
    filters[worker].apply(field, field);
    core.for_each_row([&](int slice, int row) {
      std::copy_n(field.at(slice, row, core.low[2]), core.size(2), smoothed.at(slice, row, core.low[2]));
    });
  });
}

}  // namespace mdlimage::segmentation
