#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "common/workers.hpp"

namespace mdlimage::bindings {

namespace py = pybind11;

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Returns kernel(workers), run without the GIL. Ctrl-C stops it at its next checkpoint.
template <typename Kernel>
auto run_released(int threads, const Kernel& kernel) {
  const Workers workers(threads, [] {
    const py::gil_scoped_acquire held;
    return PyErr_CheckSignals() != 0;
  });
  try {
    const py::gil_scoped_release released;
    return kernel(workers);
  } catch (...) {
    // The signal handler's exception outranks whatever the kernel threw as it stopped.
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    throw;
  }
}

// Hands a vector's memory to NumPy without a copy. The default shape is flat.
template <typename T>
py::array_t<T> to_array(std::vector<T> values, std::vector<py::ssize_t> shape = {}) {
  if (shape.empty()) shape.push_back(static_cast<py::ssize_t>(values.size()));
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(owned.get(), [](void* vector) { delete static_cast<std::vector<T>*>(vector); });
  return py::array_t<T>(std::move(shape), owned.release()->data(), owner);
}

void bind_segmentation(py::module_& module);
void bind_noise(py::module_& module);
void bind_measures(py::module_& module);
void bind_texture(py::module_& module);
void bind_voxels(py::module_& module);
void bind_objects(py::module_& module);
void bind_rays(py::module_& module);
void bind_shapes(py::module_& module);

}  // namespace mdlimage::bindings
