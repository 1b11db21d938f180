#include <algorithm>

#include "bindings/region_arguments.hpp"
#include "segmentation/labels/zones.hpp"
#include "segmentation/voxels/mean_field.hpp"
#include "segmentation/voxels/solids.hpp"

namespace mdlimage::bindings {
namespace {

using namespace segmentation;

using LevelArguments = std::tuple<Array<float>, ModelArguments, Widths, Array<Label>, Array<float>>;
using FaceArguments = std::tuple<double, Widths>;

Triple last_three(const py::array& array, int rank) {
  require(array.ndim() == rank && array.size() > 0, "arrays must have slices, rows and columns");
  const auto size = [&](int axis) { return static_cast<int>(array.shape(rank - 3 + axis)); };
  return {size(0), size(1), size(2)};
}

Widths checked(const Widths& widths) {
  for (const double width : widths) require(width >= 0 && width <= kMostBlur, "widths must be from 0 to 32");
  return widths;
}

LevelModel without_levels(const Array<float>& values, const PixelModel& pixels, const Widths& blur,
                          const Array<Label>& labels) {
  const Triple shape = last_three(values, 4);
  require(last_three(labels, 3) == shape, "labels and values must have one shape");
  return {{values.data(), shape},
          static_cast<int>(values.shape(0)),
          {labels.data(), shape},
          nullptr,
          0,
          checked(blur),
          &pixels};
}

// Returns kernel(model, output, workers) in a new array with the shape of the values or of the labels.
template <typename Out, typename Kernel>
Array<Out> from_levels(const LevelArguments& arguments, int threads, const Kernel& kernel) {
  const Array<float>&values = std::get<0>(arguments), &levels = std::get<4>(arguments);
  const PixelModel pixels = as_model(std::get<1>(arguments));
  LevelModel model = without_levels(values, pixels, std::get<2>(arguments), std::get<3>(arguments));
  require(levels.ndim() == 2 && levels.shape(1) == model.bands, "levels must have a column for each band");
  model.levels = levels.data();
  model.count = static_cast<Label>(levels.shape(0)) - 1;
  Array<Out> out(std::vector(values.shape() + (std::is_same_v<Out, Label> ? 1 : 0), values.shape() + 4));
  const Voxels<Out> voxels{out.mutable_data(), model.values.shape};
  run_released(threads, [&](const Workers& workers) {
    Label lowest = 0, highest = 0;
    for (const Label label : std::span(model.labels.data, model.labels.size())) {
      lowest = std::min(lowest, label);
      highest = std::max(highest, label);
    }
    require(lowest == 0 && highest <= model.count, "every label must have levels");
    kernel(model, voxels, workers);
  });
  return out;
}

void even_planes(py::array_t<float, py::array::c_style>& planes, const ModelArguments& model) {
  even(as_model(model), std::span(planes.mutable_data(), planes.size()));
}

py::tuple describe(const Array<float>& values, const ModelArguments& model, const SurfaceArguments& surface,
                   const Widths& blur, py::array_t<Label, py::array::c_style>& labels,
                   const std::optional<Array<Label>>& within, const FaceArguments& code, int threads) {
  const PixelModel pixels = as_model(model);
  const LevelModel volume = without_levels(values, pixels, blur, labels);
  const Surface shape = as_given_surface(surface, model);
  require(shape.band_count() == volume.bands, "values and model must have the same bands");
  require(!within || last_three(*within, 3) == volume.values.shape, "zones and values must have one shape");
  const Voxels<Label> voxels{labels.mutable_data(), volume.values.shape};
  const Zones zones = within ? Zones(Voxels<const Label>{within->data(), voxels.shape}.stacked()) : Zones();
  return with_graph(labels, run_released(threads, [&](const Workers& workers) {
                      zones.split(voxels.stacked(), workers);
                      return describe_solids(volume, shape, std::make_from_tuple<FaceCode>(code), voxels, workers);
                    }));
}

py::array_t<Edge> faces(const Array<Label>& labels, const FaceArguments& code, int threads) {
  const Voxels<const Label> voxels{labels.data(), last_three(labels, 3)};
  return to_array(run_released(threads, [&](const Workers& workers) {
    return trace_faces(Runs(voxels.stacked(), workers), voxels.shape, std::make_from_tuple<FaceCode>(code), workers);
  }));
}

Array<float> residual(const LevelArguments& levels, int threads) {
  return from_levels<float>(levels, threads, find_residual);
}

Array<Label> split(const LevelArguments& levels, const std::vector<std::tuple<Widths, std::vector<float>>>& given,
                   int threads) {
  return from_levels<Label>(levels, threads, [&](const LevelModel& model, Voxels<Label> out, const Workers& workers) {
    std::vector<Detector> detectors;
    for (const auto& [widths, limits] : given) {
      require(std::ssize(limits) == model.bands, "limits must have an entry for each band");
      detectors.push_back({checked(widths), limits});
    }
    split_by_residual(model, detectors, out, workers);
  });
}

Array<Label> move(const LevelArguments& levels, const std::vector<float>& precisions, const Widths& widths,
                  const Widths& pooling, double cohesion, double roundness, int steps, bool are_classes,
                  const Array<bool>& unsettled, int threads) {
  const MeanFieldOptions options{precisions, checked(widths), checked(pooling), cohesion,
                                 roundness,  steps,           are_classes};
  const std::vector<char> flags(unsettled.data(), unsettled.data() + unsettled.size());
  return from_levels<Label>(levels, threads, [&](const LevelModel& model, Voxels<Label> out, const Workers& workers) {
    require(std::ssize(precisions) == model.bands && std::ssize(flags) == model.count + 1,
            "options must fit the levels");
    move_by_mean_field(model, options, flags, out, workers);
  });
}

}  // namespace

void bind_voxels(py::module_& module) {
  module.def("even", &even_planes, py::arg().noconvert(), py::arg());
  module.def("describe_solids", &describe);
  module.def("faces", &faces);
  module.def("level_residual", &residual);
  module.def("split_by_residual", &split);
  module.def("move_by_mean_field", &move);
}

}  // namespace mdlimage::bindings
