#include "segmentation/surfaces/deblurring.hpp"

#include <algorithm>
#include <cmath>

#include "segmentation/surfaces/blur.hpp"

namespace mdlimage::segmentation {
namespace {

using lanes::Floats;

constexpr Floats kSteps{0, 1, 2, 3, 4, 5, 6, 7};

// out = change(one, other), in lanes.
template <typename Change>
void combine(const float* one, const float* other, int count, float* out, const Change& change) {
  int index = 0;
  for (; index + lanes::kLanes <= count; index += lanes::kLanes) {
    lanes::store(out + index, change(lanes::load<Floats>(one + index), lanes::load<Floats>(other + index)));
  }
  if (index == count) return;
  Floats first = lanes::splat(1), second = first;
  for (int lane = 0; index + lane < count; ++lane) {
    first[lane] = one[index + lane];
    second[lane] = other[index + lane];
  }
  const Floats last = change(first, second);
  for (int lane = 0; index + lane < count; ++lane) out[index + lane] = last[lane];
}

constexpr double kGuideWidth = 0.7;  // pixels
// The matched filter is the smoothing of the residual that best shows a misplaced edge. It takes the correlation out of
// the noise and then blurs, so the noise's own width narrows it twice.
constexpr double kGrainsInMatchedFilter = 2;

// Adds the sums of 1, r, c, r², r c and c² over `n` pixels of a row.
void add_shape(double* sums, double row, double middle, double n) {
  sums[0] += n;
  sums[1] += n * row;
  sums[2] += n * middle;
  sums[3] += n * row * row;
  sums[4] += n * row * middle;
  sums[5] += n * (middle * middle + (n * n - 1) / 12);
}

// Adds the sums of v, v², v r and v c over columns begin..end-1, where v is the residual plus the plane, if any.
void add_values(double* sums, const float* residual, int row, int begin, int end, const Plane* plane) {
  const double n = end - begin, half = 0.5 * (n - 1), middle = begin + half;
  double sum = 0, squares = 0, moment = 0;  // about the middle
  int column = begin;
  if (end - begin >= 2 * lanes::kLanes) {
    lanes::Doubles all_sums{}, all_squares{}, all_moments{}, offsets = lanes::widen(kSteps) - half;
    for (; column + lanes::kLanes <= end; column += lanes::kLanes, offsets = offsets + lanes::kLanes) {
      const lanes::Doubles value = lanes::widen(lanes::load<Floats>(residual + column));
      all_sums = all_sums + value;
      all_squares = all_squares + value * value;
      all_moments = all_moments + value * offsets;
    }
    sum = lanes::total(all_sums);
    squares = lanes::total(all_squares);
    moment = lanes::total(all_moments);
  }
  for (; column < end; ++column) {
    const double value = residual[column];
    sum += value;
    squares += value * value;
    moment += value * (column - middle);
  }
  if (plane != nullptr) {
    const double level = plane->level + plane->rise(static_cast<float>(row), middle), slope = plane->across;
    const double spread = n * (n * n - 1) / 12;
    squares += level * (2 * sum + n * level) + slope * (2 * moment + spread * slope);
    sum += n * level;
    moment += spread * slope;
  }
  sums[0] += sum;
  sums[1] += squares;
  sums[2] += sum * row;
  sums[3] += sum * middle + moment;
}

}  // namespace

Deblurring::Deblurring(const Image& image, const PixelModel& model, const Surface& surface, const Workers& workers)
    : image_(image),
      model_(model),
      surface_(surface),
      workers_(workers),
      residual_(std::make_unique_for_overwrite<float[]>(image.size() * image.bands)),
      guide_(std::make_unique_for_overwrite<float[]>(image.size() * image.bands)) {}

Image Deblurring::evened() {
  std::visit(
      [&]<typename Model>(const Model&) {
        for_each_piece(workers_, image_.size() * image_.bands, 65536, [&](Index begin, Index end, int) {
          combine(image_.data + begin, image_.data + begin, static_cast<int>(end - begin), &residual_[begin],
                  [](Floats value, Floats) { return Model::evened(value); });
        });
      },
      model_);
  return view(residual_);
}

void Deblurring::paint(const Runs& runs, const std::vector<Plane>& planes, int band, int row, float* out) const {
  for (const Run run : runs.row(row)) {
    const Plane& plane = planes[Index{run.label} * image_.bands + band];
    const float first = plane.level + plane.rise(static_cast<float>(row), static_cast<float>(run.begin));
    paint_run(run, image_.columns, out, [first, slope = plane.across, begin = run.begin](int column) {
      return first + slope * (kSteps + static_cast<float>(column - begin));
    });
  }
}

Image Deblurring::subtract(const Runs& runs, const std::vector<Plane>& planes) {
  std::visit(
      [&]<typename Model>(const Model&) {
        for (int band = 0; band < image_.bands; ++band) {
          const auto source = [&](int row, float* out) {
            paint(runs, planes, band, row, out);
            combine(out, out, image_.columns, out, [](Floats level, Floats) { return Model::unevened(level); });
          };
          const auto sink = [&](int row, const float* blurred) {
            combine(image_.row(band, row), blurred, image_.columns, row_of(residual_, band, row),
                    [](Floats value, Floats expected) { return Model::evened(value) - Model::evened(expected); });
          };
          Blur(surface_.blur).apply(image_.rows, image_.columns, source, sink, workers_);
        }
      },
      model_);
  return view(residual_);
}

std::vector<double> Deblurring::statistics(const Runs& runs, Label count, const std::vector<Plane>& planes) const {
  const Image residual = view(residual_);
  const int width = surface_.width();
  const auto add = [&](double* sums, int row, const Run& run) {
    add_shape(sums, row, 0.5 * (run.begin + run.end - 1), run.end - run.begin);
    for (int band = 0; band < image_.bands; ++band) {
      const float* values = residual.row(band, row);
      const Plane* plane = planes.empty() ? nullptr : &planes[Index{run.label} * image_.bands + band];
      double* out = sums + surface_.first_sum(band);
      if (!surface_.has_gaps) {
        add_values(out, values, row, run.begin, run.end, plane);
        continue;
      }
      for (int begin = run.begin, end = begin; begin < run.end; begin = end) {
        const bool is_gap = std::isnan(values[begin]);
        while (end < run.end && std::isnan(values[end]) == is_gap) ++end;
        if (is_gap) {
          add_shape(out + Surface::kValueSums, row, 0.5 * (begin + end - 1), end - begin);
        } else {
          add_values(out, values, row, begin, end, plane);
        }
      }
    }
  };
  const auto join = [width](double* sums, const double* more) {
    for (int k = 0; k < width; ++k) sums[k] += more[k];
  };
  return runs.sum_regions(count, width, workers_, add, join);
}

// The guide is the sum of two terms: the planes under a narrow blur, and the residual after the matched filter. If an
// edge moves, the first term changes over a narrow strip. The second changes the other way, over a strip as wide as the
// blur and the filter together. Dividing the second by this weight makes the changes cancel, so that the guide does not
// depend on where the labels have the edge now.
double Deblurring::guide_weight() const {
  const double width = std::hypot(surface_.blur, surface_.excess_blur(kGrainsInMatchedFilter));
  return std::min(kGuideWidth / width, 1.0);
}

Image Deblurring::guide(const Runs& runs, const std::vector<Plane>& planes) {
  const double matched = surface_.excess_blur(kGrainsInMatchedFilter);
  const auto gain = static_cast<float>(1 / guide_weight());
  const int columns = image_.columns;
  for (int band = 0; band < image_.bands; ++band) {
    Blur(std::hypot(surface_.blur, matched) * guide_weight())
        .apply(
            image_.rows, columns, [&](int row, float* out) { paint(runs, planes, band, row, out); },
            [&](int row, const float* values) { std::copy_n(values, columns, row_of(guide_, band, row)); }, workers_);
    Blur(matched).apply(
        image_.rows, columns, [&](int row, float* out) { std::copy_n(row_of(residual_, band, row), columns, out); },
        [&](int row, const float* values) {
          float* out = row_of(guide_, band, row);
          for (int column = 0; column < columns; ++column) out[column] += gain * values[column];
        },
        workers_);
  }
  return view(guide_);
}

std::vector<Plane> fit_planes(const Surface& surface, const std::vector<double>& statistics) {
  const auto bands = surface.band_count();
  std::vector<Plane> planes(bands, {kInvalid, 0, 0, 0, 0});
  planes.reserve((statistics.size() / surface.width() + 1) * bands);
  const SurfaceFitter fitter(surface);
  for (Index start = 0; start < std::ssize(statistics); start += surface.width()) {
    for (int band = 0; band < bands; ++band) planes.push_back(fitter.plane(&statistics[start], band));
  }
  return planes;
}

}  // namespace mdlimage::segmentation
