// A module of its own, because no kernel may be loaded before we know that this processor runs it.

#include <pybind11/pybind11.h>

namespace {

pybind11::list supported_levels() {
  pybind11::list levels;
  levels.append("baseline");
#if defined(__x86_64__) && !defined(_MSC_VER)
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2"))) {
    return levels;
  }
  levels.append("v3");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    levels.append("v4");
  }
#endif
  return levels;
}

}  // namespace

PYBIND11_MODULE(_processor, module) { module.def("supported_levels", &supported_levels); }
