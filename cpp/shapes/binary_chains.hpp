#pragma once

#include <span>

#include "common/lanes.hpp"
#include "common/workers.hpp"
#include "shapes/sparse_rows.hpp"

// Random walks among the smooth two-level images that fit some line integrals. Each lane of a vector is one chain.
//
// A step is one of ADMM. It projects the image onto the data, adds noise, filters it with a kernel whose surround is
// negative, and stretches the result about a threshold, clipped to [0, 1].
namespace mdlimage::shapes {

struct ChainProblem {
  int size = 0;                      // of the square image
  std::span<const float> inverse;    // rays x rays: that of the covariance of a misfit
  std::span<const float> integrals;  // along each ray
  std::span<const float> support;    // 1 for a pixel that may be above 0, and 0 for the others
};

struct ChainRule {
  std::span<const float> core, surround;  // symmetric filters with an odd number of taps
  float repulsion = 0;                    // the weight of what the surround removes from the core's image
  float sharpness = 0;                    // the share of the unfiltered image
  float threshold = 0.5F;
  float memory = 1;                      // the share of the multipliers that is kept from step to step
  std::span<const float> gains, noises;  // for each step: the stretch, and the deviation of the noise
  unsigned seed = 0;                     // of the first group
  int averaged = 1;                      // the last steps, whose mean is the result
};

// Walks on from `images`, groups x pixels x lanes::kLanes, and puts the results in their place. `rays` sums an image
// along each ray. The result does not depend on the number of threads, each of which takes whole groups.
void run_chains(const SparseRows& rays, const ChainProblem& problem, const ChainRule& rule, int groups,
                const Workers& workers, float* images);

}  // namespace mdlimage::shapes
