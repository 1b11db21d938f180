#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "segmentation/labels/grid.hpp"

namespace mdlimage::segmentation {

// One band of a region's fitted plane. Its level is NaN if the region has no value in that band.
struct Plane {
  float level;         // at the centroid
  float row, column;   // of the centroid
  float down, across;  // slopes

  template <typename Value>
  [[nodiscard]] Value rise(float at_row, Value at_column) const {
    return down * (at_row - row) + across * (at_column - column);
  }
};

// The code of regions that may slope, and whose edges may be blurred. It takes values on the scale where the noise is
// even, with the blur taken out. A region has a plane in each band, and one factor on the noise of all bands.
//
// Its statistics are the sums of 1, r, c, r², r c and c² over its rows r and columns c, and then for each band the sums
// of v, v², v r and v c. If bands have gaps, each band's are followed by the first six again, over its missing pixels.
struct Surface {
  static constexpr int kShapeSums = 6;
  static constexpr int kValueSums = 4;

  struct Noise {
    double weight;    // the share of pixels that count as independent
    double variance;  // in a typical region
  };

  std::vector<Noise> bands;
  double blur = 0;         // the standard deviation of an edge's profile, in pixels
  double noise_width = 0;  // that of the blur which would correlate the noise as much
  double slope = 0;        // of a typical region, in standard deviations of the noise for each pixel
  double floor = 0;        // the variance that rounding leaves in any region, over that of a typical one
  bool has_gaps = false;

  [[nodiscard]] int band_count() const { return static_cast<int>(bands.size()); }
  [[nodiscard]] int first_sum(int band) const { return kShapeSums + band * (kValueSums + (has_gaps ? kShapeSums : 0)); }
  [[nodiscard]] int width() const { return first_sum(band_count()); }

  // How many of a region's pixels have a value in a band.
  [[nodiscard]] double count(const double* statistics, int band) const {
    return has_gaps ? statistics[0] - statistics[first_sum(band) + kValueSums] : statistics[0];
  }

  [[nodiscard]] double total_weight() const {
    double total = 0;
    for (const Noise& band : bands) total += band.weight;
    return total;
  }

  // The part of the blur that hides detail. If the noise is as smooth as the edges, both could be sharpened together,
  // and nothing is hidden. `grain` is how many times the noise's own width is taken off.
  [[nodiscard]] double excess_blur(double grain = 1) const {
    return std::sqrt(std::max(blur * blur - grain * noise_width * noise_width, 0.0));
  }
};

// The size, the centroid and the shape of a region, in the form that the fit of a plane needs.
struct Footprint {
  double count, inverse, row, column;
  double determinant = 1;                  // of the slopes' precision, over that of their prior
  double down = 0, mixed = 0, across = 0;  // the covariance of the slopes, over the variance of a pixel

  // `prior` is the variance of a slope, over that of a pixel.
  Footprint(const double* sums, double prior)
      : count(sums[0]), inverse(1 / count), row(sums[1] * inverse), column(sums[2] * inverse) {
    if (prior == 0) return;
    const double rows = 1 + prior * (sums[3] - sums[1] * row), both = prior * (sums[4] - sums[1] * column),
                 columns = 1 + prior * (sums[5] - sums[2] * column);
    determinant = std::max(rows * columns - both * both, 1.0);
    const double scale = prior / determinant;
    down = columns * scale;
    mixed = -both * scale;
    across = rows * scale;
  }

  [[nodiscard]] double form(double rows, double columns) const {
    return down * rows * rows + 2 * mixed * rows * columns + across * columns * columns;
  }

  // The variance of a plane's height at a place, over that of one pixel.
  [[nodiscard]] double doubt(double at_row, double at_column) const {
    return inverse + form(at_row - row, at_column - column);
  }
};

// Fits planes to a region's statistics, shrunk towards level by the prior on slopes.
class SurfaceFitter {
 public:
  struct Fit {
    double cost;       // of the pixels and the slopes, less a constant per pixel
    double roughness;  // the variance of the region's noise, over that of a typical region
  };

  explicit SurfaceFitter(const Surface& surface)
      : surface_(surface),
        weight_(surface.total_weight()),
        prior_(surface.slope * surface.slope * weight_ / surface.band_count()) {
    for (const Surface::Noise& band : surface.bands) precisions_.push_back(band.weight / band.variance);
  }

  [[nodiscard]] const Surface& surface() const { return surface_; }
  [[nodiscard]] double precision(int band) const { return precisions_[band]; }
  [[nodiscard]] Footprint footprint(const double* statistics) const { return {statistics, prior_}; }

  [[nodiscard]] Plane plane(const double* statistics, int band) const {
    const Footprint place = surface_.has_gaps ? band_footprint(statistics, band) : footprint(statistics);
    if (place.count == 0) return {kInvalid, 0, 0, 0, 0};
    const Moments m = moments(statistics, band, place);
    return {static_cast<float>(m.level), static_cast<float>(place.row), static_cast<float>(place.column),
            static_cast<float>(place.down * m.down + place.mixed * m.across),
            static_cast<float>(place.mixed * m.down + place.across * m.across)};
  }

  [[nodiscard]] Fit fit(const double* statistics) const {
    double scatter = kTypicalPixels, coded = kTypicalPixels, slopes = 0;
    const auto add = [&](int band, const Footprint& place) {
      const Moments m = moments(statistics, band, place);
      scatter += std::abs(m.scatter - place.form(m.down, m.across)) * precisions_[band];
    };
    if (surface_.has_gaps) {
      for (int band = 0; band < surface_.band_count(); ++band) {
        const Footprint place = band_footprint(statistics, band);
        if (place.count == 0) continue;
        add(band, place);
        coded += place.count * surface_.bands[band].weight;
        if (prior_ > 0) slopes += std::log(place.determinant);
      }
    } else {
      const Footprint place = footprint(statistics);
      for (int band = 0; band < surface_.band_count(); ++band) add(band, place);
      coded += place.count * weight_;
      if (prior_ > 0) slopes = surface_.band_count() * std::log(place.determinant);
    }
    const double roughness = (scatter / coded + surface_.floor) / (1 + surface_.floor);
    return {0.5 * ((1 + surface_.floor) * coded * std::log(roughness) + slopes), roughness};
  }

 private:
  // The prior on a region's noise is worth this many pixels of typical noise.
  static constexpr double kTypicalPixels = 4;

  struct Moments {
    double level, scatter, down, across;  // the last three about the means
  };

  [[nodiscard]] Footprint band_footprint(const double* statistics, int band) const {
    const double* missing = statistics + surface_.first_sum(band) + Surface::kValueSums;
    std::array<double, Surface::kShapeSums> sums{};
    for (int k = 0; k < Surface::kShapeSums; ++k) sums[k] = statistics[k] - missing[k];
    return {sums.data(), prior_};
  }

  [[nodiscard]] Moments moments(const double* statistics, int band, const Footprint& place) const {
    const double* v = statistics + surface_.first_sum(band);
    const double level = v[0] * place.inverse;
    return {level, v[1] - v[0] * level, v[2] - v[0] * place.row, v[3] - v[0] * place.column};
  }

  const Surface& surface_;
  double weight_, prior_;
  std::vector<double> precisions_;
};

}  // namespace mdlimage::segmentation
