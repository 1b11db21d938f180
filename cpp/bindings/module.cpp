#include "bindings/support.hpp"

PYBIND11_MODULE(MDLIMAGE_MODULE, module) {
  auto segmentation = module.def_submodule("segmentation");
  mdlimage::bindings::bind_segmentation(segmentation);
  mdlimage::bindings::bind_noise(segmentation);
  mdlimage::bindings::bind_measures(segmentation);
  mdlimage::bindings::bind_texture(segmentation);
  mdlimage::bindings::bind_voxels(segmentation);
  mdlimage::bindings::bind_objects(segmentation);
  auto shapes = module.def_submodule("shapes");
  mdlimage::bindings::bind_shapes(shapes);
  auto rays = module.def_submodule("rays");
  mdlimage::bindings::bind_rays(rays);
}
