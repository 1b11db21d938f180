#pragma once

#include <vector>

namespace mdlimage::shapes {

// A quadrature rule on [0, 1]. Nodes ascend, are even in number and lie symmetrically about 1/2.
struct Rule {
  std::vector<double> nodes;
  std::vector<double> weights;
};

// A Gauss-Legendre rule of at least `count` nodes. Long rules are made of equal panels, with enough
// extra nodes to integrate any wave that the single rule would.
Rule gauss_legendre(int count);

// The midpoint rule of at least `count` nodes, which for periodic integrands needs 2 / pi as many.
Rule equispaced(int count);

}  // namespace mdlimage::shapes
