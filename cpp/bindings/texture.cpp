#include "bindings/region_arguments.hpp"
#include "segmentation/graph/merge.hpp"
#include "segmentation/texture/contrast.hpp"

namespace mdlimage::bindings {
namespace {

using namespace segmentation;

Array<float> log_contrast(const Array<float>& evened, const std::vector<double>& variances, int lag, int threads) {
  const Image image = as_image(evened);
  require(std::ssize(variances) == image.bands, "variances must have an entry for each band");
  require(lag > 0, "lag must be positive");
  Array<float> result({image.rows, image.columns});
  const Grid<float> out{result.mutable_data(), image.rows, image.columns};
  run_released(threads, [&](const Workers& workers) { measure_contrast(image, variances, lag, out, workers); });
  return result;
}

// `settings` are the independence, the width of an edge and the least standing.
py::array_t<Label> merge(const Array<float>& contrast, const Array<Label>& labels, const Array<double>& levels,
                         const Array<Edge>& edges, int margin, const std::array<double, 3>& settings, int threads) {
  const Grid<const Label> grid = as_labels(labels);
  require(contrast.ndim() == 2 && contrast.shape(0) == grid.rows && contrast.shape(1) == grid.columns,
          "labels and contrast must have one shape");
  const auto [lowest, count] = std::ranges::minmax(std::span(grid.data, grid.size()));
  require(lowest >= 0 && levels.ndim() == 2 && levels.shape(0) == count, "levels must have a row for each label");
  require(margin > 0, "margin must be positive");
  const auto bands = static_cast<int>(levels.shape(1));
  const TextureCode code{{}, bands, settings[0], settings[1], settings[2]};
  return to_array(run_released(threads, [&, links = as_edges(edges, count)](const Workers& workers) {
    RegionGraph graph = texture_graph({contrast.data(), grid.rows, grid.columns}, grid, {levels.data(), count, bands},
                                      margin, links, workers);
    return merge_texture(graph, code, workers);
  }));
}

}  // namespace

void bind_texture(py::module_& module) {
  module.def("log_contrast", &log_contrast);
  module.def("merge_texture", &merge);
}

}  // namespace mdlimage::bindings
