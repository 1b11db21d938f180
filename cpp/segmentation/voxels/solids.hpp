#pragma once

#include "segmentation/graph/region_graph.hpp"
#include "segmentation/models/surface.hpp"
#include "segmentation/voxels/level_model.hpp"

// The regions of a volume, as a graph. `Runs` hold its slices one below the other.
namespace mdlimage::segmentation {

// The nats for a boundary, and for each voxel face in it that lies across each axis.
struct FaceCode {
  double per_boundary;
  Widths per_face;
};

// One edge for each pair of regions that share a face. Its length counts the faces.
std::vector<Edge> trace_faces(const Runs& runs, const Triple& shape, const FaceCode& code, const Workers& workers);

// Numbers the 6-connected parts of the labels from 1, and returns their graph. Its statistics are those of `Surface`
// for regions that do not slope, with the blur taken out. The labels and levels of `model` are not read.
RegionGraph describe_solids(LevelModel model, const Surface& surface, const FaceCode& code, Voxels<Label> labels,
                            const Workers& workers);

}  // namespace mdlimage::segmentation
