#include "shapes/gauss_legendre.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace mdlimage::shapes {
namespace {

// Finding n nodes takes n^2 steps, so panels are short, come in few sizes and are kept.
constexpr int kLongestPanel = 512;
constexpr int kPanelStep = 4;
constexpr int kPanelMargin = 32;

// Newton's method on the Legendre polynomial, from the asymptotic position of each root.
Rule solve_panel(int count) {
  Rule rule{std::vector<double>(count), std::vector<double>(count)};
  for (int i = 0; i < count / 2; ++i) {
    double x = std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5));
    double slope = 1;
    for (double step = 1; std::abs(step) > 1e-15;) {
      double value = x;
      double lower = 1;
      for (int degree = 2; degree <= count; ++degree) {
        const double next = x * value + (x * value - lower) * (1 - 1.0 / degree);
        lower = value;
        value = next;
      }
      slope = count * (lower - x * value) / (1 - x * x);
      step = value / slope;
      x -= step;
    }
    rule.nodes[i] = (1 - x) / 2;
    rule.nodes[count - 1 - i] = (1 + x) / 2;
    rule.weights[i] = rule.weights[count - 1 - i] = 1 / ((1 - x * x) * slope * slope);
  }
  return rule;
}

const Rule& panel(int count) {
  // Per thread, so that no lock can be held at a fork.
  thread_local std::array<Rule, kLongestPanel / kPanelStep + 1> solved;
  const int size = (std::max(count, 1) + kPanelStep - 1) / kPanelStep;
  if (solved[size].nodes.empty()) solved[size] = solve_panel(size * kPanelStep);
  return solved[size];
}

}  // namespace

Rule gauss_legendre(int count) {
  if (count <= kLongestPanel) return panel(count);
  const int panels = count / (kLongestPanel - kPanelMargin) + 1;
  const Rule& part = panel(count / panels + kPanelMargin);
  Rule rule;
  for (int index = 0; index < panels; ++index) {
    for (const double node : part.nodes) rule.nodes.push_back((index + node) / panels);
    for (const double weight : part.weights) rule.weights.push_back(weight / panels);
  }
  return rule;
}

Rule equispaced(int count) {
  count = std::max(2, count + count % 2);
  Rule rule{std::vector<double>(count), std::vector<double>(count, 1.0 / count)};
  for (int i = 0; i < count; ++i) rule.nodes[i] = (i + 0.5) / count;
  return rule;
}

}  // namespace mdlimage::shapes
