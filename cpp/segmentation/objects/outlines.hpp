#pragma once

#include "segmentation/objects/lattice.hpp"

namespace mdlimage::segmentation {

// How a connected part of the pixels above some height is scored: size * (slope - least_slope)^power, where slope is
// the mean fall of `relief` across its outline, and less for a ragged outline. The image's edge counts as level
// outline.
struct OutlineScore {
  std::vector<double> spacing;  // along each axis
  double least_slope;
  double power;
};

struct Outline {
  double size, slope;
};

// Of all such parts at all heights, picks those that do not overlap and have the highest total score.
// Writes their numbers, from 1, to `labels`.
std::vector<Outline> best_outlines(const Lattice& lattice, const Height* heights, const float* relief,
                                   const OutlineScore& score, Label* labels, const Workers& workers);

}  // namespace mdlimage::segmentation
