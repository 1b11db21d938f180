#include "segmentation/surfaces/basins.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "segmentation/graph/region_codes.hpp"
#include "segmentation/labels/disjoint_sets.hpp"
#include "segmentation/surfaces/blur.hpp"

namespace mdlimage::segmentation {
namespace {

constexpr double kLeastSmoothing = 0.7;  // pixels
constexpr double kSmoothingPerBlur = 0.4;
constexpr int kTile = 128;            // basins are found and gathered within tiles that fit in the cache
constexpr int kLargestGathered = 48;  // pixels; two larger regions need their slopes and variances compared too
constexpr int kLargestUnion = 1000;
constexpr std::array kRungs{0.05F, 0.1F, 0.2F};  // rising limits on (growth in data cost) / (cost saved)

// Adds one band's weighted, squared gradient. A pixel stays NaN until some band has a value there. Where a neighbour
// has no value, the pixel's own stands in for it.
void add_steepness(Grid<const float> smooth, float weight, bool is_first, Grid<float> steepness,
                   const Workers& workers) {
  for_each_piece(workers, smooth.rows, rows_per_task(smooth.columns), [&](Index top, Index bottom, int) {
    for (auto row = static_cast<int>(top); row < bottom; ++row) {
      const float *above = smooth.row(std::max(row - 1, 0)), *here = smooth.row(row),
                  *below = smooth.row(std::min(row + 1, smooth.rows - 1));
      float* out = steepness.row(row);
      if (is_first) std::fill_n(out, smooth.columns, kInvalid);
      const auto add = [&](int left, int column, int right) {
        const auto known = [centre = here[column]](float value) { return value == value ? value : centre; };
        const float down = known(below[column]) - known(above[column]), across = known(here[right]) - known(here[left]);
        const float more = weight * (down * down + across * across) + 0 * here[column], sum = out[column];
        out[column] = sum != sum ? more : more != more ? sum : sum + more;
      };
      const int last = smooth.columns - 1;
      add(0, 0, std::min(1, last));
      for (int column = 1; column < last; ++column) add(column - 1, column, column + 1);
      if (last > 0) add(last - 1, last, last);
    }
  });
}

// Finds the basins in one tile, and merges the small ones whose means are plainly equal. These are the merges that
// `merge_regions` would make first. They cost far less here, because no graph is built.
class Gatherer {
 public:
  Gatherer(const Image& image, const Surface& surface, const BoundaryCode& code)
      : image_(image), sums_width_(2 * image.bands) {
    for (const Surface::Noise& band : surface.bands)
      precisions_.push_back(static_cast<float>(band.weight / band.variance));
    for (int size = 1; size <= kLargestGathered; ++size) {
      const double length = std::sqrt(size);
      savings_[size] = static_cast<float>(code.per_length * length + parameter_cost(surface.bands.size(), 1, size));
      hidden_[size] = static_cast<float>(hidden_pixels(surface.excess_blur(), length));
    }
  }

  // Labels the box, from one more than `first`.
  void label(Grid<const float> steepness, const Box& box, Label first, Grid<Label> labels) {
    stride_ = box.columns() + 2;
    heights_.assign(Index{box.rows() + 2} * stride_, kInvalid);
    basins_.assign(heights_.size(), 0);
    for (int row = 0; row < box.rows(); ++row) {
      std::copy_n(steepness.row(box.top + row) + box.left, box.columns(), &heights_[at(row, 0)]);
    }
    const int count = find_basins();
    add_up(box, count);
    DisjointSets sets(count + 1);
    for (const float height : kRungs) sweep(sets, height);
    std::vector<Label> names(count + 1);
    for (int basin = 1; basin <= count; ++basin) names[basin] = first + sets.find(basin);
    for (int row = 0; row < box.rows(); ++row) {
      Label* out = labels.row(box.top + row) + box.left;
      for (int column = 0; column < box.columns(); ++column) out[column] = names[basins_[at(row, column)]];
    }
  }

 private:
  // The tile is held with a rim of invalid pixels.
  [[nodiscard]] int at(int row, int column) const { return (row + 1) * stride_ + column + 1; }

  // Numbers the basins from 1, with 0 at invalid pixels. Each pixel follows its lowest neighbour; ties go to the
  // earlier.
  int find_basins() {
    const float* __restrict heights = heights_.data();
    int* __restrict next = basins_.data();
    const int stride = stride_, end = static_cast<int>(heights_.size()) - stride;
    for (int pixel = stride; pixel < end; ++pixel) {
      float lowest = heights[pixel];
      int step = 0;
      const auto consider = [&](int offset, bool wins_ties) {
        const float height = heights[pixel + offset];
        const bool is_lower = wins_ties ? height <= lowest : height < lowest;
        lowest = is_lower ? height : lowest;
        step = is_lower ? offset : step;
      };
      consider(-1, true);
      consider(-stride, true);
      consider(1, false);
      consider(stride, false);
      next[pixel] = lowest == lowest ? -(pixel + step) : 0;
    }
    // A negative entry points to another pixel, and a positive one is a basin's number.
    // The loops take a step along those pointers without a branch, which the processor could not foresee.
    pending_.resize(heights_.size());
    int* __restrict pending = pending_.data(), count = 0, left = 0;
    for (int pixel = stride; pixel < end; ++pixel) {
      const int target = -next[pixel], is_bottom = static_cast<int>(target == pixel);
      count += is_bottom;
      const int entry = next[pixel] = next[target] + is_bottom * (count + pixel);
      pending[left] = pixel;
      left += static_cast<int>(entry < 0);
    }
    while (left > 0) {
      std::reverse(pending, pending + left);  // a pointer is settled at once if its target came earlier
      for (const int pixel : std::span(pending, std::exchange(left, 0))) {
        const int entry = next[pixel] = next[-next[pixel]];
        pending[left] = pixel;
        left += static_cast<int>(entry < 0);
      }
    }
    return count;
  }

  // Sums each band's values and counts them, and lists the neighbours.
  void add_up(const Box& box, int count) {
    sums_.assign(Index{count + 1} * sums_width_, 0);
    sizes_.assign(count + 1, 0);
    pairs_.resize(Index{2} * box.rows() * box.columns() + 1);
    std::pair<int, int>* pair = pairs_.data();
    const int columns = box.columns();
    for (int row = 0; row < box.rows(); ++row) {
      const int* basins = &basins_[at(row, 0)];
      for (int band = 0; band < image_.bands; ++band) {
        const float* values = image_.row(band, box.top + row) + box.left;
        for (int column = 0; column < columns; ++column) {
          float* sums = &sums_[Index{basins[column]} * sums_width_ + 2 * band];
          const bool is_known = !std::isnan(values[column]);
          sums[0] += is_known ? values[column] : 0;
          sums[1] += static_cast<float>(is_known);
        }
      }
      for (int column = 0; column < columns; ++column) ++sizes_[basins[column]];
      // A pair is left out if the one beside it is the same.
      std::array<int, kTile> fresh;  // bit 0 is for the pair across, and bit 1 for the pair down
      static constexpr std::array<int, kTile> kNone{};
      const int* above = basins - stride_;
      for (int column = 0; column < columns; ++column) {
        const int own = basins[column], left = basins[column - 1], up = above[column], corner = above[column - 1];
        const auto is_fresh = [&](int other, int beside) {
          return static_cast<int>(own != other) * static_cast<int>(std::min(own, other) > 0) *
                 static_cast<int>(std::abs(beside - own) + std::abs(corner - other) > 0);
        };
        fresh[column] = is_fresh(left, up) + 2 * is_fresh(up, left);
      }
      for_each_difference(fresh.data(), kNone.data(), columns, [&](int column) {
        *pair = {basins[column], basins[column - 1]};
        pair += static_cast<unsigned>(fresh[column]) % 2;
        *pair = {basins[column], above[column]};
        pair += static_cast<unsigned>(fresh[column]) / 2;
      });
    }
    pairs_.resize(pair - pairs_.data());
  }

  void sweep(DisjointSets& sets, float height) {
    Index kept = 0;
    for (const auto& [first, second] : pairs_) {
      const int one = sets.find(first), other = sets.find(second), smaller = std::min(sizes_[one], sizes_[other]);
      if (one == other || smaller > kLargestGathered) continue;
      float *sums = &sums_[Index{std::min(one, other)} * sums_width_],
            *more = &sums_[Index{std::max(one, other)} * sums_width_];
      float growth = 0;
      for (int band = 0; band < image_.bands; ++band) {
        const float n = sums[2 * band + 1], m = more[2 * band + 1], step = sums[2 * band] * m - more[2 * band] * n;
        growth +=
            precisions_[band] * step * step / std::max(n * m * (n + m) + hidden_[smaller] * (n * n + m * m), 1.0F);
      }
      if (0.5F * growth > height * savings_[smaller] || sizes_[one] + sizes_[other] > kLargestUnion) {
        pairs_[kept++] = {one, other};
        continue;
      }
      sets.join(one, other);
      sizes_[std::min(one, other)] = sizes_[one] + sizes_[other];
      for (int k = 0; k < sums_width_; ++k) sums[k] += more[k];
    }
    pairs_.resize(kept);
  }

  const Image& image_;
  int sums_width_, stride_ = 0;
  std::vector<float> precisions_, heights_, sums_;
  std::array<float, kLargestGathered + 1> savings_{}, hidden_{};  // by the size of the smaller region
  std::vector<int> basins_, pending_, sizes_;
  std::vector<std::pair<int, int>> pairs_;
};

std::unique_ptr<float[]> steepness_of(const Image& image, const Surface& surface, Grid<float> plane,
                                      const Workers& workers) {
  auto steepness = std::make_unique_for_overwrite<float[]>(image.size());
  const Blur blur(std::max(kLeastSmoothing, kSmoothingPerBlur * surface.excess_blur()));
  for (int band = 0; band < image.bands; ++band) {
    blur.apply(
        image.rows, image.columns, [&](int row, float* out) { std::copy_n(image.row(band, row), image.columns, out); },
        [&](int row, const float* values) { std::copy_n(values, image.columns, plane.row(row)); }, workers);
    const auto weight = static_cast<float>(surface.bands[band].weight / surface.bands[band].variance);
    add_steepness(plane, weight, band == 0, {steepness.get(), image.rows, image.columns}, workers);
  }
  return steepness;
}

}  // namespace

void label_basins(const Image& evened, const Surface& surface, const BoundaryCode& code, Grid<Label> labels,
                  float* scratch, const Workers& workers) {
  const auto steepness = steepness_of(evened, surface, {scratch, labels.rows, labels.columns}, workers);
  const int across = divide_up(labels.columns, kTile);
  std::vector<Gatherer> gatherers(workers.threads(), Gatherer(evened, surface, code));
  workers.for_each(Index{across} * divide_up(labels.rows, kTile), [&](std::size_t tile, int worker) {
    const int top = static_cast<int>(tile) / across * kTile, left = static_cast<int>(tile) % across * kTile;
    const Box box{top, left, std::min(top + kTile, labels.rows), std::min(left + kTile, labels.columns)};
    gatherers[worker].label({steepness.get(), labels.rows, labels.columns}, box,
                            top * labels.columns + left * box.rows(), labels);
  });
}

}  // namespace mdlimage::segmentation
