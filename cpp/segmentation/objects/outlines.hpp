#pragma once

#include "segmentation/objects/lattice.hpp"

namespace mdlimage::segmentation {

// The pixels above any height form connected parts. A part's score is size × (slope - least_slope)^power. Its slope is
// the mean fall of `relief` across its outline, where the image's edge counts as outline with no fall. A ragged outline
// lowers the score.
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
