#pragma once
#include <cmath>
namespace mdlimage::segmentation {
inline double tuned[64];
inline bool is_tuned[64];
inline double tune(int k, double value) { return is_tuned[k] ? tuned[k] : value; }
}  // namespace mdlimage::segmentation
