#include "bindings/support.hpp"

namespace mdlimage::bindings {

void bind_segmentation(py::module_& /*module*/) {}

}  // namespace mdlimage::bindings
