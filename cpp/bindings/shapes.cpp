#include "bindings/support.hpp"

namespace mdlimage::bindings {

void bind_shapes(py::module_& /*module*/) {}

}  // namespace mdlimage::bindings
