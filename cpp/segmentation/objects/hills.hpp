#pragma once

#include "segmentation/objects/lattice.hpp"

namespace mdlimage::segmentation {

// The watershed, upside down: gives each valid pixel the number, from 1, of the peak whose slopes reach it first.
// Pixels of different `parts` are not neighbours. Returns how many hills there are.
Label label_hills(const Lattice& lattice, const Height* heights, const Label* parts, Label* labels,
                  const Workers& workers);

}  // namespace mdlimage::segmentation
